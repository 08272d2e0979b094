package query

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
)

// An ID names a schema within a context. It is opaque: some registries number
// their schemas, and others do not. The empty ID is none.
type ID string

// Numbered returns the ID that a registry spells as a number.
func Numbered(n int) ID { return ID(strconv.Itoa(n)) }

// Number returns the number that an ID spells, or -1.
func (id ID) Number() int {
	n, err := strconv.Atoi(string(id))
	if err != nil {
		return -1
	}
	return n
}

// MarshalJSON stores a numbered ID as a number.
func (id ID) MarshalJSON() ([]byte, error) {
	if id == Numbered(id.Number()) {
		return []byte(id), nil
	}
	return json.Marshal(string(id))
}

// UnmarshalJSON reads a number or a string.
func (id *ID) UnmarshalJSON(data []byte) error {
	if strings.HasPrefix(string(data), `"`) {
		return json.Unmarshal(data, (*string)(id))
	}
	*id = ID(data)
	return nil
}

// A Place says which schema is meant. What is not known is zero. Subject is spelled as schema.Qualify spells it.
type Place struct {
	Context string `json:"context,omitempty"`
	ID      ID     `json:"id,omitempty"`
	Subject string `json:"subject,omitempty"`
	Version int    `json:"version,omitempty"`
}

// Compare orders places as a person would list them.
func (p Place) Compare(other Place) int {
	return cmp.Or(cmp.Compare(p.Subject, other.Subject), p.Version-other.Version, cmp.Compare(p.Context, other.Context),
		len(p.ID)-len(other.ID), cmp.Compare(p.ID, other.ID))
}
