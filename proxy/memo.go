package proxy

import (
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/schemacar/schemacar/metrics"
)

// A question is a request exactly as it was spelled.
type question struct{ method, uri, body string }

// A memo repeats local answers without parsing or matching anything again. It
// belongs to one view, so whatever could change an answer also ends the memo.
type memo struct {
	mu     sync.RWMutex
	gets   map[string]memoized // by URI
	others map[question]memoized
	size   int64
}

// memoized is all that a hit needs. A hit's time goes to fetching memory, so this
// is small enough to lie in the map itself, and points straight at its counters.
type memoized struct {
	body, text, source string
	status, size       int32
	until              time.Duration // since the sidecar started
	series             *metrics.Series
	tally              *metrics.Tally // nil if the answer is no schema
	rare               *rarelyMemoized
}

type rarelyMemoized struct {
	tallies []*metrics.Tally // after the first
	claim   *claim
}

const (
	memoOverhead = 160
	// memoPerVersion lets the memo hold a read of each bundled version, which shares the bundle's text.
	memoPerVersion = 400
)

// memoShare is the memo's part of --cache-memory.
func (s *sidecar) memoShare() int64 { return s.config.CacheMemory / 4 }

// repeat answers a request from the memo, if it can. It allocates nothing.
func (s *sidecar) repeat(ctx *fasthttp.RequestCtx, m *memo, q question) bool {
	var found memoized
	m.mu.RLock()
	if q.method == http.MethodGet {
		found = m.gets[q.uri]
	} else {
		found = m.others[q]
	}
	m.mu.RUnlock()
	began := ctx.Time()
	if found.series == nil || began.Sub(s.started) >= found.until {
		return false
	}
	if found.tally != nil {
		found.tally.Count(began)
	}
	if found.rare != nil {
		for _, tally := range found.rare.tallies {
			tally.Count(began)
		}
	}
	writeAnswer(&ctx.Response, int(found.status), found.source, found.body, found.text)
	found.series.Observe(time.Since(began))
	return true
}

// memoize keeps an answer that was counted in the tallies.
func (s *sidecar) memoize(v *view, q question, route route, a *reply, tallies []*metrics.Tally) {
	budget, size := s.memoShare(), int64(len(q.uri)+len(q.body)+len(a.body)+8*len(tallies)+memoOverhead)
	for _, b := range v.set.Bundles() {
		budget += memoPerVersion * int64(len(b.Versions))
	}
	if !a.textIsBundled {
		size += int64(len(a.text))
	}
	if size > min(budget, 1<<30) {
		return
	}
	entry := memoized{body: a.body, text: a.text, source: a.source, status: int32(a.status), size: int32(size), until: time.Since(s.started) + a.lifetime}
	if a.source == fromDisk {
		entry.source = fromMemory
	}
	entry.series = s.metrics.Series(string(route), entry.source, a.status)
	if len(tallies) > 0 {
		entry.tally, tallies = tallies[0], tallies[1:]
	}
	if len(tallies) > 0 || a.claim != nil {
		entry.rare = &rarelyMemoized{tallies, a.claim}
	}
	v.memo.put(q, entry, budget)
}

func newMemo() *memo { return &memo{gets: map[string]memoized{}, others: map[question]memoized{}} }

func (m *memo) put(q question, entry memoized, budget int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.size += int64(entry.size)
	if q.method == http.MethodGet {
		m.size -= int64(m.gets[q.uri].size)
		m.gets[q.uri] = entry
	} else {
		m.size -= int64(m.others[q].size)
		m.others[q] = entry
	}
	for m.size > budget {
		if len(m.others) > len(m.gets) {
			m.size -= dropAny(m.others)
		} else {
			m.size -= dropAny(m.gets)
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
func (m *memo) forget(c claim) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.gets, func(_ string, answer memoized) bool {
		settled := answer.rare != nil && answer.rare.claim != nil && *answer.rare.claim == c
		if settled {
			m.size -= int64(answer.size)
		}
		return settled
	})
}

func (m *memo) bytes() int64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.size
}
