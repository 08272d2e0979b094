package proxy

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/schema"
)

// learn caches the registry's answer to a request that began at the time asked,
// and records what it contradicts. It returns the answer, with what it is about,
// or a refusal if its schema cannot be squared with a bundle.
func (s *sidecar) learn(r *request, a reply, asked int64) reply {
	switch {
	case !a.ok() && a.status != http.StatusNotFound:
		return a
	case a.ok() && r.route.via() != "":
		return s.learnSchema(r, a, asked)
	}
	v := s.view.Load()
	if r.route == routeConfig && addsRules(a.body) && v.facts.rulesSet(r.subject) == 0 {
		s.record(newFact(rulesConfigured, r.subject, 0, asked-1))
	}
	if held, ok := v.snapshot(r); ok && held.uri != "" && held.observed.UnixNano() < asked && !sameAnswer(&held.reply, &a) {
		s.record(newFact(snapshotDiffers, held.uri, 0, asked-1))
	}
	if (r.route == routeLatest || r.route == routeVersions && !r.deleted) && len(r.extra) == 0 {
		highest := 0
		for _, number := range gjson.Parse(a.body).Array() {
			highest = max(highest, int(number.Int())) // 0 for a 404
		}
		s.sawVersion(v.target(r.subject), sighting{number: highest, at: asked, isLatest: true})
	}
	if r.route == routeHolders && a.ok() {
		a.about = about{Context: r.context, ID: r.id}
	}
	// Any other 404 only ends the old answer, and is not kept itself.
	_, answered := s.entry(v, r)
	if a.ok() || r.route == routeConfig || r.route == routeAssociations || answered && !r.fixed() {
		s.store(r.key(), entry{about: a.about, Observed: asked, Status: a.status, body: a.body}, nil)
	}
	return a
}

func (s *sidecar) learnSchema(r *request, a reply, asked int64) reply {
	got, _ := a.decode() // request.check has decoded it once
	e := entry{about: s.view.Load().identify(r, got), Observed: asked, Status: a.status, body: a.body}
	e.Live = !got.Deleted && (!r.deleted || r.route == routeLatest || gjson.Get(a.body, "deleted").Exists())
	if r.route == routeRegister {
		e.about = s.completeRegistration(r, e.about)
	}
	if r.route != routeGUID {
		if refusal, refused := s.checkAgainstBundle(r, e, got); refused {
			return refusal
		}
	}
	if r.route != routeGUID && r.route != routeRegister && len(r.extra) == 0 {
		s.learnID(r, e, got)
		if r.route != routeID {
			s.learnVersion(r, e, got)
		}
	}
	if r.route == routeID && e.Version != 0 && !got.Deleted {
		s.sawVersion(e.Subject, sighting{number: e.Version, at: asked})
	}
	if _, bundled := s.view.Load().bundled(r); !bundled && !r.floats() {
		s.store(r.key(), e, nil)
		if r.fixed() {
			s.trackCached(r, e.about)
		}
	}
	a.about, a.observed = e.about, time.Unix(0, asked)
	return a
}

// identify says which schema an answer is about. The context stays unknown when
// the registry may have searched for the subject and does not say where it ended.
func (v *view) identify(r *request, got schema.Version) about {
	found := about{ID: cmp.Or(got.ID, r.id), Version: got.Version}
	_, name := schema.SplitSubject(r.subject)
	switch {
	case r.route == routeGUID:
		return about{}
	case got.Subject != "":
		found.Subject = schema.Qualify(r.context, got.Subject)
	case r.route != routeID:
		found.Subject = r.subject
	case name == "" || r.context != schema.DefaultContext || v.set.SingleContext():
		return about{Context: r.context, ID: r.id}
	default:
		return about{ID: r.id}
	}
	found.Context, _ = schema.SplitSubject(found.Subject)
	return found
}

// completeRegistration looks up what was just registered. The answer to a
// registration never names its subject, which may be behind an alias, and an old
// registry's has no version or text either.
func (s *sidecar) completeRegistration(r *request, found about) about {
	if looked := s.ask(r.asLookup()); looked.ok() && looked.about.ID == found.ID {
		return looked.about
	}
	return found
}

