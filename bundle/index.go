package bundle

import (
	"bufio"
	"bytes"
	"cmp"
	"hash/maphash"
	"iter"
	"math"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/schema"
)

// An index has all that is asked of one bundle's records, but for their texts. Those
// are in content or in spool. It never changes once it is made.
type index struct {
	content  *Content
	spool    *spool
	observed time.Time

	names      []string // of subjects
	versions   []versionEntry
	opaqueIDs  []schema.ID // of the versions, as far as the last that has one
	subjects   []subjectEntry
	snapshots  []snapshotEntry // by hash
	referenced []uint64        // the sorted hashes of what its versions refer to

	steers    bool // it has a pin or a state
	sensitive bool
}

// seed is secret, so two of the things that an index knows by a 64-bit hash have one only by a chance of 1 in 10^19.
var seed = maphash.MakeSeed()

// A versionEntry has no pointer, so that the collector need not read it.
type versionEntry struct {
	offset     int64 // in the spool
	number, id int
	guid       uint64 // a hash, or 0 for none
	identity   uint64 // a hash of the definition as it is spelled
	outline    schema.Outline
	length     int32
	name       int32
	marks      uint8 // a bit for each of markNames
	state      uint8 // its place in states

	hasNote, hasDescriptor, hasHolders, hasReferences bool
}

var states = [...]State{"", Candidate, Retired}

type subjectEntry struct {
	name           int32
	active, latest int
	settings       unique.Handle[subjectSettings]
}

// subjectSettings are the same for most subjects.
type subjectSettings struct {
	alias, compatibility, level, dialect string
	assertFormat, lenient, skipped       bool
}

type snapshotEntry struct {
	uri  uint64 // a hash
	span        // in the spool, or with no length the place in content
}

func indexContent(c *Content) *index {
	x := (&census{versions: len(c.Versions), subjects: len(c.Subjects), snapshots: len(c.Snapshots)}).newIndex()
	x.content = c
	for i := range c.Subjects {
		x.addSubject(&c.Subjects[i])
	}
	for i := range c.Versions {
		x.addVersion(&c.Versions[i], span{})
	}
	for i := range c.Snapshots {
		x.addSnapshot(&c.Snapshots[i], span{offset: int64(i)})
	}
	x.finish()
	return x
}

// addSpool reads a payload whose digest has been checked.
func (x *index) addSpool(payload *spool, observed time.Time, pace *pacer) (traits Traits, _ error) {
	x.spool, x.observed = payload, observed
	parser := lineParser{observed: observed}
	lines := bufio.NewScanner(payload.reader())
	lines.Buffer(make([]byte, min(payload.size(), 2*blockSize)), math.MaxInt32)
	lines.Split(func(data []byte, atEnd bool) (int, []byte, error) {
		length := bytes.IndexByte(data, '\n') + 1
		if length == 0 && atEnd && payload.err() == nil {
			length = len(data)
		}
		if length == 0 {
			return 0, nil, nil
		}
		return length, data[:length], nil
	})
	for at := (span{}); lines.Scan(); at.offset += at.length {
		pace.step()
		at.length = int64(len(lines.Bytes()))
		r, err := parser.next(borrow(lines.Bytes()))
		if err != nil {
			return traits, err
		}
		switch r.kind {
		case versionKind:
			x.addVersion(&r.version, at)
		case subjectKind:
			x.addSubject(&r.subject)
		case snapshotKind:
			x.addSnapshot(&r.snapshot, at)
		case traitsKind:
			traits = r.traits
		}
	}
	x.finish()
	return traits, lines.Err()
}

// name keeps a subject's name. As a bundle is written, those of its subjects come
// first and in order, and a name that is kept twice costs only room.
func (x *index) name(subject string) int32 {
	if len(x.versions) > 0 {
		if last := x.versions[len(x.versions)-1].name; x.names[last] == subject {
			return last
		}
	}
	if at, found := slices.BinarySearch(x.names[:len(x.subjects)], subject); found {
		return int32(at)
	}
	x.names = append(x.names, strings.Clone(subject))
	return int32(len(x.names) - 1)
}

func (x *index) addSubject(s *Subject) {
	x.names = append(x.names, s.Name)
	settings := subjectSettings{s.Alias, s.Compatibility, s.Level, s.Dialect, s.AssertFormat, s.Lenient, s.Skipped}
	x.subjects = append(x.subjects, subjectEntry{int32(len(x.names) - 1), s.Active, s.Latest, unique.Make(settings)})
	x.steers = x.steers || s.Active != 0
}

