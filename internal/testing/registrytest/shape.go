package registrytest

import (
	"encoding/json"
	"strings"

	"github.com/schemacar/schemacar/schema"
)

// An entity is all that an answer can tell of a version.
type entity struct {
	schema.Version
	MaxID int   `json:"maxId,omitempty"`
	TS    int64 `json:"ts,omitempty"`
}

// A shape names the members of an answer, in order. One that is empty is left
// out, unless the shape gives it a value for that case, as in "references=[]".
type shape string

func (s shape) encode(e entity) []byte {
	known := map[string]json.RawMessage{UnknownField: json.RawMessage(`{"kept":[1.50,"<é>"]}`)}
	_ = json.Unmarshal(encode(e), &known) // it has just been encoded
	var printed []string
	for member := range strings.FieldsSeq(string(s)) {
		name, value, _ := strings.Cut(member, "=")
		if known[name] != nil {
			value = string(known[name])
		}
		if value != "" {
			printed = append(printed, `"`+name+`":`+value)
		}
	}
	return []byte("{" + strings.Join(printed, ",") + "}")
}
