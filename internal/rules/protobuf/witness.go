package protobuf

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/syntax/protofile"
)

// A setting gives a field of the writer its values. An invalid value stands for
// the smallest message of the field's type.
type setting struct {
	field  field
	values []value
}

// An experiment tries to show that the reader gets a message wrong.
type experiment struct {
	at     *route
	trials [][]setting // each is one message of at.writer, on top of its required fields
	// wrong says what the reader sees, if that is not what was written.
	wrong func(written, read record) (seen string, ok bool)
	// strict makes the decoder check required fields. Other experiments leave
	// that off, so that one missing field does not explain every finding.
	strict bool
}

// A lab runs experiments with the real encoder and decoder, within maxWitnessSteps.
type lab struct {
	schemaPair
	steps int
}

var errTooLarge = errors.New("the smallest such value is too large or too deep to build")

// confirm adds to f the witness and what the reader makes of it, or else the
// reason why there is none.
func (l *lab) confirm(f *verdict.Finding, e experiment) error {
	reason := errors.New("no value that was tried shows a difference")
	for _, trial := range e.trials {
		witness, seen, err := l.try(e, trial)
		if err != nil {
			reason = err
		}
		if errors.Is(err, errTooLarge) {
			break
		}
		if witness != nil {
			f.Witness = witness
			f.Message += ": the reader " + seen
			if root := e.at.root().writer; root != l.writer.first() {
				f.Message += fmt.Sprintf(" (in a record of type %s)", localName(root))
			}
			return nil
		}
	}
	return reason
}

func (r *route) root() *route {
	for r.parent != nil {
		r = r.parent
	}
	return r
}

// try returns no witness if the reader gets the trial right.
func (l *lab) try(e experiment, trial []setting) (witness json.RawMessage, seen string, err error) {
	if e.at.depth > maxWitnessDepth {
		return nil, "", errTooLarge
	}
	inner, err := l.build(e.at.writer, trial, 0)
	if err != nil {
		return nil, "", err
	}
	written := inner
	for at := e.at; at.parent != nil; at = at.parent {
		outer := []setting{{at.writerField, []value{protoreflect.ValueOfMessage(written)}}}
		if written, err = l.build(at.parent.writer, outer, 0); err != nil {
			return nil, "", err
		}
	}
	wire, err := proto.MarshalOptions{Deterministic: true}.Marshal(written.Interface())
	if err != nil {
		return nil, "", err
	}
	read := dynamicpb.NewMessage(e.at.root().reader)
	if err := protofile.Unmarshal(proto.UnmarshalOptions{AllowPartial: !e.strict, Resolver: &l.reader.types}, wire, read); err != nil {
		seen = "refuses the record (" + libraryError(err) + ")"
	} else if found := e.at.follow(read); found == nil {
		seen = "loses the whole " + localName(e.at.writer)
	} else if what, ok := e.wrong(inner, found); ok {
		seen = "sees " + what
	} else {
		return nil, "", nil
	}
	text, err := protojson.MarshalOptions{UseProtoNames: true, Resolver: &l.writer.types}.Marshal(written.Interface())
	if err != nil {
		return nil, "", fmt.Errorf("the value that shows it has no JSON form (%s)", libraryError(err))
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, text)
	return compact.Bytes(), seen, err
}

// follow returns the message at the end of the route in a decoded record, or nil.
func (r *route) follow(read record) record {
	if r.parent == nil {
		return read
	}
	if read = r.parent.follow(read); read == nil {
		return nil
	}
	if values := get(read, r.readerField); len(values) > 0 {
		return values[0].Message()
	}
	return nil
}

// build returns a valid message with the settings and as little else as can be.
func (l *lab) build(m message, settings []setting, depth int) (record, error) {
	if l.steps += 1 + m.Fields().Len(); l.steps > maxWitnessSteps || depth > maxWitnessDepth {
		return nil, errTooLarge
	}
	for f := range each(m.Fields()) {
		// An empty google.protobuf.Value has no JSON form.
		needed := isRequired(f) || m.IsMapEntry() || f.FullName() == "google.protobuf.Value.null_value" && len(settings) == 0
		if needed && !slices.ContainsFunc(settings, func(s setting) bool { return s.field.Number() == f.Number() }) {
			settings = append(slices.Clip(settings), sample(f, 1))
		}
	}
	built := dynamicpb.NewMessage(m)
	for _, s := range settings {
		for i, v := range s.values {
			if !v.IsValid() {
				var key []setting
				if s.field.IsMap() {
					key = []setting{{s.field.MapKey(), probes(s.field.MapKey())[i : i+1]}}
				}
				inner, err := l.build(s.field.Message(), key, depth+1)
				if err != nil {
					return nil, err
				}
				v = protoreflect.ValueOfMessage(inner)
			}
			put(built, s.field, v)
		}
	}
	return built, nil
}

// sample sets f to one or two plain values.
func sample(f field, count int) setting {
	values := make([]value, count)
	if f.Message() == nil {
		all := probes(f)
		for i := range values {
			values[i] = all[i%len(all)]
		}
	}
	return setting{f, values}
}

// singly returns a trial for each of the values of f.
func singly(f field, values []value) [][]setting {
	trials := make([][]setting, len(values))
	for i := range values {
		trials[i] = []setting{{f, values[i : i+1]}}
	}
	return trials
}

// anyValue returns trials that cover the type of f.
func anyValue(f field) [][]setting {
	if f.Message() != nil {
		return [][]setting{{sample(f, 1)}}
	}
	return singly(f, probes(f))
}

// libraryError returns the text of an error from the Protobuf library, which
// varies the space after its prefix from build to build.
func libraryError(err error) string {
	return strings.TrimSpace(strings.TrimPrefix(err.Error(), "proto:"))
}

// first returns the message that a record has unless it names another, or nil.
func (s *Schema) first() message {
	if s.root.Messages().Len() == 0 {
		return nil
	}
	return s.root.Messages().Get(0)
}
