// Package inuse records what this pod has asked for, and tells whether a new pod would have it.
// Clients keep a schema for life after one lookup, so no use ever expires.
package inuse

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schemacar/schemacar/proxy/internal/query"
)

// maxSeries caps the uses that are counted. Later ones share one more series.
const maxSeries = 10_000

// A Use is one way in which the pod came by one version. It is stored under these names. Until
// an ID's version is known, Version is 0 and Subject is empty, or only a context such as ":.eu:".
type Use struct {
	query.Place
	Via query.Kind `json:"via,omitempty"`
	// Uncounted, in place of the others, says why the pod has read schemas that we cannot name.
	Uncounted string `json:"uncounted,omitempty"`
}

// overflow stands for every use past maxSeries.
var overflow = Use{Place: query.Place{Subject: "__overflow__"}}

func (u Use) counted() bool { return u.Via != "" || u.Subject == overflow.Subject }

// A Total is a use with its count and its time.
type Total struct {
	Use
	Lookups  int64     `json:"lookups,omitempty"`
	LastUsed time.Time `json:"lastUsed,omitzero"`
}

// A Tally is one use's count.
type Tally struct{ lookups, lastUsed atomic.Int64 }

// Count counts one more lookup.
func (t *Tally) Count(at time.Time) { t.add(1, at) }

func (t *Tally) add(lookups int64, at time.Time) {
	t.lookups.Add(lookups)
	if second := at.Unix(); second > t.lastUsed.Load() {
		t.lastUsed.Store(second)
	}
}

// A Record holds every use, and the requests that a new pod would repeat. It is safe for concurrent use.
type Record struct {
	news chan struct{} // has a value when a use or a request is new

	mu        sync.Mutex
	uses      map[Use]*Tally // nil for one that is Uncounted
	series    int
	announced int
	needs     needs
}

// NewRecord returns an empty record.
func NewRecord() *Record {
	return &Record{news: make(chan struct{}, 1), uses: map[Use]*Tally{}, needs: needs{all: map[uint64]*need{}, since: time.Now().UTC()}}
}

// count adds lookups, and returns their tally.
func (r *Record) count(total Total) *Tally {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.uses[total.Use] == nil && r.series >= maxSeries || total.Via == "" {
		total.Use = overflow
	}
	t := r.uses[total.Use]
	if t == nil {
		t = new(Tally)
		r.series++
		r.put(total.Use, t)
	}
	t.add(total.Lookups, total.LastUsed)
	return t
}

func (r *Record) uncounted(why string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.uses[Use{Uncounted: why}]; !known {
		r.put(Use{Uncounted: why}, nil)
	}
}

func (r *Record) put(use Use, t *Tally) {
	// A name is a slice of a bundle or a request, which it must not keep alive.
	use.Subject, use.Context = strings.Clone(use.Subject), strings.Clone(use.Context)
	r.uses[use] = t
	r.announce()
}

func (r *Record) announce() {
	r.announced++
	select {
	case r.news <- struct{}{}:
	default:
	}
}

// A stamp differs whenever what is stored of a record does.
type stamp struct {
	announced, uses, needs, bodyBytes int
	lookups                           int64
	truncated                         bool
}

func (r *Record) stamp() stamp {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := stamp{announced: r.announced, uses: len(r.uses), needs: len(r.needs.all), truncated: r.needs.truncated}
	for _, t := range r.uses {
		if t != nil {
			s.lookups += t.lookups.Load()
		}
	}
	return s
}

// Totals returns every use, sorted, and whether some were left out.
func (r *Record) Totals() (totals []Total, truncated bool) {
	r.mu.Lock()
	totals, truncated = make([]Total, 0, len(r.uses)), r.needs.truncated || r.uses[overflow] != nil
	for use, t := range r.uses {
		total := Total{Use: use}
		if t != nil {
			total.Lookups, total.LastUsed = t.lookups.Load(), time.Unix(t.lastUsed.Load(), 0).UTC()
		}
		totals = append(totals, total)
	}
	r.mu.Unlock()
	slices.SortFunc(totals, func(a, b Total) int {
		return cmp.Or(a.Compare(b.Place), cmp.Compare(a.Via, b.Via), cmp.Compare(a.Uncounted, b.Uncounted))
	})
	return totals, truncated
}
