package confluent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/schema"
)

// Remote is a resolve.Registry: a real one, behind a breaker.
type Remote struct {
	client  *upstream.Client
	breaker *upstream.Breaker
	// accepted is the last caller's headers that the registry let in. Background
	// calls sign in with them, unless the sidecar has credentials of its own.
	accepted atomic.Pointer[http.Header]
}

// NewRemote returns the registry of a client.
func NewRemote(client *upstream.Client, breaker *upstream.Breaker) *Remote {
	return &Remote{client: client, breaker: breaker}
}

// Up is false from a call that finds the registry down until it answers again.
func (r *Remote) Up() bool { return r.breaker.Up() }

// Probe makes the connection and the token ready.
func (r *Remote) Probe(ctx context.Context) query.Answer {
	if err := r.breaker.Probe(ctx); err != nil {
		return failure(err)
	}
	return query.Answer{Outcome: query.Found}
}

// Ask puts a question: in the caller's own spelling, if it has one.
func (r *Remote) Ask(ctx context.Context, q query.Query, how resolve.Asking) query.Answer {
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
		open := func() (io.ReadCloser, error) { return r.client.Stream(ctx, transport.signed(call.Request)) }
		return query.Answer{Outcome: query.Relayed, Source: query.FromUpstream, Body: &body{status: http.StatusOK, open: open}}
	} else if err != nil {
		return failure(err)
	}
	if reply.OK() && q.Kind.Kept() && q.Caller != nil && q.Caller.Foreign == "" {
		r.accept(q.Caller.Header)
	}
	a := API{}.Decode(q, reply.Status, unsafe.String(unsafe.SliceData(reply.Body), len(reply.Body)), false) // the bytes are ours alone
	a.Source, bodyOf(a).header = query.FromUpstream, reply.Header
	return a
}

// A signer is a registry.Transport that calls on behalf of a caller, which may be nil.
type signer struct {
	*Remote
	caller   *query.Caller
	tolerant bool // ask for all fields, whatever the caller takes
}

func (r *Remote) as(caller *query.Caller) signer { return signer{r, caller, caller.IsTolerant()} }

func (s signer) signed(request upstream.Request) upstream.Request {
	request.Header = http.Header{}
	if s.caller != nil {
		request.Header, request.Large = s.caller.Header, s.caller.MakeRoom
	} else if accepted := s.accepted.Load(); accepted != nil {
		request.Header = *accepted
	}
	if s.tolerant != s.caller.IsTolerant() {
		request.Header = request.Header.Clone()
		if request.Header.Del(registry.AcceptUnknown); s.tolerant {
			request.Header.Set(registry.AcceptUnknown, "true")
		}
	}
	return request
}

// Do goes past the breaker for another logical registry, whose failures say nothing of ours.
func (s signer) Do(ctx context.Context, request upstream.Request) (upstream.Response, error) {
	if s.caller != nil && s.caller.Foreign != "" {
		return s.client.Do(ctx, s.signed(request))
	}
	return s.breaker.Do(ctx, s.signed(request))
}

// accept keeps a caller's headers, in memory only.
func (r *Remote) accept(header http.Header) {
	kept := header.Clone()
	for _, ofOneRequest := range []string{"Content-Type", "Content-Encoding", "Traceparent", "Tracestate", "X-Request-Id", registry.AcceptUnknown} {
		kept.Del(ofOneRequest)
	}
	r.accepted.Store(&kept)
}

// Anything is Missing if the registry has no subject at all, deleted or not, in a context or the default one.
func (r *Remote) Anything(ctx context.Context, caller *query.Caller, context string) query.Answer {
	return outcome(registry.New(r.as(caller)).AnySubject(ctx, context))
}

// Explains is Missing if the registry has lost data.
func (r *Remote) Explains(ctx context.Context, caller *query.Caller, context string, lacked []int) query.Answer {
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

func failure(err error) query.Answer {
	a := query.Failure(err)
	if outage, ok := errors.AsType[*upstream.Outage](err); ok {
		a.RetryAfter, a.Throttled, a.Sent = outage.RetryAfter, outage.Throttled(), outage.MayHaveWritten()
	} else if a.Reason = query.Limit; !errors.Is(err, upstream.ErrTooLarge) {
		a.Outcome = query.Refused // we had no room for an answer that the registry was giving
		return a.Then("Try again.")
	}
	return a
}
