//go:build external && linux

package faults

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// A promise is named by the way in which it is broken.
type promise string

const (
	wrongAnswer   promise = "a wrong answer"
	false404      promise = "a 404 that the registry did not mean"
	bundledFailed promise = "a failed lookup of an undisputed bundled schema"
	movedBack     promise = "an answer that moved back"
	outdated      promise = "an outdated answer that is not marked stale"
	noAnswer      promise = "no proper answer"
	unsettled     promise = "no recovery while the registry is well"
	badBundle     promise = "a bundle that was wrongly taken or refused"
	leak          promise = "a leak"
	newSeries     promise = "a metric series from a request"
)

// lateness is how long an answer may have been under way, on a busy machine, on top of its time to live.
const lateness = 5 * time.Second

// A memory holds, for each series of questions, the change that one sidecar
// has shown itself to know of. It may never again answer as it was before that.
type memory struct {
	mu    sync.Mutex
	known map[string]int
}

// everySeries is raised by a release that supersedes a rebuilt registry's past.
const everySeries = ""

func newMemory() *memory { return &memory{known: map[string]int{}} }

func (m *memory) raise(series string, change int) (known int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.known[series] = max(m.known[series], change)
	return max(m.known[series], m.known[everySeries])
}

// ask sends a question, or with register set its schema as a registration, and judges the answer.
func (s *simulation) ask(c *sidecar, q *question, register bool) harness.Response {
	uri := q.uri
	if register {
		uri += "/versions"
	}
	began, known, released := time.Now(), c.memory.raise(q.series, 0), s.released.Load()
	response, ok := s.send(c, q.method(), uri, q.body, q.subject)
	if !ok {
		return response
	}
	answer := gistOf(q, response.Status, response.Body)
	fail := func(broken promise) {
		s.broke(broken, "%s, asked at %s (registering: %v) and known to have seen change %d, answered\n\t%s\nwith %d from %s: %s\nThe bundle is of change %d. The registry's last answers:%s",
			c.name, began.Format(clockLayout), register, known, q, response.Status, response.Source, response.Body, released.change, s.oracle.recent(q))
	}
	if s.undisputed(q, released) {
		if s.count("undisputed bundled lookups"); response.Status != http.StatusOK {
			fail(bundledFailed)
			return response
		}
	}
	ever := func(period) bool { return true }
	lately := func(p period) bool { return p.until == ongoing || began.Sub(p.ended) < ttl+lateness }
	notBehind := func(p period) bool { return p.until > known }
	had := func(test func(period) bool) bool {
		_, found := s.oracle.find(q, answer, test)
		return found
	}
	mayBeOld := response.Source == "stale" || response.Source == "bundle" && q.kind == list || response.Source != "upstream" && q.kind.fixed()
	switch {
	case response.Status == http.StatusServiceUnavailable:
	case response.ErrorCode() == http.StatusNotFound && (q.uri == "/contexts" || strings.HasPrefix(q.uri, "/schemas/ids/") && q.kind == list):
		// Some registries lack these routes, and say so just as a gateway does.
		s.count("a gateway's 404, passed on for an optional route")
	case response.Status == http.StatusNotFound:
		if !had(lately) {
			fail(false404)
		}
	case !had(ever):
		fail(wrongAnswer)
	case !mayBeOld && !had(lately):
		fail(outdated)
	case q.kind == list:
	case !had(notBehind):
		fail(movedBack)
	case q.kind != byText: // which of two versions with one schema a lookup finds is not promised
		p, _ := s.oracle.find(q, answer, notBehind)
		c.memory.raise(q.series, p.from)
	}
	return response
}

// send reports whether an answer came that can be judged. subject is the one that a write would change.
func (s *simulation) send(c *sidecar, method, uri, body, subject string) (harness.Response, bool) {
	response, err := c.try(method, uri, body)
	switch {
	case err != nil && c.killed.Load():
		s.count("lost to a kill")
		return response, false
	case err != nil:
		s.broke(noAnswer, "%s: %s %s: %v", c.name, method, uri, err)
		return response, false
	case response.Source == "", response.Status >= http.StatusBadRequest && response.ErrorCode() == 0,
		response.Status == http.StatusServiceUnavailable && response.Header.Get("Retry-After") == "":
		s.broke(noAnswer, "%s: %s %s: %+v", c.name, method, uri, response)
		return response, false
	}
	s.count(fmt.Sprint(response.Status, " from ", response.Source))
	// After its own write, a sidecar must not give the latest version of before.
	if change, err := strconv.Atoi(response.Header.Get(changeHeader)); err == nil && response.Status == http.StatusOK {
		c.memory.raise("latest of "+subject, change)
	}
	return response, true
}

