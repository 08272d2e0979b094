package confluent

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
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
	if how.AtLeast > 0 {
		call.Lags = func(response upstream.Response) bool {
			a := API{}.Decode(q, response.Status, string(response.Body), false)
			return slices.Max(append(a.Numbers, a.Version)) < how.AtLeast
		}
	}
	call = r.signed(call, q.Caller)
	reply, err := r.registryFor(q.Caller).Do(ctx, call)
	// A list that is too long to hold streams through. A schema never does, since it could not be checked.
	if errors.Is(err, upstream.ErrTooLarge) && spelled.method == http.MethodGet && !q.Kind.GivesSchema() {
		open := func() (io.ReadCloser, error) { return r.client.Stream(ctx, call.Request) }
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

// registryFor goes past the breaker for another logical registry, whose failures say nothing of ours.
func (r *Remote) registryFor(caller *query.Caller) *registry.Client {
	if caller != nil && caller.Foreign != "" {
		return registry.New(r.client)
	}
	return registry.New(r.breaker)
}

func (r *Remote) signed(call registry.Call, caller *query.Caller) registry.Call {
	if caller != nil {
		call.Header, call.Large = caller.Header, caller.MakeRoom
	} else if accepted := r.accepted.Load(); accepted != nil {
		call.Header = *accepted
	}
	return call
}

// accept keeps a caller's headers, in memory only.
func (r *Remote) accept(header http.Header) {
	kept := header.Clone()
	for _, ofOneRequest := range []string{"Content-Type", "Content-Encoding", "Traceparent", "Tracestate", "X-Request-Id"} {
		kept.Del(ofOneRequest)
	}
	r.accepted.Store(&kept)
}

// Empty reports whether the registry says that it has no subject at all, deleted or not.
func (r *Remote) Empty(ctx context.Context, caller *query.Caller) bool {
	reply, err := r.registryFor(caller).Do(ctx, r.signed(registry.Subjects().Deleted(true).With(true, "limit=1"), caller))
	return err == nil && reply.OK() && gjson.GetBytes(reply.Body, "#").Int() == 0
}

// HighestID returns the highest ID given out in the context of one that exists, or 0 if the registry does not say.
func (r *Remote) HighestID(ctx context.Context, existing query.Query) int {
	reply, _ := r.registryFor(existing.Caller).Do(ctx, r.signed(callOf(existing).With(true, "fetchMaxId=true"), existing.Caller)) // no reply says none
	return int(gjson.GetBytes(reply.Body, "maxId").Int())
}

func failure(err error) query.Answer {
	a := query.Refusal(query.FromUpstream, query.Unavailable, "schemacar holds no answer to this request, and %v.", err)
	a.Outcome = query.Failed
	if outage, ok := errors.AsType[*upstream.Outage](err); ok {
		a.RetryAfter, a.Throttled, a.Sent = outage.RetryAfter, outage.Throttled(), outage.MayHaveWritten()
	} else {
		a.Reason = query.Limit
	}
	return a
}
