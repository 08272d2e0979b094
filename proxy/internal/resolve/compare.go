package resolve

import (
	"cmp"

	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// outlives reports whether a held schema stands though the registry lacks it:
// messages with its ID may still exist, and so may a schema that refers to it.
func outlives(v *View, q query.Query, held, theirs query.Answer) bool {
	if q.Kind.Identifies() {
		return theirs.Outcome == query.Missing
	}
	lacks := theirs.Outcome == query.Missing || standsIn(q, held, theirs)
	return q.Kind == query.ByNumber && lacks && v.isReferenced(q.Subject, q.Version)
}

// standsIn reports whether the registry has given another context's version for lack of the subject's own, which we hold.
func standsIn(q query.Query, held, theirs query.Answer) bool {
	return !q.Kind.Identifies() && isNamesake(q.Subject, theirs.Subject) && held.Subject == q.Subject
}

// agrees reports whether the registry's answer is ours.
func agrees(v *View, q query.Query, held, theirs query.Answer) bool {
	switch {
	case held.Outcome != query.Found || theirs.Outcome != query.Found:
		return held.Outcome == theirs.Outcome
	case !q.Kind.GivesSchema():
		return held.Body.Digest() == theirs.Body.Digest()
	case q.Kind == query.Latest && held.Keeping == query.Firm:
		return held.Subject == theirs.Subject // an alias still leads to the pin
	case q.Kind == query.ByID && held.Context != theirs.Context && held.Context != "" && theirs.Context != "":
		return false
	case !q.Kind.Identifies() && (held.Place != theirs.Place || held.Live && theirs.Deleted):
		return false
	case q.Kind == query.Register: // whose answer may have no text
		return true
	}
	return v.Parser.same(held.Body, theirs.Body)
}

// identify says which schema an answer is about. The context stays unknown when
// the registry may have searched for the subject and does not say where it ended.
func identify(q query.Query, said query.Place) query.Place {
	_, name := schema.SplitSubject(q.Subject)
	switch {
	case q.Kind == query.ByGUID:
		return query.Place{}
	case said.Subject != "":
	case q.Kind != query.ByID:
		said.Subject = q.Subject
	case name == "" || q.Context != schema.DefaultContext:
		return query.Place{Context: q.Context, ID: q.ID}
	default:
		return query.Place{ID: q.ID}
	}
	said.Context, _ = schema.SplitSubject(said.Subject)
	return said
}

// lags returns the test of an answer about "latest" for a lower version than its subject is known to have reached.
func lags(v *View, q query.Query) func(query.Answer) bool {
	if !tellsLatest(q) {
		return nil
	}
	reached := func(subject string) int {
		known := v.cached.Subject(subject)
		number := max(known.Highest, known.Latest)
		if record := v.Set.Subject(subject); record != nil && record.Latest > number && v.Visible(v.Set.Version(subject, record.Latest), false) {
			return record.Latest
		}
		return number
	}
	return func(a query.Answer) bool {
		// In place of a subject that it does not have yet, a node gives that name in another context.
		return highestIn(a) < reached(cmp.Or(a.Subject, v.Target(q.Subject))) || isNamesake(q.Subject, a.Subject) && reached(q.Subject) > 0
	}
}

// contradicts reports whether two answers for one ID are different schemas.
// Texts in different formats cannot be compared, but their GUIDs can.
func contradicts(v *View, old, got query.Answer, sameFormat bool) (differ bool) {
	if old.GUID != "" && got.GUID != "" && old.GUID != got.GUID {
		return true
	}
	if sameFormat {
		v.Parser.Run(func() {
			was, is := old.Body.Definition(), got.Body.Definition()
			was.Metadata, was.RuleSet = is.Metadata, is.RuleSet // some registries leave these out of their answers by ID
			differ = !schema.Same(was, is)
		})
	}
	return differ
}
