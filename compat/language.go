package compat

import (
	"cmp"
	"fmt"
	"unicode/utf8"

	"github.com/schemacar/schemacar/compat/internal/avro"
	"github.com/schemacar/schemacar/compat/internal/jsonschema"
	"github.com/schemacar/schemacar/compat/internal/protobuf"
	"github.com/schemacar/schemacar/compat/internal/verdict"
	"github.com/schemacar/schemacar/internal/text/textfile"
	"github.com/schemacar/schemacar/schema"
)

// A language is the rules of one schema type, whatever its parsed form.
type language interface {
	check(candidate schema.Source, older []schema.Source, o Options) (Result, error)
	validator(source schema.Source) (func([]byte) []Finding, error)
}

// A document is a parsed schema.
type document interface {
	Validate(document []byte) []verdict.Finding
}

type rules[S document] struct {
	parse    func(schema.Source) (S, error)
	registry func(reader, writer S) []verdict.Finding
	data     func(reader, writer S) verdict.Data
	// Only Protobuf has the rest.
	level    string
	breaking func(older, newer S) []verdict.Finding
	reused   func(candidate S, earlier []S) []protobuf.Reuse
}

func languageOf(source schema.Source, o Options) (language, error) {
	level, err := protobuf.ParseLevel(cmp.Or(o.Level, string(protobuf.Wire)))
	if err != nil {
		return nil, err
	}
	switch typeOf(source) {
	case schema.Avro:
		return rules[*avro.Schema]{parse: avro.Parse, registry: avro.Registry, data: avro.Data}, nil
	case schema.JSON:
		return rules[*jsonschema.Schema]{
			parse: func(s schema.Source) (*jsonschema.Schema, error) {
				return jsonschema.Parse(s, jsonschema.Options{Dialect: o.Dialect, AssertFormat: o.AssertFormat})
			},
			registry: func(reader, writer *jsonschema.Schema) []verdict.Finding {
				return jsonschema.Registry(reader, writer, o.Lenient)
			},
			data: jsonschema.Data,
		}, nil
	case schema.Protobuf:
		return rules[*protobuf.Schema]{
			parse: protobuf.Parse, registry: protobuf.Registry, data: protobuf.Data, level: string(level), reused: protobuf.Reused,
			breaking: func(older, newer *protobuf.Schema) []verdict.Finding { return protobuf.Breaking(older, newer, level) },
		}, nil
	}
	return nil, fmt.Errorf("schemas of type %s cannot be checked", typeOf(source))
}

func (r rules[S]) validator(source schema.Source) (func([]byte) []Finding, error) {
	parsed, err := r.parse(source)
	if err != nil {
		return nil, unparsable(source, "the schema", err)
	}
	return func(document []byte) []Finding {
		if !utf8.Valid(document) {
			return []Finding{{Type: "INVALID_DOCUMENT", Path: "#", Message: textfile.ErrNotUTF8.Error()}}
		}
		var findings []Finding
		for _, f := range parsed.Validate(document) {
			findings = append(findings, newFinding(f, ""))
		}
		return findings
	}, nil
}
