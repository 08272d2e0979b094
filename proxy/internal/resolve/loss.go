package resolve

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

const (
	// several is how many subjects must lack their newest ID before no delete explains it.
	several = 2
	// lookAhead is how many IDs above the bundles' are tried where the registry does not tell its highest.
	lookAhead = 3
	// lossHolds is how long a finding of lost data stands without a new look.
	lossHolds = time.Second
)

// loss knows whether the registry has lost data. Then it counts as down: what it
// lacks is not deleted, and a registration would take an ID that is in use.
type loss struct {
	ctx      context.Context
	registry Registry
	log      *slog.Logger
	onChange func()

	lost atomic.Bool

	mu      sync.Mutex // held through a look, so that callers who come meanwhile share the next
	began   time.Time  // the last look that came to an end
	checked *View      // which that was of
}

func dataLost() query.Answer {
	a := query.Refusal(query.FromUpstream, query.DataLost,
		"The registry has lost data: it lacks schemas that were released, and no delete explains it. Until it is restored, or a bundle of it is released with --supersede, it counts as down, and a registration would take an id that is in use.")
	a.Outcome = query.Failed
	return a
}

// explains reports whether an answer lacks something because the registry has lost it.
func (l *loss) explains(v *View, q query.Query, held *query.Answer, theirs query.Answer) bool {
	missing := theirs.Outcome == query.Missing
	if !missing && q.Fixed() {
		return false
	}
	lacks := held != nil && held.Outcome == query.Found && (missing || highestIn(theirs) <= highestIn(*held) && gistOf(q, theirs) != gistOf(q, *held))
	if lacks || l.lost.Load() || missing && held == nil && !l.hasChecked(v) {
		if lost, _ := l.check(v, q.Caller); lost {
			return true
		}
	}
	// With only a cache, we cannot tell what the registry should have. But an empty one has deleted nothing.
	return lacks && !q.Kind.Identifies() && len(v.Set.Bundles()) == 0 && l.registry.Empty(l.ctx, q.Caller)
}

func (l *loss) hasChecked(v *View) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.checked == v
}

// check looks at the registry as it is now. If it cannot tell, the last finding stands.
func (l *loss) check(v *View, caller *query.Caller) (lost, known bool) {
	asked := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if lost = l.lost.Load(); l.checked == v && (l.began.After(asked) || lost && time.Since(l.began) < lossHolds) {
		return lost, true
	}
	began := time.Now()
	lost = false
	for _, newest := range newestIDs(v) {
		lacks, known := l.look(newest, caller)
		if !known {
			return l.lost.Load(), false
		}
		lost = lost || lacks
	}
	l.began, l.checked = began, v
	if l.lost.Swap(lost) != lost {
		if lost {
			l.log.Error("the registry has lost data, so it counts as down and registrations are refused; restore it, or release a bundle with --supersede")
		} else {
			l.log.Info("the registry has its data again")
		}
		l.onChange()
	}
	return lost, true
}

// look judges one context by the newest bundled ID of each subject, from the highest down.
func (l *loss) look(newest []query.Query, caller *query.Caller) (lost, known bool) {
	known = true
	exists := func(q query.Query) bool {
		q.Caller = caller
		outcome := l.registry.Ask(l.ctx, q, Asking{}).Outcome
		known = known && outcome != query.Failed
		return outcome != query.Missing // what this caller may not read is not thereby lost
	}
	top := newest[0]
	if exists(top) {
		return false, known
	}
	if l.registry.Empty(l.ctx, caller) {
		return true, true
	}
	if len(newest) < several || slices.ContainsFunc(newest[1:several], exists) {
		return false, known
	}
	// An old backup has the oldest IDs, and its answer about one of them may tell its highest.
	oldest := newest[len(newest)-1]
	oldest.Caller = caller
	if highest := l.registry.HighestID(l.ctx, oldest); highest > 0 {
		return highest < top.ID.Number(), true
	}
	for above := range lookAhead {
		if exists(query.OfID(query.ByID, top.Context, query.Numbered(top.ID.Number()+1+above))) {
			return false, known
		}
	}
	return true, true
}

// newestIDs returns, for each context, the questions for the newest bundled ID of each
// subject, from the highest down, and last for the lowest ID. A version that is known to be deleted does not count.
func newestIDs(v *View) map[string][]query.Query {
	ids, lowest := map[string]map[int]bool{}, map[string]int{}
	for _, subject := range v.Set.Subjects() {
		newest, context := 0, query.Of(query.Versions, subject).Context
		for _, held := range v.Set.Versions(subject) {
			if held.ID > newest && v.deletionOf(held) == facts.Live {
				newest = held.ID
			}
			if lowest[context] == 0 || held.ID < lowest[context] {
				lowest[context] = held.ID
			}
		}
		if ids[context] == nil {
			ids[context] = map[int]bool{}
		}
		if newest != 0 {
			ids[context][newest] = true
		}
	}
	questions := map[string][]query.Query{}
	for context, set := range ids {
		descending := slices.Sorted(maps.Keys(set))
		slices.Reverse(descending)
		if len(descending) >= several {
			descending = append(descending[:several], lowest[context])
		}
		for _, id := range descending {
			questions[context] = append(questions[context], query.OfID(query.ByID, context, query.Numbered(id)))
		}
	}
	return questions
}
