//go:build external && linux

package faults

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/status"
	"github.com/schemacar/schemacar/test/harness"
)

const registryName = "simulated"

// A release is a bundle of the registry as it was after one change.
type release struct {
	file     []byte
	sequence int64
	change   int
	rebuilt  int // the change that began that registry
}

// pull makes the next release. args may overrule how it is named and signed.
func (s *simulation) pull(args ...string) *release {
	s.oracle.still.Lock()
	defer s.oracle.still.Unlock()
	next := &release{sequence: s.pulled + 1}
	s.pulled++
	next.change, next.rebuilt = s.oracle.clock()
	s.event("pulling sequence %d %s", next.sequence, strings.Join(args, " "))
	args = append([]string{"--registry", registryName, "--rate", "100000", "--sequence", strconv.FormatInt(next.sequence, 10)}, args...)
	for _, own := range s.subjects {
		if own.bundled && s.exists(own.name) {
			args = append(args, "--subject", own.name)
		}
	}
	var err error
	next.file, err = os.ReadFile(harness.Pull(s.t, s.direct.URL, s.keys, args...))
	s.must(err)
	return next
}

// exists is for a caller that holds the oracle still.
func (s *simulation) exists(subject string) bool {
	_, listed := s.oracle.ask(http.MethodGet, "/subjects?deleted=true", "")
	return strings.Contains(listed, strconv.Quote(subject))
}

// install puts a file in the bundle's place, by a rename.
func (s *simulation) install(file []byte) {
	s.must(os.WriteFile(s.bundlePath+".new", file, 0o600))
	s.must(os.Rename(s.bundlePath+".new", s.bundlePath))
}

func (s *simulation) status(c *sidecar) (now status.Status) {
	s.must(json.Unmarshal([]byte(c.AdminGet("/status").Body), &now))
	return now
}

// verdict waits until a sidecar serves a sequence, or has made a refusal that
// passes a test. It returns the sequence that is served, and that refusal.
func (s *simulation) verdict(c *sidecar, sequence int64, test func(bundle.SourceStatus) bool) (serving int64, refusal string) {
	s.eventually(func() bool {
		now := s.status(c)
		if serving = -1; len(now.Bundles) == 1 {
			serving = now.Bundles[0].Sequence
		}
		if test(now.Sources[0]) {
			refusal = now.Sources[0].Error
		}
		return serving == sequence || refusal != ""
	})
	return serving, refusal
}

// swapBundle releases the registry's present state. It supersedes only where it
// must: after a rebuild, or when a number was deleted and used again.
func swapBundle(s *simulation) func() {
	_, rebuilt := s.oracle.clock()
	if rebuilt > s.released.Load().change || !s.offer(false) {
		s.offer(true)
	}
	return nil
}

// offer reports false if the bundle needs to supersede.
func (s *simulation) offer(supersede bool) bool {
	next := s.pull("--supersede=" + strconv.FormatBool(supersede))
	s.install(next.file)
	taken := true
	for _, c := range s.sidecars() {
		serving, refusal := s.verdict(c, next.sequence, func(source bundle.SourceStatus) bool {
			return !supersede && strings.Contains(source.Error, "rebinds subject")
		})
		if taken = taken && serving == next.sequence; serving != next.sequence && refusal == "" {
			s.broke(badBundle, "%s does not take the good bundle: %+v", c.name, s.status(c).Sources)
		}
	}
	if taken {
		s.event("released")
		s.released.Store(next)
		s.copyInDoubt = s.diskFull
		for _, c := range s.sidecars() {
			c.memory.raise(everySeries, next.rebuilt)
		}
	}
	return taken
}

func offerBadBundle(s *simulation) func() {
	good := s.released.Load()
	var bad *release
	switch s.random.IntN(7) {
	case 0:
		bad = s.pull()
		bad.file = bad.file[:len(bad.file)*s.random.IntN(100)/100]
	case 1:
		bad = s.pull()
		bad.file[len(bad.file)*(10+s.random.IntN(80))/100] ^= 0xff
	case 2:
		bad = s.pull("--key", harness.Keys(s.t).Private)
	case 3:
		bad = s.pull("--registry", "another")
	case 4:
		bad = s.pull("--sequence", "0")
		bad.sequence = 0
	case 5:
		bad = &release{file: bytes.Repeat([]byte("<html>"), 100)}
	case 6:
		bad = &release{}
	}
	began := time.Now()
	if bad.file == nil {
		os.Remove(s.bundlePath) // an earlier fault may have removed it
	} else {
		s.install(bad.file)
	}
	for _, c := range s.sidecars() {
		serving, refusal := s.verdict(c, bad.sequence, func(source bundle.SourceStatus) bool { return source.LastAttempt.After(began) })
		if serving != good.sequence || refusal == "" {
			s.broke(badBundle, "%s was offered a bad bundle, and serves sequence %d in place of %d; its status says %q", c.name, serving, good.sequence, refusal)
		}
	}
	return func() {
		s.event("the good bundle is back")
		s.install(s.released.Load().file)
	}
}
