package schema

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// An API is the protocol that a registry speaks. IDs and subjects of one mean nothing in another.
type API string

// The APIs. Confluent's is the zero value, so what was stored with no API named is of that one.
const (
	Confluent API = ""
	// Azure is that of Azure Event Hubs. Its IDs are opaque, and a subject is spelled GROUP/NAME.
	Azure API = "azure"
)

// ErrUnknownAPI reports a name that is none of those.
var ErrUnknownAPI = errors.New("this schemacar speaks the APIs confluent and azure")

// String returns the name that --api takes.
func (a API) String() string { return cmp.Or(string(a), "confluent") }

// UnmarshalText reads such a name, in any letter case.
func (a *API) UnmarshalText(text []byte) error {
	for _, known := range []API{Confluent, Azure} {
		if strings.EqualFold(string(text), known.String()) || string(text) == string(known) {
			*a = known
			return nil
		}
	}
	return fmt.Errorf("%w, and not %q", ErrUnknownAPI, text)
}
