package upstream

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/sethvargo/go-retry"
)

// slowFailure is how long a node may take to fail, and still be asked about every 404.
const slowFailure = 250 * time.Millisecond

// Do returns the registry's answer, which may be a refusal. When no attempt got one,
// the error is an *Outage, ErrTooLarge for an answer past MaxAnswer, or that of r.Large.
func (c *Client) Do(ctx context.Context, r Request) (Response, error) {
	ctx, cancel := c.within(ctx, c.config.Timeout)
	defer cancel()
	deadline, _ := ctx.Deadline()
	if large := r.Large; large != nil {
		once := sync.OnceValue(func() error { return large(ctx) })
		r.Large = func(context.Context) error { return once() }
	}

	last := &Outage{Cause: "the call was cancelled"}
	first, attempts := int(c.preferred.Load()), 0
	pause := retry.WithJitterPercent(50, retry.WithCappedDuration(2*time.Second, retry.NewExponential(50*time.Millisecond)))
	backoff := func(n uint64) (time.Duration, bool) {
		if attempts < len(c.nodes) && !last.Throttled() {
			return 0, false
		}
		wait, _ := pause(n)
		wait += last.RetryAfter
		return wait, attempts >= c.config.Attempts || wait >= time.Until(deadline)
	}
	var final error // one that is no outage
	response, err := retry.DoValue(ctx, backoff, func(ctx context.Context) (Response, error) {
		index := (first + attempts) % len(c.nodes)
		attempts++
		response, err := c.attempt(ctx, index, r, attempts > 1)
		if err == nil && len(c.nodes) > 1 && r.mayLag(response) {
			response, err = c.consult(ctx, index, r, response)
		}
		switch {
		case !errors.As(err, &last):
			final = err
		case r.Yields && last.Throttled():
		case r.repeatable() || last.unsent:
			err = retry.RetryableError(err)
		default:
			last.Cause += "; the write was not repeated, and may or may not have happened"
		}
		return response, err
	})
	if err == nil || final != nil {
		return response, final
	}
	return Response{}, last
}

// attempt asks one node. A node that hangs may use only its share of the
// timeout, which leaves time for the rest, unless there can be no second attempt.
func (c *Client) attempt(call context.Context, index int, r Request, isRetry bool) (Response, error) {
	ctx, cancel := context.WithCancelCause(call)
	defer cancel(nil)
	share := time.AfterFunc(c.config.Timeout/time.Duration(max(2, len(c.nodes))), func() { cancel(context.DeadlineExceeded) })
	defer share.Stop()
	if !r.repeatable() {
		share.Stop()
	}
	if large := r.Large; large != nil {
		// The wait for memory is not the node's fault.
		r.Large = func(ctx context.Context) error { share.Stop(); return large(ctx) }
	}
	began := time.Now()
	response, err := c.nodes[index].attempt(ctx, r)
	c.heard(ctx, index, began, err)
	c.report(response, err, isRetry)
	return response, err
}

// consult puts a question to the other nodes, since the one that answered may
// lag behind them. A node that has the thing wins, and is asked first from now on.
func (c *Client) consult(ctx context.Context, answered int, r Request, best Response) (Response, error) {
	var doubt error // of a node that may well know better, and could not say
	for i := 1; i < len(c.nodes); i++ {
		index := (answered + i) % len(c.nodes)
		if c.nodes[index].stalled.Load() {
			continue
		}
		response, err := c.attempt(ctx, index, r, false)
		_, failed := errors.AsType[*Outage](err)
		switch {
		case failed && (ctx.Err() != nil || r.Yields && throttled(err)):
			return Response{}, err
		case throttled(err):
			doubt = err
		case failed || response.Status >= http.StatusBadRequest:
		case err != nil || !r.mayLag(response):
			c.preferred.Store(int32(index))
			return response, err
		case best.Status == http.StatusNotFound:
			c.preferred.Store(int32(index))
			best = response
		}
	}
	return best, doubt
}

// heard records how a call to a node ended. Calls move on from a node that
// fails, and come back to it when it answers again, if its URL is given earlier.
func (c *Client) heard(ctx context.Context, index int, began time.Time, err error) {
	if throttled(err) || errors.Is(context.Cause(ctx), context.Canceled) {
		return
	}
	n := c.nodes[index]
	_, failed := errors.AsType[*Outage](err)
	n.stalled.Store(failed && (ctx.Err() != nil || time.Since(began) > slowFailure))
	wasDown, preferred := n.down.Swap(failed), c.preferred.Load()
	switch {
	case failed:
		c.preferred.CompareAndSwap(int32(index), int32((index+1)%len(c.nodes)))
		n.wake()
	case wasDown && int32(index) < preferred, c.nodes[preferred].down.Load():
		c.preferred.Store(int32(index))
	}
}

// health asks one node for a sign of life.
func (c *Client) health(ctx context.Context, index int, header http.Header, timeout time.Duration) (Response, error) {
	ctx, cancel := c.within(ctx, timeout)
	defer cancel()
	began := time.Now()
	response, err := c.nodes[index].health(ctx, header)
	c.heard(ctx, index, began, err)
	return response, err
}

// anyHealth asks the nodes in turn, until one shows life or throttles, or the deadline passes.
func (c *Client) anyHealth(ctx context.Context, header http.Header, deadline time.Time) (response Response, err error) {
	first := int(c.preferred.Load())
	for i := range c.nodes {
		share := time.Until(deadline) / time.Duration(len(c.nodes)-i)
		response, err = c.health(ctx, (first+i)%len(c.nodes), header, share)
		if err == nil || throttled(err) {
			break
		}
	}
	return response, err
}
