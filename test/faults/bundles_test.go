//go:build external && linux

package faults

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/test/harness"
)

const registryName = "simulated"

// pull makes the next release, on a machine whose clock may be wrong. It reads a copy of the registry, so that no write has to wait.
func (s *simulation) pull(supersede bool) *release {
	registry, change, epoch := s.oracle.backup()
	server := httptest.NewServer(registry)
	defer server.Close()
	args := []string{"--registry", registryName, "--rate", "100000"}
	for _, name := range registry.get("/subjects?deleted=true").Array() {
		if slices.ContainsFunc(s.subjects, func(own subject) bool { return own.bundled && own.name == name.Str }) {
			args = append(args, "--subject", name.Str)
		}
	}
	if registry.get(subjectPath(aliases[0]) + "/versions").IsArray() {
		args = append(args, "--subject", aliases[0])
	}
	pulled, err := bundle.Inspect(strings.NewReader(harness.ReadFile(s.t, harness.Pull(s.t, server.URL, s.keys, args...))), bundle.Policy{})
	harness.Must(s.t, err)

	skew := pick(s.random, []time.Duration{0, 5 * time.Minute, -5 * time.Minute, 24 * time.Hour, -24 * time.Hour})
	pulled.Observed, pulled.Supersede = pulled.Observed.Add(skew), supersede
	s.govern(&pulled.Content, seeded(s.random.Uint64(), 0))
	next := &release{change: change, epoch: epoch, pins: map[pinnedForm]answer{}}
	next.Bundle, next.file = s.sign(s.following(pulled.Header), pulled.Content, s.keys)
	next.set, err = bundle.NewSet(next.Bundle)
	harness.Must(s.t, err)
	next.describe(registry)
	s.event("pulled %s, with a clock off by %v; --supersede: %v", next, skew, supersede)
	return next
}

// following returns a header with the next sequence.
func (s *simulation) following(header bundle.Header) bundle.Header {
	s.sequence++
	header.Sequence = s.sequence
	return header
}

// govern gives pins and states. The latest version gets a state most often, since that is where it shows.
func (s *simulation) govern(content *bundle.Content, random *rand.Rand) {
	for i := range content.Subjects {
		record := &content.Subjects[i]
		if !slices.ContainsFunc(s.subjects, func(own subject) bool { return own.governed && own.name == record.Name }) {
			continue
		}
		for j := range content.Versions {
			switch v := &content.Versions[j]; {
			case v.Subject != record.Name || v.Deleted:
			case record.Active == 0 && random.IntN(7) == 0:
				record.Active = v.Version
			case random.IntN(5) == 0 || v.Version == record.Latest && random.IntN(2) == 0:
				v.State = pick(random, []bundle.State{bundle.Candidate, bundle.Retired})
			}
		}
	}
}

// describe notes what the pinned and the barred versions are in the registry that the release was pulled from.
func (r *release) describe(registry model) {
	version := func(v bundle.Version, form string) answer {
		return registry.answer(&question{kind: byNumber, form: form}, fmt.Sprint(subjectPath(v.Subject), "/versions/", v.Version, form))
	}
	for _, v := range r.Versions {
		r.refers = r.refers || strings.Contains(v.Answer, `"references"`) && v.Subject == "shipments-value"
		if v.State != "" {
			r.barred = append(r.barred, version(v, ""))
		}
		if r.set.Subject(v.Subject).Active == v.Version {
			for _, form := range forms {
				r.pins[pinnedForm{v.Subject, form}] = version(v, form)
			}
		}
	}
}

func (s *simulation) sign(header bundle.Header, content bundle.Content, keys harness.KeyPair) (*bundle.Bundle, []byte) {
	b, err := bundle.New(header, content)
	harness.Must(s.t, err)
	key, err := bundle.ReadSigner(keys.Private)
	harness.Must(s.t, err)
	harness.Must(s.t, b.Sign(key))
	path := filepath.Join(s.t.TempDir(), "bundle.tar.gz")
	harness.Must(s.t, b.WriteFile(path))
	return b, []byte(harness.ReadFile(s.t, path))
}

