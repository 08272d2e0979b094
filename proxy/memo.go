package proxy

import (
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/metrics"
	"github.com/schemacar/schemacar/proxy/internal/confluent"
	"github.com/schemacar/schemacar/proxy/internal/inuse"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// A question is a request exactly as it was spelled.
type question struct {
	method, uri, body string
	tolerant          bool // as in query.Caller
}

// memos holds the present memo. Whatever could change an answer replaces it with an empty one.
type memos struct {
	share   int64 // of --cache-memory
	started time.Time
	present atomic.Pointer[memo]
}

// A memo repeats answers without parsing or matching anything again.
type memo struct {
	share int64

	mu               sync.RWMutex
	strict, tolerant map[string]memoized // the GETs of each kind of caller, by URI
	others           map[question]memoized
	size             int64
}

func (m *memo) gets(q question) map[string]memoized {
	if q.tolerant {
		return m.tolerant
	}
	return m.strict
}

// memoized is all that a hit needs. A hit's time goes to fetching memory, so this
// is small enough to lie in the map itself, and points straight at its counters.
type memoized struct {
	before, shared, after string
	source                query.Source
	status, size          int32
	until                 time.Duration // since the sidecar started
	series                *metrics.Series
	tally                 *inuse.Tally // nil if the answer is no schema
	mark                  query.Mark   // nil if it is not cached
	rare                  *rarelyMemoized
}

type rarelyMemoized struct {
	tallies     []*inuse.Tally // after the first
	claim       *inuse.Claim
	unconfirmed prometheus.Counter
}

const (
	memoOverhead = 176
	// memoPerVersion lets the memo hold a read of each bundled version, which shares the bundle's text.
	memoPerVersion = 400
)

func newMemos(share int64) *memos {
	m := &memos{share: share, started: time.Now()}
	m.reset()
	return m
}

func (m *memos) reset() {
	m.present.Store(&memo{share: m.share, strict: map[string]memoized{}, tolerant: map[string]memoized{}, others: map[question]memoized{}})
}

func (m *memos) current() *memo { return m.present.Load() }

// repeat answers a request from the memo, if it can. It allocates nothing.
func (m *memos) repeat(ctx *fasthttp.RequestCtx, q question) bool {
	var found memoized
	present := m.current()
	present.mu.RLock()
	if q.method == http.MethodGet {
		found = present.gets(q)[q.uri]
	} else {
		found = present.others[q]
	}
	present.mu.RUnlock()
	began := ctx.Time()
	if found.series == nil || began.Sub(m.started) >= found.until {
		return false
	}
	if found.tally != nil {
		found.tally.Count(began)
	}
	if found.mark != nil {
		found.mark.Touch()
	}
	if found.rare != nil {
		found.rare.count(began)
	}
	writeAnswer(ctx, int(found.status), found.source, found.before, found.shared, found.after, func() {})
	found.series.Observe(time.Since(began))
	return true
}

func (r *rarelyMemoized) count(at time.Time) {
	for _, tally := range r.tallies {
		tally.Count(at)
	}
	if r.unconfirmed != nil {
		r.unconfirmed.Inc()
	}
}

// memoized returns what repeats an answer that was counted in the tallies.
func (h *handler) memoized(q query.Query, a query.Answer, r confluent.Response, tallies []*inuse.Tally, claim *inuse.Claim) memoized {
	entry := memoized{
		before: r.Before, shared: r.Shared, after: r.After, source: a.Source, status: int32(r.Status), mark: a.Mark,
		size: int32(min(len(r.Before)+len(r.After)+8*len(tallies), 1<<30)), until: time.Since(h.memos.started) + a.Lifetime,
	}
	if a.Source == query.FromDisk {
		entry.source = query.FromMemory
	}
	entry.series = h.counts.Series(string(q.Kind), string(entry.source), r.Status)
	if len(tallies) > 0 {
		entry.tally, tallies = tallies[0], tallies[1:]
	}
	if len(tallies) > 0 || claim != nil || a.Doubt != "" {
		entry.rare = &rarelyMemoized{tallies: tallies, claim: claim}
	}
	if a.Doubt != "" {
		entry.rare.unconfirmed = h.counts.Unconfirmed(string(a.Doubt))
	}
	return entry
}

func (m *memo) put(q question, entry memoized, served *bundle.Set) {
	budget, size := m.share, int64(entry.size)+int64(len(q.uri)+len(q.body)+memoOverhead)
	for _, b := range served.Bundles() {
		budget += memoPerVersion * int64(len(b.Versions))
	}
	if size > min(budget, 1<<30) {
		return
	}
	entry.size = int32(size)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.size += size
	if q.method == http.MethodGet {
		both := q.uri + entry.after // side by side, one fetch from memory brings them
		q.uri, entry.after = both[:len(q.uri)], both[len(q.uri):]
		m.size -= int64(m.gets(q)[q.uri].size)
		m.gets(q)[q.uri] = entry
	} else {
		m.size -= int64(m.others[q].size)
		m.others[q] = entry
	}
	for m.size > budget {
		switch max(len(m.others), len(m.strict), len(m.tolerant)) {
		case len(m.strict):
			m.size -= dropAny(m.strict)
		case len(m.tolerant):
			m.size -= dropAny(m.tolerant)
		default:
			m.size -= dropAny(m.others)
		}
	}
}

func dropAny[K comparable](answers map[K]memoized) (size int64) {
	for key, answer := range answers { // in random order
		delete(answers, key)
		return int64(answer.size)
	}
	return 0
}

// forget drops the answers that carry a claim, once that is settled.
func (m *memos) forget(c inuse.Claim) {
	present := m.current()
	present.mu.Lock()
	defer present.mu.Unlock()
	for _, gets := range []map[string]memoized{present.strict, present.tolerant} {
		maps.DeleteFunc(gets, func(_ string, answer memoized) bool {
			settled := answer.rare != nil && answer.rare.claim != nil && *answer.rare.claim == c
			if settled {
				present.size -= int64(answer.size)
			}
			return settled
		})
	}
}

func (m *memo) bytes() int64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.size
}
