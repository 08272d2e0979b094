package upstream

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sethvargo/go-retry"
)

const (
	tripAfter     = 3 // calls in a row that failed, each after its retries
	probeInterval = time.Second
	probeTimeout  = 2 * time.Second
	// maxProbeDelay caps a Retry-After, which would otherwise hide a recovery.
	maxProbeDelay = 5 * time.Second
)

// A Breaker makes calls fail at once during a known outage. No caller's request
// is spent on looking for the recovery: Watch does that in the background.
type Breaker struct {
	client   *Client
	onChange func(outage error)
	changing sync.Mutex             // keeps the calls of onChange in order
	streak   atomic.Pointer[streak] // nil while the registry answers
}

// A streak is the calls that have failed in a row.
type streak struct {
	last  *Outage
	count int
}

// NewBreaker guards a client. onChange hears when an outage begins, and hears
// nil when it ends. It may call Up, but must not wait for Do or Probe.
func NewBreaker(client *Client, onChange func(outage error)) *Breaker {
	return &Breaker{client: client, onChange: onChange}
}

// Up reports whether the registry showed life at the last call. It is true before the first.
func (b *Breaker) Up() bool { return b.streak.Load() == nil }

// Do is Client.Do, except that it fails at once while the breaker is open.
func (b *Breaker) Do(ctx context.Context, r Request) (Response, error) {
	if s := b.streak.Load(); s != nil && s.count >= tripAfter {
		refused := *s.last
		refused.unsent = true
		return Response{}, &refused
	}
	deadline := time.Now().Add(b.client.config.Timeout)
	response, err := b.client.Do(ctx, r)
	if r.Yields && throttled(err) {
		return response, err
	}
	outage, failed := errors.AsType[*Outage](err)
	// One route that fails, or a write that finds no leader, must not stop everyone's misses.
	if failed && outage.RetryAfter == 0 && !outage.Throttled() && ctx.Err() == nil && time.Now().Before(deadline) {
		if _, unwell := b.client.anyHealth(ctx, r.Header, deadline); unwell == nil {
			outage = nil
		}
	}
	b.record(ctx, outage)
	return response, err
}

// Probe asks for one sign of life, which readies the connection and the token, and makes an outage known.
// A 429 does not mark the registry down. Nor does a 404, since a gateway may not let the probe through.
func (b *Breaker) Probe(ctx context.Context) error {
	timeout := min(b.client.config.Timeout, probeTimeout*time.Duration(len(b.client.nodes)))
	response, err := b.client.anyHealth(ctx, nil, time.Now().Add(timeout))
	b.client.report(response, err, false)
	if outage, failed := errors.AsType[*Outage](err); !failed || !outage.Throttled() && outage.status != http.StatusNotFound {
		b.record(ctx, outage)
	}
	return err
}

// record takes the end of a call: an outage, or nil for a sign of life.
func (b *Breaker) record(ctx context.Context, outage *Outage) {
	if outage != nil && errors.Is(ctx.Err(), context.Canceled) {
		return // a caller that left says nothing of the registry
	}
	b.changing.Lock()
	defer b.changing.Unlock()
	before := b.streak.Load()
	switch {
	case outage == nil && before == nil:
		return
	case outage == nil:
		b.streak.Store(nil)
		b.onChange(nil)
		return
	case before == nil:
		b.streak.Store(&streak{outage, 1})
		b.onChange(outage)
	default:
		b.streak.Store(&streak{outage, before.count + 1})
	}
	for _, n := range b.client.nodes {
		n.wake()
	}
}

// Watch probes each node about once a second, from a failure until it
// answers again. It makes no call otherwise, and returns when ctx ends.
func (b *Breaker) Watch(ctx context.Context) {
	var watchers sync.WaitGroup
	for index := range b.client.nodes {
		watchers.Go(func() { b.watch(ctx, index) })
	}
	watchers.Wait()
}

func (b *Breaker) watch(ctx context.Context, index int) {
	n := b.client.nodes[index]
	for {
		select {
		case <-ctx.Done():
			return
		case <-n.suspect:
		}
		delay, _ := retry.WithJitterPercent(50, retry.NewConstant(probeInterval))(0)
		if s := b.streak.Load(); s != nil {
			delay += min(s.last.RetryAfter, maxProbeDelay)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		if !b.Up() || n.down.Load() {
			b.recheck(ctx, index)
		}
	}
}

func (b *Breaker) recheck(ctx context.Context, index int) {
	response, err := b.client.health(ctx, index, nil, min(b.client.config.Timeout, probeTimeout))
	s := b.streak.Load()
	if s == nil { // other nodes answer, so this one's state is not the registry's
		if err != nil {
			b.client.nodes[index].wake()
		}
		return
	}
	b.client.report(response, err, false)
	outage, failed := errors.AsType[*Outage](err)
	if failed && outage.status == http.StatusNotFound {
		// The registry may be gone, or a gateway may not let the probe through.
		// So the outage stands, and callers' requests go through to end it.
		b.streak.CompareAndSwap(s, &streak{last: outage})
		return
	}
	b.record(ctx, outage)
}
