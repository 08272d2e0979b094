package proxy

import (
	"slices"
	"sync"
	"time"

	"github.com/schemacar/schemacar/internal/status"
)

// maxRefusals is how many refusals /status shows.
const maxRefusals = 50

// refusals are the recent ones. The zero value is ready, and any goroutine may use it.
type refusals struct {
	mu     sync.Mutex
	recent []status.Refusal // the latest first
}

// add notes a refusal.
func (r *refusals) add(next status.Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next.Count, next.Last = 1, time.Now().UTC()
	next.First = next.Last
	r.recent = slices.Insert(r.recent[:min(len(r.recent), maxRefusals-1)], 0, next)
}

// list returns them, the latest first. It is never nil.
func (r *refusals) list() []status.Refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append([]status.Refusal{}, r.recent...)
}
