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

// A Request is a message with the schemas to read it by.
type Request struct {
	Frame  Frame
	Writer schema.Source
	Reader *schema.Source // nil shows the message as it was written
	// Message names the Protobuf message where no indexes settle it.
	Message string
	// Options say how to read a JSON Schema.
	Options compat.Options
}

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

// Decode reads a message. It does so by the writer's schema first, so that an
// error which blames the reader never stands for a damaged message.
func Decode(r Request) (*Result, error) {
	language := r.Writer.Language()
	if r.Reader != nil && r.Reader.Language() != language {
		return nil, fmt.Errorf("the message is %s and the reader's schema is %s", language, r.Reader.Language())
	}
	if language != schema.Protobuf && r.Message != "" {
		return nil, MalformedError{fmt.Errorf("its schema is %s, and only Protobuf has messages to name", language)}
	}
	if language != schema.Protobuf && len(r.Frame.Indexes) > 0 {
		return nil, MalformedError{errors.New("the header goes on after the id or GUID, which it does only for Protobuf")}
	}
	switch language {
	case schema.Avro:
		return decodeAvro(r)
	case schema.Protobuf:
		return decodeProtobuf(r)
	case schema.JSON:
		return decodeJSON(r)
	}
	return nil, fmt.Errorf("a schema of type %s cannot be decoded", language)
}

func newResult() *Result { return &Result{Notes: []Note{}} }

func unparsable(whose string, err error) error {
	return fmt.Errorf("the %s schema cannot be parsed: %w", whose, err)
}

func refused(err error) error { return fmt.Errorf("the reader refuses it: %w", err) }
