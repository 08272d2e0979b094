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
	data     func(reader, writer S, readers Readers) verdict.Data
	// Only Protobuf has the rest.
	level    string
	breaking func(older, newer S) []verdict.Finding
	reused   func(candidate S, earlier []S) []protobuf.Reuse
}

// eitherWay is for a data verdict that does not ask which side is the newer.
func eitherWay[S any](data func(reader, writer S) verdict.Data) func(S, S, Readers) verdict.Data {
	return func(reader, writer S, _ Readers) verdict.Data { return data(reader, writer) }
}

// checkIn checks a candidate by the rules of its language.
func checkIn(source schema.Source, older []schema.Source, o Options) (Result, error) {
	level, err := protobuf.ParseLevel(cmp.Or(o.Level, string(protobuf.Wire)))
	if err != nil {
		return Result{}, err
	}
	switch source.Language() {
	case schema.Avro:
		return rules[*avro.Schema]{parse: avro.Parse, registry: avro.Registry, data: eitherWay(avro.Data)}.check(source, older, o)
	case schema.JSON:
		return rules[*jsonschema.Schema]{
			parse: func(s schema.Source) (*jsonschema.Schema, error) {
				return jsonschema.Parse(s, jsonschema.Options{Dialect: o.Dialect, AssertFormat: o.AssertFormat})
			},
			registry: func(reader, writer *jsonschema.Schema) []verdict.Finding {
				return jsonschema.Registry(reader, writer, o.Lenient && !o.StrictRegistry)
			},
			data: func(reader, writer *jsonschema.Schema, readers Readers) verdict.Data {
				// For old readers, a property that only the reader has is one that was removed.
				if o.Lenient && readers == NewReaders {
					return jsonschema.LenientData(reader, writer)
				}
				return jsonschema.Data(reader, writer)
			},
		}.check(source, older, o)
	case schema.Protobuf:
		return rules[*protobuf.Schema]{
			parse: protobuf.Parse, registry: protobuf.Registry, data: eitherWay(protobuf.Data), level: string(level), reused: protobuf.Reused,
			breaking: func(older, newer *protobuf.Schema) []verdict.Finding { return protobuf.Breaking(older, newer, level) },
		}.check(source, older, o)
	}
	return Result{}, fmt.Errorf("schemas of type %s cannot be checked", source.Language())
}
