// Package audit makes the calls that no request waits for. It raises the alarm for drift
// and lost data in a pod that asks nothing, and finds out which versions hold an ID that was read.
package audit

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/schemacar/schemacar/proxy/internal/inuse"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
)

const (
	soon = 4 * time.Second
	// presently is for many calls at once, and for how long a 429 holds them all back:
	// in a rollout, other pods still need the quota to start.
	presently = time.Minute
)

// Config is what an Auditor works with.
type Config struct {
	Live      *resolve.Live
	View      func() *resolve.View
	Record    *inuse.Record
	Period    time.Duration    // --revalidate
	Throttled func() time.Time // when the registry last answered 429
	OnSettled func(inuse.Claim)
}

// An Auditor is safe for concurrent use.
type Auditor struct {
	Config
	queue *Queue[key]
	alarm rate.Sometimes

	mu   sync.Mutex
	made map[inuse.Claim]bool // one that the registry could not settle is not asked about again
}

// A key is a use, a claim, a refused request, or with none the release as a whole.
type key struct {
	use     inuse.Use
	claim   inuse.Claim
	refused inuse.Request
}

// New returns an auditor that does nothing until Run.
func New(config Config) *Auditor {
	a := &Auditor{Config: config, queue: NewQueue[key](), alarm: rate.Sometimes{Interval: presently}, made: map[inuse.Claim]bool{}}
	a.queue.Pause = func(waiting int) time.Duration {
		return min(50*time.Millisecond+rand.N(100*time.Millisecond), a.Period/time.Duration(4*waiting+1))
	}
	a.queue.Hold = func() (time.Duration, bool) {
		if !a.Live.Health().Up {
			return time.Second/2 + rand.N(time.Second), true
		}
		return min(presently, a.Period) - time.Since(a.Throttled()), false
	}
	return a
}

func (a *Auditor) within(span time.Duration) time.Duration { return min(span, a.Period*3/4) }

// Run returns when ctx ends. What was in use before a restart is compared presently, so that restarts put off no check.
func (a *Auditor) Run(ctx context.Context) {
	var calling sync.WaitGroup
	defer calling.Wait()
	calling.Go(func() { a.queue.Run(ctx) })
	calling.Go(func() {
		if !a.Live.Warm() {
			a.checkRelease(a.within(presently))
		}
	})
	for _, claim := range a.Record.Claims() {
		a.Name(claim)
	}
	a.compareNewest()
	a.compareAll(a.within(presently))
	for planned := time.Now(); ctx.Err() == nil; {
		sleep(ctx, min(a.Period/4, soon), nil)
		if time.Since(planned) >= a.Period/4 {
			planned = time.Now()
			a.compareAll(a.Period * 3 / 4)
			a.checkRelease(a.Period * 3 / 4)
		}
		// An alarm should end soon after its cause.
		if a.Live.Health().DataLost {
			a.checkRelease(a.within(soon))
		}
		for _, id := range a.View().Drift() {
			a.compare(id, a.within(presently))
		}
	}
}

// SpotCheck is for a later release, and for a registry that is back. One that was rebuilt, or is not
// the one meant, differs in nearly every ID, so a few calls show it. So do the last IDs given out.
func (a *Auditor) SpotCheck() {
	a.checkRelease(a.within(soon))
	a.compareNewest()
	a.retryRefused(a.within(presently))
}

func (a *Auditor) retryRefused(span time.Duration) {
	for _, request := range a.Record.Unanswered() {
		a.queue.Add(key{refused: request}, span, func() bool { return a.Record.Retry(request, a.Live.Fetch) })
	}
}

func (a *Auditor) compareNewest() {
	var newest query.Place
	for use := range a.Record.Questions(a.View()) {
		if use.ID.Compare(newest.ID) > 0 { // of opaque IDs, any will do
			newest = use.Place
		}
	}
	if newest.ID != "" {
		a.compare(newest, a.within(soon))
	}
}

// Alarm has all that is in use compared soon: where one ID has moved, others have.
func (a *Auditor) Alarm() { a.alarm.Do(func() { a.compareAll(a.within(soon)) }) }

// Unconfirmed has a schema that went out without the registry's word compared presently.
func (a *Auditor) Unconfirmed(schema query.Place) {
	if schema.Context != "" && schema.ID != "" {
		a.compare(schema, a.within(presently))
	}
}

func (a *Auditor) checkRelease(span time.Duration) { a.queue.Add(key{}, span, a.Live.CheckRelease) }

func (a *Auditor) compare(id query.Place, span time.Duration) {
	use := inuse.Use{Place: query.Place{Context: id.Context, ID: id.ID}}
	a.add(use, span, []query.Query{query.OfID(query.ByID, id.Context, id.ID)})
}

func (a *Auditor) compareAll(span time.Duration) {
	for use, questions := range a.Record.Questions(a.View()) {
		a.add(use, span, questions)
	}
	a.retryRefused(span)
}

func (a *Auditor) add(use inuse.Use, span time.Duration, questions []query.Query) {
	a.queue.Add(key{use: use}, span, func() bool {
		answered := true
		for _, q := range questions {
			answered = answered && a.Live.Recheck(q)
		}
		return answered
	})
}

// Name has the registry asked which versions a claim is about.
func (a *Auditor) Name(claim inuse.Claim) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.made[claim] || len(a.made) >= maxJobs/4 {
		return
	}
	a.made[claim] = true
	a.queue.Add(key{claim: claim}, 0, func() bool {
		settled, answered := a.Record.Settle(claim, a.Live.Fetch)
		if settled {
			a.mu.Lock()
			delete(a.made, claim)
			a.mu.Unlock()
			a.OnSettled(claim)
		}
		return answered
	})
}
