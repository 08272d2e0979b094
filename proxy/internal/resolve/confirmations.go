package resolve

import (
	"crypto/sha256"
	"hash/maphash"
	"strconv"
	"sync"
	"time"

	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

const (
	maxConfirmations = 20_000
	maxRecent        = 2048
)

// A gist is the part of an answer that a confirmation vouches for.
type gist struct {
	outcome query.Outcome
	place   query.Place
	digest  uint64
	hasGUID bool
}

var seed = maphash.MakeSeed()

func (g gist) String() string { return strconv.FormatUint(maphash.Comparable(seed, g), 36) }

func gistOf(q query.Query, a query.Answer) gist {
	switch {
	case a.Outcome != query.Found:
		return gist{outcome: a.Outcome}
	case q.Kind.Identifies() || !q.Kind.GivesSchema():
		return gist{outcome: a.Outcome, digest: a.Body.Digest(), hasGUID: a.GUID != ""}
	}
	return gist{a.Outcome, a.Place, a.Body.Digest(), a.GUID != ""}
}

// A digest stands for a text of any length.
type digest [16]byte

func digestOf(text string) digest {
	sum := sha256.Sum256([]byte(text))
	return digest(sum[:len(digest{})])
}

// confirmations says which answer the registry has agreed with, for which question, and when.
// They live in memory only, so a new process has confirmed nothing.
type confirmations struct {
	mu    sync.Mutex
	all   map[digest]confirmation
	ended int64 // all before this time have ended
}

type confirmation struct {
	at    int64
	until time.Time
}

func newConfirmations() *confirmations { return &confirmations{all: map[digest]confirmation{}} }

func confirmationKey(v *View, q query.Query, a query.Answer) digest {
	return digestOf(v.name(q, query.Answer{}) + "\n" + gistOf(q, a).String())
}

func (c *confirmations) add(v *View, q query.Query, a query.Answer, at int64, until time.Time) {
	key := confirmationKey(v, q, a)
	c.mu.Lock()
	defer c.mu.Unlock()
	for other := range c.all { // in random order
		if len(c.all) < maxConfirmations {
			break
		}
		delete(c.all, other)
	}
	c.all[key] = confirmation{at, until}
}

func (c *confirmations) get(v *View, q query.Query, a query.Answer) (_ confirmation, ended bool) {
	key := confirmationKey(v, q, a)
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.all[key], c.all[key].at <= c.ended
}

// left returns for how much longer an answer is confirmed.
func (c *confirmations) left(v *View, q query.Query, a query.Answer) time.Duration {
	found, ended := c.get(v, q, a)
	// A delete ends it too: a sidecar that shares the folder, and asks a lagging node, may take the delete for undone.
	if ended || found.at <= v.facts.At(facts.Rebuilt, "") || !q.Kind.Identifies() && found.at < v.facts.At(facts.VersionRemoved, a.Subject) {
		return 0
	}
	return max(0, time.Until(found.until))
}

// sinceRebind reports whether an answer was confirmed, however long ago, after the last rebound ID was seen.
func (c *confirmations) sinceRebind(v *View, q query.Query, a query.Answer) bool {
	found, _ := c.get(v, q, a)
	return found.at > v.facts.At(facts.Rebuilt, "")
}

func (c *confirmations) end(at int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = at
}

// recent remembers 404s and refusals for a moment. It is apart from the cache,
// so that a flood of unknown IDs can never push out a schema.
type recent struct {
	mu       sync.Mutex
	verdicts map[digest]recentVerdict
}

type recentVerdict struct {
	verdict
	until time.Time
}

func (r *recent) get(question string) (verdict, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := r.verdicts[digestOf(question)]
	found.theirs.Source = query.FromMemory
	return found.verdict, time.Now().Before(found.until)
}

func (r *recent) put(question string, v verdict, lifetime time.Duration) {
	const longest = 1024 // a refusal may quote the request
	if v.theirs.Body == nil || v.theirs.Body.Size() > longest {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.verdicts == nil || len(r.verdicts) >= maxRecent {
		r.verdicts = map[digest]recentVerdict{}
	}
	r.verdicts[digestOf(question)] = recentVerdict{v, time.Now().Add(lifetime)}
}
