package decode

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/internal/text/terminal"
	"github.com/schemacar/schemacar/schema"
)

// A Report is a Result with the versions behind it.
type Report struct {
	Type   schema.Type `json:"type"`
	Writer Origin      `json:"writer"`
	Reader *Origin     `json:"reader,omitempty"`
	*Result
}

// An Origin names a schema. What the catalog does not say is left out.
type Origin struct {
	ID      schema.ID `json:"id,omitempty"`
	GUID    string    `json:"guid,omitempty"`
	Subject string    `json:"subject,omitempty"`
	Version int       `json:"version,omitempty"`
}

func originOf(v schema.Version) Origin {
	if v.Version == 0 {
		v.Subject = "" // it is only a context
	}
	origin := Origin{GUID: v.GUID, Subject: v.Subject, Version: v.Version}
	if v.ID != 0 { // an answer by GUID has none
		origin.ID = v.SchemaID()
	}
	return origin
}

func (o Origin) String() string {
	switch {
	case o.Version != 0:
		return fmt.Sprintf("%s version %d (id %s)", o.Subject, o.Version, o.ID)
	case o.ID != "":
		return Ref{ID: o.ID}.String()
	}
	return Ref{GUID: o.GUID}.String()
}

func (r *Report) versions() string {
	if r.Reader == nil {
		return r.Writer.String()
	}
	return fmt.Sprintf("%s, read as %s", r.Writer, r.Reader)
}

func (r *Report) failure(err error) error {
	return fmt.Errorf("cannot decode the message of %s: %w", r.versions(), err)
}

func (r *Report) heading() string {
	what := string(r.Type)
	if r.Message != "" {
		what += " " + r.Message
	}
	return fmt.Sprintf("%s from %s", what, r.versions())
}

// PrintText prints the value to out, so that it can be piped, and all else to remarks.
func (r *Report) PrintText(out, remarks io.Writer) error {
	if err := printJSON(out, r.Value); err != nil {
		return err
	}
	fmt.Fprintln(remarks, terminal.Line(r.heading()))
	if r.Reader != nil || r.UnknownFields > 0 {
		fmt.Fprintf(remarks, "Unknown fields: %d\n", r.UnknownFields)
	}
	for _, n := range r.Notes {
		fmt.Fprintln(remarks, " ", terminal.Line(n.String()))
	}
	return nil
}

// PrintJSON prints the whole report.
func (r *Report) PrintJSON(out io.Writer) error {
	text, err := jsonReport{Report: r}.marshal()
	if err != nil {
		return err
	}
	return printJSON(out, text)
}

// A jsonReport is what --json prints. Only a message of a stream has more than the Report.
type jsonReport struct {
	*Place
	*Report
	Null  bool   `json:"null,omitempty"`
	Error string `json:"error,omitempty"`
}

func (j jsonReport) marshal() ([]byte, error) {
	// Only the rest goes through the tree, which makes its text safe to print.
	// The value is safe already, and may be as deep as a tree can be.
	var value json.RawMessage
	if j.Report != nil {
		rest := *j.Result
		value, rest.Value = rest.Value, nil
		j.Report = &Report{j.Type, j.Writer, j.Reader, &rest}
	}
	text, err := json.Marshal(j)
	if err != nil {
		return nil, err
	}
	tree, err := jsontree.Read(string(text))
	if err != nil {
		return nil, err
	}
	if j.Report != nil {
		tree.Get("value").Text = string(value)
	}
	return tree.Append(nil), nil
}

// maxIndented bounds the text that is indented, which multiplies its size by up to twice its depth.
const maxIndented = 64 << 10

func printJSON(out io.Writer, text []byte) error {
	var indented bytes.Buffer
	if len(text) <= maxIndented && json.Indent(&indented, text, "", "  ") == nil {
		text = indented.Bytes()
	}
	_, err := out.Write(append(text, '\n'))
	return err
}
