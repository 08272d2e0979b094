// Package cache keeps values in memory, in front of a size-bounded folder that
// survives restarts. It never fails a caller: a damaged entry is a miss, and a
// full or read-only disk costs persistence and nothing else.
package cache

import (
	"cmp"
	"hash/maphash"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/dgraph-io/ristretto/v2"
)

// Config bounds a cache.
type Config struct {
	Dir    string // empty keeps nothing across restarts
	Memory int64  // bytes
	Disk   int64  // bytes of entries in Dir
	// Secret, if set, names the values that must stay out of Dir.
	Secret func(value string) bool
	Log    *slog.Logger
}

// A Cache maps keys to values, and may forget any of them. It never returns a
// value that a later Update replaced. It is safe for concurrent use.
type Cache struct {
	hot  *ristretto.Cache[string, item]
	disk *disk // nil without a folder

	// Ristretto applies a Set later, and of two quick ones the older may win. So
	// each write to a key holds that key's lock until ristretto has applied it.
	locks [64]sync.Mutex
	seed  maphash.Seed
}

// An item carries its key, because ristretto keeps only a hash of it.
type item struct{ key, value string }

const itemOverhead = 256

// Open starts a cache. A folder that cannot be used is logged, not returned.
func Open(config Config) (*Cache, error) {
	hot, err := ristretto.NewCache(&ristretto.Config[string, item]{
		NumCounters: max(config.Memory/256, 1024), // about ten for each schema that fits
		MaxCost:     max(config.Memory, 1),
		BufferItems: 64,
	})
	if err != nil {
		return nil, err
	}
	c := &Cache{hot: hot, seed: maphash.MakeSeed()}
	if config.Dir != "" {
		c.disk = openDisk(config)
	}
	return c, nil
}

// Close stops the cache's goroutines. Everything is on disk already.
func (c *Cache) Close() {
	c.hot.Close()
	if c.disk != nil {
		c.disk.opening.Wait()
		c.disk.marks.flush(c.disk.entries)
	}
}

// Get returns a key's value, and whether it had to be read from disk.
func (c *Cache) Get(key string) (value string, fromDisk, ok bool) {
	if value, ok := c.inMemory(key); ok {
		c.Mark(key).Touch()
		return value, false, true
	}
	defer c.lock(key).Unlock()
	// While an Update replaces a value, memory has neither the old nor the new.
	if value, ok := c.inMemory(key); ok || c.disk == nil {
		return value, false, ok
	}
	if value, ok = c.disk.read(key); ok {
		c.remember(key, value)
	}
	return value, ok, ok
}

// MustRead returns how many bytes a Get would read from the folder.
func (c *Cache) MustRead(key string) int64 {
	if _, ok := c.inMemory(key); ok || c.disk == nil {
		return 0
	}
	info, err := os.Stat(filepath.Join(c.disk.entries, fileName(key)))
	if err != nil {
		return 0
	}
	return info.Size()
}

// Update replaces a key's value with what change makes of it. The empty string
// stands for no value, in both directions. When Update returns, the new value
// would survive a kill of the process. change sees what another process that
// shares the folder has written, and must not call the cache.
func (c *Cache) Update(key string, change func(old string) string) {
	defer c.lock(key).Unlock()
	remembered, _ := c.inMemory(key)
	var value string
	if c.disk == nil {
		value = change(remembered)
	} else {
		value = c.disk.update(key, func(stored string) string { return change(cmp.Or(stored, remembered)) })
	}
	if value != remembered {
		c.remember(key, value)
	}
}

// Mark returns what a caller that keeps a key's value touches at each use, so that the folder keeps it too.
func (c *Cache) Mark(key string) *Mark {
	if c.disk == nil {
		return new(Mark)
	}
	return c.disk.marks.of(fileName(key))
}

// Bytes returns how much of each limit is used.
func (c *Cache) Bytes() (memory, disk int64) {
	if c.disk != nil {
		disk = c.disk.used.Load()
	}
	return c.hot.MaxCost() - c.hot.RemainingCost(), disk
}

func (c *Cache) lock(key string) *sync.Mutex {
	lock := &c.locks[maphash.String(c.seed, key)%uint64(len(c.locks))]
	lock.Lock()
	return lock
}

func (c *Cache) inMemory(key string) (string, bool) {
	if found, ok := c.hot.Get(key); ok && found.key == key {
		return found.value, true
	}
	return "", false
}

func (c *Cache) remember(key, value string) {
	c.hot.Del(key) // if the Set is dropped, the old value must not stay
	if value != "" {
		c.hot.Set(key, item{key, value}, int64(len(key)+len(value)+itemOverhead))
	}
	c.hot.Wait()
}
