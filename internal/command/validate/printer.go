// Package validate prints the results of the validate command.
package validate

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/schemacar/schemacar/internal/catalog/documents"
	"github.com/schemacar/schemacar/internal/text/terminal"
)

// A Printer writes each failure as it is found, as text or as part of one JSON object.
type Printer struct {
	Out     io.Writer
	JSON    bool
	started bool
}

// Failure prints an invalid document.
func (p *Printer) Failure(f documents.Failure) error {
	if p.JSON {
		before := ","
		if !p.started {
			before, p.started = `{"failures": [`, true
		}
		text, err := json.Marshal(f)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(p.Out, "%s\n  %s", before, text)
		return err
	}
	place := f.File
	if f.Line > 0 {
		place = fmt.Sprintf("%s:%d", f.File, f.Line)
	}
	for _, finding := range f.Findings {
		if _, err := fmt.Fprintln(p.Out, terminal.Line(fmt.Sprintf("%s: at %s: %s", place, finding.Path, finding.Message))); err != nil {
			return err
		}
	}
	return nil
}

// Finish prints the counts of a run that reached its end.
func (p *Printer) Finish(schemaName string, s documents.Summary) error {
	if p.JSON {
		before := "\n"
		if !p.started {
			before = `{"failures": [`
		}
		rest, err := json.Marshal(struct {
			Schema string `json:"schema"`
			documents.Summary
		}{schemaName, s})
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(p.Out, "%s], %s\n", before, rest[1:])
		return err
	}
	skipped := ""
	if s.Skipped > 0 {
		skipped = fmt.Sprintf(", %d skipped as hidden or neither JSON nor YAML", s.Skipped)
	}
	_, err := fmt.Fprintf(p.Out, "%s: %d valid, %d invalid%s\n", terminal.Line(schemaName), s.Documents-s.Invalid, s.Invalid, skipped)
	return err
}
