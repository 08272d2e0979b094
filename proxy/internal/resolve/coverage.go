package resolve

import (
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// This file decides whether a bundle that had all of a list still does.

// covering returns the latest bundle that has every subject whose bundle.FullName has a prefix, or nil.
func (b *Bundled) covering(prefix string) *bundle.Bundle {
	for _, found := range slices.Backward(b.Set.Bundles()) {
		if found.Traits.Coverage.Covers(prefix) {
			return found
		}
	}
	return nil
}

// overruled reports whether a page has changed since its bundle was made, and in which subject if that is known.
func (v *View) overruled(page Page, basis query.Answer, maxStale time.Duration) (subject string, changed bool) {
	if page.List == nil {
		return "", v.facts.RefutedAt(basis.Name) > basis.At || page.Like.Kind != "" && changedAt(v.facts, page.Like, basis) > basis.At
	}
	if v.facts.At(facts.CacheDoubted, "") > basis.At { // some facts are forgotten
		return "", true
	}
	if subject, changed = v.changedIn(page, basis.At, maxStale); changed {
		return subject, true
	}
	return v.contradicted(page, v.covering(page.Prefix))
}

// changedIn finds a subject of a list that was seen to change after a time. A bundle may be older than
// its loading shows, so what it lacks counts too if it was seen within lately.
func (v *View) changedIn(page Page, after int64, lately time.Duration) (subject string, changed bool) {
	for _, f := range v.facts.All(facts.VersionRemoved, facts.Unlisted) {
		number, _ := strconv.Atoi(f.Value)
		if f.Name != "" && !page.Has(f.Name) || page.NamesOnly && number > 0 && v.latestLive(f.Name) > 0 {
			continue
		}
		if f.At > after || number != 0 && v.Lacks(f.Name, number) && time.Since(time.Unix(0, f.At)) < lately {
			return f.Name, true
		}
	}
	return "", false
}

// contradicted finds a subject of a list in which a later bundle differs from the one that covers it.
func (v *View) contradicted(page Page, covering *bundle.Bundle) (subject string, differs bool) {
	all := v.Set.Bundles()
	later, subjects := map[query.Place]bool{}, map[string]bool{} // whether each version is deleted
	for _, b := range all[slices.Index(all, covering)+1:] {
		for held := range v.Set.In(b) {
			if page.Has(held.Subject) && !held.Purged {
				later[placeOf(&held)], subjects[held.Subject] = held.Deleted, true
			}
		}
	}
	if len(later) == 0 {
		return "", false
	}
	live := map[string]bool{}
	for held := range v.Set.In(covering) {
		if !subjects[held.Subject] || held.Purged {
			continue
		}
		live[held.Subject] = live[held.Subject] || !held.Deleted
		deleted, has := later[placeOf(&held)]
		delete(later, placeOf(&held))
		if !has && !held.Deleted { // a bundle may have a few versions of many, but its list of them is whole
			listed, ok := v.snapshot(query.Of(query.Versions, held.Subject))
			deleted, has = true, ok && listed.Observed.After(covering.Observed) && !slices.Contains(listed.Numbers, held.Version)
		}
		if has && deleted != held.Deleted {
			return held.Subject, true
		}
	}
	for place := range later {
		if !page.NamesOnly || !live[place.Subject] {
			return place.Subject, true
		}
	}
	return "", false
}

// Lacks reports whether the bundles lack a version, or with a negative number the whole subject.
func (b *Bundled) Lacks(subject string, number int) bool {
	return !some(b.Set.Each(subject), func(held bundle.Version) bool { return !held.Purged && (number < 0 || held.Version == number) })
}

func (b *Bundled) latestLive(subject string) (number int) {
	for held := range b.Set.Each(subject) {
		if !held.Deleted {
			number = held.Version
		}
	}
	return number
}

// sawUnlisted notes what an answer of the registry shows that the bundles' lists would not.
func (v *View) sawUnlisted(q query.Query, theirs query.Answer) {
	browser, ok := v.api.(Browser)
	if !ok || !slices.ContainsFunc(v.Set.Bundles(), func(b *bundle.Bundle) bool { return b.Traits.Coverage.Prefixes != nil }) {
		return
	}
	if q.Kind == query.List && theirs.Outcome == query.Found {
		v.recordUnlisted(browser.Differences(v, q, theirs), theirs.At)
		return
	}
	subject, shown := theirs.Subject, slices.Clone(theirs.Places)
	if subject == "" {
		subject = v.Target(q.Subject)
	}
	for _, number := range append(slices.Clip(theirs.Numbers), theirs.Version) {
		shown = append(shown, query.Place{Subject: subject, Version: number})
	}
	shown = slices.DeleteFunc(shown, func(p query.Place) bool {
		return q.Kind == query.Key || p.Version < 1 || !v.Lacks(p.Subject, p.Version)
	})
	held := v.Set.Version(subject, theirs.Version)
	switch {
	case tellsLatest(q) && highestIn(theirs) < v.latestLive(subject), // deleted
		q.Kind.GivesSchema() && held != nil && held.Deleted && theirs.Live && !q.Kind.Identifies(), // brought back
		q.Kind == query.Register && theirs.Outcome == query.Found && theirs.Version == 0:
		shown = append(shown, query.Place{Subject: subject})
	}
	v.recordUnlisted(slices.Values(shown), theirs.At)
}

// maxUnlisted keeps these facts from crowding out others. Past it, one fact says that all lists have changed.
const maxUnlisted = 1000

func (v *View) recordUnlisted(differences iter.Seq[query.Place], at int64) {
	var news []facts.Fact
	for p := range differences {
		prefix := ""
		if p.Subject != "" {
			prefix = bundle.FullName(p.Subject)
		}
		b := v.covering(prefix)
		if b == nil {
			continue
		}
		known := v.facts.Get(facts.Key{Kind: facts.Unlisted, Name: p.Subject})
		number, _ := strconv.Atoi(known.Value)
		if max(known.At, v.facts.At(facts.Unlisted, "")) > v.since(b.Observed) && (number <= 0 || p.Version > 0) {
			continue
		}
		if news = append(news, facts.Fact{Key: facts.Key{Kind: facts.Unlisted, Name: p.Subject}, At: at, Value: strconv.Itoa(p.Version)}); len(news) > maxUnlisted {
			break
		}
	}
	if len(news) == 0 {
		return
	}
	if len(news)+len(v.facts.All(facts.Unlisted)) > maxUnlisted {
		news = []facts.Fact{facts.Of(facts.Unlisted, "", at)}
	}
	v.facts.Record(news...)
}
