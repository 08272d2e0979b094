package usage

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/schema"
)

// ParseRef reads SUBJECT:VERSION. The subject may hold colons of its own.
func ParseRef(text string) (Ref, error) {
	at := strings.LastIndexByte(text, ':')
	number, err := strconv.Atoi(strings.TrimPrefix(text[at+1:], "v"))
	if at < 1 || err != nil || number < 1 {
		return Ref{}, fmt.Errorf("%q is not SUBJECT:VERSION, such as orders-value:1", text)
	}
	return Ref{schema.Qualify(schema.DefaultContext, text[:at]), number}, nil
}

// A Retirement says whether a version can be retired.
type Retirement struct {
	Ref
	Allowed bool    `json:"allowed"`
	Status  Status  `json:"status"`
	Reason  string  `json:"reason"`
	Users   []*User `json:"users"`
}

// Retire allows only a version that is unused and not active. It is an error
// if there is a catalog, and neither that nor a sidecar knows the version.
func (r *Report) Retire(ref Ref) (Retirement, error) {
	s := r.Subject(ref.Subject)
	if s == nil {
		s = &Subject{Name: ref.Subject}
	}
	v := s.Version(ref.Version)
	if v == nil {
		if r.hasCatalog {
			return Retirement{}, fmt.Errorf("subject %q has no version %d in the bundles or the registry", ref.Subject, ref.Version)
		}
		v = &Version{Number: ref.Version}
		r.judge(s, v)
	}
	verdict := Retirement{Ref: ref, Status: v.Status, Reason: v.Reason, Users: v.Users}
	switch {
	case len(v.Users) > 0:
		verdict.Reason = "it is used by " + strings.Join(v.everybody(), ", ")
	case v.Number == s.Active:
		verdict.Reason = "it is the active version, which latest means"
	case v.Status == Unknown:
		verdict.Reason = "its use is not known: " + v.Reason
	case v.Status == Unused:
		verdict.Allowed, verdict.Reason = true, "nobody was seen to use it"
		if readers := s.UndeclaredReaders(); len(readers) > 0 {
			verdict.Reason += ", though the own version of " + List(readers) + " is not declared"
		}
		if !r.hasCatalog {
			verdict.Reason += "; with no --bundle, nothing shows whether it exists, is active or is declared"
		}
	}
	return verdict, nil
}
