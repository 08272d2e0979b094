package resolve

import (
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// HasProperties reports whether a schema's metadata has all of some properties.
func HasProperties(a query.Answer, wanted map[string]string) bool {
	if len(wanted) == 0 {
		return true
	}
	held := a.Body.Properties()
	for key, value := range wanted {
		if got, ok := held[key]; !ok || got != value {
			return false
		}
	}
	return true
}

// onlyProperties reports whether a question names some properties, and nothing else that may change its answer.
func onlyProperties(q query.Query) bool {
	return q.Kind == query.ByMetadata && len(q.Properties) > 0 && len(q.Options) == 2
}

func versionsFor(q query.Query, subject string) query.Query {
	versions := query.Of(query.Versions, subject).For(q)
	versions.Deleted = q.Deleted && q.Kind == query.ByMetadata
	return versions
}

// byProperties finds the highest version that has some properties, if we
// hold the subject's list and every version down to that one. It keeps as well as the list.
func (v *View) byProperties(q query.Query) (query.Answer, bool) {
	if !onlyProperties(q) {
		return query.Answer{}, false
	}
	subject := v.Target(q.Subject)
	list, _ := v.Find(versionsFor(q, subject))
	for _, number := range slices.Backward(slices.Sorted(slices.Values(list.Numbers))) {
		a, ok := v.Find(query.Version(subject, number, q.Format, q.Deleted).For(q))
		if !ok || a.Subject != subject {
			break
		}
		if HasProperties(a, q.Properties) {
			a.Keeping, a.Name, a.At, a.Observed = query.Perishable, "", min(a.At, list.At), list.Observed
			return a, true
		}
	}
	return query.Answer{}, false
}

// byMetadata does without the registry where a pin leaves only bundled versions to choose from.
func (t task) byMetadata(q query.Query) query.Answer {
	found := t.answer(q)
	pin := t.view.pin(t.view.Target(q.Subject))
	if found.Outcome != query.Failed || pin == nil || !onlyProperties(q) {
		return t.writable(q, found)
	}
	if last, ok := t.view.Cached(q); ok && last.Outcome == query.Missing && last.At > t.view.since(pin.Observed) {
		return found
	}
	listed, _ := t.view.snapshot(versionsFor(q, pin.Subject))
	for number := pin.Version; number > 0; number-- {
		held := t.view.Set.Version(pin.Subject, number)
		if held == nil && (listed.Outcome != query.Found || slices.Contains(listed.Numbers, number)) {
			break // it may be the one
		}
		if held != nil && t.view.mayChoose(held, q) {
			a := t.answer(query.Version(pin.Subject, number, q.Format, q.Deleted).For(q))
			if a.Outcome != query.Found || a.Place != placeOf(held) { // the registry may be back, with another schema there
				break
			}
			a.Source, a.Lifetime = query.FromStale, 0
			return a
		}
	}
	return found
}

func (b *Bundled) mayChoose(held *bundle.Version, q query.Query) bool {
	if held.State != "" || !b.Visible(held, q.Deleted) {
		return false
	}
	a, ok := b.api.Bundled(held, query.ByNumber, "")
	return ok && HasProperties(a, q.Properties)
}
