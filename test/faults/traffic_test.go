//go:build external && linux

package faults

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/schemacar/schemacar/test/harness"
)

// during sends requests, and does something while they are under way.
func (s *simulation) during(requests int, do func()) {
	var sent atomic.Int64
	var group sync.WaitGroup
	defer group.Wait()
	seed, at, reached := s.random.Uint64(), 1+s.random.Int64N(int64(requests/2+1)), make(chan struct{})
	favourites := s.favourites(seeded(seed, -1))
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
	for _, n := range s.nodes() {
		n.ForgetRequests()
	}
}

// favourites are what most of a round's requests ask, as an application's do,
// so that they race with each other. A third have had their answer changed lately.
func (s *simulation) favourites(random *rand.Rand) (chosen []*question) {
	for _, k := range slices.Concat(reads, reads) {
		chosen = append(chosen, s.likely(random, s.byKind[k], 8))
	}
	if changed := s.oracle.lastChanged(); len(changed) > 0 {
		for range reads {
			chosen = append(chosen, pick(random, changed))
		}
	}
	return chosen
}

// likely prefers the questions that have an answer.
func (s *simulation) likely(random *rand.Rand, from []*question, tries int) *question {
	q := pick(random, from)
	for ; tries > 0 && s.oracle.now(q).status != http.StatusOK; tries-- {
		q = pick(random, from)
	}
	return q
}

func (s *simulation) request(random *rand.Rand, favourites []*question) {
	s.count("requests")
	c, caller := pick(random, s.sidecars()), pick(random, callers)
	if c.killed.Load() {
		c = s.steady
	}
	switch n := random.IntN(1000); {
	case n < 2:
		version := fmt.Sprint("/versions/", 1+random.IntN(maxNumber/2))
		what := pick(random, []string{version, version, version, "/versions/latest", version + "?permanent=true", version + "?permanent=true", "", "?permanent=true"})
		s.remove(c, caller, pick(random, s.subjects[1:]).name, what)
	case n < 5:
		s.ask(c, caller, pick(random, s.byKind[registration]))
	case n < 15:
		s.ask(c, caller, s.likely(random, s.byKind[registration], 20))
	case n < 250:
		s.ask(c, caller, s.likely(random, s.byKind[pick(random, reads)], 3))
	default:
		s.ask(c, caller, pick(random, favourites))
	}
}

// askAll asks each question once, with all the clients.
func (s *simulation) askAll(c *sidecar, questions []*question) {
	var group sync.WaitGroup
	for part := range slices.Chunk(questions, len(questions)/clients+1) {
		group.Go(func() {
			for _, q := range part {
				s.ask(c, alice, q)
			}
		})
	}
	group.Wait()
}

// probe asks both sidecars a sample of the questions that a fault bears on.
func (s *simulation) probe(bears func(*question) bool) {
	const most = 60
	questions := slices.DeleteFunc(slices.Clone(s.oracle.questions), func(q *question) bool { return !bears(q) })
	seeded(s.random.Uint64(), 0).Shuffle(len(questions), func(i, j int) { questions[i], questions[j] = questions[j], questions[i] })
	for _, c := range s.sidecars() {
		s.askAll(c, questions[:min(len(questions), most)])
	}
}

// answeredSince returns a test of whether the registry has had an answer to a question from some change on.
func (s *simulation) answeredSince(change int) func(*question) bool {
	return func(q *question) bool {
		return slices.ContainsFunc(s.oracle.since(q, change), func(p period) bool { return p.status == http.StatusOK })
	}
}

// send reports whether an answer came that can be judged.
func (s *simulation) send(c *sidecar, caller, method, uri, body string) (harness.Response, bool) {
	response, err := c.try(caller, method, uri, body)
	s.record("%s is asked by %s: %s %s %s: %d from %s: %s", c.name, caller, method, uri, body, response.Status, response.Source, response.Body)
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
	return response, true
}

// remove sends a DELETE, and notes what the sidecar must make of it, whether or not it hears the answer.
func (s *simulation) remove(c *sidecar, caller, subject, what string) {
	c.deleting.Lock()
	defer c.deleting.Unlock()
	c.deleted.Store(nil)
	known, endDoubt := c.memory.Load(), s.diary.begin(deleteIn(subject), 0)
	response, ok := s.send(c, caller, http.MethodDelete, subjectPath(subject)+what, "")
	heard := ok && response.Status < http.StatusTooManyRequests && response.ErrorCode() != http.StatusNotFound
	if heard {
		endDoubt()
	} else {
		s.oracle.dropStake()
		s.mu.Lock()
		s.lostDeletes = append(s.lostDeletes, endDoubt)
		s.mu.Unlock()
	}
	done := c.deleted.Load()
	if !ok || done == nil || !heard && strings.HasSuffix(what, "latest") { // it cannot know which version that was
		return
	}
	if !heard {
		s.count("DELETEs that were done, and whose answer was lost")
	}
	for _, number := range done.numbers {
		known.noteDeleted(deletion{subject, number, done.change})
	}
	s.noteWrite(known, subject, response)
}

// noteWrite holds a sidecar to its own write, if that has changed the subject's latest version.
func (s *simulation) noteWrite(known *memory, subject string, response harness.Response) {
	change, err := strconv.Atoi(response.Header.Get(changeHeader))
	if err != nil || response.Status != http.StatusOK {
		return
	}
	latest := s.byKind[byLatest][slices.IndexFunc(s.byKind[byLatest], func(q *question) bool { return q.subject == subject })]
	if periods := s.oracle.since(latest, change-1); len(periods) > 1 && periods[1].from == change && periods[0].gist != periods[1].gist {
		known.raise(latest.series, change)
	}
}
