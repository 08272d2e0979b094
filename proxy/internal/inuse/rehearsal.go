package inuse

import (
	"context"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/schema"
)

// A Rehearsal puts the pod's requests to the resolver of a new pod whose registry is down.
// It puts each once, and again only when the bundles change or one of them passes MaxStale.
type Rehearsal struct {
	Record   *Record
	MaxStale time.Duration
	// Persists says that the record outlives a restart.
	Persists bool
	Parse    func(request Request, body string, caller *query.Caller) query.Query
	// Start returns a new pod's view of some bundles, and its resolver for any --max-stale.
	Start func(set *bundle.Set, incomplete bool) (*resolve.View, func(maxStale time.Duration) resolve.Resolver)

	mu      sync.Mutex
	release string // all that the findings depend on
	round   uint32 // counts the changes of release
}

// A finding is how one request went.
type finding struct {
	round uint32
	cause cause // none if a new pod would be answered
	until int64 // when that answer passes --max-stale, in Unix seconds; 0 if it never does
}

// run brings the findings of some needs up to date, as far as it gets before a deadline.
func (r *Rehearsal) run(needs []*need, sources bundle.Afresh, live *bundle.Set, deadline time.Time) {
	var release strings.Builder
	fmt.Fprint(&release, sources.Incomplete, live.Err() == nil)
	for _, b := range sources.Bundles {
		fmt.Fprint(&release, b.Digest, b.Observed, time.Since(b.Observed) > r.MaxStale)
	}
	if release.String() != r.release {
		r.release = release.String()
		r.round++
	}
	var pod *newPod
	for _, n := range needs {
		if n.finding.round == r.round {
			continue
		}
		if time.Now().After(deadline) {
			return
		}
		if pod == nil {
			pod = r.start(sources, live)
		}
		n.finding = pod.try(n, r.question(n, pod.view))
		n.finding.round = r.round
	}
}

// A newPod has a resolver for the real --max-stale, and two more that show whether that flag decides an answer.
type newPod struct {
	view                    *resolve.View
	maxStale                time.Duration
	asSet, strict, unending resolve.Resolver
}

func (r *Rehearsal) start(sources bundle.Afresh, live *bundle.Set) *newPod {
	set := live
	isOther := func(b *bundle.Bundle) bool { return !slices.Contains(live.Bundles(), b) }
	if len(sources.Bundles) != len(live.Bundles()) || slices.ContainsFunc(sources.Bundles, isOther) {
		var err error
		if set, err = bundle.NewSet(sources.Bundles...); err != nil { // they are of no use without the others
			set, _ = bundle.NewSet()
		}
	}
	view, resolver := r.Start(set, sources.Incomplete)
	return &newPod{view, r.MaxStale, resolver(r.MaxStale), resolver(-math.MaxInt64), resolver(math.MaxInt64)}
}

// question reads a need's request again. If its body is lost, the question has only the sum of that.
func (r *Rehearsal) question(n *need, v *resolve.View) (q query.Query) {
	caller := &query.Caller{Room: ownRoom{}}
	if n.Foreign != v.Set.Traits().Cluster {
		caller.Foreign = n.Foreign
	}
	switch {
	case n.Method != "":
		q = r.Parse(n.Request, r.Record.body(n.Sum), caller)
	case n.Kind == query.Associations:
		q = v.Associations(n.Subject)[0]
	default:
		q = n.plain()
	}
	if q.Posted != nil {
		_, _ = hex.AppendDecode(q.Posted.Sum[:0], []byte(n.Sum)) // we have encoded it
	}
	q.Caller = caller
	return q
}

// ownRoom never waits, since one request is rehearsed at a time. As it is scarce, no call goes on behind an answer.
type ownRoom struct{}

func (ownRoom) Make(context.Context) error { return nil }
func (ownRoom) Scarce() bool               { return true }

func (p *newPod) try(n *need, q query.Query) finding {
	a := p.asSet.Resolve(p.view, q)
	switch {
	case !isAnswer(a):
		return finding{cause: p.causeOf(n, q, a)}
	case p.differs(n, a):
		return finding{cause: otherVersion}
	case a.Plain:
		return finding{cause: plainKey}
	case a.Source == query.FromStale && !isAnswer(p.strict.Resolve(p.view, q)):
		return finding{until: a.Observed.Add(p.maxStale).Unix()}
	}
	return finding{}
}

// differs reports whether a new pod would get another version only because the bundles lack the one that this pod got.
// A pin, or a later version, is what the release means.
func (p *newPod) differs(n *need, a query.Answer) bool {
	if !n.Answered || n.Kind.Identifies() || !n.Kind.GivesSchema() || n.Version == 0 || p.holds(n) {
		return false
	}
	pin, _ := p.view.Pinned(a.Subject)
	chooses := n.Kind == query.Latest || n.Kind == query.ByMetadata
	return !chooses && a.ID != n.ID || chooses && pin == 0 && a.Version < n.Version
}

// holds reports whether the bundles have the version that a need names, or else any of its subject.
func (p *newPod) holds(n *need) bool {
	subject := p.view.Target(n.Subject)
	if n.Version == 0 {
		return p.view.Set.Count(subject) > 0
	}
	held := p.view.Set.Version(subject, n.Version)
	return held != nil && (n.ID == "" || n.ID == held.SchemaID())
}

// causeOf only chooses the words: the resolver has decided already.
func (p *newPod) causeOf(n *need, q query.Query, refusal query.Answer) cause {
	unformatted := q
	unformatted.Format = ""
	page, isPage := p.view.AsPage(q)
	switch {
	case refusal.Reason == query.Candidate || refusal.Reason == query.Retired:
		return forbidden
	case p.view.Incomplete && q.Chooses():
		return unloaded
	case q.Caller.Foreign != "":
		return otherCluster
	case isAnswer(p.unending.Resolve(p.view, q)):
		return tooOld
	case page.Unknown:
		return registryOnly
	case page.List != nil:
		return partialList
	case isPage:
		return missing
	case q.Kind == query.Write || q.Kind == query.Other:
		return passesThrough
	case isOnlyForRegistry(n, q), q.Format != "" && isAnswer(p.unending.Resolve(p.view, unformatted)):
		return registryOnly
	case q.Kind == query.Check && !isAnswer(p.unending.Resolve(p.view, query.Of(query.Versions, q.Subject).For(q))) && q.Subject != "":
		return missing
	case q.Posted != nil && p.holds(n), q.Kind == query.Check:
		return p.causeOfPosted(n, q)
	case q.Kind == query.Key:
		return missingKey
	}
	return missing
}

// causeOfPosted is for a schema that was posted to a bundled subject.
func (p *newPod) causeOfPosted(n *need, q query.Query) cause {
	switch {
	case q.Posted.Body == "":
		return bodyLost
	case q.Kind == query.Check:
		return unpredicted
	case !n.Answered:
		return unmatched
	case n.Spelling != nil && p.view.Set.Spelled(n.Spelling.Request) == nil:
		return spelling
	}
	return registryOnly
}

// isOnlyForRegistry reports whether no bundle has the answer to a question in this form.
func isOnlyForRegistry(n *need, q query.Query) bool {
	if context, name := schema.SplitSubject(n.Subject); name != "" && name == n.Named && context != q.Context {
		return q.Kind != query.ByID && q.Kind != query.ByNumber // a bundle records no other search through the contexts
	}
	return q.Kind.GivesSchema() && q.Kind != query.ByMetadata && len(q.Options) > 0 || q.Kind == query.GUIDIDs
}
