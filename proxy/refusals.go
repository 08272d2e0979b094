package proxy

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/schemacar/schemacar/internal/status"
)

const (
	// maxRefusals is how many refusals /status shows.
	maxRefusals = 50
	// After refusalAges without a repeat, a refusal is the first to give up its place.
	refusalAges = time.Hour
	// logRepeatsAfter is the least time between two lines of the log about one refusal.
	logRepeatsAfter = 10 * time.Second
)

// refusals are the recent ones. The zero value is ready, and any goroutine may use it.
type refusals struct {
	mu     sync.Mutex
	recent []recentRefusal // the latest first
}

type recentRefusal struct {
	status.Refusal
	logged time.Time
}

// add notes a refusal, and returns how often it has happened. If it is new or was
// not logged lately, mayLog is asked whether the log has room, and toLog is the answer.
func (r *refusals) add(next status.Refusal, now time.Time, mayLog func() bool) (count int64, toLog bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry := recentRefusal{Refusal: next}
	entry.Count, entry.First, entry.Last = 1, now, now
	// Two bodies may be refused for different causes. A read has only one, though an age in it grows.
	isRead := strings.HasPrefix(next.Request, "GET ")
	at := slices.IndexFunc(r.recent, func(old recentRefusal) bool {
		return old.Request == next.Request && old.Status == next.Status && old.Next == next.Next && (isRead || old.Cause == next.Cause)
	})
	if at >= 0 {
		old := r.recent[at]
		entry.Count, entry.First, entry.logged = old.Count+1, old.First, old.logged
	} else if len(r.recent) == maxRefusals {
		at = r.leastTelling(now)
	}
	if at >= 0 {
		r.recent = slices.Delete(r.recent, at, at+1)
	}
	if toLog = now.Sub(entry.logged) >= logRepeatsAfter && mayLog(); toLog {
		entry.logged = now
	}
	r.recent = slices.Insert(r.recent, 0, entry)
	return entry.Count, toLog
}

// leastTelling chooses the refusal to forget. It is of the commonest route and reason, and there
// the one with the fewest repeats, so a client that asks for ever new ids pushes out only its own.
func (r *refusals) leastTelling(now time.Time) int {
	least := len(r.recent) - 1
	if now.Sub(r.recent[least].Last) > refusalAges {
		return least
	}
	alike := map[[2]string]int{}
	for _, old := range r.recent {
		alike[[2]string{old.Route, old.Reason}]++
	}
	for i, old := range slices.Backward(r.recent) {
		other := r.recent[least]
		if cmp.Or(alike[[2]string{other.Route, other.Reason}]-alike[[2]string{old.Route, old.Reason}], cmp.Compare(old.Count, other.Count)) < 0 {
			least = i
		}
	}
	return least
}

// list returns them, the latest first. It is never nil.
func (r *refusals) list() []status.Refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := make([]status.Refusal, len(r.recent))
	for i, entry := range r.recent {
		all[i] = entry.Refusal
		all[i].First, all[i].Last = entry.First.UTC(), entry.Last.UTC()
	}
	return all
}
