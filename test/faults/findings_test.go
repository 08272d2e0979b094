//go:build external && linux

package faults

import (
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/schemacar/schemacar/test/harness"
)

func (s *simulation) count(what string) (times int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what]++
	return s.counts[what]
}

// startJournal has every request, call to the registry and event written to a file.
func (s *simulation) startJournal(path string) {
	file, err := os.Create(path)
	harness.Must(s.t, err)
	s.t.Cleanup(func() { file.Close() })
	s.journal = log.New(file, "", log.Lmicroseconds)
}

func (s *simulation) record(format string, args ...any) {
	if s.journal != nil {
		s.journal.Print(strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", " "))
	}
}

func (s *simulation) event(format string, args ...any) {
	changes, _ := s.oracle.clock()
	text := fmt.Sprintf("change %d: ", changes) + fmt.Sprintf(format, args...)
	s.record("event at %s", text)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, time.Now().Format(clockLayout)+", "+text)
}

func (s *simulation) lastEvents() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return "The last events:\n\t" + strings.Join(s.events[max(0, len(s.events)-12):], "\n\t")
}

// broke fails the test, unless a saboteur is at work.
func (s *simulation) broke(p promise, format string, args ...any) { s.brokeIn("", p, format, args...) }

// brokeIn is broke for one sort of case. One fault in a sidecar breaks a
// promise many times in a row, so only the first time is told for each sort.
func (s *simulation) brokeIn(sort string, p promise, format string, args ...any) {
	detail := fmt.Sprintf(format, args...)
	s.record("broken: %s: %s", p, detail)
	if s.count("broken: "+string(p)+sort) > 1 {
		return
	}
	if s.saboteur == nil {
		s.t.Errorf("%s: %s\n%s", p, detail, s.lastEvents())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.broken[p] = detail
}

// caught reports whether a saboteur's run has served its purpose.
func (s *simulation) caught() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.broken[s.expected] != ""
}
