package bundle

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/schema"
)

// Content is the records of one bundle. Subjects are spelled as schema.Qualify spells them.
type Content struct {
	API       schema.API // of the registry; it is in the signed statement, and is no record
	Subjects  []Subject
	Versions  []Version
	Snapshots []Snapshot
	Traits    Traits
}

// A Subject is what a release says about a subject as a whole. In a Watcher's
// bundles it lacks Owner, Producers and Consumers, which no sidecar uses.
type Subject struct {
	Name string `json:"subject"`
	// Active is the version that "latest" means in this release, or 0 for no pin.
	Active int `json:"active,omitempty"`
	// Latest is the version that the registry called latest, or 0 if that one is not bundled.
	Latest int `json:"latest,omitempty"`
	// Alias is the subject that the registry answers for in place of this one.
	Alias         string         `json:"alias,omitempty"`
	Owner         string         `json:"owner,omitempty"`
	Compatibility string         `json:"compatibility,omitempty"`
	Level         string         `json:"level,omitempty"`        // what a Protobuf change must keep working
	Dialect       string         `json:"dialect,omitempty"`      // of JSON Schemas that have no $schema
	AssertFormat  bool           `json:"assertFormat,omitempty"` // JSON Schema's "format" is a rule, not a note
	Lenient       bool           `json:"lenient,omitempty"`      // JSON Schemas are compared under the registry's LENIENT policy
	Producers     map[string]int `json:"producers,omitempty"`    // the version that each workload is built against
	Consumers     map[string]int `json:"consumers,omitempty"`
	// Skipped marks a subject that a mirror follows, and could not read the last time.
	Skipped bool `json:"skipped,omitempty"`
	// Observed is copied from the bundle's header when it is read.
	Observed time.Time `json:"-"`
}

// State limits what may be done with a version. Every version may be read.
type State string

// The states. A version in neither of these may be written.
const (
	Candidate State = "candidate" // may not be written yet
	Retired   State = "retired"   // may no longer be written
)

