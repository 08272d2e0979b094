package resolve

import (
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// A matcher finds the held version that is a posted schema.
type matcher struct{ *View }

// match answers a lookup, or a registration that would write nothing, from the
// versions of the subject that are bundled or cached.
func (m matcher) match(q query.Query) (query.Answer, bool) {
	subject := m.Target(q.Subject)
	config, known := m.ConfigOf(subject)
	adds := q.Kind == query.Register && m.mayAddRules(subject)
	if adds && !known {
		return query.Answer{}, false
	}
	found, ok := m.matching(q, config, adds)
	// In a registration, an ID or a version is an import. Lookups often echo what was read.
	asked := q.Posted
	if !ok || q.Kind == query.Register && (asked.ID > 0 && asked.ID != found.ID || asked.Version.Version > 0 && asked.Version.Version != found.Version) {
		return query.Answer{}, false
	}
	byNumber := query.Version(subject, found.Version, q.Format, q.Deleted && q.Kind == query.Lookup)
	a, ok := m.read(byNumber)
	if !ok {
		a, ok = m.cached.exact(byNumber)
	}
	if !ok {
		a, ok = m.derived(byNumber)
	}
	if !ok || a.Subject != subject || a.ID != found.SchemaID() {
		return query.Answer{}, false // by that number the registry has since found another context's version
	}
	a.AddsRules = adds
	// A field that we do not know may change the answer, unless the client only posts back what it has read.
	if asked.Echoes != nil {
		byID := query.Of(query.ByID, subject)
		byID.ID = a.ID
		read, _ := m.Find(byID)
		ok = asked.Echoes(a, read)
	}
	return a, ok
}

func (v *View) lookupOf(q query.Query, subject string, config query.Answer) schema.Lookup {
	return schema.Lookup{
		Subject: subject, Asked: q.Posted.Definition, Normalize: q.Normalize, Config: config.Config, Find: v.Definition, Prints: v.Parser.prints,
	}
}

// matching returns the held version, deleted or not, that is the posted schema.
func (m matcher) matching(q query.Query, config query.Answer, withRules bool) (found schema.Version, ok bool) {
	if q.Posted.Unreadable != nil || len(q.Options) > 0 {
		return found, false
	}
	subject := m.Target(q.Subject)
	lookup := m.lookupOf(q, subject, config)
	lookup.Register = withRules
	m.Parser.Run(func() {
		// Deleted versions take part, so that one of them is never taken for its live lookalike.
		newest := m.latestNumber(subject)
		held := m.heldVersions(lookup, newest)
		lookup.OwnRules = m.hasOwnRules(held)
		for i := range held {
			if held[i].Version == newest {
				lookup.Latest = &held[i].Definition
			}
		}
		found, ok = lookup.Match(held)
		// The registry's own answer may be a version that we would not have taken for this schema.
		if ok && lookup.OwnRules {
			said, asked := m.cached.exact(q)
			ok = !asked || said.ID == found.SchemaID()
		}
		// The registry prefers a version that fits as it was posted to one that fits with what it would inherit.
		ok = ok && (!inherits(q, found.Definition) || withRules || m.holdsAllBelow(subject, found.Version, held))
	})
	return found, ok
}

// inherits reports whether a version has metadata or rules that a posted schema could only have inherited.
func inherits(q query.Query, found schema.Definition) bool {
	return len(found.Metadata) > 0 && len(q.Posted.Metadata) == 0 || len(found.RuleSet) > 0 && len(q.Posted.RuleSet) == 0
}

// forbiddenTwin returns the candidate or retired version that a registration would
// bring back under a new number, unless a later version already stands for it.
func (m matcher) forbiddenTwin(q query.Query) (query.Place, bool) {
	subject := m.Target(q.Subject)
	if !some(m.Set.Each(subject), hasState) {
		return query.Place{}, false
	}
	if a, ok := m.match(q); ok {
		return a.Place, m.state(a.Place) != ""
	}
	config, _ := m.ConfigOf(subject)
	found, ok := m.matching(q, config, false)
	place := query.Place{Context: q.Context, ID: found.SchemaID(), Subject: subject, Version: found.Version}
	if !ok || m.state(place) == "" {
		return place, false
	}
	var like []schema.Version
	m.Parser.Run(func() { like = m.heldVersions(schema.Lookup{Subject: subject, Asked: found.Definition}, 0) })
	return place, !slices.ContainsFunc(like, func(h schema.Version) bool { return h.Version > found.Version && h.Text == found.Text })
}

// holdsAllBelow reports whether no version below a number can be unknown to us. A bundle may have
// only some versions of a subject, so only its list of them shows that a number is not in use.
func (m matcher) holdsAllBelow(subject string, number int, held []schema.Version) bool {
	lacks := func(other int) bool {
		return other < number && m.Set.Version(subject, other) == nil && !slices.ContainsFunc(held, func(v schema.Version) bool { return v.Version == other })
	}
	all := query.Of(query.Versions, subject)
	all.Deleted = true
	listed, _ := m.snapshot(all)
	for other := highestIn(listed) + 1; other < number; other++ {
		if lacks(other) {
			return false
		}
	}
	return !slices.ContainsFunc(listed.Numbers, lacks)
}

// heldVersions returns the versions that may match a lookup, and one more by its number. It may parse.
func (m matcher) heldVersions(lookup schema.Lookup, also int) (held []schema.Version) {
	mayMatch := lookup.Sieve()
	for _, number := range m.heldNumbers(lookup.Subject, func(v bundle.Version) bool { return v.Version == also || mayMatch(v.Outline) }) {
		if a, ok := m.heldVersion(lookup.Subject, number); ok {
			version := schema.Version{Subject: a.Subject, Version: number, GUID: a.GUID, Definition: a.Body.Definition()}
			version.SetID(a.ID)
			held = append(held, version)
		}
	}
	return held
}

// latestNumber returns the registry's latest version as last seen, from which a
// POSTed schema inherits metadata and rules, or 0.
func (m matcher) latestNumber(subject string) int {
	changed := m.facts.At(facts.VersionsChanged, subject)
	if known := m.cached.Subject(subject); known.LatestAt > max(changed, m.facts.At(facts.CacheDoubted, "")) {
		return known.Latest
	}
	if record := m.Set.Subject(subject); record != nil && m.since(record.Observed) > changed {
		return record.Latest
	}
	return 0
}

// mayAddRules reports whether registering a schema that a subject holds may make a new version, with metadata or rules added.
func (m matcher) mayAddRules(subject string) bool {
	config, known := m.ConfigOf(subject)
	return config.AddsRules || !known && m.facts.RulesSet(subject) != 0
}
