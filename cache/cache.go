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
	hot  *memory
	disk *disk // nil without a folder

	// A write to a key holds that key's lock until both memory and the folder have it.
	locks [64]sync.Mutex
	seed  maphash.Seed
}

// Open starts a cache. A folder that cannot be used is logged, not returned.
func Open(config Config) (*Cache, error) {
	hot, err := newMemory(config.Memory)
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
	c.hot.close()
	if c.disk != nil {
		c.disk.opening.Wait()
		files, _ := scan(c.disk.entries)
		c.disk.marks.flush(c.disk.entries, files)
	}
}

// Get returns a key's value, and whether it had to be read from disk.
func (c *Cache) Get(key string) (value string, fromDisk, ok bool) {
	if value, ok := c.hot.get(key); ok {
		c.Mark(key).Touch()
		return value, false, true
	}
	defer c.lock(key).Unlock()
	// An Update may have ended meanwhile.
	if value, ok := c.hot.get(key); ok || c.disk == nil {
		return value, false, ok
	}
	if value, ok = c.disk.read(key); ok {
		c.hot.set(key, value)
	}
	return value, ok, ok
}

// MustRead returns how many bytes a Get would read from the folder.
func (c *Cache) MustRead(key string) int64 {
	if _, ok := c.hot.get(key); ok || c.disk == nil {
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
	remembered, _ := c.hot.get(key)
	var value string
	if c.disk == nil {
		value = change(remembered)
	} else {
		value = c.disk.update(key, func(stored string) string { return change(cmp.Or(stored, remembered)) })
	}
	if value != remembered {
		c.hot.set(key, value)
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
	return c.hot.bytes(), disk
}

func (c *Cache) lock(key string) *sync.Mutex {
	lock := &c.locks[maphash.String(c.seed, key)%uint64(len(c.locks))]
	lock.Lock()
	return lock
}
