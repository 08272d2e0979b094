package resolve

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// findingHolds is how long a finding stands where nothing speaks against it.
const findingHolds = time.Second

// loss knows whether the registry has lost data. Then it counts as down: what it
// lacks is not deleted, and a registration would take an ID that is in use.
type loss struct {
	ctx      context.Context
	registry Registry
	log      *slog.Logger
	onChange func()

	lost atomic.Bool

	mu      sync.Mutex         // held through a look, so that callers who come meanwhile share the next
	began   time.Time          // the last look that came to an end
	checked weak.Pointer[View] // which that was of; an old release must be free to go
}

func dataLost() query.Answer {
	a := query.Refusal(query.FromUpstream, query.DataLost, "The registry has lost data: it lacks schemas that were released, and no delete explains it.")
	a.Outcome = query.Failed
	return a
}

// doubts returns a failure if an answer may lack something only because the registry has lost it.
func (l *loss) doubts(v *View, q query.Query, held *query.Answer, theirs query.Answer) (failure query.Answer, doubted bool) {
	missing := theirs.Outcome == query.Missing || held != nil && standsIn(q, *held, theirs)
	if !missing && q.Fixed() {
		return failure, false
	}
	lacks := held != nil && held.Outcome == query.Found && (missing || highestIn(theirs) <= highestIn(*held) && gistOf(q, theirs) != gistOf(q, *held))
	switch {
	case len(v.Set.Bundles()) == 0 && lacks && !q.Kind.Identifies():
		// With only a cache, we cannot tell what the registry should have. But an empty one has deleted nothing.
		anything := l.registry.Anything(l.ctx, q.Caller, q.Context)
		if anything.Outcome == query.Missing {
			return dataLost(), true
		}
		return anything, anything.Outcome == query.Failed
	case lacks && !l.lost.Load():
		return l.check(v, q.Caller, 0)
	case missing || l.lost.Load():
		return l.check(v, q.Caller, findingHolds)
	}
	return failure, false
}

// check returns a failure if the registry has lost data, or does not answer whether it has. The last
// look will do if it began within some time. It also stands if this caller may not read what would tell.
func (l *loss) check(v *View, caller *query.Caller, within time.Duration) (failure query.Answer, doubted bool) {
	since := time.Now().Add(-within)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.checked.Value() == v && l.began.After(since) {
		return dataLost(), l.lost.Load()
	}
	began, lost := time.Now(), false
	for context, witnesses := range witnessesOf(v) {
		switch found := l.look(v, context, witnesses, caller); found.Outcome {
		case query.Missing:
			lost = true
		case query.Failed:
			return found, true
		case query.Found:
		default:
			return dataLost(), l.lost.Load()
		}
	}
	l.began, l.checked = began, weak.Make(v)
	if l.lost.Swap(lost) != lost {
		if lost {
			l.log.Error("the registry has lost data, so it counts as down and registrations are refused; restore it, or release a bundle with --supersede")
		} else {
			l.log.Info("the registry has its data again")
		}
		l.onChange()
	}
	return dataLost(), lost
}

// witnessesOf leaves out the versions that are known to be deleted. Another ID under
// a version's number shows no delete, since a registry that was filled anew has those too.
func witnessesOf(v *View) map[string][]bundle.Version {
	return v.Set.Witnesses(func(held *bundle.Version) bool {
		other := func(a query.Answer) bool { return a.ID != placeOf(held).ID }
		return v.deletionOf(held) == facts.Live || !held.Deleted && slices.ContainsFunc(v.versionsAt(held.Subject, held.Version, true), other)
	})
}

// look judges one context. Its answer is Found if the data is there or may have been deleted, and Missing if it is lost.
func (l *loss) look(v *View, context string, witnesses []bundle.Version, caller *query.Caller) query.Answer {
	var lacked []int
	for _, held := range witnesses {
		q := query.OfID(query.ByID, context, held.SchemaID())
		q.Caller = caller
		a := l.registry.Ask(l.ctx, q, Asking{})
		if a.Outcome == query.Found && len(lacked) > 0 { // an ID that went to another schema is lacking too
			if ours, ok := v.api.Bundled(&held, q.Kind, ""); ok && contradicts(v, ours, a, true) {
				a.Outcome = query.Missing
			}
		}
		if a.Outcome != query.Missing {
			return a
		}
		lacked = append(lacked, held.ID)
	}
	return l.registry.Explains(l.ctx, caller, context, lacked)
}
