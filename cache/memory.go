package cache

import (
	"container/list"
	"sync"

	"github.com/dgraph-io/ristretto/v2"
)

// A memory holds values within a limit. A full ristretto prefers what was read often, and so
// refuses most new values, which may have no other copy. So the newest wait in a queue that
// has half of the limit, and ristretto chooses only among those that have left it.
type memory struct {
	half int64 // of the limit

	// mu is held until ristretto has applied a change: of two quick ones, the older may win.
	mu     sync.Mutex
	queue  list.List // of item, the last used in front
	places map[string]*list.Element
	queued int64
	older  *ristretto.Cache[string, item]
}

// An item carries its key, because ristretto keeps only a hash of it.
type item struct{ key, value string }

func (i item) cost() int64 {
	const overhead = 256
	return int64(len(i.key) + len(i.value) + overhead)
}

func newMemory(limit int64) (*memory, error) {
	older, err := ristretto.NewCache(&ristretto.Config[string, item]{
		NumCounters: max(limit/256, 1024), // about ten for each schema that fits
		MaxCost:     max(limit/2, 1),
		BufferItems: 64,
	})
	return &memory{half: limit / 2, places: map[string]*list.Element{}, older: older}, err
}

func (m *memory) get(key string) (string, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	found, ok := m.older.Get(key) // it counts the reads of a queued value too
	if place := m.places[key]; place != nil {
		m.queue.MoveToFront(place)
		return place.Value.(item).value, true
	}
	if !ok || found.key != key {
		return "", false
	}
	return found.value, true
}

// set ends a key's old value, even if the new one is empty, or longer than half of the limit.
func (m *memory) set(key, value string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.older.Del(key)
	if place := m.places[key]; place != nil {
		m.dequeue(place)
	}
	if added := (item{key, value}); value != "" && added.cost() <= m.half {
		m.places[key] = m.queue.PushFront(added)
		m.queued += added.cost()
	}
	for m.queued > m.half {
		left := m.dequeue(m.queue.Back())
		m.older.Set(left.key, left, left.cost())
	}
	m.older.Wait()
}

func (m *memory) dequeue(place *list.Element) item {
	left := m.queue.Remove(place).(item)
	delete(m.places, left.key)
	m.queued -= left.cost()
	return left
}

func (m *memory) bytes() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.queued + m.older.MaxCost() - m.older.RemainingCost()
}

func (m *memory) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.older.Close()
}
