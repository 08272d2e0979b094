package catalog

import (
	"fmt"
	"strconv"
	"strings"
)

// A Ref names a version. Its subject is spelled as schema.Qualify spells it.
type Ref struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

// UnmarshalText reads SUBJECT:VERSION, also spelled with "=" or a "v" before the
// number. A subject may hold either sign, so the last one counts.
func (r *Ref) UnmarshalText(text []byte) error {
	at := strings.LastIndexAny(string(text), ":=")
	number, err := strconv.Atoi(strings.TrimPrefix(string(text[at+1:]), "v"))
	if at < 1 || err != nil || number < 1 {
		return fmt.Errorf("%q is not SUBJECT:VERSION, such as orders-value:1", text)
	}
	*r = Ref{qualified(string(text[:at])), number}
	return nil
}

func (r Ref) String() string { return fmt.Sprintf("%s version %d", r.Subject, r.Version) }
