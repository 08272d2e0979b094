package usage

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/schema"
)

// An Impact is what a candidate would do to the versions in use.
type Impact struct {
	Failed bool `json:"failed"`
	// Breaks names the workloads of the pairs that fail.
	Breaks  []string  `json:"breaks"`
	Checked []Checked `json:"checked"` // newest first
	// Missing lists the versions in use whose text is not at hand. Each fails the check.
	Missing []int `json:"missing,omitempty"`
	// Skipped lists the versions that nobody is known to need.
	Skipped []int   `json:"skipped,omitempty"`
	Usage   *Report `json:"usage"`

	subject *Subject
}

// A Checked version was compared with the candidate in both directions.
type Checked struct {
	Version int     `json:"version"`
	Status  Status  `json:"status"`
	Reason  string  `json:"reason,omitempty"`
	Active  bool    `json:"active,omitempty"`
	Users   []*User `json:"users"`
	Pairs   []Pair  `json:"pairs"`
}

// A Pair is the candidate and one version, in one direction.
type Pair struct {
	Readers compat.Readers `json:"readers"`
	Verdict compat.Outcome `json:"verdict"`
	Refused bool           `json:"registryRefuses"`
	// Required is set if the mode promises this direction. The other one only orders the rollout.
	Required  bool             `json:"required"`
	Failed    bool             `json:"failed"`
	Workloads []string         `json:"workloads"` // who is hurt if it is not safe
	Findings  []compat.Finding `json:"findings"`
}

// A Candidate is a schema that is proposed for a subject.
type Candidate struct {
	Subject string
	Source  schema.Source
	Options compat.Options // with the mode in its one spelling
	// RegistryOnly makes a pair fail by the registry's rules alone.
	RegistryOnly bool
}

// Assess checks a candidate against each version of its subject that is
// needed or active, or may be. The observer may be nil.
func Assess(ctx context.Context, versions *catalog.Catalog, observer Observer, candidate Candidate) (*Impact, error) {
	found, err := Gather(ctx, versions, observer, []string{candidate.Subject})
	if err != nil {
		return nil, err
	}
	impact := &Impact{Breaks: []string{}, Checked: []Checked{}, Usage: &found, subject: found.Subject(candidate.Subject)}
	s := impact.subject
	if s == nil {
		return impact, nil
	}
	// With no metrics asked for, the declarations are all that there is to go by, if there are any.
	byDeclaration := observer == nil && len(s.producers)+len(s.consumers) > 0
	for _, v := range slices.Backward(s.Versions) {
		if !v.Needed() && v.Number != s.Active && (v.Status == Unused || v.Deleted || byDeclaration) {
			impact.Skipped = append(impact.Skipped, v.Number)
			continue
		}
		entry, err := versions.Version(ctx, s.Name, v.Number)
		if catalog.IsNotFound(err) {
			impact.Missing, impact.Failed = append(impact.Missing, v.Number), true
			continue
		} else if err != nil {
			return nil, err
		}
		checked := Checked{Version: v.Number, Status: v.Status, Reason: v.Reason, Active: v.Number == s.Active, Users: v.Users}
		for _, readers := range []compat.Readers{compat.NewReaders, compat.OldReaders} {
			pair, err := candidate.against(entry.Source, readers)
			if err != nil {
				return nil, err
			}
			if pair.Workloads = s.hurt(v, readers); pair.Failed {
				impact.Failed, impact.Breaks = true, sortedSet(append(impact.Breaks, pair.Workloads...))
			}
			checked.Pairs = append(checked.Pairs, pair)
		}
		impact.Checked = append(impact.Checked, checked)
	}
	return impact, nil
}

func (c Candidate) against(older schema.Source, readers compat.Readers) (Pair, error) {
	direction, opposite := compat.Backward, compat.Forward
	if readers == compat.OldReaders {
		direction, opposite = opposite, direction
	}
	options := c.Options
	options.Mode = direction
	result, err := compat.Check(c.Source, []schema.Source{older}, options)
	if err != nil {
		return Pair{}, err
	}
	pair := Pair{
		Readers: readers, Verdict: result.Data.Verdict, Refused: result.Registry.Refuses(), Findings: Reasons(result),
		// NONE promises no order of rollout, so to break nobody takes both directions.
		Required: !strings.HasPrefix(string(c.Options.Mode), string(opposite)),
	}
	pair.Failed = pair.Required && (result.Registry.Fails() || result.Data.Fails() && !c.RegistryOnly)
	return pair, nil
}

