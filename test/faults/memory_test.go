//go:build external && linux

package faults

import (
	"sync"
	"time"
)

// A memory holds what one sidecar has shown itself to know, by its answers and
// its writes. It may never again answer as if it did not, even in an outage.
// A nil memory holds nothing.
type memory struct {
	floor int // a change that it knows of in every series

	mu      sync.Mutex
	known   map[string]int // for each series of questions, a change
	deleted map[deletion]time.Time
}

// A deletion is the end of one version, by a DELETE that went through the sidecar.
type deletion struct {
	subject        string
	number, change int
}

// rebindSeries is raised when the sidecar has seen an ID stand for another schema.
const rebindSeries = "rebind"

func newMemory(floor int) *memory {
	return &memory{floor: floor, known: map[string]int{}, deleted: map[deletion]time.Time{}}
}

// emptied returns a memory with the same floor.
func (m *memory) emptied() *memory { return newMemory(m.floor) }

func (m *memory) raise(series string, change int) (known int) {
	if m == nil {
		return 0
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.known[series] = max(m.known[series], change)
	return m.known[series]
}

func (m *memory) noteDeleted(d deletion) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.deleted[d] = time.Now()
}

// endedByOwnDelete reports whether the sidecar's own DELETE had ended a period by some moment.
func (m *memory) endedByOwnDelete(p period, moment time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	at, found := m.deleted[deletion{p.subject, p.number, p.until}]
	return found && at.Before(moment)
}
