package resolve

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"time"

	"github.com/schemacar/schemacar/proxy/internal/query"
)

const (
	// maxBehind caps the calls that nobody waits for.
	maxBehind = 32
	// After a 429, confirmations pause for its Retry-After, up to maxRetryAfter, and then for once to twice
	// leastPause. That is about as long as a pod takes to start, so in a rollout each sees few refusals.
	maxRetryAfter = time.Minute
	leastPause    = 8 * time.Second
)

// A verdict is the registry's word on a question.
type verdict struct {
	theirs query.Answer
	agreed bool        // the held answer stands
	doubt  query.Doubt // why there is no word
}

// upholds reports whether the held answer goes out. Where it is only a stand-in for the registry's own, that one does.
func (v verdict) upholds(held query.Answer) bool {
	return v.agreed && (held.Keeping == query.Firm && !fuller(v.theirs, held) || v.theirs.Outcome != held.Outcome)
}

// A call belongs to none of the callers who share it, so it outlives any that stops waiting.
type call struct {
	caller  *query.Caller // who began it
	done    chan struct{}
	verdict verdict
}

func (c *call) result() verdict {
	<-c.done
	return c.verdict
}

func (c *call) runsPast(wait time.Duration) bool {
	select {
	case <-c.done:
		return false
	case <-time.After(wait):
		return true
	}
}

// calls are those under way, and what their ends say of the registry's pace.
type calls struct {
	log     *slog.Logger
	running sync.WaitGroup

	mu          sync.Mutex
	pending     map[string]*call
	overdue     bool // a wait has run out, and no call has ended since
	pausedUntil time.Time
}

func newCalls(log *slog.Logger) *calls { return &calls{log: log, pending: map[string]*call{}} }

// start runs a call, unless one with its key is under way. caller may be nil.
func (c *calls) start(key string, caller *query.Caller, run func() verdict) *call {
	c.mu.Lock()
	defer c.mu.Unlock()
	if shared := c.pending[key]; shared != nil {
		caller.Follow(shared.caller)
		return shared
	}
	next, done := &call{caller: caller, done: make(chan struct{})}, caller.Use()
	c.pending[key] = next
	c.running.Go(func() {
		defer done()
		defer c.finish(key, next)
		next.verdict = run()
	})
	return next
}

func (c *calls) finish(key string, ended *call) {
	if cause := recover(); cause != nil {
		c.log.Error("panic while asking the registry", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
		ended.verdict = verdict{theirs: query.Refusal(query.FromMemory, query.Unavailable, "schemacar failed on this request; its log says where.").
			Then("Try again, and report that as a bug.")}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.pending, key)
	c.overdue = false // by now the registry has answered, or is known to be down
	if theirs := ended.verdict.theirs; theirs.Throttled {
		c.pausedUntil = time.Now().Add(min(theirs.RetryAfter, maxRetryAfter) + leastPause + rand.N(leastPause))
	}
	close(ended.done)
}

// await gives up when patience is spent. Then nobody need wait again until some call ends.
func (c *calls) await(awaited *call, patience *time.Duration) verdict {
	const lookAgain = 20 * time.Millisecond
	began := time.Now()
	for wait := *patience; awaited.runsPast(wait) && awaited.caller.Insists(); {
		wait = lookAgain
	}
	*patience -= time.Since(began)
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-awaited.done:
		return awaited.verdict
	default:
		c.overdue = true
		return verdict{doubt: query.Slow}
	}
}

func (c *calls) slow() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.overdue
}

// pause returns how much longer the registry is left alone after a 429.
func (c *calls) pause() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(0, time.Until(c.pausedUntil))
}

func (c *calls) crowded() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.pending) >= maxBehind
}
