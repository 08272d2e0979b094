package proxy

import (
	"errors"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// resolve answers a request, and applies the rules that hold whatever the source.
func (s *sidecar) resolve(v *view, r *request) reply {
	if cluster := r.header.Get(upstream.ClusterHeader); !s.isOurs(cluster) {
		return s.forwardForeign(r, cluster)
	}
	a := s.answer(v, r)
	// Through an alias or a context that no bundle knows of, only the answer shows whose "latest" it is.
	if active := v.active(a.about.Subject); r.route == routeLatest && active != nil && active.Version != a.about.Version {
		a = s.answer(v, r.byNumber(active))
	}
	s.noteDemand(r, &a)
	if !a.ok() {
		return a
	}
	v = s.view.Load() // the answer may have taught us something
	if refusal, refused := v.forbids(r, a.about); refused {
		return refusal
	}
	s.findHolders(v, r, &a)
	if r.bare {
		a.body, a.text, a.header = gjson.Get(a.whole(), "schema").Str, "", nil
	}
	return a
}

// answer goes through the sources in order: bundle, cache, upstream, refusal.
func (s *sidecar) answer(v *view, r *request) reply {
	if r.route == routeVersion && r.version == 0 {
		return invalidVersion(r.path.at[3])
	}
	if a, ok := s.local(v, r); ok {
		return a
	}
	switch active := v.active(r.subject); {
	case r.route == routeLatest && active != nil: // with a parameter or a format that the bundle cannot answer
		return s.answer(v, r.byNumber(active))
	case s.upstream == nil:
		return s.offline(v, r)
	case r.route == routeWrite || r.route == routeRegister:
		return s.write(v, r)
	case r.route == routeOther || r.route == routeCheck:
		return s.streamIfLong(r, s.forward(r))
	}
	a := s.fetch(v, r)
	v = s.view.Load()
	_, outage := errors.AsType[*upstream.Outage](a.failure)
	if r.fixed() && (outage || a.status == http.StatusNotFound && (r.route == routeID || r.route == routeGUID)) {
		if derived, ok := s.derived(v, r); ok {
			return derived
		}
	} else if outage {
		if stale, ok := s.stale(v, r); ok {
			return stale
		}
	}
	return s.streamIfLong(r, a)
}

// local returns what can be answered without a word from the registry.
func (s *sidecar) local(v *view, r *request) (reply, bool) {
	switch r.route {
	case routeWrite, routeOther, routeCheck:
		return reply{}, false
	case routeLookup, routeRegister:
		if a, ok := s.match(v, r); ok {
			return a, true
		}
	case routeAssociations, routeConfig, routeHolders:
		if snapshot, ok := v.snapshot(r); ok {
			s.revalidator.track(snapshot.uri, true)
			return snapshot.reply, true
		}
	default:
		if a, ok := v.bundled(r); ok {
			return a, true
		}
	}
	return s.cached(v, r)
}

// forbids refuses a schema that was found but must not be used.
func (v *view) forbids(r *request, found about) (reply, bool) {
	if v.ambiguous(found.Context, found.ID) {
		return refuse(fromBundle, reasonDrift, schema.CodeUnavailable,
			"Id %d is ambiguous: the bundle and the registry bind it to different schemas. It is refused until they agree; if the registry was rebuilt, release a bundle with --supersede.", found.ID), true
	}
	if r.route != routeRegister && (r.route != routeLookup || r.deleted) {
		return reply{}, false
	}
	// An old registry answers a registration with the ID alone.
	var held *bundle.Version
	for _, holder := range v.set.Holders(found.Context, found.ID) {
		if holder.Subject == v.target(found.Subject) && (holder.Version == found.Version || found.Version == 0) {
			held = holder
		}
	}
	if held == nil || held.State == "" {
		return reply{}, false
	}
	return refuse(fromBundle, string(held.State), schema.CodeNotPermitted,
		"Version %d of subject %q is %s in this release: it may be read, but not written with.", held.Version, held.Subject, map[bool]string{true: "only a candidate", false: "retired"}[held.State == bundle.Candidate]), true
}
