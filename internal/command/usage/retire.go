package usage

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
)

// Retirements are verdicts, with the report that they rest on. The versions
// that are allowed can all be retired together.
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

// Allowed returns the versions that can be retired.
func (r Retirements) Allowed() (refs []catalog.Ref) {
	for _, verdict := range r.Verdicts {
		if verdict.Allowed {
			refs = append(refs, verdict.Ref)
		}
	}
	return refs
}

// Retire judges the versions that the patterns select. It is an error if a pattern
// selects none, or if there is a catalog, and neither that nor a sidecar knows a version.
func (r *Report) Retire(patterns []catalog.Pattern) (Retirements, error) {
	var known []catalog.Ref
	for _, s := range r.Subjects {
		for _, v := range s.Versions {
			known = append(known, s.ref(v))
		}
	}
	result, judged := Retirements{Report: r}, map[catalog.Ref]bool{}
	for _, pattern := range patterns {
		refs, exact, err := pattern.Select(known)
		if !exact && !r.hasCatalog {
			err = errors.New("a glob in --retire needs --bundle or --upstream, since metrics show only the versions in use")
		}
		if err != nil {
			return result, err
		}
		for _, ref := range refs {
			if judged[ref] {
				continue
			}
			s, v, err := r.find(ref)
			if err != nil {
				return result, err
			}
			result.Verdicts, judged[ref] = append(result.Verdicts, r.alone(s, v)), true
		}
	}
	r.together(result.Verdicts)
	return result, nil
}

func (r *Report) find(ref catalog.Ref) (*Subject, *Version, error) {
	s := r.Subject(ref.Subject)
	switch {
	case s == nil && r.all[ref.Subject] != nil:
		return nil, nil, fmt.Errorf("subject %q is not of that --owner", ref.Subject)
	case s == nil:
		s = &Subject{Name: ref.Subject}
	}
	v := s.Version(ref.Version)
	if v == nil {
		if r.hasCatalog {
			return nil, nil, fmt.Errorf("subject %q has no version %d in the bundles or the registry", ref.Subject, ref.Version)
		}
		v = &Version{Number: ref.Version}
		r.judge(s, v)
	}
	return s, v, nil
}

// Unused judges every unused version that is not yet retired or deleted. Nobody has chosen
// these, so it keeps what may only be waiting for its first user. It needs a catalog.
func (r *Report) Unused() Retirements {
	result := Retirements{Verdicts: []Retirement{}, Report: r}
	for _, s := range r.Subjects {
		latest := s.latest()
		for _, v := range s.Versions {
			if v.Status != Unused || v.isOver() {
				continue
			}
			verdict := r.alone(s, v)
			switch {
			case !verdict.Allowed:
			case v.State == bundle.Candidate:
				verdict.refuse("it is a candidate, which waits for its rollout")
			case v.Number == latest:
				verdict.refuse("it is the version that latest means")
			case v.Number > latest:
				verdict.refuse("it is newer than the active version")
			}
			result.Verdicts = append(result.Verdicts, verdict)
		}
	}
	r.together(result.Verdicts)
	return result
}

func (verdict *Retirement) refuse(reason string) { verdict.Allowed, verdict.Reason = false, reason }

// alone allows a version that is unused and not active.
func (r *Report) alone(s *Subject, v *Version) Retirement {
	verdict := Retirement{Ref: s.ref(v), Status: v.Status, Reason: v.Reason, Users: v.Users}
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
		switch {
		case !r.hasCatalog:
			verdict.Reason += "; with no --bundle, nothing shows whether it exists, is active or is declared"
		case v.State == bundle.Candidate:
			verdict.Reason += "; it is a candidate, so its rollout would end"
		case v.Number == s.latest():
			verdict.Reason += "; latest would then mean an older version"
		}
	}
	return verdict
}

// together refuses versions until the rest can all be retired at once. A version that
// stays keeps what it refers to, so one refusal may lead to more.
func (r *Report) together(verdicts []Retirement) {
	going := map[catalog.Ref]bool{}
	for _, verdict := range verdicts {
		going[verdict.Ref] = verdict.Allowed
	}
	refuseOnce := func(objection func(catalog.Ref, map[catalog.Ref]bool) string) (refused bool) {
		for i, verdict := range verdicts {
			if !verdict.Allowed {
				continue
			}
			if reason := objection(verdict.Ref, going); reason != "" {
				verdicts[i].refuse(reason)
				going[verdict.Ref], refused = false, true
			}
		}
		return refused
	}
	// References go first, since a version that they keep may be the one that its subject needs.
	for refused := true; refused; {
		refused = refuseOnce(r.stillReferred) || refuseOnce(r.lastWritable)
	}
}

// stillReferred objects if a version that stays refers to this one: a producer looks up its imports too.
func (r *Report) stillReferred(ref catalog.Ref, going map[catalog.Ref]bool) string {
	v := r.all.version(ref)
	if v == nil || v.isOver() {
		return ""
	}
	for _, from := range v.ReferencedBy {
		if !going[from] && !r.all.version(from).isOver() {
			return from.String() + " refers to it, and is not retired with it"
		}
	}
	return ""
}

// lastWritable objects to the newest of a subject's writable versions, if all of them would go.
func (r *Report) lastWritable(ref catalog.Ref, going map[catalog.Ref]bool) string {
	s := r.all[ref.Subject] // a sidecar reports on it, or no version would be unused
	if !r.hasCatalog {
		if slices.ContainsFunc(s.Versions, func(v *Version) bool { return v.Number > ref.Version || len(v.writers()) > 0 }) {
			return ""
		}
		return "it may be the subject's only writable version, since no newer one was seen and nobody writes another; --bundle would tell"
	}
	writable := slices.DeleteFunc(slices.Clone(s.Versions), func(v *Version) bool { return !v.isWritable() })
	switch {
	case len(writable) == 0 || writable[len(writable)-1].Number != ref.Version:
		return ""
	case len(writable) == 1:
		return "it is the subject's only writable version"
	case slices.ContainsFunc(writable, func(v *Version) bool { return !going[s.ref(v)] }):
		return ""
	}
	return "it is the subject's only writable version, once the older ones are retired"
}
