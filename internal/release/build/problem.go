package build

import (
	"fmt"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog/manifest"
)

// A Kind says why a version cannot be released.
type Kind string

// The kinds.
const (
	Invalid      Kind = "invalid"      // it cannot be read, or something that it refers to cannot
	Changed      Kind = "changed"      // since it was locked
	Incompatible Kind = "incompatible" // with an earlier version, or the same as one
	Example      Kind = "example"      // one has the wrong outcome
	Refused      Kind = "refused"      // for its metadata or rules, or for what the registry has or says
)

// A Problem is something wrong with a version or a subject. A warning has no kind, and may have only a message.
type Problem struct {
	Kind    Kind   `json:"kind,omitempty"`
	Subject string `json:"subject,omitempty"`
	Version int    `json:"version,omitempty"`
	File    string `json:"file,omitempty"` // the schema's
	// Manifest and Line say where the version is listed, or for an unlisted file, the one that imports it.
	Manifest string           `json:"manifest,omitempty"`
	Line     int              `json:"line,omitempty"`
	Message  string           `json:"message"`
	Findings []compat.Finding `json:"findings,omitempty"`
}

func (p Problem) text() string {
	var text strings.Builder
	if p.Manifest != "" {
		fmt.Fprintf(&text, "%s: ", manifest.Place{File: p.Manifest, Line: p.Line})
	}
	text.WriteString(p.Message)
	if len(p.Findings) > 0 {
		text.WriteString(":")
	}
	for _, finding := range p.Findings {
		text.WriteString("\n  " + finding.String())
	}
	return text.String()
}

func (v *version) problem(findings []compat.Finding, kind Kind, message string) Problem {
	return Problem{kind, v.subject.Name, v.number(), v.path, v.At.File, v.At.Line, message, findings}
}

func (v *version) fail(kind Kind, format string, args ...any) { v.failFor(nil, kind, format, args...) }

func (v *version) failFor(findings []compat.Finding, kind Kind, format string, args ...any) {
	v.problems = append(v.problems, v.problem(findings, kind, fmt.Sprintf(format, args...)))
}

// failWith fails a version that has no fault of its own, if its import is invalid.
func (v *version) failWith(imported *version) {
	if imported.invalid() && !v.failed() {
		v.fail(Invalid, "%v refers to %s, which cannot be built", v, imported.path)
	}
}

func (v *version) warn(findings []compat.Finding, format string, args ...any) {
	v.warnings = append(v.warnings, v.problem(findings, "", fmt.Sprintf(format, args...)))
}

// refuseAlias takes a format for the subject's name and its target's.
func (b *builder) refuseAlias(s *subject, format string) {
	b.problems = append(b.problems, Problem{Kind: Refused, Subject: s.Name, Manifest: s.At.File, Line: s.At.Line, Message: fmt.Sprintf(format, s.Name, s.Alias)})
}

// blame places an error that ends the whole run.
func (v *version) blame(err error) error { return v.At.Errorf("%v: %w", v, err) }

func (v *version) failed() bool  { return len(v.problems) > 0 }
func (v *version) invalid() bool { return slices.ContainsFunc(v.problems, isInvalid) }
func isInvalid(p Problem) bool   { return p.Kind == Invalid }

func (p *project) failed() bool { return slices.ContainsFunc(p.ordered, (*version).failed) }
