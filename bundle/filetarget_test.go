package bundle

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func TestWritersOfAFileLoseNothing(t *testing.T) {
	const writers, each = 4, 25
	path := filepath.Join(t.TempDir(), "mirror.tar.gz")
	var writing sync.WaitGroup
	for range writers {
		writing.Go(func() {
			target := fileTarget{path: path}
			for added := 0; added < each; {
				revision, file, err := target.Load(t.Context(), "")
				if err == nil {
					err = target.Store(t.Context(), append(file, 'x'), revision)
				}
				if err == nil {
					added++
				} else if !errors.Is(err, ErrChanged) {
					t.Error(err)
					return
				}
			}
		})
	}
	writing.Wait()
	target := fileTarget{path: path}
	revision, file, err := target.Load(t.Context(), "")
	if len(file) != writers*each {
		t.Errorf("the file has %d of %d additions: %v", len(file), writers*each, err)
	}
	if again, file, err := target.Load(t.Context(), revision); again != revision || file != nil || err != nil {
		t.Errorf("with no change, Load gave %q, %q, %v", again, file, err)
	}
	if left, _ := os.ReadDir(filepath.Dir(path)); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
}

func TestAMissingFolderIsNoEmptyTarget(t *testing.T) {
	if _, _, err := (fileTarget{path: filepath.Join(t.TempDir(), "unmounted", "mirror.tar.gz")}).Load(t.Context(), ""); err == nil {
		t.Error("it passed for a target with no bundle yet")
	}
}
