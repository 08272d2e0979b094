//go:build external && linux

// Package faults runs two sidecars under traffic and faults, and judges each
// answer by a model of the registry. docs/faults.md describes it.
package faults

import (
	"flag"
	"log"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/schemacar/schemacar/test/harness"
)

var (
	seedFlag     = flag.Uint64("seed", 1, "chooses the requests and the faults; an even one has no contexts")
	requestsFlag = flag.Int("requests", 24_000, "how many requests to send")
	faultsFlag   = flag.Int("faults", len(allFaults), "how many faults to spread among them")
	journalFlag  = flag.String("journal", "", "write every request, call to the registry and event to this file")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // the model makes much garbage, and the sidecars need the cores
	harness.Main(m)
}

func TestSimulation(t *testing.T) {
	if *faultsFlag < 1 || *requestsFlag < 0 {
		t.Fatal("give at least one fault, and no negative number of requests")
	}
	s := simulate(t, plan{seed: *seedFlag, requests: *requestsFlag, faults: *faultsFlag, deck: allFaults, patience: harness.Patience, finish: true, journalFile: *journalFlag})
	for _, name := range slices.Sorted(maps.Keys(s.counts)) {
		t.Logf("%8d  %s", s.counts[name], name)
	}
	strict, all := s.counts[judgedStrictly], s.counts[judged]
	t.Logf("%d of %d answers were judged strictly, with no excuse but --ttl", strict, all)
	if *faultsFlag >= len(allFaults) && strict < all/10 {
		t.Error("that is too few to show anything; the machine may be too busy")
	}
}

// The sidecars' times are short, so that every one of them runs out often.
const (
	timeout     = 500 * time.Millisecond
	confirmWait = 400 * time.Millisecond
	ttl         = 200 * time.Millisecond
	revalidate  = 10 * time.Second
	poll        = 200 * time.Millisecond
	clients     = 8
)

// A plan decides the requests and the faults. How they interleave is left to the machine.
type plan struct {
	seed             uint64
	requests, faults int
	deck             []fault
	patience         time.Duration // for what must come about by itself
	finish           bool          // ends with the checks that need a quiet sidecar
	saboteur         saboteur      // stands in front of each sidecar, if set
	expected         promise       // what the saboteur breaks
	journalFile      string
}

type simulation struct {
	plan
	t        *testing.T
	random   *rand.Rand // of the test's own goroutine
	subjects []subject
	byKind   map[kind][]*question
	plainID  map[contextID]*question // a read by each ID, with no subject

	oracle *oracle
	diary  diary
	shelf  shelf

	links       []*link // the steady sidecar's, and the mortal one's
	weather     atomic.Pointer[weather]
	weatherEnds []func()
	loseDeletes atomic.Bool // the registry does them, and its answer is lost
	endLag      func()      // nil unless a node lags
	endLoss     func()      // nil unless the registry may lack bundled IDs
	novel       int         // schemas so far that no client asks about

	keys                 harness.KeyPair
	cacheDir, bundlePath string
	oci                  *ociRegistry
	sequence             int64 // of the last bundle made
	diskFull             bool
	copyInDoubt          bool // the last good copy of the bundle may be damaged or old

	// Both share one cache folder. The steady one is never killed, so that its
	// leaks add up, and has so little memory that it reads the folder.
	steady *sidecar
	mortal atomic.Pointer[sidecar]

	journal     *log.Logger // nil without -journal
	mu          sync.Mutex
	counts      map[string]int
	events      []string
	broken      map[promise]string // with an example
	lostDeletes []func()           // each ends the doubt that one has left
}

func simulate(t *testing.T, p plan) *simulation {
	s := newSimulation(t, p)
	atStart := map[string]float64{}
	for name := range perConnection {
		atStart[name] = s.steady.Metric(name)
	}
	var deck []fault
	mends := map[int][]func(){}
	for round := 0; round < p.faults && !s.caught(); round++ {
		for _, mend := range mends[round] {
			mend()
		}
		delete(mends, round)
		if round%50 == 49 {
			t.Logf("%s: fault %d of %d", time.Now().Format(time.TimeOnly), round+1, p.faults)
		}
		if len(deck) == 0 { // every fault comes once before any comes again
			deck = s.shuffled()
		}
		next := deck[0]
		deck = deck[1:]
		if s.random.IntN(5) > 0 && !next.isStorm() && !s.diary.lasts(badWeather) { // now and then, requests meet the recovery
			s.await(badWeather, stall)
		}
		s.during(p.requests*(round+1)/p.faults-p.requests*round/p.faults, func() {
			s.event("fault %d: %s", round+1, next.name)
			s.count("fault: " + next.name)
			due := round + pick(s.random, []int{1, 1, 2, 3})
			if mend := next.begin(s); mend != nil {
				mends[due] = append(mends[due], mend)
			}
		})
	}
	if !p.finish || s.caught() {
		return s
	}
	for _, round := range slices.Sorted(maps.Keys(mends)) {
		for _, mend := range mends[round] {
			mend()
		}
	}
	if p.saboteur == nil {
		s.checkEveryQuestion()
	}
	s.checkSeries()
	s.checkLeaks(atStart)
	return s
}

func newSimulation(t *testing.T, p plan) *simulation {
	contexts := p.seed%2 == 1
	s := &simulation{
		plan: p, t: t, random: seeded(p.seed, 0), subjects: newSubjects(contexts),
		byKind: map[kind][]*question{}, plainID: map[contextID]*question{}, diary: diary{beats: map[*sidecar]time.Time{}},
		keys: harness.Keys(t), cacheDir: t.TempDir(), bundlePath: filepath.Join(t.TempDir(), "bundle.tar.gz"), oci: startOCIRegistry(t),
		counts: map[string]int{}, broken: map[promise]string{},
	}
	if p.journalFile != "" {
		s.startJournal(p.journalFile)
	}
	s.oracle = newOracle(newCatalog(s.subjects, contexts))
	s.oracle.onLostID = s.judgeLostID
	for _, q := range s.oracle.questions {
		s.byKind[q.kind] = append(s.byKind[q.kind], q)
		if q.kind == byID && q.form == "" && bareName(q.subject) == "" {
			s.plainID[contextOf(answer{subject: q.subject, id: q.id})] = q
		}
	}
	// One sidecar has credentials of its own, and the other forwards its callers'.
	steadyForwards := p.seed/2%2 == 0
	s.links = []*link{s.newLink("steady", 2, steadyForwards), s.newLink("mortal", 1, !steadyForwards)}
	s.diary.begin(refusalOf(mallory), 0)

	s.oracle.replace(s.filled(), func(model) []int { return nil })
	first := s.pull(false)
	s.shelf.offer(first)
	s.install(first.file)
	s.steady = s.start(s.links[0], newMemory(0), s.bundlePath, s.cacheDir, "--cache-memory", "256KiB")
	s.mortal.Store(s.start(s.links[1], newMemory(0), s.bundlePath, s.cacheDir))
	return s
}

func (s *simulation) sidecars() []*sidecar { return []*sidecar{s.steady, s.mortal.Load()} }

func seeded(seed uint64, n int) *rand.Rand { return rand.New(rand.NewPCG(seed, uint64(n))) }

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// eventually reports whether done came true in time.
func (s *simulation) eventually(done func() bool) bool {
	for deadline := time.Now().Add(s.patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
