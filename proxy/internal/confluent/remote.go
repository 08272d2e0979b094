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
	if how.AtLeast > 0 {
		call.Lags = func(response upstream.Response) bool {
			a := API{}.Decode(q, response.Status, string(response.Body), false)
			return slices.Max(append(a.Numbers, a.Version)) < how.AtLeast
		}
	}
	call = r.signed(call, q.Caller)
	reply, err := r.do(ctx, q, call)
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

// do puts an ID's context into the path, since some registries heed only that, and would give
// the default context's schema. One that has no such path gets the call as the caller spelled it.
func (r *Remote) do(ctx context.Context, q query.Query, call registry.Call) (registry.Reply, error) {
	if q.ID != "" && q.Context != schema.DefaultContext && q.Spelled != nil && !strings.HasPrefix(call.URI, "/contexts/") {
		prefixed := call
		prefixed.URI, prefixed.Optional = registry.ContextPrefix(q.Context)+call.URI, true
		reply, err := r.registryFor(q.Caller).Do(ctx, prefixed)
		if !reply.Missing() || gjson.GetBytes(reply.Body, "error_code").Int() != http.StatusNotFound {
			return reply, err
		}
	}
	return r.registryFor(q.Caller).Do(ctx, call)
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

// own makes a call that no query stands for. Its answer has only an outcome.
func (r *Remote) own(ctx context.Context, caller *query.Caller, call registry.Call) (gjson.Result, query.Answer) {
	reply, err := r.registryFor(caller).Do(ctx, r.signed(call, caller))
	if err != nil {
		return gjson.Result{}, failure(err)
	}
	return gjson.ParseBytes(reply.Body), query.Answer{Outcome: outcomeOf(query.Query{Kind: query.List}, reply.Status)}
}

// subjectsIn lists a context's subjects. For the default one, some registries list those of all.
func subjectsIn(context string) registry.Call {
	call := registry.Subjects().Deleted(true)
	call.URI = registry.ContextPrefix(context) + call.URI
	return call
}

// Anything is Missing if the registry has no subject at all, deleted or not, in a context or the default one.
func (r *Remote) Anything(ctx context.Context, caller *query.Caller, context string) query.Answer {
	for _, context := range slices.Compact([]string{schema.DefaultContext, context}) {
		if list, a := r.own(ctx, caller, subjectsIn(context).With(true, "limit=1")); a.Outcome != query.Missing && (a.Outcome != query.Found || list.Get("#").Int() > 0) {
			return a
		}
	}
	return query.Answer{Outcome: query.Missing}
}

// HighestID must find an ID that exists, since the registry tells its highest only together with one.
func (r *Remote) HighestID(ctx context.Context, caller *query.Caller, context string) (id int, told bool, a query.Answer) {
	list, a := r.own(ctx, caller, subjectsIn(context))
	if a.Outcome != query.Found {
		return 0, false, a
	}
	names := list.Array()
	at := slices.IndexFunc(names, func(name gjson.Result) bool {
		return query.Of(query.Versions, schema.Qualify(context, name.Str)).Context == context
	})
	if at < 0 {
		return 0, false, query.Answer{Outcome: query.Missing}
	}
	subject := schema.Qualify(context, names[at].Str)
	var found gjson.Result
	if found, a = r.own(ctx, caller, registry.Versions(subject).Deleted(true)); a.Outcome == query.Found {
		found, a = r.own(ctx, caller, registry.ByNumber(subject, int(found.Get("0").Int())).Deleted(true))
	}
	if id = int(found.Get("id").Int()); a.Outcome == query.Found {
		found, a = r.own(ctx, caller, registry.HighestID(id, schema.Qualify(context, "")))
	}
	highest := int(found.Get("maxId").Int())
	return max(id, highest), highest > 0, a
}

func failure(err error) query.Answer {
	a := query.Refusal(query.FromUpstream, query.Unavailable, "schemacar holds no answer to this request, and %v.", err)
	a.Outcome = query.Failed
	if outage, ok := errors.AsType[*upstream.Outage](err); ok {
		a.RetryAfter, a.Throttled, a.Sent = outage.RetryAfter, outage.Throttled(), outage.MayHaveWritten()
	} else if a.Reason = query.Limit; !errors.Is(err, upstream.ErrTooLarge) {
		a.Outcome = query.Refused // we had no room for an answer that the registry was giving
	}
	return a
}
