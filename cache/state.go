package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// LoadState returns what SaveState stored under a key, or the empty string.
// Unlike with an entry, the caller learns of damage.
func (c *Cache) LoadState(key string) (string, error) {
	if c.disk == nil {
		return "", nil
	}
	file, err := os.ReadFile(c.disk.statePath(key))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return unseal(key, file)
}

// SaveState stores a value that is never evicted, and syncs it. It reports
// whether the value is safe; a failure is logged.
func (c *Cache) SaveState(key, value string) bool {
	if c.disk == nil {
		return true
	}
	err := writeState(c.disk.statePath(key), seal(key, value))
	c.disk.warn(err)
	return err == nil
}

func writeState(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, content, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// LockState keeps other callers out, in other processes too, so that a value
// can be loaded, changed and saved with no update lost.
func (c *Cache) LockState() (unlock func()) {
	if c.disk == nil {
		return func() {}
	}
	return c.disk.stateLock.acquire(c.disk.state)
}

func (d *disk) statePath(key string) string { return filepath.Join(d.state, fileName(key)) }