// undisputed reports whether the released bundle holds a question's answer, and the registry has had no other since.
func (s *simulation) undisputed(q *question, released *release) bool {
	p := s.oracle.now(q)
	if _, rebuilt := s.oracle.clock(); !q.kind.fixed() || p.status != http.StatusOK || max(p.from, rebuilt) > released.change {
		return false
	}
	holder := p.holder
	if q.kind == byGUID {
		holder = q.subject
		if holder == "orders-value" {
			return false // the GUID's answer does not say whether it is the unbundled copy that holds it
		}
	}
	return (bareName(q.subject) == "" || q.subject == holder) && slices.ContainsFunc(s.subjects, func(b subject) bool { return b.bundled && b.name == holder })
}

// settle holds that, with the registry well, both sidecars come to give every
// schema that it gives. That ends the grace for what a rebuilt registry has
// rebound. Until a bundle supersedes the old one, its IDs may be refused.
func (s *simulation) settle() {
	s.clearWeather()
	_, rebuilt := s.oracle.clock()
	drifting := rebuilt > s.released.Load().change
	for _, c := range s.sidecars() {
		pending := slices.Clone(s.oracle.questions)
		last := map[*question]harness.Response{}
		settled := s.eventually(func() bool {
			pending = slices.DeleteFunc(pending, func(q *question) bool {
				response, want := s.ask(c, q, false), s.oracle.now(q)
				if last[q] = response; response.Status == http.StatusServiceUnavailable {
					return drifting && strings.Contains(response.Body, "is ambiguous")
				}
				return response.Source != "stale" && (want.status != http.StatusOK || gistOf(q, response.Status, response.Body) == want.gist)
			})
			return len(pending) == 0
		})
		for _, q := range pending[:min(len(pending), 5)] {
			if response := last[q]; !settled {
				s.broke(unsettled, "%s, as one of %d, still answers\n\t%s\nwith %d from %s: %s\nThe bundle is of change %d. The registry's last answers:%s",
					c.name, len(pending), q, response.Status, response.Source, response.Body, s.released.Load().change, s.oracle.recent(q))
			}
		}
	}
}

// resources are the gauges that a leak would raise.
var resources = []string{"go_goroutines", "process_open_fds"}

// checkLeaks compares the sidecar that was never killed with what it was at its
// start. Each client and each upstream call may leave one connection open for reuse.
func (s *simulation) checkLeaks(before map[string]float64) {
	for _, name := range resources {
		var now float64
		if !s.eventually(func() bool { now = s.steady.Metric(name); return now <= before[name]+2*clients }) || before[name] == 0 {
			s.broke(leak, "%s went from %v to %v", name, before[name], now)
		}
		s.t.Logf("%s: %v at the start, %v at the end", name, before[name], now)
	}
}

var usageSeries = regexp.MustCompile(`^schemacar_(?:schema|unbundled)_\w+\{(?:id="(\d*)",)?subject="([^"]*)"`)

// checkSeries asks for what does not exist, while the registry is well and while it is down.
func (s *simulation) checkSeries() {
	series := func() (names []string) {
		for line := range strings.Lines(s.steady.Metrics()) {
			if strings.HasPrefix(line, "schemacar_") {
				names = append(names, line[:strings.LastIndexByte(line, ' ')])
			}
		}
		return names
	}
	before := series()
	for i := range 200 {
		if i == 100 {
			s.registry.Stop()
		}
		id, path := 1_000_000+i, subjectPath(fmt.Sprint("unknown-", i))
		for _, uri := range []string{
			fmt.Sprint("/schemas/ids/", id), fmt.Sprint("/schemas/ids/", id, "?subject=unknown-", i), fmt.Sprint("/contexts/.unknown-", i, "/schemas/ids/1"),
			fmt.Sprintf("/schemas/guids/%032d", i), path + "/versions/1", path + "/versions/latest", path + "/versions", fmt.Sprint("/subjects/orders-value/versions/", id), path,
		} {
			q := question{uri: uri}
			if uri == path {
				q.body = posted(schema.Definition{Text: `"int"`})
			}
			if response, ok := s.send(s.steady, q.method(), uri, q.body, ""); ok && response.Status == http.StatusOK {
				s.broke(wrongAnswer, "%s does not exist, and is answered with %s", &q, response.Body)
			}
		}
	}
	s.registry.Resume()
	for _, name := range series() {
		// Meanwhile, an ID that was served earlier may have been credited to its subject.
		if labels := usageSeries.FindStringSubmatch(name); labels != nil && len(labels[1]) < len("1000000") && !strings.Contains(labels[2], "unknown") {
			continue
		}
		if !slices.Contains(before, name) {
			s.broke(newSeries, "%s", name)
		}
	}
}
