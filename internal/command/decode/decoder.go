package decode

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/schema"
)

// A Query says how messages are to be read.
type Query struct {
	Subject string // optional; it selects the context, and the subject of As
	As      int    // a version of the subject, or 0
	Message string
}

var errNoSubject = errors.New("the schema's subject is not known, so --as needs --subject")

// IsBadInput reports whether a Decoder's error is the fault of the message or of the query.
func IsBadInput(err error) bool {
	_, malformed := errors.AsType[MalformedError](err)
	return malformed || errors.Is(err, errNoSubject)
}

const (
	maxReadings = 256
	// retryAfter keeps a stream from waiting for a registry that is down with every message.
	retryAfter = 30 * time.Second
)

// A Decoder reads messages by the schemas of a catalog, which it fetches and parses once.
type Decoder struct {
	versions *catalog.Catalog
	query    Query
	readings map[Ref]reading
}

// A reading is how the messages of one schema are read, or why they cannot be.
type reading struct {
	report Report // with no Result
	read   readFunc
	err    error
	made   time.Time
}

// NewDecoder returns a decoder, which is for one goroutine.
func NewDecoder(versions *catalog.Catalog, q Query) *Decoder {
	return &Decoder{versions: versions, query: q, readings: map[Ref]reading{}}
}

// Decode finds the schema that the message names, and no other, and decodes it.
func (d *Decoder) Decode(ctx context.Context, frame Frame) (_ *Report, err error) {
	r, ok := d.readings[frame.Ref]
	if !ok || r.err != nil && time.Since(r.made) > retryAfter {
		if len(d.readings) == maxReadings {
			clear(d.readings)
		}
		r.report, r.read, r.err = d.lookUp(ctx, frame.Ref)
		r.made = time.Now()
		d.readings[frame.Ref] = r
	}
	if r.err != nil {
		return nil, r.err
	}
	report := r.report
	if report.Result, err = r.read(frame); err != nil {
		return nil, report.failure(err)
	}
	return &report, nil
}

func (d *Decoder) lookUp(ctx context.Context, ref Ref) (report Report, read readFunc, err error) {
	writer, err := d.find(ctx, ref)
	if catalog.IsNotFound(err) {
		return report, nil, fmt.Errorf("%s is unknown, and no other schema is tried in its place: %w", ref, err)
	} else if err != nil {
		return report, nil, fmt.Errorf("look up %s: %w", ref, err)
	}
	report = Report{Type: writer.Version.Language(), Writer: originOf(writer.Version)}
	by := schemas{api: d.versions.API(), writer: writer.Source, message: d.query.Message}
	subject := subjectOf(report.Writer, d.query.Subject)
	if d.query.As != 0 {
		if subject == "" {
			return report, nil, errNoSubject
		}
		reader, err := d.versions.Version(ctx, subject, d.query.As)
		if err != nil {
			return report, nil, fmt.Errorf("look up version %d of %s: %w", d.query.As, subject, err)
		}
		report.Reader, by.reader = new(originOf(reader.Version)), &reader.Source
	}
	if report.Type == schema.JSON && d.versions.Set() != nil && subject != "" { // only a bundle can set a dialect
		settings, err := d.versions.Settings(ctx, subject)
		if err != nil {
			return report, nil, err
		}
		by.options = settings.Fill(compat.Options{})
	}
	if read, err = by.parse(); err != nil {
		return report, nil, report.failure(err)
	}
	return report, read, nil
}

func (d *Decoder) find(ctx context.Context, ref Ref) (catalog.Entry, error) {
	if ref.GUID != "" {
		return d.versions.ByGUID(ctx, ref.GUID)
	}
	return d.versions.ByID(ctx, ref.ID, d.query.Subject)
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
