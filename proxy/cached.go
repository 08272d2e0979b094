package proxy

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/schema"
)

// An entry is one cached answer. It is stored as a line of JSON and then the body.
type entry struct {
	about
	Observed int64 `json:"observed"` // when it was asked for, in Unix nanoseconds
	Status   int   `json:"status"`
	// Live means that the version was seen not to be deleted.
	Live bool `json:"live,omitempty"`
	// Derived marks an answer made from that of another route. The schema is
	// right, but the other fields may differ, so it serves only if the registry cannot.
	Derived bool `json:"derived,omitempty"`

	body   string
	source string
}

func (e entry) encode() string {
	head, _ := json.Marshal(e)
	return string(head) + "\n" + e.body
}

func decodeEntry(value string) (e entry, ok bool) {
	var head string
	head, e.body, ok = strings.Cut(value, "\n")
	return e, ok && json.Unmarshal([]byte(head), &e) == nil
}

func (e entry) reply() reply {
	return reply{status: e.Status, source: e.source, body: e.body, observed: time.Unix(0, e.Observed), about: e.about}
}

// cacheKey carries the registry's name, since IDs mean something in one registry only.
func (s *sidecar) cacheKey(key string) string { return s.registry + "\n" + key }

// read returns a cached value. Another sidecar may have put it on disk, and then
// what that one has learned is needed too, or we would answer from both sides of a change.
func (s *sidecar) read(key string) (value string, onDisk bool) {
	value, onDisk, _ = s.cache.Get(s.cacheKey(key))
	if onDisk && s.cache.StateStamp(s.factsKey()) != s.view.Load().factsStamp {
		s.record()
	}
	return value, onDisk
}

// load returns the entry under a key, unless its schema is in doubt.
func (s *sidecar) load(v *view, key string) (entry, bool) {
	value, onDisk := s.read(key)
	e, ok := decodeEntry(value)
	if e.source = fromMemory; onDisk {
		e.source = fromDisk
	}
	return e, ok && v.believes(e)
}

func (v *view) believes(e entry) bool {
	if e.Observed <= max(v.facts.at(cacheDoubted, "", 0), v.facts.at(idRebound, "", e.ID)) {
		return false
	}
	// A bundle that saw the registry later may have another schema for the ID.
	holders, text := v.set.Holders(e.Context, e.ID), gjson.Get(e.body, "schema")
	if len(holders) == 0 || !text.Exists() || e.Observed > v.set.Subject(holders[0].Subject).Observed.UnixNano() {
		return true
	}
	return text.Str == gjson.Parse(holders[0].Schema).Str || text.Str == gjson.Parse(holders[0].Serialized).Str
}

// store caches an entry, unless a later one is there, or keep prefers the one that is.
func (s *sidecar) store(key string, e entry, keep func(old entry) bool) {
	v := s.view.Load()
	s.cache.Update(s.cacheKey(key), func(value string) string {
		if old, ok := decodeEntry(value); ok && v.believes(old) && (old.Observed > e.Observed && old.Observed <= s.now() || keep != nil && keep(old)) {
			return value
		}
		return e.encode()
	})
}

// entry returns the cached answer to a request, of any age, unless a later fact overrules it.
func (s *sidecar) entry(v *view, r *request) (reply, bool) {
	e, ok := s.load(v, r.key())
	switch {
	case !ok || e.Derived:
		return reply{}, false
	case !r.fixed():
		return e.reply(), e.Observed > v.changedAt(r, e.about, e.body)
	case r.route == routeID || r.route == routeGUID:
		return e.reply(), true
	}
	for _, subject := range []string{r.subject, e.Subject} {
		how := v.facts.deletion(subject, e.Version, e.Observed)
		if how == hard || how == soft && !r.deleted || e.Version == 0 && v.facts.at(versionRemoved, subject, 0) > e.Observed {
			return reply{}, false
		}
	}
	// The registry went to another context because it found no such version in
	// this one. It may have come since, or have been deleted and so left out.
	if e.Context != r.context && (v.facts.at(versionsChanged, r.subject, 0) > e.Observed || r.route == routeVersion && r.deleted && e.Live) {
		return reply{}, false
	}
	// A config decides where an alias points, and what a POSTed schema matches.
	configured := r.route != routeVersion || e.Subject != r.subject
	if configured && v.facts.at(configChanged, r.subject, 0) > e.Observed {
		return reply{}, false
	}
	if r.route == routeRegister && max(v.facts.rulesSet(r.subject), v.facts.rulesSet(e.Subject)) > e.Observed {
		return reply{}, false
	}
	return e.reply(), e.Live || r.deleted
}