// A Version is one version of a subject.
//
// A Watcher's bundles keep their texts on disk. Their versions come without GUID,
// Note and the JSON fields, and Load gives those.
type Version struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
	ID      int    `json:"id"`
	GUID    string `json:"guid,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
	State   State  `json:"state,omitempty"`
	Note    string `json:"note,omitempty"`
	// OpaqueID is set if the ID is no number. The field ID then has its stand-in: see schema.ID.Number.
	OpaqueID schema.ID `json:"-"`
	// Purged marks a version that is Deleted for good, and is kept so that its ID stays readable.
	Purged bool `json:"purged,omitempty"`
	// Replaced marks a Purged one whose number now means another schema. Only its ID and GUID lead to it.
	Replaced bool `json:"replaced,omitempty"`
	// Dangling marks a version that refers to a Replaced one. Its readers would get another schema by that number.
	Dangling bool `json:"dangling,omitempty"`
	// Bare marks a version of another context that the registry also gives for its subject's
	// bare name and its number, and BareID one that it gives for that name and its ID.
	Bare   bool `json:"bare,omitempty"`
	BareID bool `json:"bareId,omitempty"`
	// Inferred marks a version that was not read. The list of its ID's versions
	// names it, and its answers are made from those of another version in that list.
	Inferred bool `json:"inferred,omitempty"`
	// Outline is known where the subject has many versions.
	Outline schema.Outline `json:"outline,omitzero"`

	// Answer and ByID are the registry's JSON objects for this version by number
	// and by ID, each less its "schema" member.
	Answer string `json:"-"`
	ByID   string `json:"-"`
	// Holders is the registry's JSON list of the ID's live versions, or empty if it gave none or another of them has it.
	Holders string `json:"-"`
	// Schema is the text as a JSON string, quotes included. Serialized is the
	// same for a Protobuf descriptor, or empty.
	Schema     string `json:"-"`
	Serialized string `json:"-"`
	// Observed is copied from the bundle's header when it is read.
	Observed time.Time `json:"-"`

	spooled  spooled // the whole record, unless this is it
	identity uint64  // of a spooled one, as in versionEntry
}

// SchemaID returns the ID as the registry spells it.
func (v *Version) SchemaID() schema.ID { return schema.JoinID(v.ID, v.OpaqueID) }

// SetID sets an ID, numbered or opaque.
func (v *Version) SetID(id schema.ID) { v.ID, v.OpaqueID = id.Parts() }

// A Head is what a version's record says besides its texts, with the ID as the registry spells it.
type Head struct {
	Subject string    `json:"subject"`
	Number  int       `json:"version"`
	ID      schema.ID `json:"id"`
	*Version
}

// Head returns the version in the form to write as JSON.
func (v *Version) Head() Head { return Head{v.Subject, v.Version, v.SchemaID(), v} }

// spooled is where a record is.
type spooled struct {
	spool *spool
	span
}

func (s spooled) read(observed time.Time) (r record, err error) {
	line, err := s.spool.text(s.span)
	if err == nil {
		err = r.parse(line, observed)
	}
	return r, err
}

// LoadSize returns how much memory Load takes.
func (v *Version) LoadSize() int { return int(v.spooled.length) }

// Load returns the version with all its fields. Its only error is ErrDamaged.
func (v *Version) Load() (*Version, error) {
	if v.spooled.spool == nil {
		return v, nil
	}
	r, err := v.spooled.read(v.Observed)
	if err != nil {
		return nil, err
	}
	return new(r.version), nil
}

// Decode returns the version with its type, text, references, metadata and rules.
func (v *Version) Decode() (schema.Version, error) {
	v, err := v.Load()
	if err != nil {
		return schema.Version{}, err
	}
	var decoded schema.Version
	if err := json.Unmarshal([]byte(registryjson.With(v.Answer, "schema", v.Schema)), &decoded); err != nil {
		return schema.Version{}, fmt.Errorf("subject %q, version %d: %w", v.Subject, v.Version, err)
	}
	decoded.Subject, decoded.Version, decoded.ID = v.Subject, v.Version, v.ID
	decoded.OpaqueID, decoded.GUID, decoded.Deleted = v.OpaqueID, v.GUID, v.Deleted
	return decoded, nil
}

// Displace marks a version as Replaced. A state is about a number, so it ends.
func (v *Version) Displace() {
	v.Deleted, v.Purged, v.Replaced, v.Bare, v.State, v.Holders = true, true, true, false, "", ""
}

// RefersTo reports whether one of a whole version's own references names another.
func (v *Version) RefersTo(other *Version) bool {
	return slices.Contains(referencesIn(v.Subject, gjson.Get(v.Answer, "references").Raw), subjectVersion{other.Subject, other.Version})
}

// referencesIn returns the versions that a subject's JSON list of references names.
func referencesIn(subject, list string) (named []subjectVersion) {
	for _, reference := range gjson.Parse(list).Array() {
		named = append(named, subjectVersion{schema.Beside(subject, reference.Get("subject").Str), int(reference.Get("version").Int())})
	}
	return named
}

// ErrDangling is why a Dangling version is not given.
var ErrDangling = errors.New("it refers to a version whose number the registry has since given to another schema")

// SameSchema reports whether two versions are known to stand for the same definition.
func (v *Version) SameSchema(other *Version) bool {
	if v.identity != 0 && v.identity == other.identity {
		return true
	}
	v, errA := v.Load()
	other, errB := other.Load()
	if errA != nil || errB != nil {
		return false
	}
	if v.Schema == other.Schema && v.Answer == other.Answer {
		return true
	}
	a, errA := v.Decode()
	b, errB := other.Decode()
	return errA == nil && errB == nil && (schema.Same(a.Definition, b.Definition) || sameButForMetadata(v, other, a.Definition, b.Definition))
}

// A Snapshot is an answer that may change, as the registry gave it when observed.
// One of a Watcher's bundles has only URI and Observed, and Load gives the rest.
type Snapshot struct {
	URI    string `json:"uri"`
	Status int    `json:"status"` // 200, or 404 with a body in the registry's shape
	Body   string `json:"-"`      // JSON
	// Observed is copied from the bundle's header when it is read.
	Observed time.Time `json:"-"`

	spooled spooled // the whole record, unless this is it
}

// LoadSize returns how much memory Load takes.
func (s *Snapshot) LoadSize() int { return int(s.spooled.length) }

// Load returns the snapshot with all its fields, or nil for nil. Its only error is ErrDamaged.
func (s *Snapshot) Load() (*Snapshot, error) {
	if s == nil || s.spooled.spool == nil {
		return s, nil
	}
	r, err := s.spooled.read(s.Observed)
	if err != nil {
		return nil, err
	}
	return new(r.snapshot), nil
}
