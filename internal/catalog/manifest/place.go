package manifest

import (
	"fmt"
	"path/filepath"
)

// A Place is a line of a manifest or a lock.
type Place struct {
	File string
	Line int
}

// Beside returns the path of a file that is named at this place.
func (p Place) Beside(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(p.File), name)
}

func (p Place) String() string { return fmt.Sprintf("%s, line %d", p.File, p.Line) }

// Errorf returns an *Error.
func (p Place) Errorf(format string, args ...any) error {
	return &Error{p, fmt.Errorf(format, args...)}
}

// An Error is a fault at a place.
type Error struct {
	At  Place
	Err error
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v", e.At, e.Err) }
func (e *Error) Unwrap() error { return e.Err }
