package usage

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/schema"
)

// An Impact is what a candidate would do to the versions in use.
type Impact struct {
	Failed bool `json:"failed"`
	// Breaks names the workloads of the pairs that fail.
	Breaks []string `json:"breaks"`
	Pairs  []Pair   `json:"pairs"`
	// Missing lists the versions in use whose text is not at hand. Each fails the check.
	Missing []int `json:"missing,omitempty"`
	// Skipped lists the versions that nobody is known to need.
	Skipped []int   `json:"skipped,omitempty"`
	Usage   *Report `json:"usage"`

	subject *Subject
}

// A Pair is the candidate and one version, in one direction.
type Pair struct {
	Version int            `json:"version"`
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
	impact := &Impact{Breaks: []string{}, Pairs: []Pair{}, Usage: &found, subject: found.Subject(candidate.Subject)}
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
		for _, readers := range []compat.Readers{compat.NewReaders, compat.OldReaders} {
			pair, err := candidate.against(entry.Source, readers)
			if err != nil {
				return nil, err
			}
			if pair.Workloads = s.hurt(v, readers); pair.Failed {
				impact.Failed, impact.Breaks = true, sortedSet(append(impact.Breaks, pair.Workloads...))
			}
			impact.Pairs = append(impact.Pairs, pair)
		}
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
		Version: older.Version, Readers: readers, Verdict: result.Data.Verdict, Refused: result.Registry.Refuses(), Findings: Reasons(result),
		// NONE promises no order of rollout, so to break nobody takes both directions.
		Required: !strings.HasPrefix(string(c.Options.Mode), string(opposite)),
	}
	pair.Failed = pair.Required && (pair.Refused || pair.Verdict == compat.Breaks && !c.RegistryOnly)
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
	names := []string{}
	if readers == compat.OldReaders {
		names = slices.Concat(names, s.UndeclaredReaders(), v.Workloads(func(u *User) bool { return u.Role == Reader && u.Declared }))
	}
	if len(names) == 0 {
		names = append([]string{}, v.Workloads(func(*User) bool { return true })...)
	}
	return sortedSet(names)
}

// Text returns the verdict on each version, safe to print.
func (impact *Impact) Text() string {
	var p page
	switch {
	case len(impact.Breaks) > 0:
		p.line("In use: FAILS, and would break %s", strings.Join(impact.Breaks, ", "))
	case impact.Failed:
		p.line("In use: FAILS")
	case len(impact.Pairs) == 0:
		p.line("In use: there is no version to check against")
	default:
		p.line("In use: passes")
	}
	for pairs := range slices.Chunk(impact.Pairs, 2) {
		v := impact.subject.Version(pairs[0].Version)
		if v.Reason != "" {
			p.line("  version %d (%s: %s)", v.Number, v.Status, v.Reason)
		} else {
			p.line("  version %d (%s)", v.Number, strings.Join(append(impact.Usage.Marks(impact.subject, v), string(v.Status)), ", "))
		}
		for _, u := range v.Users {
			p.line("    %s", u)
		}
		for _, pair := range pairs {
			p.line("    %s", pair.summary())
			for _, f := range pair.Findings {
				p.line("      %s", f)
			}
		}
	}
	for _, number := range impact.Missing {
		p.line("  version %d cannot be checked: the bundles or the registry lack it", number)
		for _, u := range impact.subject.Version(number).Users {
			p.line("    %s", u)
		}
	}
	if len(impact.Skipped) > 0 {
		p.line("  not checked, as nobody is known to need them: versions %s", strings.Trim(fmt.Sprint(impact.Skipped), "[]"))
	}
	if impact.subject != nil && len(impact.subject.UndeclaredReaders()) > 0 {
		p.line("  own version unknown, and so perhaps not checked: %s", List(impact.subject.UndeclaredReaders()))
	}
	impact.Usage.footer(&p)
	return p.String()
}

func (pair Pair) summary() string {
	text := "new readers on its data: " + string(pair.Verdict)
	first := "its producers"
	if pair.Readers == compat.OldReaders {
		text, first = "its readers on new data: "+string(pair.Verdict), "its consumers"
	}
	if pair.Refused {
		text += ", refused by the registry's rules"
	}
	switch {
	case pair.Failed && len(pair.Workloads) > 0:
		text += "; FAILS for " + strings.Join(pair.Workloads, ", ")
	case pair.Failed:
		text += "; FAILS"
	case !pair.Required && pair.Verdict != compat.Safe:
		text += "; the mode allows that, if " + first + " move first"
		if len(pair.Workloads) > 0 {
			text += " (it concerns " + List(pair.Workloads) + ")"
		}
	}
	return text
}
