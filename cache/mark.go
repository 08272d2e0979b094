package cache

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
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

// marks has a fixed size, so now and then two files share a mark. The one that is not in use then stays longer.
type marks [1 << 16]Mark

func (m *marks) of(file string) *Mark {
	at, _ := strconv.ParseUint(strings.TrimPrefix(file, ".")[:4], 16, 16) // a name is a hash
	return &m[at]
}

// flush gives each marked file the present time.
func (m *marks) flush(folder string, files []entryFile) {
	var flushed []*Mark
	for i, file := range files {
		if mark := m.of(file.name); mark.touched.Load() {
			touch(filepath.Join(folder, file.name))
			files[i].touched, flushed = time.Now().UnixNano(), append(flushed, mark)
		}
	}
	for _, mark := range flushed {
		mark.touched.Store(false)
	}
}

func touch(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) } // a file that keeps its time only goes sooner
