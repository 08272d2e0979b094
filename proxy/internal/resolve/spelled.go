package resolve

import (
	"crypto/sha256"
	"strings"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// spelledAs names a lookup or a registration in a bundle.Spelling. One that writes nothing is that lookup.
func (v *View) spelledAs(q query.Query) (request string, ok bool) {
	if q.Kind == query.Register {
		q = q.AsLookup()
	}
	if q.Kind != query.Lookup || len(q.Options) > 0 {
		return "", false
	}
	return bundle.TextDigest(v.api.Key(q)), true
}

// leadsTo reports whether a subject may be the one that a question names. A registry may ignore letter case.
func (v *View) leadsTo(q query.Query, subject string) bool {
	return strings.EqualFold(subject, v.Target(q.Subject))
}

// Spelling returns what would let a bundle repeat the registry's answer to a posted schema, or nil.
// An unconfirmed answer only passes on the Spelling that it came from.
func (v *View) Spelling(q query.Query, a query.Answer) *bundle.Spelling {
	request, ok := v.spelledAs(q)
	if !ok || a.Outcome != query.Found || a.Doubt != "" && v.Set.Spelled(request) == nil || q.Floats() || !v.leadsTo(q, a.Subject) {
		return nil
	}
	held, ok := v.heldVersion(a.Subject, a.Version)
	if !ok || held.ID != a.ID {
		return nil
	}
	return &bundle.Spelling{Request: request, Subject: a.Subject, Version: a.Version, ID: a.ID, Schema: bundle.TextDigest(held.Body.Definition().Text)}
}

// spelled answers a posted schema from a bundle's Spelling, unless a config may since have changed what it matches.
func (v *View) spelled(q query.Query) (query.Answer, bool) {
	request, ok := v.spelledAs(q)
	if !ok {
		return query.Answer{}, false
	}
	held := v.Set.Spelled(request)
	if held == nil || !v.leadsTo(q, held.Subject) || q.Kind == query.Register && (matcher{v}).mayAddRules(held.Subject) {
		return query.Answer{}, false
	}
	a, ok := v.read(query.Version(held.Subject, held.Version, q.Format, q.Deleted && q.Kind == query.Lookup).For(q))
	return a, ok && max(v.facts.At(facts.ConfigChanged, q.Subject), v.facts.At(facts.ConfigChanged, "")) < a.At && v.encodesAlike(q, a)
}

// encodesAlike checks a Spelling, which the pull could not: it had only some sidecar's word, and not the posted schema.
func (v *View) encodesAlike(q query.Query, a query.Answer) (alike bool) {
	if q.Posted.Body == "" { // a rehearsal may have only the sum of what the registry matched for this pod
		return q.Posted.Sum != sha256.Sum256(nil)
	}
	if q.Posted.Unreadable != nil {
		return false
	}
	config, _ := v.ConfigOf(a.Subject)
	lookup := v.lookupOf(q, a.Subject, config)
	v.Parser.Run(func() {
		differences, err := lookup.Differences(schema.Version{Subject: a.Subject, Version: a.Version, Definition: a.Body.Definition()})
		alike = err == nil && !differences.Material()
	})
	return alike
}
