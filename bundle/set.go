package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/schemacar/schemacar/schema"
)

// A Set is the schemas of bundles that agree with each other. It never changes
// after NewSet returns, so any number of goroutines may read it without a lock.
// Callers must not change what its methods return.
type Set struct {
	bundles   []*Bundle
	subjects  map[string]*Subject   // has every subject that has a version
	versions  map[string][]*Version // in ascending order
	holders   map[contextID][]*Version
	snapshots map[string]*Snapshot
	byGUID    func() map[string]*Version // built on first use: most clients never ask
	namesakes map[subjectVersion]string  // the subjects of the versions marked Bare
	bareIDs   map[bareID]*Version

	traits        Traits
	singleContext bool
}

type bareID struct {
	name string
	id   int
}

// An ID means something only within a context.
type contextID struct {
	context string
	id      int
}

func (v *Version) contextID() contextID {
	context, _ := schema.SplitSubject(v.Subject)
	return contextID{context, v.ID}
}

// NewSet joins bundles. It refuses two of one name, bundles of different
// registries, and any disagreement on an ID, a version or a pin. Where bundles
// saw the registry at different times, the later observation wins.
func NewSet(bundles ...*Bundle) (*Set, error) {
	size := 0
	for _, b := range bundles {
		size += len(b.Versions)
	}
	s := &Set{
		subjects: map[string]*Subject{}, versions: map[string][]*Version{},
		holders: make(map[contextID][]*Version, size), snapshots: map[string]*Snapshot{},
		namesakes: map[subjectVersion]string{}, bareIDs: map[bareID]*Version{},
	}
	s.byGUID = sync.OnceValue(s.indexGUIDs)
	for _, b := range slices.SortedFunc(slices.Values(bundles), func(a, b *Bundle) int {
		return cmp.Or(a.Observed.Compare(b.Observed), cmp.Compare(a.Name, b.Name))
	}) {
		if err := s.add(b); err != nil {
			return nil, err
		}
	}
	if contexts := s.Snapshot("/contexts"); contexts != nil {
		// A registry without the route has no contexts, unless its subjects show one.
		s.singleContext = contexts.Status == 404 || slices.Contains([]string{`["."]`, `[":.:"]`, "[]"}, contexts.Body)
	}
	for id := range s.holders {
		s.singleContext = s.singleContext && id.context == schema.DefaultContext
	}
	return s, nil
}

func (s *Set) add(b *Bundle) error {
	var others []string
	for _, other := range s.bundles {
		if other.Name == b.Name {
			return fmt.Errorf("two bundles have the name %q; give each its own with --name", b.Name)
		}
		if other.Registry != b.Registry {
			return fmt.Errorf("bundle %q is for registry %q and bundle %q for registry %q; IDs differ between registries", other.Name, other.Registry, b.Name, b.Registry)
		}
		others = append(others, other.Name)
	}
	s.bundles = append(s.bundles, b)
	err := s.addContent(&b.Content)
	switch {
	case err == nil:
		return nil
	case len(others) == 0:
		return fmt.Errorf("bundle %q: %w", b.Name, err)
	}
	return fmt.Errorf("bundle %q conflicts with %q: %w", b.Name, others, err)
}

func (s *Set) addContent(c *Content) error {
	for _, replaced := range []bool{true, false} { // the first make room for the others
		for i := range c.Versions {
			if c.Versions[i].Replaced != replaced {
				continue
			}
			if err := s.addVersion(&c.Versions[i]); err != nil {
				return err
			}
		}
	}
	for i := range c.Subjects {
		if err := s.addSubject(&c.Subjects[i]); err != nil {
			return err
		}
	}
	for name := range s.versions {
		if s.subjects[name] == nil {
			s.subjects[name] = &Subject{Name: name}
		}
	}
	for i := range c.Snapshots {
		s.snapshots[c.Snapshots[i].URI] = &c.Snapshots[i]
	}
	if c.Traits.known() {
		s.traits = c.Traits
	}
	return nil
}

func (s *Set) addVersion(v *Version) error {
	key := v.contextID()
	holders, versions := s.holders[key], s.versions[v.Subject]
	if len(holders) > 0 && !holders[0].SameSchema(v) {
		return fmt.Errorf("id %d is one schema in subject %q, version %d, and another in subject %q, version %d (metadata and rules count)", v.ID, holders[0].Subject, holders[0].Version, v.Subject, v.Version)
	}
	_, name := schema.SplitSubject(v.Subject)
	if v.BareID {
		s.bareIDs[bareID{name, v.ID}] = v
	}
	if v.Replaced {
		return s.addReplaced(v)
	}
	if v.Bare {
		s.namesakes[subjectVersion{name, v.Version}] = v.Subject
	}
	at, found := search(versions, v.Version)
	if !found {
		s.holders[key], s.versions[v.Subject] = append(holders, v), slices.Insert(versions, at, v)
		return nil
	}
	earlier := versions[at]
	if earlier.ID != v.ID {
		return fmt.Errorf("subject %q, version %d has both id %d and id %d", v.Subject, v.Version, earlier.ID, v.ID)
	}
	// A bundle that only refers to a version must not lift its owner's limits on it.
	merged := *v
	if v.Inferred && !earlier.Inferred {
		merged.Answer, merged.ByID, merged.Inferred = earlier.Answer, earlier.ByID, false
	}
	merged.State, merged.Note = cmp.Or(v.State, earlier.State), cmp.Or(v.Note, earlier.Note)
	merged.Serialized = cmp.Or(v.Serialized, earlier.Serialized)
	versions[at], holders[slices.Index(holders, earlier)] = &merged, &merged
	return nil
}

