package resolve

import (
	"cmp"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// reference returns a version that a held schema refers to, even if it was deleted: that schema is useless without it.
func (v *View) reference(q query.Query) (query.Answer, bool) {
	if q.Kind != query.ByNumber || !q.Fixed() || !v.isReferenced(q.Subject, q.Version) {
		return query.Answer{}, false
	}
	if held := v.Set.Version(v.Target(q.Subject), q.Version); held != nil {
		a, ok := v.answer(held, q)
		a.Name = unrefuted
		return a, ok && v.deletionOf(held) != facts.Replaced
	}
	for _, format := range []string{q.Format, ""} {
		a, ok := v.cached.load(query.Version(q.Subject, q.Version, format, true))
		if !ok || isNamesake(q.Subject, a.Subject) || v.facts.DeletedSince(a.Subject, a.Version, a.At) == facts.Replaced {
			continue
		}
		if a.Name = unrefuted; format == q.Format {
			return a, true
		}
		return v.reformat(a, q.Format, v.Definition)
	}
	return query.Answer{}, false
}

// namesake returns the version of another context that the registry was seen to give for a bare name.
// A client that has read a schema by GUID does not know its context, and asks for its references so.
func (v *View) namesake(q query.Query) (query.Answer, bool) {
	held := v.Set.Namesake(q.Subject, q.Version)
	if q.Kind != query.ByNumber || !q.Fixed() || held == nil || !v.Visible(held, q.Deleted) || len(v.versionsAt(q.Subject, q.Version, true)) > 0 {
		return query.Answer{}, false
	}
	a, ok := v.answer(held, q)
	a.Name = v.name(query.Version(q.Subject, q.Version, "", true), query.Answer{}) // what refutes it in one spelling does so in all
	return a, ok && changedAt(v.facts, q, query.Answer{}) < a.At && v.facts.At(facts.ConfigChanged, q.Subject) < a.At
}

// unrefuted is the name of an answer that holds even where the registry gives none.
const unrefuted = "reference"

func (v *View) isReferenced(subject string, number int) bool {
	return slices.Contains(v.cached.Subject(subject).Referenced, number) || v.Set.IsReferenced(subject, number)
}

const mendReference = "In the registry, hard-delete the version that took the number. Then run `schemacar bundle restore` with a bundle from before that."

// BrokenReference refuses a held schema if the number of one of its references has since been given to another schema.
func (v *View) BrokenReference(a query.Answer) (refusal query.Answer, refused bool) {
	if len(a.References) > 0 && v.FirstHolder(a.Place) != nil && !some(v.Holders(a.Place), isWhole) {
		return query.Refusal(a.Source, query.Drift, "The schema with %s is not given: %s.", a.NamedID(), bundle.ErrDangling.Error()).
			Then(mendReference), true
	}
	for _, ref := range referencesOf(a, a.Context) {
		how := v.facts.DeletedSince(ref.Subject, ref.Version, a.At)
		if held := v.Set.Version(ref.Subject, ref.Version); held != nil && a.Source == query.FromBundle {
			how = v.deletionOf(held)
		}
		if how == facts.Replaced {
			return query.Refusal(a.Source, query.Drift, "The schema with %s refers to %s, and the registry has given that number to another schema.", a.NamedID(), ref.Sought()).
				Then(mendReference), true
		}
	}
	return refusal, false
}

func isWhole(held bundle.Version) bool { return !held.Dangling }

// referencesOf returns the questions that a client asks next about a schema of a context.
func referencesOf(a query.Answer, context string) (questions []query.Query) {
	for _, ref := range a.References {
		questions = append(questions, query.Version(schema.Qualify(cmp.Or(context, schema.DefaultContext), ref.Subject), ref.Version, "", true))
	}
	return questions
}
