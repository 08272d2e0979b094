package resolve

import (
	"cmp"
	"slices"

	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// learn caches the registry's answer, unless that is known already, and records what it
// contradicts. It returns the answer, or a refusal if its schema cannot be squared with a bundle.
func (l *learner) learn(v *View, q query.Query, a query.Answer, known bool) query.Answer {
	v.sawUnlisted(q, a)
	if a.Outcome == query.Found && q.Kind.GivesSchema() {
		return l.learnSchema(v, q, a, known)
	}
	switch {
	case q.Kind == query.ByNumber:
		l.learnAbsence(v, q, a.At)
	case q.Kind == query.Config && a.AddsRules && v.facts.RulesSet(q.Subject) == 0:
		v.facts.Record(facts.Of(facts.RulesConfigured, q.Subject, a.At-1))
	case q.Kind == query.Associations && a.NoRoute != v.lacksAssociations():
		v.sawTrait(facts.NoAssociations, a.NoRoute, a.At)
	case q.Kind == query.Key:
		learnKey(v, q, a)
	case q.Kind == query.Holders:
		a.Context, a.ID = q.Context, q.ID
	case tellsLatest(q):
		l.sawVersion(v, v.Target(q.Subject), sighting{number: highestIn(a), at: a.At, isLatest: true})
	}
	// That a subject has no config, or a topic no association, is an answer. Any other
	// 404 only ends the old one, which for metadata may also be what a pin would choose.
	_, answered := v.cached.exact(q)
	if !known && (a.Outcome == query.Found || q.Kind == query.Config || q.Kind == query.Associations || q.Kind == query.ByMetadata || answered && !q.Fixed()) {
		v.cached.save(q, a, l.holdings.now(), false)
	}
	return a
}

func (l *learner) learnSchema(v *View, q query.Query, a query.Answer, known bool) query.Answer {
	if failure, ok := l.compareWithBundle(v, q, a); !ok {
		return failure
	}
	if v.Ambiguous(a.Place) { // nobody gets it, and it must not outlast the drift
		return a
	}
	if q.Kind != query.ByGUID && q.Kind != query.Register && len(q.Options) == 0 {
		l.learnID(v, q, a)
		if q.Kind != query.ByID {
			l.learnVersion(v, q, a)
		}
	}
	if (q.Kind == query.ByID || q.Kind == query.ByMetadata) && a.Version != 0 && !a.Deleted {
		l.sawVersion(v, a.Subject, sighting{number: a.Version, at: a.At})
	}
	if known || q.Floats() {
		return a
	}
	if ours, bundled := v.read(q); !bundled || !agrees(v, q, ours, a) {
		v.cached.save(q, a, l.holdings.now(), false)
	}
	for _, ref := range referencesOf(a, a.Context) {
		l.sawReference(v, ref.Place)
	}
	return a
}

// learnID keeps the schema under its ID and GUID, and ends whatever was cached
// while the ID meant another schema.
func (l *learner) learnID(v *View, q query.Query, a query.Answer) {
	byID := query.OfID(query.ByID, cmp.Or(a.Context, schema.DefaultContext), a.ID)
	old, ok := v.cached.load(q)
	rebound := ok && old.Outcome == query.Found && old.ID == a.ID && old.Context == a.Context && contradicts(v, old, a, true)
	for _, byID.Format = range formats {
		if old, ok := v.cached.load(byID); ok && a.Context != "" && old.At < a.At {
			rebound = rebound || contradicts(v, old, a, byID.Format == q.Format)
		}
	}
	if rebound {
		l.log.Warn("the registry now binds a cached id to another schema; was it rebuilt?", "id", a.ID)
		l.rebound(v, a)
	}
	if byID.Format = q.Format; a.Unformatted && q.Kind != query.ByID {
		byID.Format = ""
	}
	if a.Context == "" || v.FirstHolder(a.Place) != nil || v.api.Key(byID) == v.api.Key(q) {
		return
	}
	if q.Kind != query.ByID {
		a.Keeping = query.Derived
	}
	v.cached.save(byID, a, l.holdings.now(), true)
	if a.GUID != "" && a.Keeping == query.Derived {
		v.cached.save(query.Query{Kind: query.ByGUID, Place: query.Place{Context: schema.DefaultContext}, GUID: a.GUID, Format: byID.Format}, a, l.holdings.now(), true)
	}
}

// learnVersion keeps the answer under its subject and number, and records a
// number that was deleted, came back, or was used again for another schema.
func (l *learner) learnVersion(v *View, q query.Query, a query.Answer) {
	var news []facts.Fact
	if how := v.displacedBy(a); how != facts.Live {
		l.log.Warn("the registry now has another id under a version's number", "subject", a.Subject, "version", a.Version)
		news = deletion(v, a.Subject, a.Version, how, a.At-1)
	} else if a.Deleted && slices.ContainsFunc(v.versionsAt(a.Subject, a.Version, true), func(old query.Answer) bool { return old.Live }) {
		news = deletion(v, a.Subject, a.Version, facts.Soft, a.At-1)
	}
	// Whatever was seen of this version before, it is there now.
	state, seen := facts.Soft, v.facts.BundledDeletion(a.Place, a.At)
	if held := v.Set.Version(a.Subject, a.Version); held != nil && placeOf(held) == a.Place {
		seen = v.facts.BundledDeletion(a.Place, v.since(held.Observed))
	}
	if a.Live || !a.Deleted && seen == facts.Live {
		state = facts.Live
	}
	if len(news) > 0 || seen != state && seen != facts.Live {
		news = append(news, facts.State(a.Place, state, a.At))
	}
	if len(news) > 0 {
		v.facts.Record(news...)
	}
	l.learnSubject(v, q, a)
}

// learnSubject notes what an answer says of its subject as a whole, and of the one that was asked for.
func (l *learner) learnSubject(v *View, q query.Query, a query.Answer) {
	byNumber := query.Version(a.Subject, a.Version, q.Format, !a.Live)
	_, bundled := v.read(byNumber)
	if v.hasNamesake(a.Subject, a.Version) && a.Live {
		v.facts.Record(facts.Of(facts.VersionsChanged, a.Subject, l.holdings.now()))
	}
	l.sawVersion(v, a.Subject, sighting{number: a.Version, id: a.ID, at: a.At, isLatest: q.Kind == query.Latest, cached: !bundled || q.Kind == query.Latest, deleted: !a.Live})
	switch namesake := isNamesake(q.Subject, a.Subject); {
	case namesake && q.Kind == query.Latest:
		l.sawVersion(v, q.Subject, sighting{at: a.At, isLatest: true, cached: true})
	case namesake && q.Kind == query.ByNumber:
		l.learnAbsence(v, q, a.At)
	case !namesake:
		l.sawTarget(v, q.Subject, a)
	}
	if known, ok := v.cached.exact(byNumber); !bundled && (!ok || known.Place != a.Place || fuller(a, known) || v.suspect(byNumber, known)) {
		v.cached.save(byNumber, a, l.holdings.now(), false)
	}
}

// learnAbsence ends a version that we hold and the registry does not give.
func (l *learner) learnAbsence(v *View, q query.Query, at int64) {
	how := facts.Soft
	if q.Deleted {
		how = facts.Hard
	}
	if len(q.Options) == 0 && slices.ContainsFunc(v.versionsAt(q.Subject, q.Version, q.Deleted), func(held query.Answer) bool { return held.At < at }) {
		l.log.Warn("a version that was served is deleted in the registry", "subject", q.Subject, "version", q.Version)
		v.facts.Record(deletion(v, q.Subject, q.Version, how, at-1)...)
	}
}
