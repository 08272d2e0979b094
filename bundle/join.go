package bundle

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/schemacar/schemacar/schema"
)

// NewSet joins bundles. It refuses two of one name, bundles of different
// APIs or registries, and any disagreement on an ID, a version or a pin. Where bundles
// saw the registry at different times, the later observation wins.
func NewSet(bundles ...*Bundle) (*Set, error) { return join(bundles, nil) }

func join(bundles []*Bundle, pace *pacer) (*Set, error) {
	size := 0
	for _, b := range bundles {
		size += b.VersionCount()
	}
	s := &Set{mergedVersions: map[ref]*Version{}, mergedSubjects: map[ref]*Subject{}, namesakes: map[subjectVersion]string{}, bareIDs: map[bareID]ref{}}
	s.byGUID = sync.OnceValue(s.indexGUIDs)
	j := joiner{s, map[string]*joinedSubject{}, make(map[contextID]ref, size), make([]ref, 0, size), map[ref]ref{}, pace}
	for _, b := range slices.SortedFunc(slices.Values(bundles), func(a, b *Bundle) int {
		return cmp.Or(a.Observed.Compare(b.Observed), cmp.Compare(a.Name, b.Name))
	}) {
		if err := j.add(b); err != nil {
			return nil, cmp.Or(s.Err(), err)
		}
	}
	j.finish()
	contexts, err := s.Snapshot("/contexts").Load()
	if err != nil {
		return nil, err
	}
	// A registry without the route has no contexts, unless its subjects show one. Only Confluent's API has it.
	s.singleContext = s.API() != schema.Confluent || contexts != nil && (contexts.Status == 404 || slices.Contains([]string{`["."]`, `[":.:"]`, "[]"}, contexts.Body))
	for context := range s.byID {
		s.singleContext = s.singleContext && context == schema.DefaultContext
	}
	return s, nil
}

// A joiner has what only the making of a set needs.
type joiner struct {
	set      *Set
	subjects map[string]*joinedSubject
	schemas  map[contextID]ref // a version of each ID
	holders  []ref             // every version, in the order of coming
	ousted   map[ref]ref       // the holders whose place a later copy has taken, or none
	pace     *pacer
}

type joinedSubject struct {
	record   ref
	versions []ref // in ascending order
}

func (j *joiner) subject(name string) *joinedSubject {
	subject := j.subjects[name]
	if subject == nil {
		subject = &joinedSubject{record: none}
		j.subjects[name] = subject
	}
	return subject
}

func (j *joiner) add(b *Bundle) error {
	var others []string
	for _, other := range j.set.bundles {
		if other.Name == b.Name {
			return fmt.Errorf("two bundles have the name %q; give each its own with --name", b.Name)
		}
		if other.API != b.API {
			return fmt.Errorf("bundle %q was made with --api %s and bundle %q with --api %s; IDs differ between registries", other.Name, other.API, b.Name, b.API)
		}
		if other.Registry != b.Registry {
			return fmt.Errorf("bundle %q is for registry %q and bundle %q for registry %q; IDs differ between registries", other.Name, other.Registry, b.Name, b.Registry)
		}
		others = append(others, other.Name)
	}
	x := b.index
	if x == nil {
		x = indexContent(&b.Content)
	}
	if formatOf(b.API) == 1 && len(x.opaqueIDs) > 0 {
		return fmt.Errorf("bundle %q has an id that is no number, and was not made with --api %s", b.Name, schema.Azure)
	}
	j.set.bundles, j.set.indexes = append(j.set.bundles, b), append(j.set.indexes, x)
	if b.Traits.known() {
		j.set.traits = b.Traits
	}
	err := j.addRecords(int32(len(others)), x)
	switch {
	case err == nil:
		return nil
	case len(others) == 0:
		return fmt.Errorf("bundle %q: %w", b.Name, err)
	}
	return fmt.Errorf("bundle %q conflicts with %q: %w", b.Name, others, err)
}

func (j *joiner) addRecords(bundle int32, x *index) error {
	for _, replaced := range []bool{true, false} { // the first make room for the others
		for at := range int32(len(x.versions)) {
			j.pace.step()
			if v := x.version(at); v.Replaced == replaced {
				if err := j.addVersion(ref{bundle, at}, &v); err != nil {
					return err
				}
			}
		}
	}
	for at := range int32(len(x.subjects)) {
		j.pace.step()
		if err := j.addSubject(ref{bundle, at}, x.subject(at)); err != nil {
			return err
		}
	}
	return nil
}

func (j *joiner) addVersion(r ref, v *Version) error {
	s := j.set
	if first, known := j.schemas[v.contextID()]; !known {
		j.schemas[v.contextID()] = r
	} else if holder := s.value(first); !holder.SameSchema(v) {
		return fmt.Errorf("id %s is one schema in subject %q, version %d, and another in subject %q, version %d (metadata and rules count)", v.SchemaID(), holder.Subject, holder.Version, v.Subject, v.Version)
	}
	_, name := schema.SplitSubject(v.Subject)
	if v.BareID {
		s.bareIDs[bareID{name, v.ID}] = r
	}
	if v.Replaced {
		return j.addReplaced(r, v)
	}
	if v.Bare {
		s.namesakes[subjectVersion{name, v.Version}] = v.Subject
	}
	subject := j.subject(v.Subject)
	at, found := s.search(subject.versions, v.Version)
	if !found {
		j.holders, subject.versions = append(j.holders, r), slices.Insert(subject.versions, at, r)
		return nil
	}
	earlier := subject.versions[at]
	if s.entry(earlier).id != v.ID {
		return fmt.Errorf("subject %q, version %d has both id %s and id %s", v.Subject, v.Version, s.idOf(earlier), v.SchemaID())
	}
	subject.versions[at], j.ousted[earlier] = r, r
	return j.merge(earlier, r)
}

