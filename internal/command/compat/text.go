package compat

import (
	"fmt"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/text/terminal"
)

// Text returns the report for a person. It is safe to print.
func (r Report) Text() string {
	var t text
	switch {
	case len(r.Compared) > 0:
		t.Line("%s against %s, %s", r.Candidate, strings.Join(r.Compared, ", "), r.Mode)
	case len(r.LeftOut) > 0:
		t.Line("%s is valid, and mode %s compares nothing", r.Candidate, r.Mode)
	default:
		t.Line("%s has no older version to compare with", r.Candidate)
	}
	if len(r.Compared) > 0 {
		t.section("Registry: "+registryWord(r.Registry), r.Registry.Findings)
		t.section("Data: "+string(r.Data.Verdict), r.Data.Findings)
		if r.Level != nil && len(r.Level.Findings) > 0 {
			t.section("Level "+r.Level.Name+": fails", r.Level.Findings)
		} else if r.Level != nil {
			t.section("Level "+r.Level.Name+": passes", nil)
		}
	}
	if other := r.OtherDirection; other != nil {
		findings := other.Data.Findings
		if len(findings) == 0 {
			findings = other.Registry.Findings
		}
		t.section(fmt.Sprintf("The other direction (%s, not required): the registry %s; data: %s", other.Mode, registryWord(other.Registry), other.Data.Verdict), nil)
		if r.Passed { // beside a failure, its mirror image is only noise
			t.findings(findings)
		}
	}
	if r.InUse != nil {
		t.inUse(r)
	}
	t.Line("")
	if len(r.LeftOut) > 0 {
		t.Line("Left out by %s: %s", r.Mode, strings.Join(r.LeftOut, ", "))
	}
	for _, note := range r.Notes {
		t.Line("Note: %s.", note)
	}
	t.Line("%s", r.conclusion())
	return t.String()
}

func registryWord(v compat.RegistryVerdict) string {
	switch {
	case v.Compatible:
		return "accepts"
	case v.Unknown:
		return "may or may not accept"
	}
	return "refuses"
}

func (r Report) conclusion() string {
	switch {
	case !r.Passed && r.Data.Verdict != compat.Breaks && !r.Registry.Refuses() && (r.Registry.Fails() || r.Data.Fails()):
		return "FAIL: the check stopped at its limit, so it cannot rule out a break"
	case !r.Passed:
		return "FAIL"
	case r.Failed() || r.InUse.Has(compat.Breaks):
		return "PASS, but only because the gate is the registry's verdict"
	case r.Registry.Unknown || r.Data.Verdict == compat.Unknown && !r.onlyExcused() || r.InUse.Has(compat.Unknown):
		return "PASS, but the data is not proved safe"
	}
	return "PASS"
}

// onlyExcused reports whether all that the data verdict found is what --lenient allows.
func (r Report) onlyExcused() bool {
	return len(r.Data.Findings) > 0 && !slices.ContainsFunc(r.Data.Findings, func(f compat.Finding) bool { return !f.Excused() })
}

type text struct{ terminal.Page }

func (t *text) section(heading string, findings []compat.Finding) {
	t.Line("")
	t.Line("%s", heading)
	t.findings(findings)
}

func (t *text) findings(findings []compat.Finding) {
	const maxShown = 100
	for i, f := range findings {
		if i == maxShown {
			t.Line("  and %d more, which --json lists", len(findings)-i)
			return
		}
		// One line as String gives it is too long to read with a witness and a fix.
		witness, fix := f.Witness, f.Fix
		f.Witness, f.Fix = nil, ""
		t.Line("  %s", f)
		if witness != nil {
			t.Line("    witness: %s", witness)
		}
		if fix != "" {
			t.Line("    fix: %s", fix)
		}
	}
}
