package compat

import (
	"cmp"
	"fmt"

	"github.com/schemacar/schemacar/internal/rules/avro"
	"github.com/schemacar/schemacar/internal/rules/jsonschema"
	"github.com/schemacar/schemacar/internal/rules/protobuf"
	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/schema"
)

// rules are those of one schema type, whose parsed form is S.
type rules[S any] struct {
	parse    func(schema.Source) (S, error)
	registry func(reader, writer S) []verdict.Finding
	data     func(reader, writer S) verdict.Data
	// Only Protobuf has the rest.
	level    string
	breaking func(older, newer S) []verdict.Finding
	reused   func(candidate S, earlier []S) []protobuf.Reuse
}

// checkIn checks a candidate by the rules of its language.
func checkIn(source schema.Source, older []schema.Source, o Options) (Result, error) {
	level, err := protobuf.ParseLevel(cmp.Or(o.Level, string(protobuf.Wire)))
	if err != nil {
		return Result{}, err
	}
	switch source.Language() {
	case schema.Avro:
		return rules[*avro.Schema]{parse: avro.Parse, registry: avro.Registry, data: avro.Data}.check(source, older, o)
	case schema.JSON:
		return rules[*jsonschema.Schema]{
			parse: func(s schema.Source) (*jsonschema.Schema, error) {
				return jsonschema.Parse(s, jsonschema.Options{Dialect: o.Dialect, AssertFormat: o.AssertFormat})
			},
			registry: func(reader, writer *jsonschema.Schema) []verdict.Finding {
				return jsonschema.Registry(reader, writer, o.Lenient)
			},
			data: jsonschema.Data,
		}.check(source, older, o)
	case schema.Protobuf:
		return rules[*protobuf.Schema]{
			parse: protobuf.Parse, registry: protobuf.Registry, data: protobuf.Data, level: string(level), reused: protobuf.Reused,
			breaking: func(older, newer *protobuf.Schema) []verdict.Finding { return protobuf.Breaking(older, newer, level) },
		}.check(source, older, o)
	}
	return Result{}, fmt.Errorf("schemas of type %s cannot be checked", source.Language())
}