// cached returns a cached answer that needs no word from the registry.
func (s *sidecar) cached(v *view, r *request) (reply, bool) {
	if s.upstream == nil {
		return reply{}, false // the bundles are the whole registry
	}
	a, ok := s.entry(v, r)
	if !ok {
		return reply{}, false
	}
	if r.fixed() {
		s.trackCached(r, a.about)
		a.lifetime = s.config.Revalidate // so that it is tracked again, if it was dropped
		return a, true
	}
	fresh := s.config.TTL
	if !a.ok() {
		fresh = s.config.NegativeTTL
	}
	a.lifetime = time.Until(a.observed.Add(fresh))
	return a, a.lifetime > 0 && a.lifetime <= fresh
}

// derived makes an answer from one that was cached for another route or format.
func (s *sidecar) derived(v *view, r *request) (reply, bool) {
	for _, format := range []string{r.format, ""} {
		a, ok := s.inFormat(v, r, format)
		if ok && format != r.format {
			a, ok = s.reformatted(v, a, r.format)
		}
		if ok {
			a.lifetime = time.Second
			return a, true
		}
	}
	return reply{}, false
}

func (s *sidecar) inFormat(v *view, r *request, format string) (reply, bool) {
	other := *r
	other.format = format
	if a, ok := s.entry(v, &other); ok || r.route != routeID && r.route != routeGUID {
		return a, ok
	}
	if r.route == routeID {
		other.subject = schema.Qualify(r.context, "")
	}
	e, ok := s.load(v, other.key())
	if !ok || other.subject == r.subject || e.Subject == r.subject {
		return e.reply(), ok
	}
	// The request names a subject, and the entry another or none. The rule is view.holder's.
	list, _ := s.load(v, idRequest(r.context, r.id, "/versions").key())
	lists := func(subject string) bool {
		return slices.ContainsFunc(holdersIn(r.context, list.body), func(h schema.Version) bool { return h.Subject == subject })
	}
	// A list without the entry's own subject may be from when the ID meant another schema.
	holds := lists(r.subject) && (e.Subject == "" || lists(e.Subject))
	e.body, e.Subject, e.Version = registryjson.Without(e.body, "subject", "version"), "", 0
	return e.reply(), holds || r.context == schema.DefaultContext && v.set.SingleContext()
}

func (s *sidecar) reformatted(v *view, a reply, format string) (reply, bool) {
	decoded, err := a.decode()
	if err != nil || a.about.Context == "" && len(decoded.References) > 0 {
		return reply{}, false
	}
	a.body = registryjson.Without(a.body, "schema")
	a.text, err = reformat(schema.Qualify(a.about.Context, a.about.Subject), decoded.Definition, format, s.finder(v))
	return a, err == nil
}

// trackCached has a cached answer compared with the registry in the background.
func (s *sidecar) trackCached(r *request, found about) {
	switch {
	case r.route == routeGUID: // a GUID is a hash of its content
	case r.method == http.MethodGet:
		s.revalidator.track(r.uri, false) // the caller's spelling, which this registry is known to read
	case found.Version != 0:
		s.revalidator.track(registry.VersionURI(found.Subject, found.Version), false)
	}
}