// addReplaced also takes the number from an earlier bundle's copy of the version, unless that is pinned.
func (s *Set) addReplaced(v *Version) error {
	key := v.contextID()
	if earlier := s.Version(v.Subject, v.Version); earlier != nil && earlier.ID == v.ID {
		if s.subjects[v.Subject].Active == v.Version {
			return fmt.Errorf("subject %q is pinned to version %d, and the registry has given that number to another schema", v.Subject, v.Version)
		}
		isEarlier := func(other *Version) bool { return other == earlier }
		s.versions[v.Subject], s.holders[key] = slices.DeleteFunc(s.versions[v.Subject], isEarlier), slices.DeleteFunc(s.holders[key], isEarlier)
	}
	s.holders[key] = append(s.holders[key], v)
	return nil
}

func (s *Set) addSubject(subject *Subject) error {
	for _, number := range []int{subject.Active, subject.Latest} {
		if number != 0 && s.Version(subject.Name, number) == nil {
			return fmt.Errorf("subject %q: its active or latest version, %d, is not bundled", subject.Name, number)
		}
	}
	if earlier := s.subjects[subject.Name]; earlier != nil {
		if earlier.Active != 0 && subject.Active != 0 && earlier.Active != subject.Active {
			return fmt.Errorf("subject %q is pinned to both version %d and version %d", subject.Name, earlier.Active, subject.Active)
		}
		subject = mergeSubjects(*earlier, *subject)
	}
	s.subjects[subject.Name] = subject
	return nil
}

func mergeSubjects(earlier, later Subject) *Subject {
	if later.Latest == 0 {
		later.Latest, later.Observed = earlier.Latest, earlier.Observed
	}
	later.Active, later.Level = cmp.Or(later.Active, earlier.Active), cmp.Or(later.Level, earlier.Level)
	later.Owner, later.Compatibility = cmp.Or(later.Owner, earlier.Owner), cmp.Or(later.Compatibility, earlier.Compatibility)
	later.Dialect, later.AssertFormat = cmp.Or(later.Dialect, earlier.Dialect), later.AssertFormat || earlier.AssertFormat
	later.Producers, later.Consumers = union(earlier.Producers, later.Producers), union(earlier.Consumers, later.Consumers)
	return &later
}

func union(a, b map[string]int) map[string]int {
	both := map[string]int{}
	maps.Copy(both, a)
	maps.Copy(both, b)
	return both
}

func search(versions []*Version, number int) (int, bool) {
	return slices.BinarySearchFunc(versions, number, func(v *Version, number int) int { return v.Version - number })
}

// Bundles returns the bundles, from the earliest observation to the latest.
func (s *Set) Bundles() []*Bundle { return s.bundles }

// Subjects returns the names of the subjects that have a version, sorted.
func (s *Set) Subjects() []string { return slices.Sorted(maps.Keys(s.versions)) }

// Subject returns what the bundles say about a subject, or nil.
func (s *Set) Subject(name string) *Subject { return s.subjects[name] }

// Versions returns a subject's versions, deleted ones too, in ascending order.
func (s *Set) Versions(subject string) []*Version { return s.versions[subject] }

// Version returns one version, deleted or not, or nil.
func (s *Set) Version(subject string, number int) *Version {
	versions := s.versions[subject]
	if at, found := search(versions, number); found {
		return versions[at]
	}
	return nil
}

// Namesake returns the version of another context that the registry gives for a bare name and a number, or nil.
func (s *Set) Namesake(name string, number int) *Version {
	return s.Version(s.namesakes[subjectVersion{name, number}], number)
}

// NamesakeByID is Namesake for a bare name and an ID.
func (s *Set) NamesakeByID(name string, id int) *Version { return s.bareIDs[bareID{name, id}] }

// Holders returns the versions that have an ID in a context, replaced ones too.
func (s *Set) Holders(context string, id int) []*Version { return s.holders[contextID{context, id}] }

// ByGUID returns a version that has the GUID, given as a UUID or as 32 hex digits, or nil.
func (s *Set) ByGUID(guid string) *Version { return s.byGUID()[guidKey(guid)] }

func (s *Set) indexGUIDs() map[string]*Version {
	index := map[string]*Version{}
	for _, subject := range s.Subjects() {
		for _, v := range s.versions[subject] {
			index[guidKey(v.GUID)] = v
		}
	}
	for _, b := range s.bundles {
		for i := range b.Versions {
			if v := &b.Versions[i]; v.Replaced && index[guidKey(v.GUID)] == nil {
				index[guidKey(v.GUID)] = v
			}
		}
	}
	delete(index, "")
	return index
}

func guidKey(guid string) string { return strings.ToLower(strings.ReplaceAll(guid, "-", "")) }

// Snapshot returns the latest snapshot of a route, or nil.
func (s *Set) Snapshot(uri string) *Snapshot { return s.snapshots[uri] }

// SingleContext reports whether the registry was seen to have no context but the default.
func (s *Set) SingleContext() bool { return s.singleContext }

// Find is a schema.Finder over the set.
func (s *Set) Find(subject string, version int) (schema.Definition, error) {
	if alias := s.subjects[subject]; alias != nil && alias.Alias != "" && s.Version(subject, version) == nil {
		subject = schema.Beside(subject, alias.Alias)
	}
	v := s.Version(subject, version)
	if v == nil {
		return schema.Definition{}, errors.New("it is not bundled")
	}
	if v.Dangling {
		return schema.Definition{}, ErrDangling
	}
	decoded, err := v.Decode()
	return decoded.Definition, err
}