// install puts a file in the bundle's place and under its OCI tag. With no file, it empties both.
func (s *simulation) install(file []byte) {
	s.oci.push(file)
	if file == nil {
		os.Remove(s.bundlePath) // an earlier fault may have removed it
		return
	}
	harness.WriteFile(s.t, s.bundlePath, string(file))
}

// verdict waits until a sidecar serves a sequence, or has made a refusal that
// passes a test, if one is given. It returns the sequence that is served, and that refusal.
func (s *simulation) verdict(c *sidecar, sequence int64, test func(bundle.SourceStatus) bool) (serving int64, refusal string) {
	s.eventually(func() bool {
		now := c.Status()
		serving = -1
		if len(now.Bundles) == 1 {
			serving = now.Bundles[0].Sequence
		}
		if test != nil && test(now.Sources[0]) {
			refusal = now.Sources[0].Error
		}
		return serving == sequence || refusal != ""
	})
	return serving, refusal
}

func swapBundle(s *simulation) func() {
	s.release()
	answered := s.answeredSince(s.shelf.released().change)
	s.probe(func(q *question) bool { return q.forWriting() && answered(q) })
	return nil
}

// release releases the registry's present state. It supersedes only where it
// must: after the registry was replaced, or when a number was deleted and used again.
func (s *simulation) release() {
	s.deliverLateBundle()
	s.makeWhole()
	if _, epoch := s.oracle.clock(); epoch != s.shelf.released().epoch || !s.offer() {
		s.supersede()
	}
}

// offer reports false if the bundle needs to supersede.
func (s *simulation) offer() bool {
	next := s.pull(false)
	next.superseded = s.shelf.released().superseded
	return s.deliver(next)
}

// supersede voids all that the sidecars have learned, so that they know just what the bundle does.
func (s *simulation) supersede() {
	s.oracle.dropStake()
	s.mu.Lock()
	doubts := s.lostDeletes
	s.lostDeletes = nil
	s.mu.Unlock()
	next := s.pull(true)
	next.superseded = next.change
	for _, c := range s.sidecars() {
		c.memory.Store(nil)
	}
	s.deliver(next)
	for _, c := range s.sidecars() {
		c.memory.Store(newMemory(next.epoch))
	}
	for _, end := range doubts {
		end()
	}
	if s.endLoss != nil {
		s.endLoss()
		s.endLoss = nil
	}
}

// deliver reports whether both sidecars have taken a good release.
func (s *simulation) deliver(next *release) (taken bool) {
	s.shelf.offer(next)
	s.install(next.file)
	taken = true
	for _, c := range s.sidecars() {
		serving, refusal := s.verdict(c, next.Sequence, func(source bundle.SourceStatus) bool {
			return !next.Supersede && strings.Contains(source.Error, "rebinds subject")
		})
		taken = taken && serving == next.Sequence
		if serving != next.Sequence && refusal == "" {
			s.broke(badBundle, "%s does not take the good bundle: %+v", c.name, c.Status().Sources)
		}
	}
	if taken {
		s.event("released")
		s.shelf.takeLast()
		s.copyInDoubt = s.diskFull
	}
	return taken
}

func offerBadBundle(s *simulation) func() {
	s.deliverLateBundle()
	good := s.shelf.released()
	header, keys, way := s.following(good.Header), s.keys, s.random.IntN(7)
	switch way {
	case 0:
		keys = harness.Keys(s.t)
	case 1:
		header.Registry = "another"
	case 2:
		header.Sequence = 0
	}
	_, file := s.sign(header, good.Content, keys)
	switch way {
	case 3:
		file = file[:len(file)*s.random.IntN(100)/100]
	case 4:
		file[len(file)*(10+s.random.IntN(80))/100] ^= 0xff
	case 5:
		file = bytes.Repeat([]byte("<html>"), 100)
	case 6:
		file = nil
	}
	began := time.Now()
	s.install(file)
	for _, c := range s.sidecars() {
		serving, refusal := s.verdict(c, header.Sequence, func(source bundle.SourceStatus) bool { return source.LastAttempt.After(began) })
		if serving != good.Sequence || refusal == "" {
			s.broke(badBundle, "%s was offered a bad bundle, and serves sequence %d in place of %d; its status says %q", c.name, serving, good.Sequence, refusal)
		}
	}
	return func() {
		s.event("the good bundle is back")
		s.install(s.shelf.released().file)
	}
}
