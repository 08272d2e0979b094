package compat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/text/github"
	"github.com/schemacar/schemacar/internal/text/terminal"
)

// A Summary is the judgement of a folder.
type Summary struct {
	Passed    bool     `json:"passed"`
	Gate      Gate     `json:"gate"`
	Folder    string   `json:"folder"`
	Against   []string `json:"against"`
	Unchanged int      `json:"unchanged"`
	Schemas   []*Entry `json:"schemas"` // those that changed
}

// A Kind says how a file has changed.
type Kind string

// The kinds.
const (
	Added   Kind = "added"
	Edited  Kind = "edited"
	Renamed Kind = "renamed"
	Imports Kind = "imports" // the file is as it was, but not all that it refers to
	Deleted Kind = "deleted"
)

// An Entry is the judgement of one file.
type Entry struct {
	File    string   `json:"file"`
	Subject string   `json:"subject,omitempty"`
	Change  Kind     `json:"change"`
	From    string   `json:"from,omitempty"`    // the path before a rename
	Through []string `json:"through,omitempty"` // the imports that changed
	Passed  bool     `json:"passed"`
	Error   string   `json:"error,omitempty"`   // why it cannot be read
	Warning string   `json:"warning,omitempty"` // what the report does not say
	Report  *Report  `json:"report,omitempty"`
}

func (e *Entry) pass(warning string, args ...any) {
	e.Passed, e.Warning = true, fmt.Sprintf(warning, args...)
}

// Unreadable reports whether a schema could not be read or parsed.
func (s Summary) Unreadable() bool {
	return slices.ContainsFunc(s.Schemas, func(e *Entry) bool { return e.Error != "" })
}

// told returns the entries in the order to tell them. A break in a file that a
// hundred others import is told once, so those lose their reports and errors.
func (s Summary) told() (entries []Entry) {
	failing := map[string]bool{} // by each file that has been told of
	for _, indirect := range []bool{false, true} {
		for _, e := range s.Schemas {
			if indirect != (e.Change == Imports) {
				continue
			}
			entry, causes := *e, []string{e.File}
			if indirect {
				causes = e.Through
			}
			if slices.ContainsFunc(causes, func(file string) bool {
				fails, told := failing[file]
				return fails || told && e.Passed
			}) {
				entry.Report, entry.Error = nil, ""
			} else if !e.Passed || len(e.Report.findings()) > 0 {
				for _, file := range causes {
					failing[file] = !e.Passed
				}
			}
			entries = append(entries, entry)
		}
	}
	return entries
}

func (r *Report) findings() []compat.Finding {
	if r == nil {
		return nil
	}
	all := slices.Concat(r.Registry.Findings, r.Data.Findings)
	if r.Level != nil {
		all = append(all, r.Level.Findings...)
	}
	return all
}

// Text returns the summary for a person. It is safe to print.
func (s Summary) Text() string {
	var t text
	for _, e := range s.told() {
		if len(e.Report.findings()) > 0 {
			t.WriteString(e.Report.Text() + "\n")
		}
		if problem := cmp.Or(e.Error, e.Warning); problem != "" {
			if !strings.HasPrefix(problem, e.File) {
				problem = e.File + ": " + problem
			}
			t.WriteString(terminal.Lines(problem) + "\n\n")
		}
	}
	return t.String() + s.table()
}

// Annotations returns the summary as GitHub Actions workflow commands.
func (s Summary) Annotations(workspace string) string {
	var out strings.Builder
	for _, e := range s.told() {
		if e.Report != nil {
			out.WriteString(e.Report.annotations(workspace))
		}
		if problem := cmp.Or(e.Error, e.Warning); problem != "" {
			out.WriteString(github.Annotation{Severity: severity(!e.Passed), Title: "schemacar compat", File: e.File, Message: problem}.Command(workspace))
		}
	}
	return out.String() + s.table()
}

// table has a row for each file, and the conclusion. No line starts with a user's text, which GitHub could take for a command.
func (s Summary) table() string {
	var t text
	var rows [][]string
	failed, warned := 0, 0
	for _, e := range s.Schemas {
		outcome := "pass"
		switch {
		case e.Error != "":
			outcome, failed = "ERROR", failed+1
		case !e.Passed:
			outcome, failed = "FAIL", failed+1
		case e.Warning != "" || e.Report.conclusion() != "PASS":
			outcome, warned = "warn", warned+1
		}
		rows = append(rows, []string{outcome, e.File, e.how()})
	}
	t.Table(rows)
	if len(rows) > 0 {
		t.Line("")
	}
	counts := fmt.Sprintf("%d changed since %s, %d unchanged", len(s.Schemas), strings.Join(s.Against, ", "), s.Unchanged)
	switch {
	case failed > 0:
		t.Line("FAIL: %s, %d failed", counts, failed)
	case warned > 0:
		t.Line("PASS: %s, %d with a warning", counts, warned)
	default:
		t.Line("PASS: %s", counts)
	}
	return t.String()
}

func (e *Entry) how() string {
	switch {
	case e.Change == Renamed:
		return "renamed from " + e.From
	case e.Change == Added && e.Report != nil && len(e.Report.Compared) > 0:
		return "added to " + e.Subject
	case e.Change != Imports:
		return string(e.Change)
	case len(e.Through) == 0:
		return "through an import"
	case len(e.Through) == 1:
		return "through " + e.Through[0]
	}
	return fmt.Sprintf("through %s and %d more", e.Through[0], len(e.Through)-1)
}
