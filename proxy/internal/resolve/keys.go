package resolve

import (
	"slices"

	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// keyName is what the facts call a key, or all versions of a subject's data key.
func keyName(q query.Query) string { return q.Resource + "\n" + q.Subject }

// learnKey ends what we hold of a key in any spelling, if the registry's answer to one contradicts it.
func learnKey(v *View, q query.Query, theirs query.Answer) {
	const unnumbered, latest = 0, -1
	other := q
	for _, other.Version = range slices.Compact([]int{q.Version, theirs.Version, unnumbered, 1, latest}) {
		for _, other.Deleted = range []bool{false, true} {
			held, ok := v.Find(other)
			found := theirs.Outcome == query.Found
			switch {
			case !ok || held.At >= theirs.At:
			case found && held.Version == theirs.Version && held.Body.Digest() != theirs.Body.Digest(),
				!found && (q.Version < 1 || q.Version == held.Version) && (q.Deleted || !held.Deleted):
				v.facts.Record(facts.Of(facts.KeyAltered, keyName(q), theirs.At-1))
			case found && other.Version == latest && held.Version < theirs.Version && !theirs.Deleted:
				v.facts.Record(facts.Of(facts.KeyAdded, keyName(q), theirs.At-1))
			}
		}
	}
}
