package report

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"

	"github.com/schemacar/schemacar/internal/text/terminal"
)

// WriteJSON writes the report as one object, a contract at a time.
func (r *Report) WriteJSON(ctx context.Context, w io.Writer) error {
	var part bytes.Buffer
	encoder := json.NewEncoder(terminal.JSON(&part))
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(Report{Breaks: r.Breaks, Origin: r.Origin, Report: r.Report, Contracts: []*Contract{}}); err != nil {
		return err
	}
	encoder.SetIndent("    ", "  ")
	for i, c := range r.Contracts {
		if i == 0 {
			part.Truncate(bytes.LastIndexByte(part.Bytes(), ']')) // the contracts are the last member
		} else {
			part.WriteString(",")
		}
		part.WriteString("\n    ")
		whole := c.Unpacked()
		whole.Texts = []*Text{}
		for _, v := range c.Versions {
			if t := r.text(ctx, c, v); t != nil {
				whole.Texts = append(whole.Texts, t)
			}
		}
		if err := cmp.Or(ctx.Err(), encoder.Encode(whole)); err != nil {
			return err
		}
		if _, err := w.Write(bytes.TrimSuffix(part.Bytes(), []byte("\n"))); err != nil {
			return err
		}
		part.Reset()
	}
	if len(r.Contracts) > 0 {
		part.WriteString("\n  ]\n}\n")
	}
	_, err := part.WriteTo(w)
	return err
}
