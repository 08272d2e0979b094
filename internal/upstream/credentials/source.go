package credentials

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/schemacar/schemacar/internal/text/textfile"
)

// A source is a value parsed from files that may change at any time. It reads
// them at each use: that costs little beside a call to the registry, and unlike
// a watch it cannot miss a change. A nil source has a nil value.
type source[T any] struct {
	name  string // the flag or variable, for messages
	paths []string
	parse func(texts []string) (*T, error) // its errors must not quote the text
	log   *slog.Logger

	last    atomic.Pointer[T] // the same pointer until the text changes
	mu      sync.Mutex
	texts   []string // what last was parsed from
	problem string   // what was last logged, so that it is logged once
}

// newSource fails unless the files are good now.
func newSource[T any](name string, log *slog.Logger, parse func([]string) (*T, error), paths ...string) (*source[T], error) {
	s := &source[T]{name: name, paths: paths, parse: parse, log: log}
	if err := s.read(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	// A pipe, such as a shell's <(command), can be read only once.
	if slices.ContainsFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && !info.Mode().IsRegular()
	}) {
		s.paths = nil
	}
	return s, nil
}

// load returns what the files hold, or the last good value if they are unreadable or malformed.
func (s *source[T]) load() *T {
	if s == nil || len(s.paths) == 0 {
		return s.peek()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.last.Load()
	if err := s.read(); err == nil {
		s.problem = ""
	} else if err.Error() != s.problem {
		s.problem = err.Error()
		s.log.Warn("a credential file is unusable, so its last good value stays in use", "flag", s.name, "error", err)
	}
	if s.last.Load() != before {
		s.log.Info("a credential file changed", "flag", s.name)
	}
	return s.last.Load()
}

// peek returns the last good value, and reads no file.
func (s *source[T]) peek() *T {
	if s == nil {
		return nil
	}
	return s.last.Load()
}

func (s *source[T]) read() error {
	var texts []string
	for _, path := range s.paths {
		text, err := textfile.Read(path)
		// The path is left out: it may be the secret itself, given by mistake.
		if failure, ok := errors.AsType[*os.PathError](err); ok {
			return fmt.Errorf("cannot read the file: %w", failure.Err)
		} else if err != nil {
			return err
		}
		texts = append(texts, strings.TrimSpace(text))
	}
	if s.last.Load() != nil && slices.Equal(texts, s.texts) {
		return nil
	}
	value, err := s.parse(texts)
	if err != nil {
		return err
	}
	s.texts = texts
	s.last.Store(value)
	return nil
}
