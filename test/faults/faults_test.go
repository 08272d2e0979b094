//go:build external && linux

package faults

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A fault begins while requests are under way. What it returns, unless that is
// nil, mends it one to three faults later, so faults overlap.
type fault struct {
	name  string
	begin func(*simulation) (mend func())
}

var (
	outage    = fault{"connections refused", refuseConnections}
	elsewhere = fault{"writes and deletes by others", writeElsewhere}
	crash     = fault{"kill -9", kill}
	swap      = fault{"bundle swap", swapBundle}
	badSwap   = fault{"bad bundle", offerBadBundle}

	allFaults = []fault{
		outage, storm("resets", reset), storm("hangs", hang), storm("slow drips", drip), storm("lag", lag), storm("cut-off bodies", cutOff),
		storm("HTML", html), storm("429", throttle), storm("5xx", serverError),
		elsewhere, elsewhere, elsewhere, {"rebuilt registry", rebuild},
		crash, crash, crash, crash,
		{"damaged cache entries", damageEntries}, {"damaged state or last good bundle", damageTheRest}, {"full disk", fillDisk},
		swap, swap, badSwap, badSwap,
	}
)

// fill makes a new registry, in which the same schemas have other IDs and numbers.
func (s *simulation) fill() {
	s.oracle.change("", func() {
		s.oracle.model.Reset()
		s.oracle.model.Register(referenced, s.subjects[0].drafts[0])
		for _, i := range s.random.Perm(len(s.subjects)) {
			own := s.subjects[i]
			for _, j := range s.random.Perm(len(own.drafts))[:min(len(own.drafts), 2+s.random.IntN(3))] {
				s.oracle.model.Register(own.name, own.drafts[j])
			}
		}
	})
}

func rebuild(s *simulation) func() {
	s.fill()
	return func() {
		if s.random.IntN(4) == 0 {
			s.event("settling")
			s.settle()
		}
		swapBundle(s)
	}
}

// writeElsewhere changes the registry behind the sidecars' backs.
func writeElsewhere(s *simulation) func() {
	for range 6 {
		own := pick(s.random, s.subjects[1:])
		path, action, draft := subjectPath(own.name), s.random.IntN(10), pick(s.random, own.drafts)
		if action < 9 {
			path += fmt.Sprint("/versions/", pick(s.random, []string{"1", "2", "3", "4", "5", "latest"}))
		}
		s.oracle.change(own.name, func() {
			if action < 5 {
				s.oracle.model.Register(own.name, draft)
				return
			}
			if s.oracle.ask(http.MethodDelete, path, ""); action%2 == 1 {
				s.oracle.ask(http.MethodDelete, path+"?permanent=true", "")
			}
		})
	}
	return nil
}

func kill(s *simulation) func() {
	old := s.mortal.Load()
	old.killed.Store(true)
	old.Kill()
	if s.copyInDoubt { // a sidecar does not start with neither a good bundle nor a copy
		s.install(s.released.Load().file)
	}
	known := old.memory
	if old.forgetful {
		s.event("it restarts like a new pod")
		known = newMemory()
	}
	s.mortal.Store(s.start(old.name, known))
	if s.diskFull {
		s.limitFiles(0)
	}
	return nil
}

// damage spoils about a third of the files that a pattern names.
func (s *simulation) damage(pattern string) {
	files, err := filepath.Glob(filepath.Join(s.cacheDir, pattern))
	s.must(err)
	seed := s.random.Uint64() // the number of files differs between runs, and must not shift the later faults
	for i, path := range files {
		random := seeded(seed, i)
		content, err := os.ReadFile(path)
		if err != nil || len(content) == 0 || len(files) > 4 && random.IntN(3) != 0 {
			continue
		}
		switch at := random.IntN(len(content)); random.IntN(5) {
		case 0:
			os.Remove(path)
			continue
		case 1:
			content = content[:at]
		case 2:
			content[at] ^= 1 << random.IntN(8)
		case 3:
			clear(content[at:])
		case 4:
			content, _ = os.ReadFile(files[(i+1)%len(files)]) // whole, but under another's name
		}
		s.must(os.WriteFile(path, content, 0o600))
		s.count("damaged files")
	}
}

func damageEntries(s *simulation) func() {
	s.damage("entries/[^.]*")
	return nil
}

func damageTheRest(s *simulation) func() {
	if s.random.IntN(2) == 0 {
		s.damage("state/[^.]*")
		s.mortal.Load().forgetful = true
	} else {
		s.damage("bundles/*/[^.]*")
		s.copyInDoubt = true
	}
	return nil
}

// fillDisk makes the sidecars' writes fail, at once or part of the way, by a limit on the size of their files.
func fillDisk(s *simulation) func() {
	s.diskFull = true
	s.limitFiles(pick(s.random, []uint64{0, 300}))
	return func() {
		s.event("the disk has room")
		s.diskFull = false
		s.limitFiles(unix.RLIM_INFINITY)
	}
}

func (s *simulation) limitFiles(size uint64) {
	for _, c := range s.sidecars() {
		var limit unix.Rlimit
		s.must(unix.Prlimit(c.PID(), unix.RLIMIT_FSIZE, nil, &limit))
		limit.Cur = min(size, limit.Max)
		s.must(unix.Prlimit(c.PID(), unix.RLIMIT_FSIZE, &limit, nil))
		c.forgetful = c.forgetful || s.diskFull
	}
}
