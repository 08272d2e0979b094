package proxy

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/schemacar/schemacar/bundle"
)

// Facts are what the sidecar has seen happen in the registry. Nothing is ever
// erased from a bundle or the cache to invalidate it. Instead each answer has the
// time when it was asked for, and a later fact overrules it. That also stops an
// answer that was in flight during a write, and it holds across restarts.
type facts map[factKey]fact

type factKey struct {
	Kind   factKind `json:"kind"`
	Name   string   `json:"name,omitempty"`
	Number int      `json:"number,omitempty"`
}

type fact struct {
	factKey
	At    int64  `json:"at"` // Unix nanoseconds
	Value string `json:"value,omitempty"`
}

type factKind string

// Each kind is stored, so its text must not change.
const (
	versionsChanged     factKind = "versions"     // Name is a subject
	versionRemoved      factKind = "removal"      // Name is a subject, which lost some version
	configChanged       factKind = "config"       // Name is a subject, or empty for the global config
	rulesConfigured     factKind = "rules"        // likewise, when that config adds metadata or rules
	listsChanged        factKind = "lists"        // those that span subjects
	associationsChanged factKind = "associations" // of any topic
	holdersChanged      factKind = "holders"      // Number is an ID
	snapshotDiffers     factKind = "snapshot"     // Name is its URI
	idRebound           factKind = "rebound"      // Number is a cached ID that now means something else
	cacheDoubted        factKind = "doubt"        // nothing cached earlier can be believed
	// Name is a subject, and Number a version or 0 for all. Value is soft or hard, or empty once it is back.
	deleted factKind = "deleted"
	// Likewise, and for a hard delete only. It outlasts a soft delete of the next version to have that number.
	// Value is the ID of that next version, if the delete was learned from seeing it live.
	purged factKind = "purged"
	// Name is a context and Number a bundled ID. Value is the fingerprint of the registry's schema, or empty once they agree.
	drifted factKind = "drift"
)

const (
	soft = "soft"
	hard = "hard"

	maxFacts = 10_000
)

func newFact(kind factKind, name string, number int, at int64) fact {
	return fact{factKey: factKey{kind, name, number}, At: at}
}

// deletedFacts says that a version is gone, or with number 0 a whole subject.
func deletedFacts(subject string, number int, how string, at int64) []fact {
	news := []fact{
		{factKey{deleted, subject, number}, at, how},
		newFact(versionRemoved, subject, 0, at), newFact(versionsChanged, subject, 0, at), newFact(listsChanged, "", 0, at),
	}
	if how == hard {
		news = append(news, newFact(purged, subject, number, at))
	}
	return news
}

// replacedFacts says that an answer has another schema under its number than was there before.
func replacedFacts(e entry) []fact {
	news := deletedFacts(e.Subject, e.Version, hard, e.Observed-1)
	if e.Live {
		news[len(news)-1].Value = strconv.Itoa(e.ID)
	}
	return news
}

// at returns when something last happened, or 0.
func (f facts) at(kind factKind, name string, number int) int64 {
	return f[factKey{kind, name, number}].At
}

// rulesSet returns when a config that holds for a subject was seen to get metadata or rules, or 0.
func (f facts) rulesSet(subject string) int64 {
	return max(f.at(rulesConfigured, subject, 0), f.at(rulesConfigured, "", 0))
}

// deletion returns soft or hard if a version was deleted after a time, or else "".
func (f facts) deletion(subject string, number int, after int64) string {
	last := f[factKey{deleted, subject, number}]
	if last.Value == "" {
		after = max(after, last.At)
	}
	switch {
	case max(last.At, f.at(deleted, subject, 0)) <= after:
		return ""
	case max(f.at(purged, subject, number), f.at(purged, subject, 0)) > after:
		return hard
	}
	return soft
}

// bundledDeletion is deletion for a bundled version. A bundle that was made before
// we saw a number's new version may have that version already.
func (f facts) bundledDeletion(held *bundle.Version) string {
	last := f[factKey{purged, held.Subject, held.Version}]
	if last.Value == strconv.Itoa(held.ID) && last.At >= max(f.at(deleted, held.Subject, held.Version), f.at(deleted, held.Subject, 0)) {
		return ""
	}
	return f.deletion(held.Subject, held.Version, held.Observed.UnixNano())
}

// with returns a copy with more facts. Of two about one thing, the later stands.
func (f facts) with(more []fact) facts {
	next := make(facts, len(f)+len(more))
	maps.Copy(next, f)
	for _, m := range more {
		if m.At > next[m.factKey].At {
			next[m.factKey] = m
		}
	}
	if len(next) <= maxFacts {
		return next
	}
	// Forgetting a fact would revive what it overruled, so the cache of that age goes too.
	doubt := newFact(cacheDoubted, "", 0, next.at(cacheDoubted, "", 0))
	for _, old := range next.sorted()[:maxFacts/2] {
		if old.Kind != drifted || old.Value == "" {
			delete(next, old.factKey)
			doubt.At = max(doubt.At, old.At)
		}
	}
	next[doubt.factKey] = doubt
	return next
}

func (f facts) sorted() []fact {
	return slices.SortedFunc(maps.Values(f), func(a, b fact) int { return cmp.Compare(a.At, b.At) })
}

// record publishes facts and stores them. It merges with what is stored, since
// another sidecar may share the folder.
func (s *sidecar) record(news ...fact) {
	s.update(func(v *view) {
		defer s.cache.LockState()()
		stored, readable := s.storedFacts()
		v.facts = v.facts.with(stored).with(news)
		saved := readable && len(stored) == len(v.facts) && !slices.ContainsFunc(stored, func(f fact) bool { return f != v.facts[f.factKey] })
		if !saved {
			encoded, _ := json.Marshal(v.facts.sorted())
			saved = s.cache.SaveState(s.factsKey(), string(encoded))
		}
		s.factsUnsaved.Store(!saved)
		v.factsStamp = s.cache.StateStamp(s.factsKey())
	})
}

func (s *sidecar) factsKey() string { return "facts " + s.registry }

// restoreFacts makes the first view, which has no bundles yet.
func (s *sidecar) restoreFacts() {
	first := &view{factsStamp: s.cache.StateStamp(s.factsKey())}
	stored, _ := s.storedFacts()
	first.facts = facts{}.with(stored)
	for _, f := range first.facts {
		s.clock.Store(max(s.clock.Load(), f.At))
	}
	s.view.Store(first)
}

func (s *sidecar) storedFacts() (stored []fact, readable bool) {
	text, err := s.cache.LoadState(s.factsKey())
	if err == nil && text != "" {
		err = json.Unmarshal([]byte(text), &stored)
	}
	if err != nil {
		s.log.Warn("cannot read the record of deletes and drift, so what was cached before this start is not used", "error", err)
		return []fact{newFact(cacheDoubted, "", 0, s.started.UnixNano())}, false
	}
	return stored, true
}

// now is the wall clock in nanoseconds, made to advance at every call, so that
// a clock that is set back cannot put a fact before what it overrules.
func (s *sidecar) now() int64 {
	for {
		last := s.clock.Load()
		if now := max(time.Now().UnixNano(), last+2); s.clock.CompareAndSwap(last, now) {
			return now
		}
	}
}