// merge gives a later copy of a version what only the earlier has. A bundle
// that only refers to a version must not lift its owner's limits on it.
func (j *joiner) merge(earlier, later ref) error {
	s := j.set
	was, is := s.entry(earlier), s.entry(later)
	adds := was.state != 0 && is.state == 0 || was.hasNote && !is.hasNote || was.hasDescriptor && !is.hasDescriptor
	completes := s.value(later).Inferred && !s.value(earlier).Inferred
	if !adds && !completes && s.mergedVersions[earlier] == nil {
		return nil
	}
	first, err := s.version(earlier).Load()
	if err != nil {
		return err
	}
	second, err := s.version(later).Load()
	if err != nil {
		return err
	}
	merged := *second
	if completes {
		merged.Answer, merged.ByID, merged.Inferred = first.Answer, first.ByID, false
	}
	merged.State, merged.Note = cmp.Or(merged.State, first.State), cmp.Or(merged.Note, first.Note)
	merged.Serialized = cmp.Or(merged.Serialized, first.Serialized)
	s.mergedVersions[later] = &merged
	return nil
}

// addReplaced also takes the number from an earlier bundle's copy of the version, unless that is pinned.
func (j *joiner) addReplaced(r ref, v *Version) error {
	j.holders = append(j.holders, r)
	subject := j.subjects[v.Subject]
	if subject == nil {
		return nil
	}
	at, found := j.set.search(subject.versions, v.Version)
	if !found || j.set.entry(subject.versions[at]).id != v.ID {
		return nil
	}
	if j.set.subject(v.Subject, subject.record).Active == v.Version {
		return fmt.Errorf("subject %q is pinned to version %d, and the registry has given that number to another schema", v.Subject, v.Version)
	}
	j.ousted[subject.versions[at]] = none
	subject.versions = slices.Delete(subject.versions, at, at+1)
	return nil
}

func (j *joiner) addSubject(r ref, said *Subject) error {
	subject := j.subject(said.Name)
	for _, number := range []int{said.Active, said.Latest} {
		if _, found := j.set.search(subject.versions, number); number != 0 && !found {
			return fmt.Errorf("subject %q: its active or latest version, %d, is not bundled", said.Name, number)
		}
	}
	if subject.record != none {
		earlier := j.set.subject(said.Name, subject.record)
		if earlier.Active != 0 && said.Active != 0 && earlier.Active != said.Active {
			return fmt.Errorf("subject %q is pinned to both version %d and version %d", said.Name, earlier.Active, said.Active)
		}
		if merged := mergeSubjects(*earlier, *said); !reflect.DeepEqual(merged, said) {
			j.set.mergedSubjects[r] = merged
		}
	}
	subject.record = r
	return nil
}

func mergeSubjects(earlier, later Subject) *Subject {
	if later.Latest == 0 {
		later.Latest, later.Observed = earlier.Latest, earlier.Observed
	}
	later.Active, later.Level = cmp.Or(later.Active, earlier.Active), cmp.Or(later.Level, earlier.Level)
	later.Owner, later.Compatibility = cmp.Or(later.Owner, earlier.Owner), cmp.Or(later.Compatibility, earlier.Compatibility)
	later.Dialect, later.AssertFormat = cmp.Or(later.Dialect, earlier.Dialect), later.AssertFormat || earlier.AssertFormat
	later.Lenient = later.Lenient || earlier.Lenient
	later.Producers, later.Consumers = union(earlier.Producers, later.Producers), union(earlier.Consumers, later.Consumers)
	return &later
}

func union(a, b map[string]int) map[string]int {
	if len(a) == 0 {
		return b
	}
	both := map[string]int{}
	maps.Copy(both, a)
	maps.Copy(both, b)
	return both
}

// finish leaves the set with sorted lists, which take a fraction of the room of maps.
func (j *joiner) finish() {
	s := j.set
	s.subjects, s.byNumber, s.byID = make([]heldSubject, 0, len(j.subjects)), make([]ref, 0, len(j.holders)), map[string][]ref{}
	for _, name := range slices.Sorted(maps.Keys(j.subjects)) {
		subject, from := j.subjects[name], len(s.byNumber)
		s.byNumber = append(s.byNumber, subject.versions...)
		s.subjects = append(s.subjects, heldSubject{name, subject.record, int32(from), int32(len(s.byNumber)), subject.versions != nil})
	}
	for _, r := range j.holders {
		for later, ousted := j.ousted[r]; ousted; later, ousted = j.ousted[r] {
			r = later
		}
		if r != none {
			context, _ := schema.SplitSubject(s.indexes[r.bundle].names[s.entry(r).name])
			s.byID[context] = append(s.byID[context], r)
		}
	}
	for context, holders := range s.byID {
		slices.SortStableFunc(holders, func(a, b ref) int { return cmp.Compare(s.entry(a).id, s.entry(b).id) })
		s.byID[context] = slices.Clone(holders)
	}
}
