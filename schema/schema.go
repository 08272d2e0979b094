// Package schema is the vocabulary of a schema registry: subjects, contexts,
// versions, references and errors. It also decides when two spellings are the
// same schema.
//
// Programs outside this module may rely on Source and Type, which compat.Check
// takes. The rest serves schemacar's own packages, and may change.
package schema

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/tidwall/gjson"
)

// Type is a schema language, spelled as the registry spells it.
type Type string

// The schema languages that the registry has built in.
const (
	Avro     Type = "AVRO"
	Protobuf Type = "PROTOBUF"
	JSON     Type = "JSON"
)

// Custom is Azure's type for any other text. Nothing is known of it but its bytes.
const Custom Type = "CUSTOM"

// A Reference binds a name that a schema uses (an import path, a type name or
// a $ref) to a version of another subject. An unqualified subject belongs to
// the context of the schema that holds the reference.
type Reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

// References are those of one schema.
type References []Reference

// UnmarshalJSON refuses a list that is past the limit before it spends memory on it.
func (r *References) UnmarshalJSON(data []byte) error {
	if gjson.GetBytes(data, "#").Int() > maxReferences {
		return fmt.Errorf("the schema is past the limit of %d references", maxReferences)
	}
	return json.Unmarshal(data, (*[]Reference)(r))
}

// A Definition is everything that an ID stands for. It is also the body of a
// lookup or a registration.
type Definition struct {
	Type       Type            `json:"schemaType,omitempty"` // empty means Avro: read it with Language
	References References      `json:"references,omitempty"`
	Metadata   json.RawMessage `json:"metadata,omitempty"`
	RuleSet    json.RawMessage `json:"ruleSet,omitempty"`
	Text       string          `json:"schema"`
}

// Language returns the definition's type, which is Avro when none is given.
func (d Definition) Language() Type { return cmp.Or(d.Type, Avro) }

// A Version is a definition's place in a subject, in the shape of the
// registry's answers. Fields that an answer leaves out are zero.
type Version struct {
	Subject string `json:"subject,omitempty"`
	Version int    `json:"version,omitempty"`
	ID      int    `json:"id,omitempty"`
	GUID    string `json:"guid,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
	Definition
	// OpaqueID is set if the ID is no number. The field ID then has its stand-in: see ID.Number.
	OpaqueID ID `json:"-"`
}

// SchemaID returns the ID as the registry spells it.
func (v Version) SchemaID() ID { return JoinID(v.ID, v.OpaqueID) }

// SetID sets an ID, numbered or opaque.
func (v *Version) SetID(id ID) { v.ID, v.OpaqueID = id.Parts() }