// Reasons returns the findings on data, and the registry's unless a witness says more.
func Reasons(result compat.Result) []compat.Finding {
	findings := slices.Clone(result.Data.Findings)
	for _, f := range result.Registry.Findings {
		if result.Data.Verdict != compat.Breaks && !slices.ContainsFunc(findings, func(g compat.Finding) bool { return g.Type == f.Type && g.Path == f.Path }) {
			findings = append(findings, f)
		}
	}
	return findings
}

// hurt returns who suffers if a version and the candidate do not fit. If new
// readers cannot read its data, all its users do. If it cannot read new data,
// those who are built against it do, or who may be.
func (s *Subject) hurt(v *Version, readers compat.Readers) []string {
	var names []string
	if readers == compat.OldReaders {
		names = slices.Concat(s.UndeclaredReaders(), v.Workloads(func(u *User) bool { return u.Role == Reader && u.Declared }))
	}
	if len(names) == 0 {
		names = append([]string{}, v.everybody()...)
	}
	return sortedSet(names)
}

// Required returns the pairs whose direction the mode promises.
func (impact *Impact) Required() (pairs []Pair) {
	for _, checked := range impact.Checked {
		for _, pair := range checked.Pairs {
			if pair.Required {
				pairs = append(pairs, pair)
			}
		}
	}
	return pairs
}

// Has reports whether a required pair has the outcome. A nil impact has none.
func (impact *Impact) Has(outcome compat.Outcome) bool {
	return impact != nil && slices.ContainsFunc(impact.Required(), func(pair Pair) bool { return pair.Verdict == outcome })
}

// Headline is the verdict, with the workloads that would break.
func (impact *Impact) Headline() string {
	switch {
	case len(impact.Breaks) > 0:
		return "fails, and would break " + strings.Join(impact.Breaks, ", ")
	case impact.Failed:
		return "fails"
	case len(impact.Checked) == 0:
		return "there is no version to check against"
	}
	return "passes"
}

// Remarks are sentences on what was not checked, and on what the verdict rests.
func (impact *Impact) Remarks() (remarks []string) {
	for _, number := range impact.Missing {
		remarks = append(remarks, fmt.Sprintf("Version %d, of %s, cannot be checked: the bundles or the registry lack it.",
			number, List(impact.subject.Version(number).everybody())))
	}
	if len(impact.Skipped) > 0 {
		var numbers []string
		for _, number := range slices.Backward(impact.Skipped) {
			numbers = append(numbers, strconv.Itoa(number))
		}
		remarks = append(remarks, fmt.Sprintf("Nobody is known to need version %s.", List(numbers)))
		if readers := impact.subject.UndeclaredReaders(); len(readers) > 0 {
			remarks = append(remarks, fmt.Sprintf("But the own version of %s is not declared.", List(readers)))
		}
	}
	return append(remarks, impact.Usage.footer()...)
}

// Why says why the version was checked.
func (c Checked) Why() string {
	why := string(c.Status)
	if c.Reason != "" {
		why += ": " + c.Reason
	}
	if c.Active {
		return "active; " + why
	}
	return why
}

// String gives the verdict in a line, with those whom it concerns.
func (pair Pair) String() string {
	text, first := "new readers on its data: ", "producers"
	if pair.Readers == compat.OldReaders {
		text, first = "its readers on new data: ", "consumers"
	}
	text += string(pair.Verdict)
	if pair.Refused {
		text += ", and the registry's rules refuse the pair"
	}
	switch {
	case pair.Failed:
		text += "; FAILS"
	case !pair.Required && pair.Verdict != compat.Safe:
		text += "; the mode allows it, but " + first + " must move first"
	default:
		return text
	}
	if len(pair.Workloads) > 0 {
		text += " (" + strings.Join(pair.Workloads, ", ") + ")"
	}
	return text
}
