package proxy

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"

	"github.com/schemacar/schemacar/metrics"
	"github.com/schemacar/schemacar/proxy/internal/httpapi"
	"github.com/schemacar/schemacar/proxy/internal/inuse"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// memos holds the present memo. Whatever could change an answer replaces it with an empty one.
type memos struct {
	budget  func() int64 // what the cache leaves of --cache-memory
	started time.Time
	present atomic.Pointer[memo]
}

// A memo repeats answers without reading, parsing or matching anything again.
type memo struct {
	mu      sync.RWMutex
	answers map[httpapi.Request]memoized
	size    int64
}

// memoized is all that a hit needs. A hit's time goes to fetching memory, so this
// is small enough to lie in the map itself, and points straight at its counters.
type memoized struct {
	body         string
	source       query.Source
	status, size int32
	until        time.Duration // since the sidecar started
	series       *metrics.Series
	tally        *inuse.Tally // nil if the answer is no schema
	mark         query.Mark   // nil if it is not cached
	rare         *rarelyMemoized
}

type rarelyMemoized struct {
	header      []field
	tallies     []*inuse.Tally // after the first
	claim       *inuse.Claim
	unconfirmed prometheus.Counter
}

type field struct{ name, value string }

const memoOverhead, fieldOverhead = 256, 48

func newMemos(budget func() int64) *memos {
	m := &memos{budget: budget, started: time.Now()}
	m.reset()
	return m
}

func (m *memos) reset() { m.present.Store(&memo{answers: map[httpapi.Request]memoized{}}) }

func (m *memos) current() *memo { return m.present.Load() }

// repeat answers a request from the memo, if it can. It allocates nothing.
func (h *handler) repeat(ctx *fasthttp.RequestCtx, q httpapi.Request) bool {
	present := h.memos.current()
	present.mu.RLock()
	found := present.answers[q]
	present.mu.RUnlock()
	began := ctx.Time()
	if found.series == nil || began.Sub(h.memos.started) >= found.until {
		return false
	}
	if found.tally != nil {
		found.tally.Count(began)
	}
	if found.mark != nil {
		found.mark.Touch()
	}
	h.writeAnswer(ctx, int(found.status), found.source, found.body, func() {})
	if found.rare != nil {
		found.rare.repeat(ctx, began)
	}
	found.series.Observe(time.Since(began))
	return true
}

func (r *rarelyMemoized) repeat(ctx *fasthttp.RequestCtx, at time.Time) {
	for _, field := range r.header {
		ctx.Response.Header.Add(field.name, field.value)
	}
	for _, tally := range r.tallies {
		tally.Count(at)
	}
	if r.unconfirmed != nil {
		r.unconfirmed.Inc()
	}
}

// memoized returns what repeats an answer that was counted in the tallies.
func (h *handler) memoized(q query.Query, a query.Answer, r httpapi.Response, tallies []*inuse.Tally, claim *inuse.Claim) memoized {
	entry := memoized{
		body: r.Body, source: a.Source, status: int32(r.Status), mark: a.Mark,
		size: int32(memoOverhead + 8*len(tallies)), until: time.Since(h.memos.started) + a.Lifetime,
	}
	if a.Source == query.FromDisk {
		entry.source = query.FromMemory
	}
	entry.series = h.counts.Series(string(q.Kind), string(entry.source), r.Status)
	if len(tallies) > 0 {
		entry.tally, tallies = tallies[0], tallies[1:]
	}
	if len(tallies) > 0 || claim != nil || a.Doubt != "" || len(r.Header) > 0 {
		entry.rare = &rarelyMemoized{header: make([]field, 0, len(r.Header)), tallies: tallies, claim: claim}
	}
	for name, values := range r.Header {
		for _, value := range values {
			entry.rare.header = append(entry.rare.header, field{name, value})
			entry.size += int32(fieldOverhead + len(value))
		}
	}
	if a.Doubt != "" {
		entry.rare.unconfirmed = h.counts.Unconfirmed(string(a.Doubt))
	}
	return entry
}

// put leaves out an answer that would push many others out.
func (m *memo) put(q httpapi.Request, entry memoized, budget int64) {
	size := int64(entry.size) + int64(len(q.URI)+len(q.Variant)+len(q.Body)+len(entry.body))
	if size > min(budget/4, 1<<30) {
		return
	}
	// Side by side, one fetch from memory brings them, and none keeps a longer text alive.
	all := q.Method + q.URI + q.Variant + q.Body + entry.body
	for _, part := range []*string{&q.Method, &q.URI, &q.Variant, &q.Body, &entry.body} {
		*part, all = all[:len(*part)], all[len(*part):]
	}
	entry.size = int32(size)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.drop(q)
	for other := range m.answers { // in random order
		if m.size+size <= budget {
			break
		}
		m.drop(other)
	}
	m.answers[q], m.size = entry, m.size+size
}

func (m *memo) drop(q httpapi.Request) {
	m.size -= int64(m.answers[q].size)
	delete(m.answers, q)
}

func (m *memo) dropIf(ended func(memoized) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for q, answer := range m.answers {
		if ended(answer) {
			m.drop(q)
		}
	}
}

// forget drops the answers that carry a claim, once that is settled.
func (m *memos) forget(c inuse.Claim) {
	m.current().dropIf(func(answer memoized) bool {
		return answer.rare != nil && answer.rare.claim != nil && *answer.rare.claim == c
	})
}

// expire drops the answers that are no longer confirmed. Most clients never ask for a schema twice.
// It returns the bytes that this frees, and how long the last of the rest will be confirmed.
func (m *memos) expire() (freed int64, last time.Duration) {
	now, present := time.Since(m.started), m.current()
	present.dropIf(func(answer memoized) bool {
		if last = max(last, answer.until-now); answer.until <= now {
			freed += int64(answer.size)
		}
		return answer.until <= now
	})
	return freed, last
}

func (m *memo) bytes() int64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.size
}
