package proxy

import (
	"sync"
	"time"
)

const (
	maxMissing     = 2048
	maxMissingSize = 1024 // of a key and its answer
)

// missing remembers the registry's 404s for a moment. It is apart from the
// cache, so that a flood of unknown IDs can never push out a schema.
type missing struct {
	mu      sync.Mutex
	answers map[string]missingAnswer
}

type missingAnswer struct {
	body, reason string
	epoch        uint64
	until        time.Time
}

func (m *missing) get(key string, epoch uint64) (reply, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	found := m.answers[key]
	return reply{status: 404, source: fromMemory, body: found.body, reason: found.reason}, found.epoch == epoch && time.Now().Before(found.until)
}

func (m *missing) put(key string, epoch uint64, a reply, lifetime time.Duration) {
	if len(key)+len(a.body) > maxMissingSize {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.answers == nil || len(m.answers) >= maxMissing {
		m.answers = map[string]missingAnswer{}
	}
	m.answers[key] = missingAnswer{a.body, a.reason, epoch, time.Now().Add(lifetime)}
}
