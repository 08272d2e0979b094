package compat

import (
	"context"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/command/usage"
)

// JudgeInUse adds to a report what the change does to the versions in use. The observer may be nil.
func (c *Change) JudgeInUse(ctx context.Context, r *Report, versions *catalog.Catalog, observer usage.Observer, subject string) (err error) {
	if len(c.Older) > 0 {
		subject = c.Older[0].Subject // an alias has no users of its own
	}
	candidate := usage.Candidate{Subject: subject, Source: c.Candidate, Options: c.Options, RegistryOnly: r.Gate == GateRegistry}
	candidate.Options.Mode = r.Mode
	if r.InUse, err = usage.Assess(ctx, versions, observer, candidate); err != nil {
		return err
	}
	r.Passed = r.Passed && !r.InUse.Failed
	return nil
}

func (t *text) inUse(r Report) {
	t.Line("")
	t.Line("In use: %s", r.InUse.Headline())
	for _, checked := range r.InUse.Checked {
		t.Line("  version %d (%s)", checked.Version, checked.Why())
		for _, user := range checked.Users {
			t.Line("    %s", user)
		}
		failed := slices.ContainsFunc(checked.Pairs, func(pair usage.Pair) bool { return pair.Failed })
		for _, pair := range checked.Pairs {
			if failed && !pair.Required { // beside a failure, no order of rollout helps
				continue
			}
			t.Line("    %s", pair)
			var findings text
			findings.findings(r.unsaid(pair))
			for line := range strings.Lines(findings.String()) {
				t.WriteString("    " + line)
			}
		}
	}
	for _, remark := range r.InUse.Remarks() {
		t.Line("  %s", remark)
	}
}

// unsaid returns those findings of a required pair that the rest of the report lacks.
func (r Report) unsaid(pair usage.Pair) []compat.Finding {
	said := slices.Concat(r.Registry.Findings, r.Data.Findings)
	return slices.DeleteFunc(slices.Clone(pair.Findings), func(f compat.Finding) bool {
		return !pair.Required || slices.ContainsFunc(said, func(g compat.Finding) bool {
			return f.Type == g.Type && f.Path == g.Path && f.Message == g.Message && f.Readers == g.Readers
		})
	})
}
