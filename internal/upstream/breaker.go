package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"
)

const (
	tripAfter     = 3 // calls in a row that failed, each after its retries
	probeInterval = time.Second
	// maxProbeDelay caps a Retry-After, which would otherwise hide a recovery.
	maxProbeDelay = 5 * time.Second
)

// A Breaker makes calls fail at once during a known outage. No caller's request
// is spent on looking for the recovery: Watch does that in the background.
type Breaker struct {
	client   *Client
	circuit  *gobreaker.CircuitBreaker[Response]
	outage   atomic.Pointer[Outage] // of the last call; nil if that was answered
	failed   chan struct{}
	onChange func(outage error)
}

// NewBreaker guards a client. onChange hears when an outage begins, and hears nil when it ends.
func NewBreaker(client *Client, onChange func(outage error)) *Breaker {
	return &Breaker{
		client: client, failed: make(chan struct{}, 1), onChange: onChange,
		circuit: gobreaker.NewCircuitBreaker[Response](gobreaker.Settings{
			Timeout:      probeInterval / 2,
			ReadyToTrip:  func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= tripAfter },
			IsExcluded:   func(err error) bool { return errors.Is(err, context.Canceled) },
			IsSuccessful: func(err error) bool { return err == nil || errors.Is(err, ErrTooLarge) || errors.Is(err, errUnsure) },
		}),
	}
}

// Up reports whether the registry showed life at the last call. It is true before the first.
func (b *Breaker) Up() bool { return b.outage.Load() == nil }

// Do is Client.Do, except that it fails at once while the breaker is open.
func (b *Breaker) Do(ctx context.Context, r Request) (Response, error) {
	if outage := b.outage.Load(); outage != nil && b.circuit.State() != gobreaker.StateClosed {
		return Response{}, outage
	}
	deadline := time.Now().Add(b.client.config.Timeout)
	var ofThisCall error
	response, err := b.run(ctx, func() (Response, error) {
		response, err := b.client.Do(ctx, r)
		// One route that fails, or a write that finds no leader, must not stop everyone's misses.
		if outage, failed := errors.AsType[*Outage](err); failed && outage.mayBeOfOneRoute() && b.client.healthy(ctx, r.Header, deadline) {
			ofThisCall, err = err, nil
		}
		return response, err
	})
	return response, cmp.Or(err, ofThisCall)
}

func (o *Outage) mayBeOfOneRoute() bool {
	return o.RetryAfter == 0 && o.status != http.StatusTooManyRequests
}

// healthy reports whether any node shows life before the deadline.
func (c *Client) healthy(ctx context.Context, header http.Header, deadline time.Time) bool {
	for i, n := range c.nodes {
		if share := time.Until(deadline) / time.Duration(len(c.nodes)-i); share > 0 && n.healthy(ctx, header, time.Now().Add(share)) {
			return true
		}
	}
	return false
}

func (b *Breaker) run(ctx context.Context, call func() (Response, error)) (Response, error) {
	response, err := b.circuit.Execute(func() (Response, error) {
		response, err := call()
		if err != nil && errors.Is(ctx.Err(), context.Canceled) {
			err = fmt.Errorf("%w: %w", err, context.Canceled) // a caller that left says nothing of the registry
		}
		return response, err
	})
	if errors.Is(err, gobreaker.ErrOpenState) || errors.Is(err, gobreaker.ErrTooManyRequests) {
		err = &Outage{Cause: "its last calls all failed"}
	}
	if errors.Is(err, context.Canceled) {
		return response, err
	}
	outage, failed := errors.AsType[*Outage](err)
	before := b.outage.Swap(outage)
	switch {
	case failed && before == nil:
		b.onChange(outage)
	case !failed && before != nil:
		b.onChange(nil)
	}
	if failed {
		select {
		case b.failed <- struct{}{}:
		default:
		}
	}
	return response, err
}

// Watch probes the registry about once a second from a failure until it
// answers again. It makes no call otherwise, and returns when ctx ends.
func (b *Breaker) Watch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-b.failed:
		}
		delay := probeInterval/2 + rand.N(probeInterval)
		if outage := b.outage.Load(); outage != nil {
			delay += min(outage.RetryAfter, maxProbeDelay)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		if !b.Up() || b.circuit.State() != gobreaker.StateClosed {
			_, _ = b.run(ctx, func() (Response, error) { return Response{}, b.client.probe(ctx) })
		}
	}
}

// errUnsure marks a probe that got only a gateway's 404s. The registry may be gone, or the
// gateway may not let those routes through, so the outage stands and callers' misses may end it.
var errUnsure = errors.New("only a caller's request can tell")

// probe asks each node once.
func (c *Client) probe(ctx context.Context) (err error) {
	var unsure error
	first := int(c.preferred.Load())
	for i := range c.nodes {
		index := (first + i) % len(c.nodes)
		var response Response
		response, err = c.nodes[index].health(ctx, nil, time.Now().Add(min(c.config.Timeout, 2*time.Second)))
		c.report(response, err, false)
		outage, failed := errors.AsType[*Outage](err)
		if !failed {
			c.preferred.Store(int32(index))
			return nil
		}
		if outage.status == http.StatusNotFound {
			unsure = errors.Join(err, errUnsure)
		}
	}
	return cmp.Or(unsure, err)
}