func (x *index) addVersion(v *Version, at span) {
	e := versionEntry{
		offset: at.offset, length: int32(at.length), name: x.name(v.Subject), number: v.Version, id: v.ID, guid: hashGUID(v.GUID), outline: v.Outline,
		state: uint8(max(0, slices.Index(states[:], v.State))), hasNote: v.Note != "", hasDescriptor: v.Serialized != "", hasHolders: v.Holders != "",
	}
	for bit, mark := range v.marks() {
		if *mark {
			e.marks |= 1 << bit
		}
	}
	e.identity = maphash.String(seed, v.Schema)
	eachMember(v.Answer, func(name, value string) {
		switch name {
		case "subject", "version", "id", "guid", "ts", "deleted":
			return
		case "references":
			for _, named := range referencesIn(v.Subject, value) {
				x.referenced, e.hasReferences = append(x.referenced, maphash.Comparable(seed, named)), true
			}
		}
		e.identity = maphash.Comparable(seed, [3]uint64{e.identity, maphash.String(seed, name), maphash.String(seed, value)})
	})
	if v.OpaqueID != "" {
		x.opaqueIDs = append(x.opaqueIDs, make([]schema.ID, len(x.versions)-len(x.opaqueIDs))...)
		x.opaqueIDs = append(x.opaqueIDs, schema.ID(strings.Clone(string(v.OpaqueID))))
	}
	x.versions = append(x.versions, e)
	x.steers = x.steers || v.State != ""
	x.sensitive = x.sensitive || registryjson.Sensitive(v.Answer) || registryjson.Sensitive(v.ByID)
}

// hashGUID takes a UUID or 32 hex digits.
func hashGUID(guid string) uint64 {
	var buffer [64]byte
	digits := buffer[:0]
	for _, c := range []byte(strings.ToLower(guid)) {
		if c != '-' {
			digits = append(digits, c)
		}
	}
	if len(digits) == 0 {
		return 0
	}
	return maphash.Bytes(seed, digits)
}

func (x *index) addSnapshot(s *Snapshot, at span) {
	x.snapshots = append(x.snapshots, snapshotEntry{maphash.String(seed, s.URI), at})
	x.sensitive = x.sensitive || registryjson.Sensitive(s.Body)
}

// finish sorts the lists, and gives back the room that they have grown in vain.
func (x *index) finish() {
	slices.SortFunc(x.snapshots, func(a, b snapshotEntry) int {
		return cmp.Or(cmp.Compare(a.uri, b.uri), cmp.Compare(b.offset, a.offset))
	})
	slices.Sort(x.referenced)
	x.referenced, x.opaqueIDs = slices.Clone(slices.Compact(x.referenced)), slices.Clone(x.opaqueIDs)
}

func (x *index) version(at int32) Version {
	if x.content != nil {
		return x.content.Versions[at]
	}
	e := &x.versions[at]
	v := Version{
		Subject: x.names[e.name], Version: e.number, ID: e.id, State: states[e.state], Outline: e.outline, Observed: x.observed,
		spooled: spooled{x.spool, span{e.offset, int64(e.length)}}, identity: e.identity,
	}
	if int(at) < len(x.opaqueIDs) {
		v.OpaqueID = x.opaqueIDs[at]
	}
	if e.marks != 0 {
		for bit, mark := range v.marks() {
			*mark = e.marks&(1<<bit) != 0
		}
	}
	return v
}

func (x *index) all() iter.Seq[Version] {
	return func(yield func(Version) bool) {
		for at := range x.versions {
			if !yield(x.version(int32(at))) {
				return
			}
		}
	}
}

func (x *index) subject(at int32) *Subject {
	if x.content != nil {
		return &x.content.Subjects[at]
	}
	e := &x.subjects[at]
	s := e.settings.Value()
	return &Subject{
		Name: x.names[e.name], Active: e.active, Latest: e.latest, Observed: x.observed,
		Alias: s.alias, Compatibility: s.compatibility, Level: s.level, Dialect: s.dialect, AssertFormat: s.assertFormat, Lenient: s.lenient, Skipped: s.skipped,
	}
}

// snapshot returns the bundle's last snapshot of a route, or nil.
func (x *index) snapshot(uri string) *Snapshot {
	at, found := slices.BinarySearchFunc(x.snapshots, maphash.String(seed, uri), func(e snapshotEntry, uri uint64) int { return cmp.Compare(e.uri, uri) })
	switch {
	case !found:
		return nil
	case x.content != nil:
		return &x.content.Snapshots[x.snapshots[at].offset]
	}
	return &Snapshot{URI: uri, Observed: x.observed, spooled: spooled{x.spool, x.snapshots[at].span}}
}
