package restore

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/schema"
)

// wanted is what the bundles say that the registry held.
type wanted struct {
	registry string // its name
	// versions end with the newest IDs of every context, and each follows those that it refers to. A sidecar
	// takes a registry for whole once the newest IDs are there, and would then take what it lacks for deleted.
	versions     []*version
	bySubject    map[string][]*version
	byID         map[contextID]*version // replaced versions too
	configs      map[string]string      // by scope
	associations map[Item]registry.Association
	keys         map[registry.Key]string // the answers
	highest      map[string]int          // the highest ID that was given out, in each context
}

type contextID struct {
	context string
	id      int
}

type version struct {
	schema.Version
	purged    bool
	written   int64 // when, if the registry told; an answer by ID names the last of its holders
	refersTo  []*version
	referrers []*version
}

func contextOf(scope string) string {
	context, _ := schema.SplitSubject(scope)
	return context
}

// scopeOf returns the scope that holds a context's config and mode.
func scopeOf(context string) string { return schema.Qualify(context, "") }

func isContext(scope string) bool { return scope == schema.Beside(scope, "") }

func (v *version) contextID() contextID { return contextID{contextOf(v.Subject), v.ID} }

func (v *version) item(kind Kind) Item {
	return Item{Kind: kind, Subject: v.Subject, Version: v.Version.Version, ID: v.ID}
}

// compare reports whether the registry's definition is this one, and names the parts that it lacks.
func (v *version) compare(theirs schema.Definition) (dropped string, same bool) {
	noRules, noMetadata, neither := v.Definition, v.Definition, v.Definition
	noRules.RuleSet, noMetadata.Metadata, neither.RuleSet, neither.Metadata = nil, nil, nil, nil
	at := slices.IndexFunc([]schema.Definition{v.Definition, noRules, noMetadata, neither}, func(ours schema.Definition) bool { return schema.Same(ours, theirs) })
	return []string{"", "rules", "metadata", "metadata and rules"}[max(at, 0)], at >= 0
}

func (w *wanted) contexts() []string { return slices.Sorted(maps.Keys(w.highest)) }

// scopes returns every context and subject that a restore may write to.
func (w *wanted) scopes() []string {
	scopes := slices.AppendSeq(slices.Collect(maps.Keys(w.bySubject)), maps.Keys(w.configs))
	for context := range w.highest {
		scopes = append(scopes, scopeOf(context), schema.Qualify(context, placeholderSubject))
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

func wantedOf(set *bundle.Set, floor int) (*wanted, error) {
	w := &wanted{
		bySubject: map[string][]*version{}, byID: map[contextID]*version{}, configs: map[string]string{},
		associations: map[Item]registry.Association{}, keys: map[registry.Key]string{}, highest: map[string]int{},
	}
	if err := w.addVersions(set); err != nil {
		return nil, err
	}
	for _, b := range set.Bundles() {
		w.registry = b.Registry
		for context, id := range b.Traits.HighestIDs {
			w.highest[context] = max(w.highest[context], id)
		}
		for _, s := range b.Snapshots {
			if err := w.addSnapshot(set.Snapshot(s.URI)); err != nil {
				return nil, fmt.Errorf("bundle %q, %s: %w", b.Name, s.URI, err)
			}
		}
	}
	w.inferContextConfigs(set)
	for id := range w.byID {
		w.highest[id.context] = max(w.highest[id.context], id.id)
	}
	for context, id := range w.highest {
		w.highest[context] = max(id, floor)
	}
	for scope := range w.configs {
		if _, known := w.highest[contextOf(scope)]; !known {
			w.highest[contextOf(scope)] = 0 // a context that has only settings
		}
	}
	return w, nil
}

func decode(held *bundle.Version) (*version, error) {
	decoded, err := held.Decode()
	decoded.Definition = registry.Stored(decoded.Definition, held.ByID)
	return &version{Version: decoded, purged: held.Purged, written: gjson.Get(held.Answer, "ts").Int()}, err
}

func (w *wanted) addVersions(set *bundle.Set) error {
	var all []*version
	decoded := map[*bundle.Version]*version{}
	for _, subject := range set.Subjects() {
		for _, held := range set.Versions(subject) {
			v, err := decode(held)
			if err != nil {
				return err
			}
			all, decoded[held], w.bySubject[subject], w.byID[v.contextID()] = append(all, v), v, append(w.bySubject[subject], v), v
		}
	}
	for _, b := range set.Bundles() {
		for i := range b.Versions {
			if held := &b.Versions[i]; held.Replaced {
				v, err := decode(held)
				if err != nil {
					return err
				}
				w.byID[v.contextID()] = cmp.Or(w.byID[v.contextID()], v)
			}
		}
	}
	placed := map[*version]bool{}
	var place func(*version)
	place = func(v *version) {
		if placed[v] {
			return
		}
		placed[v] = true
		for _, reference := range v.References {
			subject := schema.Beside(v.Subject, reference.Subject)
			if said := set.Subject(subject); said != nil && said.Alias != "" && set.Version(subject, reference.Version) == nil {
				subject = schema.Beside(subject, said.Alias)
			}
			if target := decoded[set.Version(subject, reference.Version)]; target != nil {
				place(target)
				v.refersTo, target.referrers = append(v.refersTo, target), append(target.referrers, v)
			}
		}
		w.versions = append(w.versions, v)
	}
	newest := map[string]int{}
	for _, v := range all {
		if context := contextOf(v.Subject); !v.Deleted {
			newest[context] = max(newest[context], v.ID)
		}
	}
	slices.SortStableFunc(all, func(a, b *version) int {
		return cmp.Or(cmp.Compare(a.ID-newest[contextOf(a.Subject)], b.ID-newest[contextOf(b.Subject)]), cmp.Compare(a.written, b.written))
	})
	for _, v := range all {
		place(v)
	}
	return nil
}

func (w *wanted) addSnapshot(s *bundle.Snapshot) error {
	if s.Status != http.StatusOK {
		return nil
	}
	if scope, ok := registry.ConfigScope(s.URI); ok {
		w.configs[scope] = s.Body
	}
	// A key's own route has the last word, since only that one shows a deleted key.
	if key, ok := registry.KeyIn(s.URI, s.Body); ok && (w.keys[key] == "" || s.URI == key.Read().URI) {
		w.keys[key] = s.Body
	}
	if !registry.IsAssociations(s.URI) {
		return nil
	}
	var listed []registry.Association
	err := json.Unmarshal([]byte(s.Body), &listed)
	for _, a := range listed {
		w.associations[associationItem(a)] = a
	}
	return err
}

// inferContextConfigs takes the config of a context, where none is bundled, from a subject that inherits it.
func (w *wanted) inferContextConfigs(set *bundle.Set) {
	for _, subject := range set.Subjects() {
		scope := scopeOf(contextOf(subject))
		own, effective := set.Snapshot(registry.Config(subject, false).URI), set.Snapshot(registry.Config(subject, true).URI)
		if set.Snapshot(registry.Config(scope, false).URI) == nil && w.configs[scope] == "" &&
			own != nil && own.Status == http.StatusNotFound && effective != nil && effective.Status == http.StatusOK {
			w.configs[scope] = effective.Body
		}
	}
}
