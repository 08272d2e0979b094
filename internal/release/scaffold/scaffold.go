// Package scaffold is `schemacar init`: it starts a project, which is a manifest
// with its schema files and its lock, from a folder or from a registry.
package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/schemacar/schemacar/internal/catalog/manifest"
)

// A Result says what was written.
type Result struct {
	Subjects, Versions int
	Locked             bool     // a lock was written
	LeftOut            []string // a line for each schema that no build would take, with the reason
	// Broken has the subjects with an old version that would fail a check today.
	Broken []string
}

// ErrNoSchemas says that there is nothing to make a manifest of.
var ErrNoSchemas = errors.New("there is no valid schema")

// CheckNew refuses a folder that has a manifest or a lock.
func CheckNew(dir string) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file; give a folder", dir)
	}
	for _, name := range []string{manifest.Name, manifest.LockName} {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil {
			return errExists(path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (r *Result) count(file manifest.File) {
	r.Subjects = len(file.Subjects)
	for _, s := range file.Subjects {
		r.Versions += len(s.Versions)
	}
}

func errExists(path string) error {
	return fmt.Errorf("%s exists, and init overwrites nothing; move it away, or give another folder", path)
}
