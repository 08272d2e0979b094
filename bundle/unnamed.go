package bundle

import (
	"os"
	"path/filepath"
	"syscall"
)

// createUnnamed returns a file in the cache folder, if there is one, or else in the temporary folder. It is nil if neither will do.
func createUnnamed(cacheDir string, size int64) *os.File {
	folders := []string{os.TempDir()}
	if own := filepath.Join(cacheDir, copiesFolder); cacheDir != "" && os.MkdirAll(own, 0o700) == nil {
		folders = []string{own, os.TempDir()}
	}
	for _, folder := range folders {
		if !hasRoomOnDisk(folder, size) {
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