// learnID keeps the schema under its ID and GUID, and ends whatever was cached
// while the ID meant another schema.
func (s *sidecar) learnID(r *request, e entry, got schema.Version) {
	v := s.view.Load()
	byID := idRequest(cmp.Or(e.Context, schema.DefaultContext), e.ID, "")
	rebound := false
	if old, ok := s.load(v, r.key()); ok && old.ID == e.ID && old.Context == e.Context {
		rebound = contradicts(old, got, true)
	}
	for _, byID.format = range []string{"", "serialized"} {
		if old, ok := s.load(v, byID.key()); ok && e.Context != "" {
			rebound = rebound || contradicts(old, got, byID.format == r.format)
		}
	}
	if rebound {
		s.log.Warn("the registry now binds a cached id to another schema; was it rebuilt?", "id", e.ID)
		s.record(newFact(idRebound, "", e.ID, e.Observed-1))
		s.revalidator.hurry()
	}
	if byID.format = r.format; e.Context == "" || len(v.set.Holders(e.Context, e.ID)) > 0 || byID.key() == r.key() {
		return
	}
	if e.Derived = r.route != routeID; e.Derived {
		e.body = registryjson.Without(e.body, "id")
	}
	anyOld := func(entry) bool { return true }
	s.store(byID.key(), e, anyOld)
	if got.GUID != "" && e.Derived {
		byGUID := get("/schemas/guids/" + registry.Escape(got.GUID))
		byGUID.format, e.body = r.format, registryjson.Without(e.body, "subject", "version")
		s.store(byGUID.key(), e, anyOld)
	}
}

// contradicts reports whether two answers for one ID are different schemas.
// Texts in different formats cannot be compared, but their GUIDs can.
func contradicts(old entry, got schema.Version, sameFormat bool) bool {
	was, err := (&reply{body: old.body}).decode()
	if err != nil || was.GUID != "" && got.GUID != "" && was.GUID != got.GUID {
		return true
	}
	// Some registries leave metadata and rules out of their answers by ID.
	was.Metadata, was.RuleSet = got.Metadata, got.RuleSet
	return sameFormat && !schema.Same(was.Definition, got.Definition)
}

// learnVersion keeps the answer under its subject and number, and records a
// number that was deleted, came back, or was used again for another schema.
func (s *sidecar) learnVersion(r *request, e entry, got schema.Version) {
	v := s.view.Load()
	byNumber := versionRequest(e.Subject, e.Version, "", true)
	var before []entry
	for _, byNumber.format = range []string{"", "serialized"} {
		if old, ok := s.load(v, byNumber.key()); ok && old.Subject == e.Subject && v.facts.deletion(e.Subject, e.Version, old.Observed) != hard {
			old.Live = old.Live && v.facts.deletion(e.Subject, e.Version, old.Observed) == ""
			before = append(before, old)
		}
	}
	held := v.set.Version(e.Subject, e.Version)
	if held != nil && v.visible(held, true) {
		before = append(before, entry{about: about{ID: held.ID}, Live: v.visible(held, false)})
	}
	switch {
	case slices.ContainsFunc(before, func(old entry) bool { return old.ID != e.ID }):
		s.log.Warn("the registry now has another schema under a version's number", "subject", e.Subject, "version", e.Version)
		s.record(replacedFacts(e)...)
	case got.Deleted && slices.ContainsFunc(before, func(old entry) bool { return old.Live }):
		s.record(deletedFacts(e.Subject, e.Version, soft, e.Observed-1)...)
	case e.Live && held != nil && held.ID == e.ID && v.facts.bundledDeletion(held) != "":
		s.record(newFact(deleted, e.Subject, e.Version, e.Observed-1))
	}
	s.sawVersion(e.Subject, sighting{number: e.Version, id: e.ID, at: e.Observed, isLatest: r.route == routeLatest, cached: true, deleted: !e.Live})
	switch namesake := isNamesake(r.subject, e.Subject); {
	case namesake && r.route == routeLatest:
		s.sawVersion(r.subject, sighting{at: e.Observed, isLatest: true, cached: true})
	case namesake && r.route == routeVersion:
		s.learnAbsence(r, e.Observed)
	case !namesake && e.Subject != r.subject:
		s.sawAlias(r.subject, e.Subject)
	}
	v, byNumber.format, byNumber.deleted = s.view.Load(), r.format, !e.Live
	if _, bundled := v.bundled(byNumber); !bundled && byNumber.key() != r.key() {
		if known, ok := s.entry(v, byNumber); !ok || known.about != e.about {
			s.store(byNumber.key(), e, nil)
		}
	}
}

// learnAbsence ends a version that we hold, once the registry has passed over it to another context.
func (s *sidecar) learnAbsence(r *request, at int64) {
	how := soft
	if r.deleted {
		how = hard
	}
	for _, format := range []string{"", "serialized"} {
		if held, ok := s.local(s.view.Load(), versionRequest(r.subject, r.version, format, r.deleted)); ok && held.about.Subject == r.subject {
			s.record(deletedFacts(r.subject, r.version, how, at-1)...)
			return
		}
	}
}
