package change

import (
	"context"
	"strings"

	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/usage"
)

// JudgeInUse adds to a report what the change does to the versions in use. The observer may be nil.
func (c *Change) JudgeInUse(ctx context.Context, r *Report, versions *catalog.Catalog, observer usage.Observer, subject string) (err error) {
	candidate := usage.Candidate{Subject: subject, Source: c.Candidate, Options: c.Options, RegistryOnly: r.Gate == GateRegistry}
	candidate.Options.Mode = r.Mode
	if r.InUse, err = usage.Assess(ctx, versions, observer, candidate); err != nil {
		return err
	}
	r.Passed = r.Passed && !r.InUse.Failed
	return nil
}

func (t *text) inUse(impact *usage.Impact) {
	t.line("")
	t.line("In use: %s", impact.Headline())
	for _, checked := range impact.Checked {
		t.line("  version %d (%s)", checked.Version, checked.Why())
		for _, user := range checked.Users {
			t.line("    %s", user)
		}
		for _, pair := range checked.Pairs {
			t.line("    %s", pair)
			if pair.Required {
				var findings text
				findings.findings(pair.Findings)
				for line := range strings.Lines(findings.String()) {
					t.WriteString("    " + line)
				}
			}
		}
	}
	for _, remark := range impact.Remarks() {
		t.line("  %s", remark)
	}
}
