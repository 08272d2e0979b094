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
	Subjects  []Subject
	Versions  []Version
	Snapshots []Snapshot
	Traits    Traits
}

// A Subject is what a release says about a subject as a whole.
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

// A Version is one version of a subject. Its JSON fields are slices of the
// payload, ready to send, so a large bundle costs little more than its own size.
type Version struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
	ID      int    `json:"id"`
	GUID    string `json:"guid,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
	State   State  `json:"state,omitempty"`
	Note    string `json:"note,omitempty"`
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
}

// Decode returns the version with its type, text, references, metadata and rules.
func (v *Version) Decode() (schema.Version, error) {
	var decoded schema.Version
	if err := json.Unmarshal([]byte(registryjson.With(v.Answer, "schema", v.Schema)), &decoded); err != nil {
		return schema.Version{}, fmt.Errorf("subject %q, version %d: %w", v.Subject, v.Version, err)
	}
	decoded.Subject, decoded.Version, decoded.ID = v.Subject, v.Version, v.ID
	decoded.GUID, decoded.Deleted = v.GUID, v.Deleted
	return decoded, nil
}

// Displace marks a version as Replaced. A state is about a number, so it ends.
func (v *Version) Displace() {
	v.Deleted, v.Purged, v.Replaced, v.Bare, v.State, v.Holders = true, true, true, false, "", ""
}

// RefersTo reports whether one of the version's own references names another.
func (v *Version) RefersTo(other *Version) bool {
	return slices.ContainsFunc(gjson.Get(v.Answer, "references").Array(), func(reference gjson.Result) bool {
		return schema.Beside(v.Subject, reference.Get("subject").Str) == other.Subject && int(reference.Get("version").Int()) == other.Version
	})
}

// ErrDangling is why a Dangling version is not given.
var ErrDangling = errors.New("it refers to a version whose number the registry has since given to another schema")

// SameSchema reports whether two versions stand for the same definition.
func (v *Version) SameSchema(other *Version) bool {
	if v.Schema == other.Schema && v.Answer == other.Answer {
		return true
	}
	a, errA := v.Decode()
	b, errB := other.Decode()
	return errA == nil && errB == nil && (schema.Same(a.Definition, b.Definition) || sameButForMetadata(v, other, a.Definition, b.Definition))
}

// A Snapshot is an answer that may change, as the registry gave it when observed.
type Snapshot struct {
	URI    string `json:"uri"`
	Status int    `json:"status"` // 200, or 404 with a body in the registry's shape
	Body   string `json:"-"`      // JSON
	// Observed is copied from the bundle's header when it is read.
	Observed time.Time `json:"-"`
}
