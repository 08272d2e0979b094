package metrics

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// maxUses caps the series of each usage metric. Later uses share one more series.
const maxUses = 10_000

// overflow stands for every use past the cap.
var overflow = Use{Subject: "__overflow__"}

// A Use is one way in which a pod came by one version. Until an ID's version is
// known, Version is 0 and Subject is empty, or only a context such as ":.eu:".
type Use struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
	ID      int    `json:"id"`
	Via     string `json:"via"` // id, version, latest, lookup or register
}

// A Total is a use with its count and its time.
type Total struct {
	Use
	Lookups  int64     `json:"lookups"`
	LastUsed time.Time `json:"lastUsed"`
}

// Usage remembers every use. Clients keep a schema for life after one lookup,
// so no use ever expires. It is safe for concurrent use.
type Usage struct {
	mu     sync.RWMutex
	series map[Use]*Tally
}

// A Tally is one use's series.
type Tally struct{ lookups, lastUsed atomic.Int64 }

// Count counts one more lookup.
func (t *Tally) Count(at time.Time) { t.add(1, at) }

func (t *Tally) add(lookups int64, at time.Time) {
	t.lookups.Add(lookups)
	if second := at.Unix(); second > t.lastUsed.Load() {
		t.lastUsed.Store(second)
	}
}

// Add counts lookups. It returns their series, and whether they began it.
func (u *Usage) Add(total Total) (t *Tally, first bool) {
	u.mu.RLock()
	t = u.find(total.Use)
	u.mu.RUnlock()
	if t == nil {
		u.mu.Lock()
		if t = u.find(total.Use); t == nil {
			t, first = new(Tally), true
			if len(u.series) >= maxUses {
				total.Use = overflow
			}
			// A subject is a slice of a bundle or an answer, which it must not keep alive.
			total.Subject = strings.Clone(total.Subject)
			u.series[total.Use] = t
		}
		u.mu.Unlock()
	}
	t.add(total.Lookups, total.LastUsed)
	return t, first
}

func (u *Usage) find(use Use) *Tally {
	t := u.series[use]
	if t == nil && len(u.series) >= maxUses {
		return u.series[overflow]
	}
	return t
}

// Attribute credits the lookups of an ID to the versions that turned out to
// hold it. If from had no version, its series ends.
func (u *Usage) Attribute(from Use, to []Use, at time.Time) {
	lookups := int64(1)
	u.mu.Lock()
	if t := u.series[from]; t != nil {
		lookups = t.lookups.Load()
		if from.Version == 0 {
			delete(u.series, from)
		}
	}
	u.mu.Unlock()
	for _, use := range to {
		if use != from {
			u.Add(Total{use, lookups, at})
		}
	}
}

// Totals returns every use, sorted.
func (u *Usage) Totals() []Total {
	u.mu.RLock()
	totals := make([]Total, 0, len(u.series))
	for use, t := range u.series {
		totals = append(totals, Total{use, t.lookups.Load(), time.Unix(t.lastUsed.Load(), 0).UTC()})
	}
	u.mu.RUnlock()
	slices.SortFunc(totals, func(a, b Total) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), a.Version-b.Version, a.ID-b.ID, cmp.Compare(a.Via, b.Via))
	})
	return totals
}
