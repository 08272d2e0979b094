//go:build external && linux

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/schemacar/schemacar/test/harness"
)

// A fault begins while requests are under way. What it returns, unless that is
// nil, mends it one to three faults later, so faults overlap.
type fault struct {
	name  string
	begin func(*simulation) (mend func())
}

var (
	outage       = fault{"connections refused", (*simulation).refuseConnections}
	nodeLags     = fault{"a lagging node", lagOneNode}
	revoked      = fault{"credentials refused", refuseCredentials}
	elsewhere    = fault{"writes and deletes by others", writeElsewhere}
	aliasMoves   = fault{"an alias moved", moveAlias}
	rulesAdded   = fault{"a config that adds rules", addRules}
	referenceCut = fault{"a referenced version deleted or lost", loseReferenced}
	rebuilt      = fault{"a rebuilt registry", rebuild}
	rebuiltDown  = fault{"a rebuilt registry, then an outage", rebuildThenOutage}
	oldBackup    = fault{"an old backup restored", restoreOldBackup}
	emptied      = fault{"an emptied registry", empty}
	deletedDown  = fault{"a DELETE, then an outage", deleteThenOutage}
	crash        = fault{"kill -9", kill}
	late         = fault{"a new pod whose bundle is late", startWithLateBundle}
	swap         = fault{"a new release", swapBundle}
	badSwap      = fault{"a bad bundle", offerBadBundle}

	storms = []fault{
		outage, storm("resets", reset, grace), storm("hangs", hang, grace), storm("slow drips", drip, grace), storm("delays", delay, grace),
		storm("cut-off bodies", cutOff, grace), storm("HTML", html, grace), storm("429", throttle, throttledGrace), storm("5xx", serverError, grace),
	}
	allFaults = append([]fault{
		nodeLags, nodeLags, revoked,
		elsewhere, elsewhere, elsewhere, elsewhere, aliasMoves, aliasMoves, rulesAdded, rulesAdded, referenceCut, deletedDown,
		rebuilt, rebuiltDown, oldBackup, emptied,
		crash, crash, crash, crash, {"a new pod", startNewPod}, late,
		{"damaged cache entries", damageEntries}, {"damaged state or last good bundle", damageTheRest}, {"a full disk", fillDisk},
		swap, swap, swap, badSwap, badSwap,
	}, storms...)
)

func (f fault) isStorm() bool {
	return slices.ContainsFunc(storms, func(other fault) bool { return other.name == f.name })
}

// shuffled returns the deck in a new order, with its storms in runs of three: each recovery takes seconds of waiting.
func (s *simulation) shuffled() (deck []fault) {
	rest := slices.Clone(s.deck)
	s.random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	for dealt := 0; len(rest) > 0; {
		next := 0
		if dealt%3 != 0 {
			next = max(0, slices.IndexFunc(rest, fault.isStorm))
		}
		if rest[next].isStorm() {
			dealt++
		}
		deck = append(deck, rest[next])
		rest = slices.Delete(rest, next, next+1)
	}
	return deck
}

// kill restarts the mortal sidecar on the shared cache folder.
func kill(s *simulation) func() {
	old := s.killMortal()
	if s.copyInDoubt { // a sidecar does not start with neither a good bundle nor a copy
		s.install(s.shelf.released().file)
	}
	known := old.memory.Load()
	if old.forgetful {
		s.event("it has forgotten what it knew")
		known = newMemory(0)
	}
	s.mortal.Store(s.start(old.link, known, s.bundlePath, s.cacheDir))
	if s.diskFull {
		s.limitFiles(0)
	}
	return nil
}

func (s *simulation) killMortal() *sidecar {
	old := s.mortal.Load()
	old.killed.Store(true)
	old.Kill()
	return old
}

// newPod starts a sidecar on an empty cache folder, in the mortal one's place.
func (s *simulation) newPod(source string) *sidecar {
	old := s.killMortal()
	s.install(s.shelf.released().file)
	next := s.start(old.link, newMemory(0), source, s.t.TempDir())
	next.forgetful = true // the next restart is on the shared folder again
	return next
}

func startNewPod(s *simulation) func() {
	s.mortal.Store(s.newPod(s.bundlePath))
	return nil
}

func startWithLateBundle(s *simulation) func() {
	status := pick(s.random, []int64{503, 503, 401, 404})
	s.event("the OCI registry answers %d", status)
	s.oci.refusal.Store(status)
	next := s.newPod(fmt.Sprint("oci://", s.oci.Listener.Addr(), "/schemas:production"))
	next.unloaded.Store(true)
	next.cutOff.Store(true)
	s.mortal.Store(next)
	return s.deliverLateBundle
}

// deliverLateBundle lets a pod that waits for its bundle have it.
func (s *simulation) deliverLateBundle() {
	c, want := s.mortal.Load(), s.shelf.released().Sequence
	if !c.cutOff.Swap(false) {
		return
	}
	s.event("the OCI registry is back")
	s.oci.refusal.Store(0)
	if serving, _ := s.verdict(c, want, nil); serving != want {
		s.broke(badBundle, "%s does not take its late bundle: %+v", c.name, c.Status().Sources)
	}
	c.unloaded.Store(false)
}

// damage spoils about a third of the files that a pattern names.
func (s *simulation) damage(pattern string) {
	files, err := filepath.Glob(filepath.Join(s.cacheDir, pattern))
	harness.Must(s.t, err)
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
		harness.Must(s.t, os.WriteFile(path, content, 0o600))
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
		harness.Must(s.t, unix.Prlimit(c.PID(), unix.RLIMIT_FSIZE, nil, &limit))
		limit.Cur = min(size, limit.Max)
		harness.Must(s.t, unix.Prlimit(c.PID(), unix.RLIMIT_FSIZE, &limit, nil))
		c.forgetful = c.forgetful || s.diskFull
	}
}
