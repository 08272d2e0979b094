package decode

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/internal/text/terminal"
	"github.com/schemacar/schemacar/schema"
)

// A Query asks for a message to be read by the schemas of a catalog.
type Query struct {
	Frame   Frame
	Subject string // optional; it selects the context, and the subject of As
	As      int    // a version of the subject, or 0
	Message string
}

// ErrNoSubject means that a Query has As, and nothing says of which subject.
var ErrNoSubject = errors.New("the schema's subject is not known, so --as needs --subject")

// A Report is a Result with the versions behind it.
type Report struct {
	Type   schema.Type `json:"type"`
	Writer Origin      `json:"writer"`
	Reader *Origin     `json:"reader,omitempty"`
	*Result
}

// An Origin names a schema. What the catalog does not say is left out.
type Origin struct {
	ID      int    `json:"id,omitempty"`
	GUID    string `json:"guid,omitempty"`
	Subject string `json:"subject,omitempty"`
	Version int    `json:"version,omitempty"`
}

func originOf(v schema.Version) Origin {
	if v.Version == 0 {
		v.Subject = "" // it is only a context
	}
	return Origin{v.ID, v.GUID, v.Subject, v.Version}
}

func (o Origin) String() string {
	switch {
	case o.Version != 0:
		return fmt.Sprintf("%s version %d (id %d)", o.Subject, o.Version, o.ID)
	case o.ID != 0:
		return Ref{ID: o.ID}.String()
	}
	return Ref{GUID: o.GUID}.String()
}

// Run finds the schema that the message names, and no other, and decodes it.
func Run(ctx context.Context, versions *catalog.Catalog, q Query) (*Report, error) {
	writer, err := find(ctx, versions, q)
	if catalog.IsNotFound(err) {
		return nil, fmt.Errorf("%s is unknown, and no other schema is tried in its place: %w", q.Frame.Ref, err)
	} else if err != nil {
		return nil, fmt.Errorf("look up %s: %w", q.Frame.Ref, err)
	}
	report := &Report{Type: writer.Version.Language(), Writer: originOf(writer.Version)}
	request := Request{Frame: q.Frame, Writer: writer.Source, Message: q.Message}
	subject := subjectOf(report.Writer, q.Subject)
	if q.As != 0 {
		if subject == "" {
			return nil, ErrNoSubject
		}
		reader, err := versions.Version(ctx, subject, q.As)
		if err != nil {
			return nil, fmt.Errorf("look up version %d of %s: %w", q.As, subject, err)
		}
		report.Reader, request.Reader = new(originOf(reader.Version)), &reader.Source
	}
	if report.Type == schema.JSON && versions.Set() != nil && subject != "" { // only a bundle can set a dialect
		settings, err := versions.Settings(ctx, subject)
		if err != nil {
			return nil, err
		}
		request.Options = settings.Fill(compat.Options{})
	}
	if report.Result, err = Decode(request); err != nil {
		return nil, fmt.Errorf("cannot decode the message of %s: %w", report.versions(), err)
	}
	return report, nil
}

func find(ctx context.Context, versions *catalog.Catalog, q Query) (catalog.Entry, error) {
	if q.Frame.Ref.GUID != "" {
		return versions.ByGUID(ctx, q.Frame.Ref.GUID)
	}
	return versions.ByID(ctx, q.Frame.Ref.ID, q.Subject)
}

// subjectOf prefers the subject that was asked for, in the context where it was found.
func subjectOf(writer Origin, asked string) string {
	if _, name := schema.SplitSubject(asked); name == "" {
		return writer.Subject
	}
	if _, name := schema.SplitSubject(writer.Subject); name == asked {
		return writer.Subject
	}
	return asked
}

func (r *Report) versions() string {
	if r.Reader == nil {
		return r.Writer.String()
	}
	return fmt.Sprintf("%s, read as %s", r.Writer, r.Reader)
}

// PrintText prints the value to out, so that it can be piped, and all else to remarks.
func (r *Report) PrintText(out, remarks io.Writer) error {
	if err := printJSON(out, r.Value); err != nil {
		return err
	}
	what := string(r.Type)
	if r.Message != "" {
		what += " " + r.Message
	}
	fmt.Fprintln(remarks, terminal.Line(fmt.Sprintf("%s from %s", what, r.versions())))
	if r.Reader != nil || r.UnknownFields > 0 {
		fmt.Fprintf(remarks, "Unknown fields: %d\n", r.UnknownFields)
	}
	for _, n := range r.Notes {
		line := fmt.Sprintf("  %s: %s", n.Kind, n.Where)
		if n.Detail != "" {
			line += ": " + n.Detail
		}
		if n.Count > 1 {
			line += fmt.Sprintf(" (%d times)", n.Count)
		}
		fmt.Fprintln(remarks, terminal.Line(line))
	}
	return nil
}

// PrintJSON prints the whole report.
func (r *Report) PrintJSON(out io.Writer) error {
	// Only the rest goes through the tree, which makes its text safe to print.
	// The value is safe already, and may be as deep as a tree can be.
	rest := *r.Result
	rest.Value = nil
	text, err := json.Marshal(Report{r.Type, r.Writer, r.Reader, &rest})
	if err != nil {
		return err
	}
	report, err := jsontree.Read(string(text))
	if err != nil {
		return err
	}
	report.Get("value").Text = string(r.Value)
	return printJSON(out, report.Append(nil))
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
