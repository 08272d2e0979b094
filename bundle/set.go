package bundle

import (
	"cmp"
	"errors"
	"hash/maphash"
	"iter"
	"slices"
	"sort"

	"github.com/schemacar/schemacar/schema"
)

// A Set is the schemas of bundles that agree with each other. It never changes
// after NewSet returns, so any number of goroutines may read it without a lock.
// Callers must not change what its methods return.
//
// Only Find reads from disk, so what exists, and every pin and state, is always known.
// The texts of a Watcher's bundles take a call of Load, which may fail.
type Set struct {
	bundles []*Bundle
	indexes []*index // one for each bundle

	subjects []heldSubject    // by name
	byNumber []ref            // by subject and number
	byID     map[string][]ref // for each context, by ID
	byGUID   func() []ref     // built on first use: most clients never ask

	// The records that have taken something over from an earlier bundle's.
	mergedVersions map[ref]*Version
	mergedSubjects map[ref]*Subject

	namesakes map[subjectVersion]string // the subjects of the versions marked Bare
	bareIDs   map[bareID]ref

	traits        Traits
	singleContext bool
}

// A ref is a place among the versions, or the subjects, of one of the indexes.
type ref struct{ bundle, at int32 }

var none = ref{-1, -1}

type heldSubject struct {
	name       string
	record     ref   // may be none
	from, to   int32 // its part of byNumber
	hasVersion bool  // or had, until the number went to another schema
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

func (s *Set) entry(r ref) *versionEntry { return &s.indexes[r.bundle].versions[r.at] }

func (s *Set) value(r ref) Version {
	if merged := s.mergedVersions[r]; merged != nil {
		return *merged
	}
	return s.indexes[r.bundle].version(r.at)
}

func (s *Set) idOf(r ref) schema.ID {
	v := s.value(r)
	return v.SchemaID()
}

// version returns the very record, if that is in memory.
func (s *Set) version(r ref) *Version {
	if merged := s.mergedVersions[r]; merged != nil {
		return merged
	}
	if content := s.indexes[r.bundle].content; content != nil {
		return &content.Versions[r.at]
	}
	return new(s.value(r))
}

func (s *Set) versions(refs []ref) []*Version {
	if len(refs) == 0 {
		return nil
	}
	versions := make([]*Version, len(refs))
	for i, r := range refs {
		versions[i] = s.version(r)
	}
	return versions
}

func (s *Set) values(refs iter.Seq2[int, ref]) iter.Seq[Version] {
	return func(yield func(Version) bool) {
		for _, r := range refs {
			if !yield(s.value(r)) {
				return
			}
		}
	}
}

func (s *Set) subject(name string, record ref) *Subject {
	if record == none {
		return &Subject{Name: name}
	}
	if merged := s.mergedSubjects[record]; merged != nil {
		return merged
	}
	return s.indexes[record.bundle].subject(record.at)
}

func (s *Set) held(name string) (heldSubject, bool) {
	at, found := slices.BinarySearchFunc(s.subjects, name, func(h heldSubject, name string) int { return cmp.Compare(h.name, name) })
	if !found {
		return heldSubject{}, false
	}
	return s.subjects[at], true
}

func (s *Set) of(subject string) []ref {
	h, _ := s.held(subject)
	return s.byNumber[h.from:h.to]
}

func (s *Set) search(versions []ref, number int) (int, bool) {
	return slices.BinarySearchFunc(versions, number, func(r ref, number int) int { return cmp.Compare(s.entry(r).number, number) })
}

func (s *Set) numbered(subject string, number int) (ref, bool) {
	versions := s.of(subject)
	if at, found := s.search(versions, number); found {
		return versions[at], true
	}
	return none, false
}

// equalRun returns the part of a sorted list for which compare is 0.
func equalRun(refs []ref, compare func(ref) int) []ref {
	refs = refs[sort.Search(len(refs), func(i int) bool { return compare(refs[i]) >= 0 }):]
	if len(refs) > 1 && compare(refs[1]) > 0 { // as nearly always
		refs = refs[:1]
	}
	return refs[:sort.Search(len(refs), func(i int) bool { return compare(refs[i]) > 0 })]
}

func (s *Set) holders(id contextID) []ref {
	return equalRun(s.byID[id.context], func(r ref) int { return cmp.Compare(s.entry(r).id, id.id) })
}

// Err returns an ErrDamaged from the first time that a Load has failed. The Watcher then makes a new set.
func (s *Set) Err() (err error) {
	for _, x := range s.indexes {
		err = cmp.Or(err, x.spool.err())
	}
	return err
}

// Bundles returns the bundles, from the earliest observation to the latest.
func (s *Set) Bundles() []*Bundle { return s.bundles }

// API returns that of all the bundles.
func (s *Set) API() schema.API {
	if len(s.bundles) == 0 {
		return schema.Confluent
	}
	return s.bundles[0].API
}

// In returns the versions of one of the bundles, as it has them.
func (s *Set) In(b *Bundle) iter.Seq[Version] { return s.indexes[slices.Index(s.bundles, b)].all() }

// Subjects returns the names of the subjects that have a version, sorted.
func (s *Set) Subjects() []string {
	names := slices.Grow([]string(nil), len(s.subjects))
	for _, h := range s.subjects {
		if h.hasVersion {
			names = append(names, h.name)
		}
	}
	return names
}

// Subject returns what the bundles say about a subject, or nil.
func (s *Set) Subject(name string) *Subject {
	if h, found := s.held(name); found {
		return s.subject(h.name, h.record)
	}
	return nil
}

// Versions returns a subject's versions, deleted ones too, in ascending order.
func (s *Set) Versions(subject string) []*Version { return s.versions(s.of(subject)) }

// Each is Versions with no allocation for each.
func (s *Set) Each(subject string) iter.Seq[Version] { return s.values(slices.All(s.of(subject))) }

// Count returns the length of Versions.
func (s *Set) Count(subject string) int { return len(s.of(subject)) }

// Version returns one version, deleted or not, or nil.
func (s *Set) Version(subject string, number int) *Version {
	if r, found := s.numbered(subject, number); found {
		return s.version(r)
	}
	return nil
}

// Namesake returns the version of another context that the registry gives for a bare name and a number, or nil.
func (s *Set) Namesake(name string, number int) *Version {
	return s.Version(s.namesakes[subjectVersion{name, number}], number)
}

// NamesakeByID is Namesake for a bare name and an ID.
func (s *Set) NamesakeByID(name string, id int) *Version {
	if r, found := s.bareIDs[bareID{name, id}]; found {
		return s.version(r)
	}
	return nil
}

// Holders returns the versions that have an ID in a context, replaced ones too.
func (s *Set) Holders(context string, id int) []*Version {
	return s.versions(s.holders(contextID{context, id}))
}

// EachHolder is Holders with no allocation for each. Thousands of subjects may have one key schema.
func (s *Set) EachHolder(context string, id int) iter.Seq[Version] {
	return s.values(slices.All(s.holders(contextID{context, id})))
}

// FirstHolder returns the first of Holders, or nil.
func (s *Set) FirstHolder(context string, id int) *Version {
	if holders := s.holders(contextID{context, id}); len(holders) > 0 {
		return s.version(holders[0])
	}
	return nil
}

// HoldersLister returns the holder of an ID that has the latest list in its Holders, or nil.
func (s *Set) HoldersLister(context string, id int) *Version {
	latest := none
	for _, r := range s.holders(contextID{context, id}) {
		if s.entry(r).hasHolders && r.bundle >= latest.bundle {
			latest = r
		}
	}
	if latest == none {
		return nil
	}
	return s.version(latest)
}

// Witnesses returns, for each context, the newest live version of two subjects with different IDs, the higher one first.
// A registry that lacks one has probably deleted it, and one that lacks both may have lost data.
// Opaque IDs have no order, so of those it returns any two.
func (s *Set) Witnesses(isLive func(*Version) bool) map[string][]Version {
	witnesses := map[string][]Version{}
	for context, byID := range s.byID {
		seen := map[string]bool{}
		for v := range s.values(slices.Backward(byID)) {
			if seen[v.Subject] || v.ID == 0 || !isLive(&v) {
				continue
			}
			seen[v.Subject] = true
			if found := witnesses[context]; len(found) == 0 || found[0].ID != v.ID {
				witnesses[context] = append(found, v)
			}
			if len(witnesses[context]) == 2 {
				break
			}
		}
	}
	return witnesses
}

// HasGUIDs reports whether the registry of some bundle gives GUIDs.
func (s *Set) HasGUIDs() bool {
	return slices.ContainsFunc(s.indexes, func(x *index) bool { return len(x.versions) > 0 && x.versions[0].guid != 0 })
}

// ByGUID returns a version that has the GUID, given as a UUID or as 32 hex digits, or nil.
func (s *Set) ByGUID(guid string) *Version {
	if found := s.withGUID(guid); len(found) > 0 {
		return s.version(found[len(found)-1])
	}
	return nil
}

// EachWithGUID returns all the versions that have a GUID, replaced ones too.
func (s *Set) EachWithGUID(guid string) iter.Seq[Version] {
	return s.values(slices.All(s.withGUID(guid)))
}

func (s *Set) withGUID(guid string) []ref {
	hash := hashGUID(guid)
	return equalRun(s.byGUID(), func(r ref) int { return cmp.Compare(s.entry(r).guid, hash) })
}

// indexGUIDs puts a GUID's replaced versions before its others.
func (s *Set) indexGUIDs() (refs []ref) {
	for _, holders := range s.byID {
		for _, r := range holders {
			if s.value(r).Replaced {
				refs = append(refs, r)
			}
		}
	}
	slices.SortFunc(refs, func(a, b ref) int { return cmp.Or(cmp.Compare(b.bundle, a.bundle), cmp.Compare(b.at, a.at)) })
	refs = slices.DeleteFunc(append(refs, s.byNumber...), func(r ref) bool { return s.entry(r).guid == 0 })
	slices.SortStableFunc(refs, func(a, b ref) int { return cmp.Compare(s.entry(a).guid, s.entry(b).guid) })
	return refs
}

// IsReferenced reports whether a version of some bundle refers to a number of a subject.
func (s *Set) IsReferenced(subject string, number int) bool {
	hash := maphash.Comparable(seed, subjectVersion{subject, number})
	return slices.ContainsFunc(s.indexes, func(x *index) bool {
		_, found := slices.BinarySearch(x.referenced, hash)
		return found
	})
}

// Referring returns the versions that have references.
func (s *Set) Referring() iter.Seq[Version] {
	return s.values(slices.All(slices.DeleteFunc(slices.Clone(s.byNumber), func(r ref) bool { return !s.entry(r).hasReferences })))
}

// Snapshot returns the latest snapshot of a route, or nil.
func (s *Set) Snapshot(uri string) *Snapshot {
	for _, x := range slices.Backward(s.indexes) {
		if found := x.snapshot(uri); found != nil {
			return found
		}
	}
	return nil
}

// SingleContext reports whether the registry was seen to have no context but the default.
func (s *Set) SingleContext() bool { return s.singleContext }

// Find is a schema.Finder over the set.
func (s *Set) Find(subject string, version int) (schema.Definition, error) {
	if alias := s.Subject(subject); alias != nil && alias.Alias != "" && s.Version(subject, version) == nil {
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
