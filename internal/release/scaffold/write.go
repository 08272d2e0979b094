package scaffold

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// A writer makes new files, and can take them all back.
type writer struct {
	made []string // files and folders, in the order of their making
}

func (w *writer) create(path, text string) error {
	if err := w.makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return errExists(path)
	} else if err != nil {
		return err
	}
	w.made = append(w.made, path)
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

func (w *writer) makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := w.makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o755); err != nil {
		return err
	}
	w.made = append(w.made, path)
	return nil
}

// undoAfter removes all that was made if there is an error, so that init can be run again.
func (w *writer) undoAfter(err error) error {
	if err == nil {
		return nil
	}
	for _, path := range slices.Backward(w.made) {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}
