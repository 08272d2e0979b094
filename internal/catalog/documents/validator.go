package documents

import (
	"cmp"
	"fmt"
	"unicode/utf8"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/rules/avro"
	"github.com/schemacar/schemacar/internal/rules/jsonschema"
	"github.com/schemacar/schemacar/internal/rules/protobuf"
	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/text/textfile"
	"github.com/schemacar/schemacar/schema"
)

// Validator returns a function that checks a JSON document against a schema,
// and finds nothing if it is valid. A finding's Path points into the document,
// and its File and Line into the schema. No default is applied.
func Validator(source schema.Source, o compat.Options) (_ func(document []byte) []compat.Finding, err error) {
	var parsed interface {
		Validate([]byte) []verdict.Finding
	}
	switch source.Language() {
	case schema.Avro:
		parsed, err = avro.Parse(source)
	case schema.Protobuf:
		parsed, err = protobuf.Parse(source)
	case schema.JSON:
		parsed, err = jsonschema.Parse(source, jsonschema.Options{Dialect: o.Dialect, AssertFormat: o.AssertFormat})
	default:
		return nil, fmt.Errorf("schemas of type %s cannot be checked", source.Type)
	}
	if err != nil {
		return nil, unparsable(source, err)
	}
	return validator(parsed.Validate), nil
}

// MessageValidator is Validator for one message of a Protobuf schema, by its name.
func MessageValidator(source schema.Source, name string) (func(document []byte) []compat.Finding, error) {
	if source.Language() != schema.Protobuf {
		return nil, fmt.Errorf("the schema is %s, and only Protobuf has messages to name", source.Language())
	}
	parsed, err := protobuf.Parse(source)
	if err != nil {
		return nil, unparsable(source, err)
	}
	message := parsed.Message(name)
	if message == nil {
		return nil, fmt.Errorf("the schema has no message %q", name)
	}
	return validator(func(document []byte) []verdict.Finding { return parsed.ValidateAs(message, document) }), nil
}

func unparsable(source schema.Source, err error) error {
	return fmt.Errorf("%s cannot be parsed as %s: %w", cmp.Or(source.File, "the schema"), source.Language(), err)
}

func validator(validate func([]byte) []verdict.Finding) func([]byte) []compat.Finding {
	return func(document []byte) (findings []compat.Finding) {
		if !utf8.Valid(document) {
			return []compat.Finding{{Type: "INVALID_DOCUMENT", Path: "#", Message: textfile.ErrNotUTF8.Error()}}
		}
		for _, f := range validate(document) {
			findings = append(findings, compat.Finding{Type: f.Type, Path: f.Path, Message: f.Message, File: f.Reader.File, Line: f.Reader.Line})
		}
		return findings
	}
}
