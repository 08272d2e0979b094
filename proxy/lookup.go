package proxy

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/syntax/canon"
	"github.com/schemacar/schemacar/schema"
)

// match answers a lookup, or a registration that would write nothing, from the
// versions of the subject that are bundled or cached.
func (s *sidecar) match(v *view, r *request) (reply, bool) {
	asked, err := r.posted()
	unknown := errors.Is(err, errUnknownField)
	if err != nil && !unknown || len(r.extra) > 0 {
		return reply{}, false
	}
	subject := v.target(r.subject)
	lookup := schema.Lookup{Subject: subject, Asked: asked.Definition, Normalize: r.normalize, Config: s.configOf(v, subject), Find: s.finder(v)}
	if r.route == routeRegister {
		lookup.Register = v.mayAddRules(subject, lookup.Config)
		if config, ok := v.snapshot(get(registry.ConfigURI(subject, true))); ok {
			s.revalidator.track(config.uri, true)
		}
	}
	// Deleted versions take part, so that one of them is never taken for its live lookalike.
	held, newest := s.heldVersions(v, subject), s.latestNumber(v, subject)
	for i := range held {
		if held[i].Version == newest {
			lookup.Latest = &held[i].Definition
		}
	}
	found, ok := lookup.Match(held)
	if lookup.Register && (!ok || lookup.Config == nil) {
		// The registry decides, unless this release forbids the schema: new rules must not bring it back.
		lookup.Register = false
		found, ok = lookup.Match(held)
		bundled := v.set.Version(subject, found.Version)
		hasSuccessor := slices.ContainsFunc(held, func(h schema.Version) bool { return h.Version > found.Version && h.Text == found.Text })
		ok = ok && bundled != nil && bundled.State != "" && !hasSuccessor
	}
	// In a registration, an ID or a version is an import. Lookups often echo what was read.
	if !ok || r.route == routeRegister && (asked.ID > 0 && asked.ID != found.ID || asked.Version > 0 && asked.Version != found.Version) {
		return reply{}, false
	}
	byNumber := versionRequest(subject, found.Version, r.format, r.deleted && r.route == routeLookup)
	a, ok := s.local(v, byNumber)
	if !ok && s.upstream != nil {
		a, ok = s.derived(v, byNumber)
	}
	if a.about.Subject != subject || a.about.ID != found.ID {
		return reply{}, false // by that number the registry has since found another context's version
	}
	if unknown {
		byID, _ := s.local(v, get(registry.IDURI(found.ID, "", subject)))
		if _, err := r.posted(a.body, byID.body); err != nil {
			return reply{}, false
		}
	}
	if r.route == routeRegister {
		a.body = registryjson.Without(a.body, "subject")
	}
	return a, ok
}

var errUnknownField = errors.New("the body has a field that is unknown or repeated")

// posted reads the body of a lookup or a registration. A field that we do not
// know may change the answer, so it is an error like any other: ask the registry.
// That is unless it echoes one of the answers: Confluent's JavaScript client
// posts back all that it has read by ID.
func (r *request) posted(answers ...string) (asked schema.Version, err error) {
	if err := json.Unmarshal([]byte(r.body), &asked); err != nil {
		return asked, errors.New("the body is not a JSON object with a schema")
	}
	if asked.Text == "" {
		return asked, errors.New("the body has no schema")
	}
	unread := []string{"schema", "schemaType", "references", "metadata", "ruleSet", "id", "version", "guid", "subject", "ts", "deleted"}
	gjson.Parse(r.body).ForEach(func(name, value gjson.Result) bool {
		echoes := func(answer string) bool {
			return reflect.DeepEqual(gjson.Get(answer, gjson.Escape(name.Str)).Value(), value.Value())
		}
		if at := slices.Index(unread, name.Str); at >= 0 {
			unread = slices.Delete(unread, at, at+1)
		} else if value.Type != gjson.Null && value.Type != gjson.False && value.Raw != "[]" && !slices.ContainsFunc(answers, echoes) {
			err = fmt.Errorf("%w: %s", errUnknownField, name.Raw)
		}
		return err == nil
	})
	return asked, err
}

// floats reports whether a POST leaves its schema, or a reference, to whatever is the latest.
func (r *request) floats() bool {
	asked, _ := r.posted()
	return r.method == http.MethodPost &&
		(strings.TrimSpace(asked.Text) == "" || slices.ContainsFunc(asked.References, func(ref schema.Reference) bool { return ref.Version < 1 }))
}

// addsRules reports whether a config adds metadata or rules to what is registered.
// A schema that the subject holds without them then becomes a new version.
func addsRules(config string) bool {
	parsed, _ := canon.ParseConfig([]byte(config))
	return parsed.Adds()
}

// mayAddRules is addsRules for a subject's config, which is nil if unknown.
func (v *view) mayAddRules(subject string, config json.RawMessage) bool {
	return addsRules(string(config)) || config == nil && v.facts.rulesSet(subject) != 0
}

// heldVersions returns a subject's bundled and cached versions, in ascending order.
func (s *sidecar) heldVersions(v *view, subject string) []schema.Version {
	x, _ := s.index(subject)
	numbers := x.Versions
	for _, bundled := range v.set.Versions(subject) {
		numbers = append(numbers, bundled.Version)
	}
	slices.Sort(numbers)
	var held []schema.Version
	for _, number := range slices.Compact(numbers) {
		if version, err := s.heldVersion(v, subject, number); err == nil {
			held = append(held, version)
		}
	}
	return held
}

// heldVersion returns a version, deleted or not, as text or else as a descriptor.
func (s *sidecar) heldVersion(v *view, subject string, number int) (schema.Version, error) {
	for _, format := range []string{"", "serialized"} {
		r := versionRequest(subject, number, format, true)
		a, ok := v.bundled(r)
		if !ok && s.upstream != nil {
			a, ok = s.entry(v, r)
			ok = ok && !isNamesake(subject, a.about.Subject)
		}
		if ok {
			version, err := a.decode()
			version.ID, version.Version = a.about.ID, number
			return version, err
		}
	}
	return schema.Version{}, errors.New("it is neither bundled nor cached")
}

func (s *sidecar) finder(v *view) schema.Finder {
	return func(subject string, number int) (schema.Definition, error) {
		version, err := s.heldVersion(v, subject, number)
		return version.Definition, err
	}
}

// latestNumber returns the registry's latest version as last seen, from which a
// POSTed schema inherits metadata and rules, or 0.
func (s *sidecar) latestNumber(v *view, subject string) int {
	if s.upstream == nil {
		if live := v.liveVersions(subject, false); len(live) > 0 {
			return live[len(live)-1].Version
		}
		return 0
	}
	changed := v.facts.at(versionsChanged, subject, 0)
	if x, _ := s.index(subject); x.LatestAt > changed {
		return x.Latest
	}
	if record := v.set.Subject(subject); record != nil && record.Latest != 0 && record.Observed.UnixNano() > changed {
		return record.Latest
	}
	return 0
}

// configOf returns a subject's effective config as last seen, or nil.
func (s *sidecar) configOf(v *view, subject string) json.RawMessage {
	r := get(registry.ConfigURI(subject, true))
	if held, ok := v.snapshot(r); ok && held.ok() {
		return json.RawMessage(held.body)
	}
	if a, ok := s.entry(v, r); ok && a.ok() {
		return json.RawMessage(a.body)
	}
	return nil
}
