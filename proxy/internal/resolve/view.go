package resolve

import (
	"errors"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// A View is the holdings with one release. A question is answered from one view,
// so its answer never mixes two releases. The cache and the facts behind it move on.
type View struct {
	*Bundled
	// Incomplete means that a required bundle is not loaded, so its pins and states are unknown.
	Incomplete bool
	cached     cached
}

// formats are those in which clients read schemas.
var formats = []string{"", "serialized"}

// Find returns the answer that we hold to a question: from a bundle, else from the cache.
func (v *View) Find(q query.Query) (query.Answer, bool) {
	for _, find := range []func(query.Query) (query.Answer, bool){v.standing, v.remembered, v.derived, v.reference, v.unassociated, v.spelled} {
		if a, ok := find(q); ok && v.facts.RefutedAt(v.name(q, a)) < max(a.At, 1) {
			return a, true
		}
	}
	return query.Answer{}, false
}

// Cached returns the registry's last answer to a question, whatever has happened since.
func (v *View) Cached(q query.Query) (query.Answer, bool) { return v.cached.load(q) }

// name returns the name under which an answer to a question is refuted, shared and confirmed.
func (v *View) name(q query.Query, a query.Answer) string {
	if a.Name != "" {
		return a.Name
	}
	if q.Deleted && q.Kind == query.ByNumber { // which is kept once for both
		return v.api.Key(q) + " deleted"
	}
	return v.api.Key(q)
}

// standing returns an answer that does not rest on the registry's having answered this very question.
func (v *View) standing(q query.Query) (query.Answer, bool) {
	switch q.Kind {
	case query.Lookup, query.Register:
		return (matcher{v}).match(q)
	case query.Config, query.Associations, query.Holders:
		return v.currentSnapshot(q)
	}
	if a, ok := v.read(q); ok {
		return a, true
	}
	return v.namesake(q)
}

func (v *View) currentSnapshot(q query.Query) (query.Answer, bool) {
	a, ok := v.snapshot(q)
	return a, ok && max(changedAt(v.facts, q, a), v.facts.RefutedAt(v.name(q, a))) < max(a.At, 1)
}

// remembered returns the registry's last answer that we know of, which for "latest" or a list may be a bundle's.
func (v *View) remembered(q query.Query) (query.Answer, bool) {
	a, ok := v.cached.exact(q)
	if !ok && q.Kind == query.ByNumber && q.Deleted {
		elsewhere := q
		elsewhere.Elsewhere = true
		a, ok = v.cached.exact(elsewhere)
	}
	if q.Fixed() {
		return a, ok
	}
	// That a subject had no config, or a topic no association, is an answer. No other 404 is.
	ok = ok && v.uncontradicted(q, a) && (a.Outcome == query.Found || q.Kind == query.Config || q.Kind == query.Associations)
	if found, has := v.byProperties(q); has && (!ok || found.At > a.At && found.Version > a.Version) {
		return found, true
	}
	snapshot, has := v.currentSnapshot(q)
	if has = has && v.uncontradicted(q, snapshot) && snapshot.Outcome == query.Found; has && (!ok || snapshot.At > a.At && gistOf(q, snapshot) != gistOf(q, a)) {
		return snapshot, true
	}
	return a, ok
}

// uncontradicted reports whether a "latest" or a list of live versions lacks no version that we know of.
// We cannot tell whether a bundle is older or newer than what we saw before loading it, so the higher version counts.
func (v *View) uncontradicted(q query.Query, a query.Answer) bool {
	if !tellsLatest(q) {
		return true
	}
	subject, highest := a.Subject, highestIn(a)
	if subject == "" {
		subject = v.Target(q.Subject)
	}
	known := v.cached.Subject(subject)
	if a.Source == query.FromBundle {
		if held := v.Set.Version(subject, highest); held != nil && !v.Visible(held, false) {
			return false
		}
		return known.Highest <= highest || v.Set.Version(subject, known.Highest) != nil
	}
	if known.Created == 0 || known.Created > a.At { // what was known of the subject is lost, and may have had a higher one
		return false
	}
	return !some(v.Set.Each(subject), func(held bundle.Version) bool {
		return v.since(held.Observed) > a.At && held.Version > highest && v.Visible(&held, false)
	})
}

// tellsLatest reports whether the answer to a question shows a subject's highest live version.
func tellsLatest(q query.Query) bool {
	return len(q.Options) == 0 && (q.Kind == query.Latest || q.Kind == query.Versions && !q.Deleted)
}

func highestIn(a query.Answer) int { return slices.Max(append(slices.Clip(a.Numbers), a.Version)) }

// derived makes an answer from one that was cached for another question or in another format.
func (v *View) derived(q query.Query) (a query.Answer, ok bool) {
	if !q.Fixed() {
		return a, false
	}
	if a, ok = v.cached.inFormat(q, q.Format); !ok && q.Format != "" {
		if a, ok = v.cached.inFormat(q, ""); ok && (a.Context != "" || len(a.References) == 0) {
			a, ok = v.reformat(a, q.Format, v.Definition)
		} else {
			ok = false
		}
	}
	a.Keeping = query.Derived
	return a, ok
}

// heldNumbers returns those of a subject's versions that may be cached, or are bundled and wanted, in ascending order.
func (v *View) heldNumbers(subject string, wanted func(bundle.Version) bool) []int {
	numbers := v.cached.Subject(subject).Versions
	for bundled := range v.Set.Each(subject) {
		if wanted(bundled) {
			numbers = append(numbers, bundled.Version)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// heldVersion returns a version, deleted or not, as text or else as a descriptor. It parses nothing.
func (v *View) heldVersion(subject string, number int) (query.Answer, bool) {
	if a, ok := v.read(query.Version(subject, number, "", true)); ok {
		return a, true
	}
	for _, format := range formats {
		if a, ok := v.cached.exact(query.Version(subject, number, format, true)); ok && !isNamesake(subject, a.Subject) {
			return a, true
		}
	}
	return query.Answer{}, false
}

// Definition is a schema.Finder over all that is held.
func (v *View) Definition(subject string, number int) (schema.Definition, error) {
	a, ok := v.heldVersion(subject, number)
	if !ok {
		a, ok = v.reference(query.Version(subject, number, "", true))
	}
	if !ok {
		return schema.Definition{}, errors.New("it is neither bundled nor cached")
	}
	return a.Body.Definition(), nil
}

// ConfigOf returns the config that holds for a subject, as last seen.
func (v *View) ConfigOf(subject string) (query.Answer, bool) {
	a, ok := v.Find(query.ConfigOf(subject))
	if !ok || a.Outcome != query.Found {
		return query.Answer{}, false
	}
	return a, true
}
