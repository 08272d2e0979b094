package cache

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"
)

// lockPatience bounds the wait for another process, which may be frozen.
const lockPatience = 500 * time.Millisecond

// A folderLock lets one process at a time read, change and write a folder's
// files. Where it cannot be had, the work goes on without it: files are replaced
// whole, so the worst is a lost update.
type folderLock struct {
	patience time.Duration

	mu    sync.Mutex
	stuck bool // the last wait was in vain, so the next is skipped
}

func (l *folderLock) acquire(path string) (release func()) {
	l.mu.Lock()
	folder, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) && os.MkdirAll(path, 0o700) == nil {
		folder, err = os.Open(path)
	}
	if err != nil {
		return l.mu.Unlock
	}
	busy := func() bool {
		return errors.Is(syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
	}
	deadline, waiting := time.Now().Add(l.patience), busy()
	for ; waiting && !l.stuck && time.Now().Before(deadline); waiting = busy() {
		time.Sleep(200 * time.Microsecond)
	}
	l.stuck = waiting
	return func() {
		folder.Close() // which unlocks it, as the end of the process would
		l.mu.Unlock()
	}
}
