package usage

import (
	"fmt"
	"strings"

	"github.com/schemacar/schemacar/internal/catalog"
)

// Retirements are verdicts, with the report that they rest on.
type Retirements struct {
	Verdicts []Retirement `json:"retire"`
	*Report
}

// A Retirement says whether a version can be retired.
type Retirement struct {
	catalog.Ref
	Allowed bool    `json:"allowed"`
	Status  Status  `json:"status"`
	Reason  string  `json:"reason"`
	Users   []*User `json:"users"`
}

// Retire allows only a version that is unused and not active. It is an error
// if there is a catalog, and neither that nor a sidecar knows the version.
func (r *Report) Retire(ref catalog.Ref) (Retirement, error) {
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
