package resolve

import (
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// A Browser is an API whose lists and settings can be made from bundles while the registry is down.
type Browser interface {
	// Page reports whether a question is for one of those.
	Page(*View, query.Query) (Page, bool)
	// Overrules returns the Name of the settings that a write changes, or "".
	Overrules(query.Query) string
	// Differences returns the subjects in which a list of the registry differs from the bundles,
	// each with a Version as in facts.Unlisted. An empty subject stands for one that it does not name.
	Differences(v *View, q query.Query, theirs query.Answer) iter.Seq[query.Place]
}

// A Page is what a browsing tool asks for: a list or a setting.
type Page struct {
	What string // as in "the list of subjects"
	// Unknown says that the request has a parameter whose effect only the registry knows.
	Unknown bool

	// Of a list, which List makes from a bundle that covers it:
	Scope
	NamesOnly bool // a new version of a listed subject does not change it
	List      func(*bundle.Bundle) query.Answer

	// Of a setting, which is a bundle's snapshot:
	Setting func() (query.Answer, bool)
	Like    query.Query // if it has a Kind, what changes its answer changes the setting
}

// A Scope is the subjects that a list is about.
type Scope struct {
	Prefix string // of their bundle.FullName
	Name   string // the start of their bare names, where Prefix spans contexts
}

// Has reports whether a subject is among them.
func (s Scope) Has(subject string) bool {
	_, name := schema.SplitSubject(subject)
	return strings.HasPrefix(name, s.Name) && (s.Prefix == "" || strings.HasPrefix(bundle.FullName(subject), s.Prefix))
}

const newerBundle = "release a newer bundle"

// browse is answer, except that a page comes from the bundles if the registry fails to give it.
func (l *Live) browse(v *View, q query.Query, patience *time.Duration) query.Answer {
	page, ok := v.page(q)
	if !ok {
		a := l.answer(v, q, patience)
		l.sawWrite(v, q, a)
		return a
	}
	if doubt := l.silence(v, q, page, patience); doubt != "" {
		if ours, ok := l.made(v, q, page, doubt); ok {
			return ours
		}
	}
	a := l.answer(v, q, patience)
	switch {
	case a.Outcome == query.Failed && a.Reason != query.Limit:
		if ours, ok := l.made(v, q, page, failed(a).doubt); ok {
			return ours
		}
	case a.Source == query.FromStale && page.List != nil:
		return l.fresher(v, q, page, a)
	case a.Source == query.FromUpstream:
		l.turnedAway.note(q, page, a)
		sawSetting(v, q, page, a)
	}
	return a
}

func (v *View) page(q query.Query) (Page, bool) {
	browser, ok := v.api.(Browser)
	if !ok || q.Caller == nil || q.Caller.Foreign != "" || len(v.Set.Bundles()) == 0 {
		return Page{}, false
	}
	return browser.Page(v, q)
}

// silence says why the registry is not to be waited for, if the bundles may have a page that we do not hold as it is.
// A long list takes a while at the best of times, so a probe is timed in its place.
func (l *Live) silence(v *View, q query.Query, page Page, patience *time.Duration) query.Doubt {
	if page.Unknown || page.List != nil && v.covering(page.Prefix) == nil {
		return ""
	}
	if held, ok := v.Find(q); ok && time.Since(held.Observed) <= l.settings.MaxStale {
		return ""
	}
	switch {
	case l.calls.pause() > 0:
		return query.Throttled
	case !l.registry.Up():
		return query.Down
	case l.learner.loss.lost.Load() && page.List != nil:
		return query.Emptied
	case l.settings.ConfirmWait == 0:
		return ""
	}
	probe := l.calls.start("probe", nil, func() verdict { return verdict{theirs: l.registry.Probe(l.learner.ctx)} })
	if l.calls.slow() {
		return query.Slow
	}
	if doubt := l.calls.await(probe, patience).doubt; doubt != "" || l.registry.Up() {
		return doubt
	}
	return query.Down
}

// fresher prefers a later bundle's list to the last one that the registry gave, and refuses one that is known to lack something.
func (l *Live) fresher(v *View, q query.Query, page Page, last query.Answer) query.Answer {
	b := v.covering(page.Prefix)
	if b != nil && v.since(b.Observed) > last.At && last.Doubt != query.TurnedAway {
		if ours, ok := l.made(v, q, page, last.Doubt); ok && ours.Outcome == query.Found {
			return ours
		}
	}
	if q.Kind == query.Holders { // only a change in one of them ends their list, and changedAt has seen to that
		return last
	}
	subject, changed := v.changedIn(page, last.At, 0)
	if !changed && b != nil && last.Observed.Equal(b.Observed) {
		subject, changed = v.contradicted(page, b)
	}
	if changed {
		return query.Refusal(query.FromBundle, query.Unavailable, "%s The registry cannot confirm it now.", hasChanged(page, subject).cause).
			Then("Bring it back, or " + newerBundle + ".")
	}
	return last
}

// made returns a page from the bundles, if they can vouch for it, or a refusal of one that is too long.
func (l *Live) made(v *View, q query.Query, page Page, doubt query.Doubt) (a query.Answer, ok bool) {
	basis, why := l.basisOf(v, q, page)
	if why != nil {
		return a, false
	}
	a = basis // which may be a 404: that a subject has no mode is an answer
	if page.List != nil {
		if a = page.List(v.covering(page.Prefix)); a.Outcome != query.Found {
			return a, a.Outcome == query.Refused
		}
	}
	a.Keeping, a.At, a.Observed = query.Perishable, basis.At, basis.Observed
	return l.unconfirmed(a, doubt), true
}

// unmade says why made has given nothing.
func (l *Live) unmade(v *View, q query.Query, page Page) lack {
	if _, why := l.basisOf(v, q, page); why != nil {
		return *why
	}
	return lack{query.Say("%s is of something that the bundles lack, or have as deleted.", page.What), newerBundle}
}

// basisOf returns a setting, or the times of the bundle that a list can be made from. Otherwise it says why there is none.
func (l *Live) basisOf(v *View, q query.Query, page Page) (basis query.Answer, _ *lack) {
	switch b := v.covering(page.Prefix); {
	case page.Unknown:
		return basis, &lack{query.Say("Only the registry can give %s with these parameters.", page.What), "ask without them"}
	case l.turnedAway.has(q, page):
		return basis, &lack{cause: query.Say("The registry last refused these credentials %s.", page.What)}
	case page.List == nil:
		if setting, ok := page.Setting(); ok {
			basis = setting
			break
		}
		return basis, &lack{query.Say("%s is in no bundle.", page.What), "release a bundle that has it"}
	case b == nil:
		return basis, &lack{
			query.Say("%s may have more than any bundle holds.", page.What),
			"release a pull or a mirror of all that it covers, with no subject excluded or skipped",
		}
	default:
		basis = query.Answer{Source: query.FromBundle, Observed: b.Observed}
	}
	basis.At = v.since(basis.Observed)
	if age := time.Since(basis.Observed); age > l.settings.MaxStale {
		return basis, &lack{query.Say("%s was bundled %v ago, past --max-stale (%v).", page.What, age, l.settings.MaxStale), newerBundle + ", or raise --max-stale"}
	}
	if subject, changed := v.overruled(page, basis, l.settings.MaxStale); changed {
		return basis, new(hasChanged(page, subject))
	}
	if page.List != nil && v.suspect(q, basis) {
		return basis, &lack{cause: query.Say("%s is in doubt: the registry was seen to bind an id to another schema.", page.What)}
	}
	return basis, nil
}

func hasChanged(page Page, subject string) lack {
	if subject == "" {
		return lack{query.Say("%s may have changed since it was read.", page.What), newerBundle}
	}
	return lack{query.Say("%s is out of date: %s has changed since it was read.", page.What, query.Named("subject", subject)), newerBundle}
}

// sawWrite notes what a write has changed in the pages, where no other fact says it.
func (l *Live) sawWrite(v *View, q query.Query, a query.Answer) {
	browser, ok := v.api.(Browser)
	if !ok || q.Kind != query.Write || q.Caller.Foreign != "" || a.Outcome != query.Found && !a.Sent {
		return
	}
	if name := browser.Overrules(q); name != "" {
		v.facts.Record(facts.Of(facts.Refuted, name, l.holdings.now()))
	}
	if q.Change.Adds {
		v.recordUnlisted(slices.Values([]query.Place{{Subject: v.Target(q.Subject)}}), l.holdings.now())
	}
}

// sawSetting ends a bundled setting that the registry has contradicted.
func sawSetting(v *View, q query.Query, page Page, theirs query.Answer) {
	if q.Kind != query.Other || page.Unknown || theirs.Outcome != query.Found && theirs.Outcome != query.Missing {
		return
	}
	ours, ok := page.Setting()
	if ok && ours.Name != "" && !agrees(v, q, ours, theirs) && v.facts.RefutedAt(ours.Name) < v.since(ours.Observed) {
		v.facts.Record(facts.Of(facts.Refuted, ours.Name, theirs.At))
	}
}

// turnedAway remembers which pages the registry has refused to whom, so that an outage gives nobody more than before.
type turnedAway struct {
	mu      sync.Mutex
	refused map[digest]bool
}

func (t *turnedAway) note(q query.Query, page Page, theirs query.Answer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch key := digestOf(identity(q) + "\n" + page.What); theirs.Outcome {
	case query.Found:
		delete(t.refused, key)
	case query.Denied:
		if t.refused == nil || len(t.refused) >= maxRecent {
			t.refused = map[digest]bool{}
		}
		t.refused[key] = true
	}
}

func (t *turnedAway) has(q query.Query, page Page) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.refused[digestOf(identity(q)+"\n"+page.What)]
}
