package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

// A Mark notes that a value was used in memory. Eviction goes by the times of the
// files, and without marks it would take first the values that are used the most.
type Mark struct{ touched atomic.Bool }

// Touch costs no call to the system.
func (m *Mark) Touch() {
	if !m.touched.Load() {
		m.touched.Store(true)
	}
}

type marks struct{ byFile sync.Map }

func (m *marks) of(file string) *Mark {
	mark, _ := m.byFile.LoadOrStore(file, new(Mark))
	return mark.(*Mark)
}

// flush gives each marked file the present time, and forgets the files that are gone.
func (m *marks) flush(folder string) {
	for file, mark := range m.byFile.Range {
		path := filepath.Join(folder, file.(string))
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			m.byFile.Delete(file)
		} else if mark.(*Mark).touched.Swap(false) {
			touch(path)
		}
	}
}

func touch(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) } // a file that keeps its time only goes sooner
