package bundle

import (
	"os"
	"path/filepath"
	"syscall"
)

// scratch is where a sidecar's spools may put their files. With the zero value they stay in memory.
type scratch struct {
	folders []string      // the best first
	damaged chan struct{} // gets a value when a spool has failed a read
}

func newScratch(cacheDir string) scratch {
	s := scratch{damaged: make(chan struct{}, 1)}
	if cacheDir != "" {
		s.folders = []string{filepath.Join(cacheDir, copiesFolder)}
	}
	s.folders = append(s.folders, os.TempDir())
	return s
}

func (s scratch) spool(expected int64) *spool { return &spool{scratch: s, expected: expected} }

// create returns a file with no name, in the first folder that can take it, or nil.
func (s scratch) create(size int64) *os.File {
	for _, folder := range s.folders {
		if os.MkdirAll(folder, 0o700) != nil || !hasRoomOnDisk(folder, size) {
			continue
		}
		if file, err := os.CreateTemp(folder, ".schemacar-*"); err == nil {
			os.Remove(file.Name())
			return file
		}
	}
	return nil
}

// hasRoomOnDisk asks for half as much again, so that the last good copy and the cache still fit.
// In a folder that is itself in memory, a file would cost more than compressed blocks do.
func hasRoomOnDisk(folder string, size int64) bool {
	const tmpfs, ramfs = 0x01021994, 0x858458f6 // as Linux numbers them
	var system syscall.Statfs_t
	if syscall.Statfs(folder, &system) != nil {
		return false
	}
	kind := uint32(system.Type)
	return kind != tmpfs && kind != ramfs && float64(system.Bavail)*float64(system.Bsize) >= 1.5*float64(size)
}
