package resolve

import (
	"sync"

	"github.com/schemacar/schemacar/proxy/internal/query"
)

// Health is how the registry is, as far as confirming goes.
type Health struct {
	Up       bool // it answers, though it may have lost data
	DataLost bool
	Refusing bool // it has turned a caller's confirmation away, and accepted none like it since
}

// Health never waits for the registry.
func (l *Live) Health() Health {
	return Health{Up: l.registry.Up(), DataLost: l.learner.loss.lost.Load(), Refusing: l.refusal.stands()}
}

// Warm readies the connection and the token, so that an outage is known before the application
// asks. Where there is a release to check, that check is the call, since many pods may start at once.
func (l *Live) Warm() (answered bool) {
	first := l.calls.start("warm", nil, func() verdict {
		if len(witnessesOf(l.holdings.View())) > 0 {
			return verdict{agreed: l.CheckRelease()}
		}
		probe := l.registry.Probe(l.learner.ctx)
		return verdict{theirs: probe, agreed: probe.Outcome == query.Found}
	})
	l.calls.await(first, new(l.settings.ConfirmWait))
	return first.result().agreed
}

// Recheck compares what we hold for a question with the registry, if we hold anything. It reports whether the registry answered.
func (l *Live) Recheck(q query.Query) bool {
	v := l.holdings.View()
	held, ok := v.Find(q)
	if !ok {
		return true
	}
	return l.start(v, q, &held, true).result().theirs.Outcome != query.Failed
}

// Fetch asks the registry a question of the sidecar's own.
func (l *Live) Fetch(q query.Query) query.Answer {
	return l.start(l.holdings.View(), q, nil, true).result().theirs
}

// CheckRelease looks for the signs of a registry that is not the one which the
// bundles were made from: lost data, and a rebound ID. It reports whether the registry answered.
func (l *Live) CheckRelease() bool {
	v := l.holdings.View()
	answered := true
	for context, witnesses := range witnessesOf(v) {
		answered = answered && l.Recheck(query.OfID(query.ByID, context, witnesses[0].SchemaID())) // the last ID given out is the first to be lost, and to be given out again
	}
	if l.learner.loss.lost.Load() {
		l.learner.loss.check(v, nil, 0)
	}
	return answered
}

// Wait returns when no call is under way, which is soon after their context ends.
func (l *Live) Wait() { l.calls.running.Wait() }

// A refusal remembers the last confirmation that the registry turned away.
type refusal struct {
	mu                 sync.Mutex
	identity, question string // the question is empty if there is none
}

func (r *refusal) note(q query.Query, question string, result verdict) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case result.doubt == query.TurnedAway && q.Caller != nil:
		r.identity, r.question = identity(q), question
	case result.doubt == "" && (q.Caller == nil || identity(q) == r.identity || question == r.question):
		r.identity, r.question = "", ""
	}
}

func (r *refusal) stands() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.question != ""
}
