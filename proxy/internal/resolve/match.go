package resolve

import (
	"errors"
	"slices"

	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// match answers a lookup, or a registration that would write nothing, from the
// versions of the subject that are bundled or cached.
func (v *View) match(q query.Query) (query.Answer, bool) {
	subject := v.Target(q.Subject)
	config, known := v.ConfigOf(subject)
	adds := q.Kind == query.Register && v.mayAddRules(subject)
	if adds && !known {
		return query.Answer{}, false
	}
	found, ok := v.matching(q, config, adds)
	// In a registration, an ID or a version is an import. Lookups often echo what was read.
	asked := q.Posted
	if !ok || q.Kind == query.Register && (asked.ID > 0 && asked.ID != found.ID || asked.Version.Version > 0 && asked.Version.Version != found.Version) {
		return query.Answer{}, false
	}
	byNumber := query.Version(subject, found.Version, q.Format, q.Deleted && q.Kind == query.Lookup)
	a, ok := v.read(byNumber)
	if !ok {
		a, ok = v.cached.exact(byNumber)
	}
	if !ok {
		a, ok = v.derived(byNumber)
	}
	if !ok || a.Subject != subject || a.ID != query.Numbered(found.ID) {
		return query.Answer{}, false // by that number the registry has since found another context's version
	}
	// A field that we do not know may change the answer, unless the client only posts back what it has read.
	if asked.Echoes != nil {
		byID := query.Of(query.ByID, subject)
		byID.ID = a.ID
		read, _ := v.Find(byID)
		ok = asked.Echoes(a, read)
	}
	return a, ok
}

// matching returns the held version, deleted or not, that is the posted schema.
func (v *View) matching(q query.Query, config query.Answer, withRules bool) (found schema.Version, ok bool) {
	if q.Posted.Unreadable != nil || len(q.Options) > 0 {
		return found, false
	}
	subject := v.Target(q.Subject)
	v.Parser.Run(func() {
		lookup := schema.Lookup{
			Subject: subject, Asked: q.Posted.Definition, Normalize: q.Normalize, Register: withRules,
			Config: config.Config, Find: v.definition, Prints: v.Parser.prints,
		}
		// Deleted versions take part, so that one of them is never taken for its live lookalike.
		held, newest := v.heldVersions(subject), v.latestNumber(subject)
		for i := range held {
			if held[i].Version == newest {
				lookup.Latest = &held[i].Definition
			}
		}
		found, ok = lookup.Match(held)
	})
	return found, ok
}

// forbiddenTwin returns the candidate or retired version that a registration would
// bring back under a new number, unless a later version already stands for it.
func (v *View) forbiddenTwin(q query.Query) (query.Place, bool) {
	subject := v.Target(q.Subject)
	if !slices.ContainsFunc(v.Set.Versions(subject), hasState) {
		return query.Place{}, false
	}
	if a, ok := v.match(q); ok {
		return a.Place, v.state(a.Place) != ""
	}
	config, _ := v.ConfigOf(subject)
	found, ok := v.matching(q, config, false)
	place := query.Place{Context: q.Context, ID: query.Numbered(found.ID), Subject: subject, Version: found.Version}
	if !ok || v.state(place) == "" {
		return place, false
	}
	return place, !slices.ContainsFunc(v.heldVersions(subject), func(h schema.Version) bool { return h.Version > found.Version && h.Text == found.Text })
}

// heldNumbers returns those of a subject's versions that are bundled or may be cached, in ascending order.
func (v *View) heldNumbers(subject string) []int {
	numbers := v.cached.Subject(subject).Versions
	for _, bundled := range v.Set.Versions(subject) {
		numbers = append(numbers, bundled.Version)
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

func (v *View) heldVersions(subject string) (held []schema.Version) {
	for _, number := range v.heldNumbers(subject) {
		if a, ok := v.heldVersion(subject, number); ok {
			held = append(held, schema.Version{Subject: a.Subject, Version: number, ID: a.ID.Number(), Definition: a.Body.Definition()})
		}
	}
	return held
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

// definition is a schema.Finder over all that is held.
func (v *View) definition(subject string, number int) (schema.Definition, error) {
	a, ok := v.heldVersion(subject, number)
	if !ok {
		a, ok = v.reference(query.Version(subject, number, "", true))
	}
	if !ok {
		return schema.Definition{}, errors.New("it is neither bundled nor cached")
	}
	return a.Body.Definition(), nil
}

// latestNumber returns the registry's latest version as last seen, from which a
// POSTed schema inherits metadata and rules, or 0.
func (v *View) latestNumber(subject string) int {
	changed := v.facts.At(facts.VersionsChanged, subject)
	if known := v.cached.Subject(subject); known.LatestAt > changed {
		return known.Latest
	}
	if record := v.Set.Subject(subject); record != nil && v.since(record.Observed) > changed {
		return record.Latest
	}
	return 0
}

// ConfigOf returns the config that holds for a subject, as last seen.
func (v *View) ConfigOf(subject string) (query.Answer, bool) {
	a, ok := v.Find(query.ConfigOf(subject))
	if !ok || a.Outcome != query.Found {
		return query.Answer{}, false
	}
	return a, true
}

// mayAddRules reports whether registering a schema that a subject holds may make a new version, with metadata or rules added.
func (v *View) mayAddRules(subject string) bool {
	config, known := v.ConfigOf(subject)
	return config.AddsRules || !known && v.facts.RulesSet(subject) != 0
}
