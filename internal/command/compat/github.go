package compat

import (
	"os"
	"strings"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/text/github"
	"github.com/schemacar/schemacar/internal/text/terminal"
)

// Annotations returns the report as GitHub Actions workflow commands: an error
// for what fails the change, a warning for any other finding. GitHub finds a
// file by its path below workspace, which may be empty.
func (r Report) Annotations(workspace string) string {
	return r.annotations(workspace) + r.conclusion() + "\n"
}

func (r Report) annotations(workspace string) string {
	var out strings.Builder
	annotate := func(severity, title, file string, line int, message string) {
		if _, err := os.Stat(file); err != nil {
			file, line = r.Candidate, 0
		}
		out.WriteString(github.Annotation{Severity: severity, Title: title, File: file, Line: line, Message: terminal.Line(message)}.Command(workspace))
	}
	add := func(verdict string, findings []compat.Finding, fails func(compat.Finding) bool) {
		for _, f := range findings {
			severity, file, line := severity(fails(f)), f.File, f.Line
			if f.Excused() {
				severity = "notice"
			}
			f.File = ""
			annotate(severity, verdict+" "+f.Type, file, line, f.String())
		}
	}
	add("Registry", r.Registry.Findings, func(compat.Finding) bool { return r.Registry.Fails() })
	add("Data", r.Data.Findings, func(f compat.Finding) bool {
		return r.Gate != GateRegistry && (r.Data.Verdict == compat.Breaks && f.Witness != nil || f.Stopped())
	})
	if r.Level != nil {
		add("Level "+r.Level.Name, r.Level.Findings, func(compat.Finding) bool { return r.Gate != GateRegistry })
	}
	if r.InUse != nil {
		for _, pair := range r.InUse.Required() {
			add("In use", r.unsaid(pair), func(compat.Finding) bool { return pair.Failed })
		}
		severity := "notice"
		if r.InUse.Failed {
			severity = "error"
		}
		annotate(severity, "In use", r.Candidate, 0, r.InUse.Headline()+". "+strings.Join(r.InUse.Remarks(), " "))
	}
	for _, note := range r.Notes {
		annotate("notice", "schemacar compat", r.Candidate, 0, note)
	}
	return out.String()
}

func severity(fails bool) string {
	if fails {
		return "error"
	}
	return "warning"
}
