package query

import (
	"cmp"

	"github.com/schemacar/schemacar/schema"
)

// An ID names a schema within a context. It is opaque: some registries number their schemas, and others do not.
type ID = schema.ID

// Numbered returns the ID that a registry spells as a number.
func Numbered(n int) ID { return schema.Numbered(n) }

// A Place says which schema is meant. What is not known is zero. Subject is spelled as schema.Qualify spells it.
type Place struct {
	Context string `json:"context,omitempty"`
	ID      ID     `json:"id,omitempty"`
	Subject string `json:"subject,omitempty"`
	Version int    `json:"version,omitempty"`
}

// Compare orders places as a person would list them.
func (p Place) Compare(other Place) int {
	return cmp.Or(cmp.Compare(p.Subject, other.Subject), p.Version-other.Version, cmp.Compare(p.Context, other.Context), p.ID.Compare(other.ID))
}
