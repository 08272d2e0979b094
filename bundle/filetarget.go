package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
)

// lockWait is far longer than a writer holds the lock, which is for one comparison and one rename.
const lockWait = 10 * time.Second

type fileTarget struct {
	path    string
	maxSize int64
}

func (f fileTarget) String() string { return f.path }

func (f fileTarget) Load(_ context.Context, last string) (string, []byte, error) {
	content, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(filepath.Dir(f.path)) // a missing folder may be a volume that is not mounted
		return "", nil, err
	} else if err != nil {
		return "", nil, err
	}
	defer content.Close()
	file, err := readWhole(content, f.maxSize)
	if err != nil {
		return "", nil, err
	}
	if revision := revisionOf(file); revision != last {
		return revision, file, nil
	}
	return last, nil, nil
}

func (f fileTarget) Store(ctx context.Context, file []byte, revision string) error {
	write := func(w io.Writer) error {
		_, err := w.Write(file)
		return err
	}
	return replaceFile(ctx, f.path, write, func() error {
		present, _, err := f.Load(ctx, revision)
		if err == nil && present != revision {
			return ErrChanged
		}
		return err
	})
}

// WriteFile writes the bundle, all or nothing, and never between a publisher's last look at the file and its write.
func (b *Bundle) WriteFile(path string) error {
	return replaceFile(context.Background(), path, b.pack, func() error { return nil })
}

// replaceFile renames the file into place, if check agrees under the lock.
func replaceFile(ctx context.Context, path string, write func(io.Writer) error, check func() error) error {
	pending, err := renameio.NewPendingFile(path, renameio.WithPermissions(0o644))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if err := write(pending); err != nil {
		return err
	}
	if err := pending.Sync(); err != nil { // the slow part, before the lock
		return err
	}
	// The lock is on the folder, since the file may not exist, and a rename would leave its lock behind.
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		defer folder.Close()
		if err := lock(ctx, folder); err != nil {
			return err
		}
	}
	if err := check(); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// lock lasts until the folder is closed. It does nothing on a file system that has no such locks.
func lock(ctx context.Context, folder *os.File) error {
	for start := time.Now(); errors.Is(syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK); {
		if time.Since(start) > lockWait {
			return fmt.Errorf("another program has held a lock (flock) on the folder %s for %s", folder.Name(), lockWait)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil
}
