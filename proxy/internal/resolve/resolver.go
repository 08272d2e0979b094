// Package resolve decides what answers a question: which source, whether the
// registry must confirm it first, and what a release's pins and states allow.
// It knows no HTTP, URI or JSON, and its sources are handed in.
//
// A question goes from Resolver.Resolve to Source.Answer, and its answer comes back the same way.
package resolve

import (
	"slices"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// A Resolver applies the rules that hold whatever the source.
type Resolver struct {
	Source      Source
	ConfirmWait time.Duration // for all the confirmations of one question together
}

// ResolveNow answers from the present release, which it returns. If that is replaced meanwhile, a read starts again:
// the registry's word is compared with the new release, and says nothing for what the old one holds under that ID.
func (r Resolver) ResolveNow(h *Holdings, q query.Query) (*View, query.Answer) {
	for {
		v := h.View()
		a := r.Resolve(v, q)
		if v == h.View() || a.Outcome != query.Found || !q.Kind.Kept() || q.Kind == query.Register {
			return v, a
		}
	}
}

// Resolve answers a question from one release.
func (r Resolver) Resolve(v *View, q query.Query) query.Answer {
	t := task{r.Source, v, &r.ConfirmWait}
	if q.Caller.Foreign != "" { // its IDs have nothing to do with ours
		return t.source.Answer(v, q, t.patience)
	}
	a := t.resolve(q)
	if refusal, refused := v.Unread(q); refused && q.Kind != query.Write { // a write may have been done
		return refusal
	}
	return a
}

func (t task) resolve(q query.Query) query.Answer {
	v := t.view
	if v.Incomplete && q.Chooses() {
		return query.Refusal(query.FromBundle, query.Unavailable, "A bundle is not loaded, and it may pin %s or forbid a version of it.", query.Named("subject", q.Subject)).
			Then(mendBundle)
	}
	var a query.Answer
	switch q.Kind {
	case query.Latest:
		a = t.latest(q)
	case query.ByMetadata:
		a = t.byMetadata(q)
	case query.Register:
		a = t.register(q)
	default:
		a = t.answer(q)
	}
	if refusal, refused := t.forbids(q, a); refused {
		return refusal
	}
	a.Abridged = v.Abridges(q)
	return a
}

// A task is one question on its way.
type task struct {
	source   Source
	view     *View
	patience *time.Duration
}

func (t task) answer(q query.Query) query.Answer {
	if refusal, refused := t.view.Unread(q); refused {
		return refusal
	}
	return t.source.Answer(t.view, q, t.patience)
}

func (t task) latest(q query.Query) query.Answer {
	if pin := t.view.pin(q.Subject); pin != nil {
		return t.pinned(q, pin)
	}
	// Through an alias or another context, only the answer shows whose "latest" it is.
	a := t.answer(q)
	if pin := t.passedOver(q, a); pin != nil {
		config := t.answer(query.Of(query.Config, q.Subject).For(q))
		if config.Outcome != query.Found && config.Outcome != query.Missing {
			return config
		}
		if config.Alias != "" && schema.Beside(q.Subject, config.Alias) == pin.Subject {
			return joined(t.pinned(q, pin), config)
		}
	}
	if pin := t.view.pin(a.Subject); pin != nil && a.Outcome == query.Found {
		return joined(t.pinned(q, pin), a)
	}
	return t.writable(q, a)
}

// passedOver returns a pin that an alias may lead to though the answer does not show it. If the pinned
// subject is deleted, the registry answers for its namesake in another context, or not at all.
func (t task) passedOver(q query.Query, a query.Answer) *bundle.Version {
	if a.Outcome == query.Missing {
		return t.view.pin(t.view.Target(q.Subject))
	}
	if _, name := schema.SplitSubject(a.Subject); a.Outcome == query.Found && a.Context != q.Context {
		return t.view.pin(name)
	}
	return nil
}

// pinned gives the pin whatever has become of its version, provided that its ID still means its schema.
func (t task) pinned(q query.Query, pin *bundle.Version) query.Answer {
	place := placeOf(pin)
	byID := t.answer(query.OfID(query.ByID, place.Context, place.ID).For(q))
	if byID.Outcome != query.Found || t.view.Ambiguous(place) {
		return byID
	}
	if a, ok := t.view.answer(pin, q); ok && len(q.Options) == 0 {
		a.Lifetime = byID.Lifetime
		return joined(a, byID)
	}
	byNumber := query.Version(pin.Subject, pin.Version, q.Format, q.Deleted).For(q)
	byNumber.Options = q.Options
	a := t.answer(byNumber)
	if a.Outcome == query.Found && a.Place != place {
		return query.Refusal(query.FromUpstream, query.Drift, "This release pins %s, and the registry now has another schema under that number.", byNumber.Sought()).
			Then("Release a new bundle of the registry, with the pin that is meant.")
	}
	return joined(a, byID)
}

// writable steps down from a version that the release lets nobody choose, to the highest that it allows.
func (t task) writable(q query.Query, found query.Answer) query.Answer {
	pin := t.view.pin(found.Subject)
	allowed := func(p query.Place) bool { return t.view.state(p) == "" && (pin == nil || p.Version <= pin.Version) }
	if found.Outcome != query.Found || allowed(found.Place) {
		return found
	}
	versions := versionsFor(q, found.Subject)
	list := t.answer(versions)
	if list.Outcome == query.Missing { // which is no answer to the caller's question: that may now lead to another context
		return askAgain(found.Subject)
	} else if list.Outcome != query.Found {
		return list
	}
	for _, number := range slices.Backward(slices.Sorted(slices.Values(list.Numbers))) {
		if number >= found.Version {
			continue
		}
		a := t.answer(query.Version(found.Subject, number, q.Format, versions.Deleted).For(q))
		if a.Outcome != query.Found && a.Outcome != query.Missing {
			return a
		}
		// The two may be from before and after a rebuild.
		if a.Source == query.FromUpstream && (found.Source == query.FromStale || t.view.facts.DeletedSince(found.Subject, number, found.At).Hides(true)) {
			return askAgain(found.Subject)
		}
		if a.Outcome == query.Found && a.Subject == found.Subject && allowed(a.Place) && HasProperties(a, q.Properties) {
			return joined(joined(a, list), found)
		}
	}
	reason := query.Reason(t.view.state(found.Place))
	if reason == "" {
		reason = query.Candidate // it lies above the pin
	}
	return query.Refusal(query.FromBundle, reason, "%s may not be written with in this release, or is above its pin, and no lower version can take its place.", sought(found.Place)).
		Then("Make it the active version with `schemacar bundle reissue --active %s:%d`, or hold back the producer.", shellWord(found.Subject), found.Version)
}

func sought(version query.Place) string {
	return query.Version(version.Subject, version.Version, "", false).Sought()
}

func askAgain(subject string) query.Answer {
	return query.Refusal(query.FromUpstream, query.Unavailable, "%s may have changed while a version of it was being chosen.", query.Named("subject", subject)).Then(tryAgain)
}

// joined returns an answer that is no surer, and lasts no longer, than another that it rests on.
func joined(a, basis query.Answer) query.Answer {
	if a.Outcome != query.Found {
		return a
	}
	a.Lifetime = min(a.Lifetime, basis.Lifetime)
	if a.Doubt == "" {
		a.Doubt = basis.Doubt
	}
	if basis.Source == query.FromStale && a.Keeping != query.Perishable {
		a.Source, a.Observed = basis.Source, basis.Observed
	}
	return a
}

// register refuses a forbidden schema before the registry hears of it, since
// there new rules, or a delete, would make a new version of it.
func (t task) register(q query.Query) query.Answer {
	if place, ok := (matcher{t.view}).forbiddenTwin(q); ok {
		refusal, _ := t.forbids(q, query.Answer{Outcome: query.Found, Place: place})
		return refusal
	}
	return t.answer(q)
}

// forbids refuses a schema that was found but must not be used.
func (t task) forbids(q query.Query, a query.Answer) (query.Answer, bool) {
	if a.Outcome != query.Found {
		return a, false
	}
	if t.view.Ambiguous(a.Place) {
		return query.Refusal(query.FromBundle, query.Drift, "%s is ambiguous: the bundle and the registry bind it to different schemas.", a.NamedID()).
			Then("%s", t.view.api.Remedy(query.Drift)), true
	}
	state := t.view.state(a.Place)
	if state == "" || !q.Chooses() || q.Kind == query.Latest {
		return a, false
	}
	words := map[bundle.State]string{bundle.Candidate: "only a candidate", bundle.Retired: "retired"}
	return query.Refusal(query.FromBundle, query.Reason(state), "%s is %s in this release: it may be read, but not written with.", sought(a.Place), words[state]).
		Then("Write with another version, or allow this one with `schemacar bundle reissue --allow %s:%d`.", shellWord(a.Subject), a.Version), true
}
