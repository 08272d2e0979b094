package cache

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// blockSize is what a small file really takes, on most file systems.
const blockSize = 4096

// One part in reserved of the limit is left for the folder's own blocks and for the state.
const reserved = 32

// A disk is a folder with a file for each entry. It keeps no index, so there is
// nothing to rebuild after a crash, and two processes can share it.
type disk struct {
	entries, state string
	limit          int64
	secret         func(value string) bool
	log            *slog.Logger
	warning        rate.Sometimes
	opening        sync.WaitGroup

	entriesLock, stateLock folderLock

	// outdated names files that could be neither replaced nor removed.
	outdated sync.Map

	marks marks

	mu      sync.Mutex   // held to change used
	used    atomic.Int64 // as last counted, plus what this process has written since
	written int64        // since the last count
}

func openDisk(config Config) *disk {
	d := &disk{
		entries: filepath.Join(config.Dir, "entries"), state: filepath.Join(config.Dir, "state"),
		limit: config.Disk - config.Disk/reserved, secret: config.Secret, log: config.Log, warning: rate.Sometimes{Interval: time.Minute},
		entriesLock: folderLock{patience: lockPatience}, stateLock: folderLock{patience: lockPatience},
	}
	d.warn(os.MkdirAll(d.entries, 0o700))
	d.mu.Lock()
	d.opening.Go(func() { // a large folder must not delay the start
		defer d.mu.Unlock()
		d.evict(0)
		scan(d.state) // for what it removes
	})
	return d
}

func (d *disk) warn(err error) {
	if err != nil {
		d.warning.Do(func() {
			d.log.Warn("cannot write to the cache folder; what is learned now is lost at a restart", "error", err)
		})
	}
}

func (d *disk) read(key string) (string, bool) {
	path := filepath.Join(d.entries, fileName(key))
	if _, outdated := d.outdated.Load(path); outdated {
		return "", false
	}
	file, err := os.ReadFile(path)
	if err != nil {
		return "", false
	}
	value, err := unseal(key, file)
	if err != nil {
		d.log.Warn("dropped a cache entry", "file", path, "error", err)
		d.remove(path)
		return "", false
	}
	touch(path)
	if d.isSecret(value) {
		d.remove(path)
	}
	return value, true
}

// update returns the new value, whether or not it could be written.
func (d *disk) update(key string, change func(stored string) string) string {
	defer d.entriesLock.acquire(d.entries)()
	stored, _ := d.read(key)
	value := change(stored)
	if value != stored {
		d.write(key, value)
	}
	return value
}

func (d *disk) write(key, value string) {
	path, head := filepath.Join(d.entries, fileName(key)), header(key, value)
	if value == "" || d.isSecret(value) || !d.reserve(onDisk(int64(len(head)+len(value)))) {
		d.remove(path)
		return
	}
	if err := replace(path, head, value); err != nil {
		d.warn(err)
		d.remove(path)
		return
	}
	d.outdated.Delete(path)
}

func (d *disk) isSecret(value string) bool { return d.secret != nil && d.secret(value) }

// replace does not sync. A rename is enough against a killed process, and what a
// power cut tears fails its checksum.
func replace(path, head, value string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"*")
	if err != nil {
		return err
	}
	if _, err = temp.WriteString(head); err == nil {
		_, err = temp.WriteString(value)
	}
	if err = errors.Join(err, temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		os.Remove(temp.Name())
	}
	return err
}

func (d *disk) remove(path string) {
	if err := os.Remove(path); err != nil {
		if _, err := os.Stat(path); err == nil {
			d.outdated.Store(path, true)
		}
	}
}

// reserve makes room for a file. It also counts the folder again after each
// tenth of the limit, to see what another process has written.
func (d *disk) reserve(size int64) bool {
	if size > d.limit {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.used.Load()+size > d.limit || d.written > d.limit/10 {
		d.evict(size)
	}
	d.written += size
	d.used.Add(size)
	return true
}

// evict counts the folder. If room for size bytes is lacking, it removes the
// least recently used files, and a tenth of the limit more.
func (d *disk) evict(size int64) {
	files, used := scan(d.entries)
	d.marks.flush(d.entries, files)
	if used+size > d.limit {
		slices.SortFunc(files, func(a, b entryFile) int { return cmp.Compare(a.touched, b.touched) })
		for _, f := range files {
			if used+size <= d.limit-d.limit/10 {
				break
			}
			if err := os.Remove(filepath.Join(d.entries, f.name)); err == nil || errors.Is(err, fs.ErrNotExist) {
				used -= f.size
			}
		}
	}
	d.written = 0
	d.used.Store(used)
}

type entryFile struct {
	name          string
	size, touched int64
}

// isOurs reports whether a name is one that fileName or a temporary file gets. The folder may hold others.
func isOurs(name string) bool {
	digits := strings.TrimPrefix(name, ".")
	return len(digits) >= 2*nameBytes && strings.Trim(digits, "0123456789abcdef") == ""
}

// scan also removes the half-written files that a killed process left.
func scan(folder string) (files []entryFile, used int64) {
	dir, err := os.Open(folder)
	if err != nil {
		return nil, 0
	}
	defer dir.Close()
	for err == nil {
		var batch []fs.FileInfo
		batch, err = dir.Readdir(512)
		for _, info := range batch {
			if !isOurs(info.Name()) {
				continue
			}
			if strings.HasPrefix(info.Name(), ".") && time.Since(info.ModTime()) > time.Minute {
				os.Remove(filepath.Join(folder, info.Name()))
				continue
			}
			files = append(files, entryFile{info.Name(), onDisk(info.Size()), info.ModTime().UnixNano()})
			used += onDisk(info.Size())
		}
	}
	return files, used
}

func onDisk(size int64) int64 { return (size + blockSize - 1) / blockSize * blockSize }
