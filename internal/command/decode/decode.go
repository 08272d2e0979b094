// Package decode turns a Kafka message in Confluent's wire format into JSON, as
// its writer meant it or as the reader of another version would see it.
package decode

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/schema"
)

// MaxMessage is the limit on the bytes of a key or value.
const MaxMessage = 8 << 20

// ErrTooLarge is the error for a message past MaxMessage.
var ErrTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", MaxMessage>>20)

// The limits on what one message may expand to.
const (
	maxValues  = jsontree.MaxValues
	maxNesting = jsontree.MaxNesting
	maxOutput  = 64 << 20
	maxNotes   = 100
)

var (
	errTooMany = fmt.Errorf("past the limit of %d values or %d MiB of JSON", maxValues, maxOutput>>20)
	errTooDeep = fmt.Errorf("past the limit of %d levels of nesting", maxNesting)
)

// A MalformedError says that a message is no value of the schema that it names, or is past a limit.
type MalformedError struct{ error }

func (e MalformedError) Unwrap() error { return e.error }

// schemas are what messages are read by.
type schemas struct {
	api     schema.API // whose serializers wrote the message
	writer  schema.Source
	reader  *schema.Source // nil shows a message as it was written
	message string         // the Protobuf message, where no indexes settle it
	options compat.Options // how to read a JSON Schema
}

// A readFunc reads a message. It does so by the writer's schema first, so that
// an error which blames the reader never stands for a damaged message.
type readFunc func(Frame) (*Result, error)

// A Result is what a message holds.
type Result struct {
	Message string          `json:"message,omitempty"` // the full name of a Protobuf message
	Value   json.RawMessage `json:"value"`
	// UnknownFields counts the occurrences of fields that Value leaves out.
	UnknownFields int    `json:"unknown_fields"`
	Notes         []Note `json:"notes"`
}

// A Note says where Value is not simply what the bytes hold.
type Note struct {
	Kind   NoteKind `json:"kind"`
	Where  string   `json:"where"`
	Detail string   `json:"detail,omitempty"`
	Count  int      `json:"count"`
}

func (n Note) String() string {
	text := fmt.Sprintf("%s: %s", n.Kind, n.Where)
	if n.Detail != "" {
		text += ": " + n.Detail
	}
	if n.Count > 1 {
		text += fmt.Sprintf(" (%d times)", n.Count)
	}
	return text
}

// A NoteKind says what happened.
type NoteKind string

// The kinds of notes.
const (
	Dropped   NoteKind = "dropped"   // the schema does not declare a field of the message
	Defaulted NoteKind = "defaulted" // the message lacks a field, which got its default
	Replaced  NoteKind = "replaced"  // another value is shown in its place
	Raw       NoteKind = "raw"       // a value has no readable form, and is shown as it is stored
	Invalid   NoteKind = "invalid"   // a JSON document fails its schema
	Unchecked NoteKind = "unchecked" // a schema could not be followed
)

const notUTF8 = "bytes that are not UTF-8 are shown as U+FFFD"

// Valid reports whether the message passes the JSON Schemas that it was read by, if any.
func (r *Result) Valid() bool {
	for _, n := range r.Notes {
		if n.Kind == Invalid {
			return false
		}
	}
	return true
}

func (r *Result) note(kind NoteKind, where, detail string) {
	if kind == Dropped {
		r.UnknownFields++
	}
	for i := range r.Notes {
		if n := &r.Notes[i]; n.Kind == kind && n.Where == where && n.Detail == detail {
			n.Count++
			return
		}
	}
	if len(r.Notes) < maxNotes {
		r.Notes = append(r.Notes, Note{kind, where, detail, 1})
	}
}

func (s schemas) parse() (readFunc, error) {
	language := s.writer.Language()
	if s.reader != nil && s.reader.Language() != language {
		return nil, fmt.Errorf("the message is %s and the reader's schema is %s", language, s.reader.Language())
	}
	if language != schema.Protobuf && s.message != "" {
		return nil, MalformedError{fmt.Errorf("its schema is %s, and only Protobuf has messages to name", language)}
	}
	switch language {
	case schema.Avro:
		read, err := s.parseAvro()
		return withoutIndexes(read), err
	case schema.Protobuf:
		return s.parseProtobuf()
	case schema.JSON:
		return withoutIndexes(s.parseJSON()), nil
	}
	return nil, fmt.Errorf("a schema of type %s cannot be decoded", language)
}

// parseBoth returns the writer's schema, and the reader's or nil.
func parseBoth[S any](s schemas, parse func(schema.Source) (*S, error)) (writer, reader *S, err error) {
	if writer, err = parse(s.writer); err != nil {
		return nil, nil, unparsable("writer's", err)
	}
	if s.reader != nil {
		if reader, err = parse(*s.reader); err != nil {
			return nil, nil, unparsable("reader's", err)
		}
	}
	return writer, reader, nil
}

func withoutIndexes(read readFunc) readFunc {
	return func(frame Frame) (*Result, error) {
		if len(frame.Indexes) > 0 {
			return nil, MalformedError{errors.New("the header goes on after the id or GUID, which it does only for Protobuf")}
		}
		return read(frame)
	}
}

func newResult() *Result { return &Result{Notes: []Note{}} }

func unparsable(whose string, err error) error {
	return fmt.Errorf("the %s schema cannot be parsed: %w", whose, err)
}

func refused(err error) error { return fmt.Errorf("the reader refuses it: %w", err) }
