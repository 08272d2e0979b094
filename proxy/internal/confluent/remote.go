package confluent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"unsafe"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/proxy/internal/httpapi"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/schema"
)

// remote is a resolve.Registry: a real one.
type remote struct{ *httpapi.Upstream }

// Ask puts a question: in the caller's own spelling, if it has one.
func (r remote) Ask(ctx context.Context, q query.Query, how resolve.Asking) query.Answer {
	call, spelled := callOf(q), spellingOf(q)
	if spelled.method != "" {
		call.Method, call.URI, call.Body = spelled.method, spelled.uri, bytesOf(spelled.body)
	}
	if q.Kind == query.Lookup && spelled.kind == query.Register {
		path, parameters, _ := strings.Cut(call.URI, "?")
		call.URI = strings.TrimSuffix(parentOf(path)+"?"+parameters, "?")
	}
	call.Yields = how.Yield
	if how.Lags != nil {
		call.Lags = func(response upstream.Response) bool {
			return how.Lags(API{}.Decode(q, response.Status, string(response.Body), false))
		}
	}
	transport := signer{r, q.Caller, how.Tolerant}
	reply, err := registry.New(transport).Forward(ctx, call, q.Context)
	if q.Kind == query.Lookup && err == nil {
		reply, err = registry.New(transport).Complete(ctx, q.Posted.Definition, reply, !how.Yield, func(found schema.Version) registry.Call {
			return callOf(query.Version(schema.Qualify(q.Context, cmp.Or(found.Subject, q.Subject)), found.Version, q.Format, q.Deleted))
		})
	}
	// A list that is too long to hold streams through. A schema never does, since it could not be checked.
	if errors.Is(err, upstream.ErrTooLarge) && spelled.method == http.MethodGet && !q.Kind.GivesSchema() {
		open := func() (io.ReadCloser, error) { return r.Stream(ctx, transport.signed(call.Request)) }
		return query.Answer{Outcome: query.Relayed, Source: query.FromUpstream, Body: &body{status: http.StatusOK, open: open}}
	} else if err != nil {
		return failure(err)
	}
	if reply.OK() && q.Kind.Kept() {
		r.Accept(q.Caller, registry.AcceptUnknown)
	}
	a := API{}.Decode(q, reply.Status, unsafe.String(unsafe.SliceData(reply.Body), len(reply.Body)), false) // the bytes are ours alone
	a.Source, bodyOf(a).header = query.FromUpstream, reply.Header
	return a
}

// A signer is a registry.Transport that calls on behalf of a caller, which may be nil.
type signer struct {
	remote
	caller   *query.Caller
	tolerant bool // ask for all fields, whatever the caller takes
}

func (r remote) as(caller *query.Caller) signer { return signer{r, caller, caller.IsTolerant()} }

func (s signer) signed(request upstream.Request) upstream.Request {
	request = s.Signed(s.caller, request)
	if s.tolerant != s.caller.IsTolerant() {
		request.Header = request.Header.Clone()
		if request.Header.Del(registry.AcceptUnknown); s.tolerant {
			request.Header.Set(registry.AcceptUnknown, "true")
		}
	}
	return request
}

func (s signer) Do(ctx context.Context, request upstream.Request) (upstream.Response, error) {
	return s.Send(ctx, s.caller, s.signed(request))
}

// Anything is Missing if the registry has no subject at all, deleted or not, in a context or the default one.
func (r remote) Anything(ctx context.Context, caller *query.Caller, context string) query.Answer {
	return outcome(registry.New(r.as(caller)).AnySubject(ctx, context))
}

// Explains is Missing if the registry has lost data.
func (r remote) Explains(ctx context.Context, caller *query.Caller, context string, lacked []int) query.Answer {
	return outcome(registry.New(r.as(caller)).CheckLoss(ctx, context, lacked, 0))
}

func outcome(err error) query.Answer {
	switch _, refused := errors.AsType[*schema.Error](err); {
	case err == nil:
		return query.Answer{Outcome: query.Found}
	case errors.Is(err, registry.ErrNoSubject) || errors.Is(err, registry.ErrLost):
		return query.Answer{Outcome: query.Missing}
	case refused:
		return query.Answer{Outcome: query.Denied}
	}
	return failure(err)
}

func failure(err error) query.Answer { return httpapi.Failure(err) }
