package report

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/command/usage"
	"github.com/schemacar/schemacar/internal/text/terminal"
)

// maxLine is how many characters of a schema's line the page and the Markdown show.
const maxLine = 1000

// A Text is a version's schema. It has neither the metadata nor the rules, which may be sensitive.
type Text struct {
	Version int     `json:"version"`
	Schema  string  `json:"schema,omitempty"` // as it is stored
	Change  *Change `json:"change,omitempty"`
	// Problem says why there is no schema.
	Problem string `json:"problem,omitempty"`

	Lines []string `json:"-"`
}

// text returns nil for a version that the bundles or the registry lack. A report holds no texts: the
// catalog has them all in memory by now, and each is laid out for the moment in which it is written.
func (r *Report) text(ctx context.Context, c *Contract, v *usage.Version) *Text {
	if !c.has(v) {
		return nil
	}
	entry, err := r.versions.Version(ctx, c.Name, v.Number)
	if err != nil {
		return &Text{Version: v.Number, Problem: err.Error()}
	}
	t := &Text{Version: v.Number, Schema: entry.Source.Text, Lines: layOut(entry.Source)}
	for _, before := range slices.Backward(c.Versions[:slices.Index(c.Versions, v)]) {
		if !c.has(before) {
			continue
		}
		if old, err := r.versions.Version(ctx, c.Name, before.Number); err == nil {
			t.Change = newChange(before.Number, append(layOut(old.Source), referenceLines(before)...), slices.Concat(t.Lines, referenceLines(v)))
			break
		}
	}
	return t
}

func (c *Contract) has(v *usage.Version) bool {
	return v.Type != "" || slices.Contains(c.Compared, v.Number)
}

// referenceLines lets a diff show a version that differs only in what it refers to.
func referenceLines(v *usage.Version) (lines []string) {
	for _, ref := range v.References {
		lines = append(lines, fmt.Sprintf("(refers to %s v%d)", ref.Subject, ref.Version))
	}
	slices.Sort(lines)
	return lines
}

// shownLine has no character that could hide another.
func shownLine(line string) string {
	if start := fmt.Sprintf("%.*s", maxLine, line); len(start) < len(line) {
		line = start + "… (cut)"
	}
	return terminal.Line(line)
}

// shownLines returns the first lines, and says how many more there are.
func shownLines(lines []string, most int) string {
	var shown []string
	for _, line := range lines[:min(len(lines), most)] {
		shown = append(shown, shownLine(line))
	}
	if len(lines) > most {
		shown = append(shown, moreLines(len(lines)-most))
	}
	return strings.Join(shown, "\n")
}

func moreLines(count int) string {
	return "… and " + usage.Count(count, "more line") + ", which --json has"
}
