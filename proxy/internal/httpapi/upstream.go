package httpapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// An Upstream is a real registry behind a breaker. Its methods take a nil caller for the sidecar's own background work.
type Upstream struct {
	client  *upstream.Client
	breaker *upstream.Breaker
	// accepted is the last caller's headers that the registry let in. Background
	// calls sign in with them, unless the sidecar has credentials of its own.
	accepted atomic.Pointer[http.Header]
}

// NewUpstream returns the registry of a client.
func NewUpstream(client *upstream.Client, breaker *upstream.Breaker) *Upstream {
	return &Upstream{client: client, breaker: breaker}
}

// Up is false from a call that finds the registry down until it answers again.
func (u *Upstream) Up() bool { return u.breaker.Up() }

// Probe makes the connection and the token ready.
func (u *Upstream) Probe(ctx context.Context) query.Answer {
	if err := u.breaker.Probe(ctx); err != nil {
		return Failure(err)
	}
	return query.Answer{Outcome: query.Found}
}

// Signed returns a request with a caller's headers, which must be cloned before any change.
func (u *Upstream) Signed(caller *query.Caller, request upstream.Request) upstream.Request {
	request.Header = http.Header{}
	if caller != nil {
		request.Header, request.Large = caller.Header, caller.MakeRoom
	} else if accepted := u.accepted.Load(); accepted != nil {
		request.Header = *accepted
	}
	return request
}

// Send makes a Signed request. It goes past the breaker for another logical registry, whose failures say nothing of ours.
func (u *Upstream) Send(ctx context.Context, caller *query.Caller, signed upstream.Request) (upstream.Response, error) {
	if caller != nil && caller.Foreign != "" {
		return u.client.Do(ctx, signed)
	}
	return u.breaker.Do(ctx, signed)
}

// Stream makes a Signed request whose answer is too long to hold.
func (u *Upstream) Stream(ctx context.Context, signed upstream.Request) (io.ReadCloser, error) {
	return u.client.Stream(ctx, signed)
}

// Accept keeps the headers of a caller whom the registry has answered, in memory only.
// It leaves out those that are about one request, of which an API may name more.
func (u *Upstream) Accept(caller *query.Caller, ofOneRequest ...string) {
	if caller == nil || caller.Foreign != "" {
		return
	}
	kept := http.Header(caller.Header).Clone()
	for _, name := range append(ofOneRequest, "Content-Type", "Content-Encoding", "Traceparent", "Tracestate", "X-Request-Id") {
		kept.Del(name)
	}
	u.accepted.Store(&kept)
}

// Failure returns the answer for a call that has ended with an error.
func Failure(err error) query.Answer {
	a := query.Failure(err)
	if outage, ok := errors.AsType[*upstream.Outage](err); ok {
		a.RetryAfter, a.Throttled, a.Sent = outage.RetryAfter, outage.Throttled(), outage.MayHaveWritten()
	} else if a.Reason = query.Limit; !errors.Is(err, upstream.ErrTooLarge) {
		a.Outcome = query.Refused // we had no room for an answer that the registry was giving
		return a.Then("Try again.")
	}
	return a
}
