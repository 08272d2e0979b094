package inuse

import (
	"cmp"
	"encoding/hex"
	"hash/maphash"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/schema"
)

const (
	// Requests that got no answer have a limit of their own, so that a flood of them hides nothing real.
	maxAnswered, maxUnanswered = 10_000, 1000
	maxURI                     = 1024
	// maxHeldBodies bounds the bytes of posted schemas in memory. Those in the cache folder do not count.
	maxHeldBodies = 4 << 20
)

// A Request is how the application has spelled a question. It is stored under these names.
type Request struct {
	Method  string `json:"method,omitempty"`
	URI     string `json:"uri"`
	Sum     string `json:"sum,omitempty"`     // in hex, as in query.Posted
	Foreign string `json:"foreign,omitempty"` // as in query.Caller
	Variant string `json:"variant,omitempty"` // the one header that matters in the API
}

var seed = maphash.MakeSeed()

func (r Request) key() uint64 { return maphash.Comparable(seed, r) }

// path leaves out all parameters, which may hold a secret.
func (r Request) path() string {
	if end := strings.IndexAny(r.URI, "?;#"); end >= 0 {
		return r.URI[:end]
	}
	return r.URI
}

var onlySwitches = regexp.MustCompile(`(?i)^\?(\w+=(true|false)(&|$))*$`)

// redacted is for a route whose parameters we do not know. Any but switches give way to one that no route knows either.
func (r Request) redacted() string {
	if rest := r.URI[len(r.path()):]; rest != "" && !onlySwitches.MatchString(rest) {
		return r.path() + "?withheld"
	}
	return r.URI
}

// A need is a request that a new pod would repeat. What is stored of it never changes: a later answer makes a new need.
type need struct {
	Request
	Kind query.Kind `json:"kind"`
	// Place is the schema that the pod was given, or else what the question names.
	query.Place
	Named    string           `json:"named,omitempty"` // the subject in the request, if that is another, such as an alias
	GUID     string           `json:"guid,omitempty"`
	Answered bool             `json:"answered,omitempty"`
	Spelling *bundle.Spelling `json:"spelling,omitempty"`

	finding finding // which only a Rehearsal touches
	retried bool    // the registry has answered the sidecar's own try; guarded by the record's lock
}

// plain returns the question without the request's parameters, in the form that finds most.
func (n *need) plain() query.Query {
	q := query.Of(n.Kind, cmp.Or(n.Subject, schema.Qualify(cmp.Or(n.Context, schema.DefaultContext), "")))
	switch q.GUID = n.GUID; n.Kind {
	case query.ByID:
		q.ID = n.ID
	case query.ByNumber:
		q.Version, q.Deleted = n.Version, true
	case query.Latest:
		q.Version = -1
	default:
	}
	return q
}

// needs is guarded by its record's lock.
type needs struct {
	all                  map[uint64]*need
	answered, unanswered int
	truncated            bool
	sawUnknown           atomic.Bool // a request was left out for the registry's 404
	since                time.Time
	bodies               bodies
}

// remember keeps a request for as long as the registry has, or may have, an answer to it.
func (r *Record) remember(v *resolve.View, request Request, q query.Query, a query.Answer) {
	request.Foreign = q.Caller.Foreign
	if q.Posted != nil {
		request.Sum = hex.EncodeToString(q.Posted.Sum[:])
	}
	needed := isNeeded(q, a)
	if q.Kind == query.Write || q.Kind == query.Other {
		page, isSetting := v.AsPage(q) // which names the subject of a setting, such as its mode
		request.URI, q.Place = request.redacted(), page.Like.Place
		needed = needed || isSetting && a.Outcome == query.Missing // that it has none is an answer
	}
	if !needed {
		if a.Outcome == query.Missing {
			r.forget(request)
		}
		return
	}
	n := need{Request: request, Kind: q.Kind, Place: q.Place, GUID: q.GUID}
	n.Answered = isAnswer(a) || a.Outcome == query.Relayed || a.Outcome == query.Missing && a.Source != query.FromBundle
	if n.Version = max(0, n.Version); a.Outcome == query.Found && q.Kind.GivesSchema() {
		n.Place = query.Place{Context: cmp.Or(a.Context, q.Context), ID: a.ID, Subject: a.Subject, Version: a.Version}
	}
	if n.Subject != q.Subject {
		n.Named = q.Subject
	}
	known := r.need(request)
	if known != nil && (!n.Answered || known.Answered && known.Place == n.Place && (known.Spelling != nil || q.Posted == nil)) {
		return
	}
	if n.Foreign == "" {
		n.Spelling = v.Spelling(q, a)
	}
	if known != nil && known.Answered && known.Place == n.Place && n.Spelling == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.needs.add(n) {
		r.needs.bodies.hold(q.Posted)
		r.announce()
	}
}

