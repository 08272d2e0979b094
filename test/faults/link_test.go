//go:build external && linux

package faults

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
)

// The bearer tokens. The registry always takes Alice's and never Mallory's; the others come and go.
const (
	alice    = "token-of-alice"
	bob      = "token-of-bob"
	mallory  = "token-of-mallory"
	ownToken = "token-of-the-sidecar"
)

var callers = append(slices.Repeat([]string{alice, alice, bob}, 6), mallory)

// A link is one sidecar's way to the registry. It outlives the sidecar's restarts.
type link struct {
	name     string
	nodes    []*node
	forwards bool // the sidecar has no credentials of its own
	lastUsed atomic.Pointer[node]

	deleting sync.Mutex // one DELETE at a time, so that deleted is known to be that one's
	deleted  atomic.Pointer[doneDelete]
}

// A node is one --upstream URL.
type node struct {
	*registrytest.Server
	frozen atomic.Pointer[model] // what it reads from while it lags
}

// A doneDelete is a DELETE that the registry has carried out.
type doneDelete struct {
	change  int
	numbers []int
}

func (s *simulation) newLink(name string, nodes int, forwards bool) *link {
	l := &link{name: name, forwards: forwards}
	for range nodes {
		n := &node{Server: registrytest.Start(s.t, registrytest.Options{})}
		n.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) { s.carry(l, n, w, r) })
		l.nodes = append(l.nodes, n)
	}
	l.lastUsed.Store(l.nodes[0])
	return l
}

func (s *simulation) nodes() []*node { return slices.Concat(s.links[0].nodes, s.links[1].nodes) }

// credentials are those that go to the registry with a caller's read or registration.
func (l *link) credentials(caller string) string {
	if l.forwards {
		return caller
	}
	return ownToken
}

// carry takes one call through the weather. It draws without the seed: which call meets it first is chance anyway.
func (s *simulation) carry(l *link, n *node, w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	serve := func() *httptest.ResponseRecorder { return s.serve(l, n, r) }
	if r.Method == http.MethodDelete && s.loseDeletes.Load() {
		serve()
		panic(http.ErrAbortHandler)
	}
	if now := s.weather.Load(); now != nil && rand.Float64() < now.share {
		s.count("spoiled upstream calls")
		now.spoil(w, r, serve)
		return
	}
	answer := serve()
	relay(w, answer, answer.Body.Bytes())
}

// serve is one node of the registry.
func (s *simulation) serve(l *link, n *node, r *http.Request) *httptest.ResponseRecorder {
	defer s.diary.timed(time.Now())
	answer, frozen := httptest.NewRecorder(), n.frozen.Load()
	switch token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); {
	case token == "" || token != alice && s.diary.lasts(refusalOf(token)):
		registrytest.Refuse(http.StatusUnauthorized)(answer, r, nil)
	case frozen != nil && isRead(r):
		s.count("reads from a lagging node")
		frozen.ServeHTTP(answer, r)
	default:
		s.oracle.ServeHTTP(answer, r)
	}
	s.record("%s calls %s with %q, lagging: %v: %s %s: %d %s", l.name, n.URL, r.Header.Get("Authorization"), frozen != nil, r.Method, r.RequestURI, answer.Code, answer.Body)
	if answer.Code != http.StatusOK {
		return answer
	}
	l.lastUsed.Store(n)
	if r.Method == http.MethodDelete {
		done := new(doneDelete)
		done.change, _ = strconv.Atoi(answer.Header().Get(changeHeader))
		for _, number := range gjson.Parse(answer.Body.String()).Array() {
			done.numbers = append(done.numbers, int(number.Int()))
		}
		l.deleted.Store(done)
	}
	return answer
}

// lagOneNode stops the node that the steady sidecar is using from following the other, and then changes the registry.
func lagOneNode(s *simulation) func() {
	s.catchUp()
	s.calmDown()
	n, end := s.steady.lastUsed.Load(), s.diary.begin(laggingNode, ttl+timeout)
	frozen, change, _ := s.oracle.backup()
	n.frozen.Store(&frozen)
	s.endLag = func() {
		s.event("the node catches up")
		n.frozen.Store(nil)
		s.forget()
		end()
	}
	writeElsewhere(s)
	s.probe(func(q *question) bool { return q.kind != registration && s.oracle.now(q).from > change })
	return s.catchUp
}

func (s *simulation) catchUp() {
	if s.endLag != nil {
		s.endLag()
		s.endLag = nil
	}
}

// forget is for when the registry itself has contradicted what the sidecars knew.
func (s *simulation) forget() {
	for _, c := range s.sidecars() {
		c.memory.Store(c.memory.Load().emptied())
	}
}

func refuseCredentials(s *simulation) func() {
	token := pick(s.random, []string{bob, ownToken})
	s.event("the registry refuses %s", token)
	return s.diary.begin(refusalOf(token), grace)
}
