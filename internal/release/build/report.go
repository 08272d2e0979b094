package build

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/text/github"
	"github.com/schemacar/schemacar/internal/text/terminal"
	"github.com/schemacar/schemacar/schema"
)

// A Report is the outcome of the checks. No list is nil.
type Report struct {
	Passed   bool   `json:"passed"`
	Name     string `json:"name"`
	Registry string `json:"registry"`
	Versions int    `json:"versions"` // how many were checked
	// Changes is what a build would do, in its order. It is empty unless the checks passed.
	Changes  []Change  `json:"changes"`
	Problems []Problem `json:"problems"`
	Warnings []Problem `json:"warnings"`
}

// An Action is what a build does with a version that is not yet locked for its registry.
type Action string

// The actions.
const (
	Add      Action = "add"      // under a local ID
	Register Action = "register" // and lock the ID that the registry gives
	Lock     Action = "lock"     // the ID that the registry already has for it
)

// A Change is one step of a build.
type Change struct {
	Action  Action    `json:"action"`
	Subject string    `json:"subject"`
	Version int       `json:"version"`
	ID      schema.ID `json:"id,omitempty"`
	File    string    `json:"file"`
	// Unlisted marks a file that no manifest has, and that an import leads to.
	Unlisted   bool               `json:"unlisted,omitempty"`
	References []schema.Reference `json:"references,omitempty"`
}

func (c Change) text() string {
	text := fmt.Sprintf("%s version %d of subject %q", c.Action, c.Version, c.Subject)
	if c.ID != "" {
		text += fmt.Sprintf(" with id %s", c.ID)
	}
	text += ", from " + c.File
	if c.Unlisted {
		text += ", which is imported and not listed"
	}
	for _, r := range c.References {
		text += fmt.Sprintf("\n  %s is version %d of subject %q", r.Name, r.Version, r.Subject)
	}
	return text
}

func (b *builder) report() Report {
	r := Report{Name: b.manifest.Name, Registry: b.Registry, Versions: len(b.ordered), Changes: []Change{}, Problems: []Problem{}, Warnings: []Problem{}}
	for v := range b.all {
		r.Problems, r.Warnings = append(r.Problems, v.problems...), append(r.Warnings, v.warnings...)
	}
	r.Problems = append(r.Problems, b.problems...)
	r.Passed = len(r.Problems) == 0
	return r
}

// Unreadable reports whether some input could not be read, as opposed to failing a check.
func (r Report) Unreadable() bool { return slices.ContainsFunc(r.Problems, isInvalid) }

func (r Report) err() error {
	var all []error
	for _, p := range r.Problems {
		all = append(all, errors.New(p.text()))
	}
	if r.Unreadable() {
		return InputError{errors.Join(all...)}
	}
	return errors.Join(all...)
}

// Text returns the report for a terminal.
func (r Report) Text() string {
	var text strings.Builder
	for _, c := range r.Changes {
		text.WriteString(c.text() + "\n")
	}
	for _, p := range r.Warnings {
		text.WriteString("warning: " + p.text() + "\n")
	}
	for _, p := range r.Problems {
		text.WriteString("error: " + p.text() + "\n")
	}
	return terminal.Lines(text.String() + r.conclusion())
}

func (r Report) conclusion() string {
	if !r.Passed {
		return fmt.Sprintf("Failed: %s. Nothing was written.\n", english.Plural(len(r.Problems), "problem", ""))
	}
	return fmt.Sprintf("Passed: %s, and %s to make for registry %q. Nothing was written.\n",
		english.Plural(r.Versions, "version", ""), english.Plural(len(r.Changes), "change", ""), r.Registry)
}

// Annotations returns the report as GitHub Actions workflow commands. A finding is
// shown in its schema's file, and the rest at the version's line of the manifest.
func (r Report) Annotations(workspace string) string {
	var text strings.Builder
	add := func(severity string, p Problem) {
		title := strings.TrimSpace("schemacar " + string(p.Kind))
		if len(p.Findings) == 0 {
			text.WriteString(github.Annotation{Severity: severity, Title: title, File: p.Manifest, Line: p.Line, Message: p.Message}.Command(workspace))
		}
		for _, f := range p.Findings {
			a := github.Annotation{Severity: severity, Title: title, File: f.File, Line: f.Line}
			if _, err := os.Stat(f.File); err != nil {
				a.File, a.Line = p.Manifest, p.Line
			}
			if f.Excused() {
				a.Severity = "notice"
			}
			f.File = ""
			a.Message = p.Message + ": " + f.String()
			text.WriteString(a.Command(workspace))
		}
	}
	for _, p := range r.Problems {
		add("error", p)
	}
	for _, p := range r.Warnings {
		add("warning", p)
	}
	for _, c := range r.Changes {
		text.WriteString(github.Annotation{Severity: "notice", Title: "schemacar " + string(c.Action), File: c.File, Message: c.text()}.Command(workspace))
	}
	return text.String() + r.conclusion()
}

// changes lists the versions that the build adds to the lock.
func (b *builder) changes() []Change {
	changes := []Change{}
	for _, v := range b.ordered {
		if v.action != "" {
			changes = append(changes, Change{v.action, v.subject.Name, v.number(), v.entry.ID, v.path, v.subject.unlisted, v.references})
		}
	}
	return changes
}

// Unloadable returns the report on a manifest that cannot be read.
func Unloadable(err error) Report {
	p := Problem{Kind: Invalid, Message: err.Error()}
	if placed, ok := errors.AsType[*manifest.Error](err); ok {
		p.Manifest, p.Line, p.Message = placed.At.File, placed.At.Line, placed.Err.Error()
	}
	return Report{Changes: []Change{}, Problems: []Problem{p}, Warnings: []Problem{}}
}
