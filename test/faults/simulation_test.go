//go:build external && linux

// Package faults runs two sidecars under traffic and faults, and judges each
// answer by a model of the registry. docs/faults.md describes it.
package faults

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
)

var (
	seedFlag     = flag.Uint64("seed", 1, "chooses the requests and the faults; an even one has no contexts")
	requestsFlag = flag.Int("requests", 24_000, "how many requests to send")
	faultsFlag   = flag.Int("faults", len(allFaults), "how many faults to spread among them")
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestSimulation(t *testing.T) {
	if *faultsFlag < 1 || *requestsFlag < 0 {
		t.Fatal("give at least one fault, and no negative number of requests")
	}
	s := simulate(t, plan{seed: *seedFlag, requests: *requestsFlag, faults: *faultsFlag, deck: allFaults, patience: harness.Patience, finish: true})
	for _, name := range slices.Sorted(maps.Keys(s.counts)) {
		t.Logf("%8d  %s", s.counts[name], name)
	}
}

// The sidecars' times are short, so that every one of them runs out often.
const (
	timeout    = 400 * time.Millisecond
	ttl        = 600 * time.Millisecond
	revalidate = 10 * time.Second
	clients    = 8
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
}

type simulation struct {
	plan
	t        *testing.T
	random   *rand.Rand // of the test's own goroutine
	subjects []subject
	byKind   map[kind][]*question
	drafts   []*question // the lookups that can be sent as registrations

	oracle   *oracle
	registry *registrytest.Server // the sidecars' way to the oracle, on which the weather acts
	direct   *httptest.Server     // the way to it that bundles are pulled by
	weather  atomic.Pointer[weather]

	keys                 harness.KeyPair
	cacheDir, bundlePath string
	released             atomic.Pointer[release]
	pulled               int64 // bundles so far
	diskFull             bool
	copyInDoubt          bool // the last good copy of the bundle may be damaged or old

	// Both share one cache folder. The steady one is never killed, so that its
	// leaks add up, and has so little memory that it reads the folder.
	steady *sidecar
	mortal atomic.Pointer[sidecar]

	mu     sync.Mutex
	counts map[string]int
	events []string
	broken map[promise]string // with an example
}

// A sidecar is one process.
type sidecar struct {
	*harness.Sidecar
	api    *fasthttp.HostClient
	name   string
	memory *memory
	killed atomic.Bool
	// forgetful means that a fault took its record of deletes and drift, so that it restarts like a new pod.
	forgetful bool
}

// try is Try at a third of the cost, which a million requests make worth it. It keeps only the headers that are judged.
func (c *sidecar) try(method, uri, body string) (harness.Response, error) {
	request, response := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(response)
	request.Header.SetMethod(method)
	request.SetRequestURI(c.URL + uri)
	request.SetBodyString(body)
	err := c.api.DoTimeout(request, response, harness.Patience)
	header := func(name string) string { return string(response.Header.Peek(name)) }
	return harness.Response{
		Status: response.StatusCode(), Body: string(response.Body()), Source: header("Schemacar-Source"),
		Header: http.Header{"Retry-After": {header("Retry-After")}, changeHeader: {header(changeHeader)}},
	}, err
}

func simulate(t *testing.T, p plan) *simulation {
	s := newSimulation(t, p)
	atStart := map[string]float64{}
	for _, name := range resources {
		atStart[name] = s.steady.Metric(name)
	}
	var deck []fault
	mends := map[int][]func(){}
	for round := 0; round < p.faults && !s.caught(); round++ {
		for _, mend := range mends[round] {
			mend()
		}
		if delete(mends, round); round%50 == 49 {
			t.Logf("%s: fault %d of %d", time.Now().Format(time.TimeOnly), round+1, p.faults)
		}
		if len(deck) == 0 { // every fault comes once before any comes again
			deck = slices.Clone(p.deck)
			s.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		next := deck[0]
		deck = deck[1:]
		s.during(p.requests*(round+1)/p.faults-p.requests*round/p.faults, func() {
			s.event("fault %d: %s", round+1, next.name)
			s.count("fault: " + next.name)
			if due, mend := round+1+s.random.IntN(3), next.begin(s); mend != nil {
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
		s.settle()
	}
	s.checkSeries()
	s.checkLeaks(atStart)
	return s
}

func newSimulation(t *testing.T, p plan) *simulation {
	contexts := p.seed%2 == 1
	s := &simulation{
		plan: p, t: t, random: seeded(p.seed, 0), subjects: newSubjects(contexts), byKind: map[kind][]*question{},
		registry: registrytest.Start(t, registrytest.Options{}), keys: harness.Keys(t), counts: map[string]int{}, broken: map[promise]string{},
		cacheDir: t.TempDir(), bundlePath: filepath.Join(t.TempDir(), "bundle.tar.gz"),
	}
	s.oracle = newOracle(newQuestions(s.subjects, contexts))
	for _, q := range s.oracle.questions {
		s.byKind[q.kind] = append(s.byKind[q.kind], q)
		if q.kind == byText && !strings.Contains(q.uri, "?") && slices.ContainsFunc(s.subjects, func(own subject) bool { return own.name == q.subject }) {
			s.drafts = append(s.drafts, q)
		}
	}
	s.registry.Intercept(s.intercept)
	s.direct = httptest.NewServer(s.oracle)
	t.Cleanup(s.direct.Close)
	s.fill()
	first := s.pull()
	s.install(first.file)
	s.released.Store(first)
	s.steady = s.start("steady", newMemory(), "--cache-memory", "256KiB")
	s.mortal.Store(s.start("mortal", newMemory()))
	return s
}

// quiet keeps the log of every process that was ever started out of a failure's output.
type quiet struct{ *testing.T }

func (quiet) Failed() bool { return false }

func (s *simulation) start(name string, known *memory, args ...string) *sidecar {
	c := &sidecar{name: name, memory: known, Sidecar: harness.Serve(quiet{s.t}, append(args,
		"--upstream", s.registry.URL, "--registry", registryName, "--bundle", s.bundlePath, "--trust", s.keys.Public, "--cache-dir", s.cacheDir,
		"--timeout", timeout.String(), "--ttl", ttl.String(), "--negative-ttl", ttl.String(), "--revalidate", revalidate.String(),
	)...)}
	if s.saboteur != nil {
		c.Client, c.Admin = harness.NewClient(s.t, s.saboteur.before(s.t, c.URL)), s.saboteur.before(s.t, c.Admin)
	}
	c.api = &fasthttp.HostClient{Addr: strings.TrimPrefix(c.URL, "http://"), DisablePathNormalizing: true, MaxIdemponentCallAttempts: 1}
	s.t.Cleanup(c.api.CloseIdleConnections)
	return c
}

func (s *simulation) sidecars() []*sidecar { return []*sidecar{s.steady, s.mortal.Load()} }

// during sends requests, and does something while they are under way.
func (s *simulation) during(requests int, do func()) {
	var sent atomic.Int64
	var group sync.WaitGroup
	defer group.Wait()
	seed, at, reached := s.random.Uint64(), 1+s.random.Int64N(int64(requests/2+1)), make(chan struct{})
	favourites := make([]*question, 24)
	for i := range favourites {
		favourites[i] = s.likely(seeded(seed, -1-i), s.byKind[kinds[i%len(kinds)]], 8)
	}
	for range clients {
		group.Go(func() {
			for {
				n := sent.Add(1)
				if n == at {
					close(reached)
				}
				if n > int64(requests) {
					return
				}
				s.request(seeded(seed, int(n)), favourites)
			}
		})
	}
	<-reached
	do()
	s.registry.ForgetRequests()
}

func seeded(seed uint64, n int) *rand.Rand { return rand.New(rand.NewPCG(seed, uint64(n))) }

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// likely prefers the questions that have an answer.
func (s *simulation) likely(random *rand.Rand, from []*question, tries int) *question {
	q := pick(random, from)
	for ; tries > 0 && s.oracle.now(q).status != http.StatusOK; tries-- {
		q = pick(random, from)
	}
	return q
}

// request sends one request. Most are for the round's favourites, as an
// application's are, so that requests for one thing race with each other.
func (s *simulation) request(random *rand.Rand, favourites []*question) {
	s.count("requests")
	c := pick(random, s.sidecars())
	if c.killed.Load() {
		c = s.steady
	}
	switch n := random.IntN(1000); {
	case n < 2:
		subject, version := pick(random, s.subjects[1:]).name, fmt.Sprint("/versions/", 1+random.IntN(maxNumber/2))
		what := pick(random, []string{version, version, version, "/versions/latest", version + "?permanent=true", version + "?permanent=true", "", "?permanent=true"})
		s.send(c, http.MethodDelete, subjectPath(subject)+what, "", subject)
	case n < 5:
		s.ask(c, pick(random, s.drafts), true)
	case n < 10:
		s.ask(c, s.likely(random, s.drafts, 20), true)
	case n < 120:
		s.ask(c, s.likely(random, s.byKind[pick(random, kinds)], 3), false)
	default:
		s.ask(c, pick(random, favourites), false)
	}
}

// eventually reports whether done came true in time.
func (s *simulation) eventually(done func() bool) bool {
	for deadline := time.Now().Add(s.patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func (s *simulation) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what]++
}

func (s *simulation) event(format string, args ...any) {
	changes, _ := s.oracle.clock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, fmt.Sprintf("%s, change %d: ", time.Now().Format(clockLayout), changes)+fmt.Sprintf(format, args...))
}

// broke fails the test, unless a saboteur is at work. One fault in a sidecar
// breaks a promise many times in a row, so only the first times are told.
func (s *simulation) broke(p promise, format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts["broken: "+string(p)]++; s.counts["broken: "+string(p)] > 5 {
		return
	}
	detail := fmt.Sprintf(format, args...)
	if s.broken[p] = detail; s.saboteur == nil {
		s.t.Errorf("%s: %s\nThe last events:\n\t%s", p, detail, strings.Join(s.events[max(0, len(s.events)-12):], "\n\t"))
	}
}

// caught reports whether a saboteur's run has served its purpose.
func (s *simulation) caught() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.broken[s.expected] != ""
}

func (s *simulation) must(err error) {
	if s.t.Helper(); err != nil {
		s.t.Fatal(err)
	}
}
