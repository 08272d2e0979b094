package proxy

import (
	"sync"
	"time"
)

// A question is a request exactly as it was spelled.
type question struct{ method, uri, body string }

// A memo repeats local answers without parsing or matching anything again. It
// belongs to one view, so whatever could change an answer also ends the memo.
type memo struct {
	mu      sync.RWMutex
	answers map[question]*memoized
	size    int64
}

type memoized struct {
	reply
	route route
	until time.Time
	size  int64
}

const memoOverhead = 384

// memoBudget is the memo's share of --cache-memory.
func (s *sidecar) memoBudget() int64 { return s.config.CacheMemory / 4 }

func (m *memo) get(q question, now time.Time) *memoized {
	m.mu.RLock()
	found := m.answers[q]
	m.mu.RUnlock()
	if found == nil || !now.Before(found.until) {
		return nil
	}
	return found
}

func (m *memo) put(q question, route route, a reply, budget int64) {
	if a.source == fromDisk {
		a.source = fromMemory
	}
	entry := &memoized{a, route, time.Now().Add(a.lifetime), int64(len(q.uri) + len(q.body) + len(a.body) + memoOverhead)}
	if !a.textIsBundled {
		entry.size += int64(len(a.text))
	}
	if entry.size > budget {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.answers == nil {
		m.answers = map[question]*memoized{}
	}
	m.drop(q)
	for other := range m.answers { // in random order
		if m.size+entry.size <= budget {
			break
		}
		m.drop(other)
	}
	m.answers[q] = entry
	m.size += entry.size
}

func (m *memo) drop(q question) {
	if old := m.answers[q]; old != nil {
		m.size -= old.size
		delete(m.answers, q)
	}
}

func (m *memo) bytes() int64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.size
}

// forget drops the answers that carry a claim, once that is settled.
func (m *memo) forget(c claim) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for q, answer := range m.answers {
		if answer.claim != nil && *answer.claim == c {
			m.drop(q)
		}
	}
}