func (r *Record) need(request Request) *need {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.needs.all[request.key()]
}

// forget is for a request for what the registry does not have.
func (r *Record) forget(request Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.needs.sawUnknown.Swap(true) || r.needs.all[request.key()] != nil {
		r.needs.drop(request)
		r.announce()
	}
}

// isAnswer counts a 404 that says "none", as for a subject with no config of its own, and not "no such schema".
func isAnswer(a query.Answer) bool {
	return a.Outcome == query.Found || a.Outcome == query.Missing && a.Reason == ""
}

// isNeeded leaves out a request that fails with the registry up too.
func isNeeded(q query.Query, a query.Answer) bool {
	switch a.Outcome {
	case query.Found:
		return !q.Change.AddsKey // a new pod reads that key
	case query.Missing:
		// Clients go on without a config or an association, and make a key. With no upstream, only the bundles lack it.
		return q.Kind == query.Config || q.Kind == query.Associations || q.Kind == query.Key || a.Source == query.FromBundle && a.Reason != ""
	case query.Denied:
		return false
	case query.Relayed:
		return q.Unnamed // a long list streams through
	}
	if a.Reason == query.ReadOnly {
		return q.Kind == query.Register && a.Source == query.FromBundle
	}
	return !q.Change.AddsKey && a.Reason != query.BadRequest && a.Reason != query.Limit
}

func (s *needs) countOf(n *need) (count *int, limit int) {
	if n.Answered {
		return &s.answered, maxAnswered
	}
	return &s.unanswered, maxUnanswered
}

// add reports whether there was room.
func (s *needs) add(n need) bool {
	s.drop(n.Request)
	count, limit := s.countOf(&n)
	if *count >= limit || len(n.URI)+len(n.Foreign)+len(n.Variant) > maxURI {
		s.truncated = true
		return false
	}
	// A name is a slice of a bundle or a request, which it must not keep alive.
	for _, name := range []*string{&n.Method, &n.URI, &n.Variant, &n.Context, (*string)(&n.ID), &n.Subject, &n.Named, &n.GUID} {
		*name = strings.Clone(*name)
	}
	if n.Spelling != nil {
		n.Spelling.Subject, n.Spelling.ID = n.Subject, n.ID
	}
	*count++
	s.all[n.key()] = &n
	return true
}

func (s *needs) drop(request Request) {
	if known := s.all[request.key()]; known != nil {
		count, _ := s.countOf(known)
		*count--
		delete(s.all, request.key())
	}
}

// sortedNeeds returns them as a person would list them.
func (r *Record) sortedNeeds() []*need {
	r.mu.Lock()
	all := slices.Collect(maps.Values(r.needs.all))
	r.mu.Unlock()
	slices.SortFunc(all, func(a, b *need) int {
		return cmp.Or(a.Compare(b.Place), cmp.Compare(a.URI, b.URI), cmp.Compare(a.Method, b.Method), cmp.Compare(a.Sum, b.Sum), cmp.Compare(a.Variant, b.Variant), cmp.Compare(a.Foreign, b.Foreign))
	})
	return all
}
