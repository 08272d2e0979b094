// Package avro compares Avro schemas in two ways, as the registry does and by
// what happens to the data, and checks JSON documents against them.
package avro

import (
	"github.com/schemacar/schemacar/internal/syntax/avrofile"
	"github.com/schemacar/schemacar/schema"
)

// The limits on one check. They count work, so a verdict does not depend on the machine.
const (
	maxSteps       = 250_000   // pairs of types, fields, symbols and branches looked at
	maxDepth       = 2048      // types within types, through their names too
	maxRenameSteps = 5_000_000 // enough for 400 dropped and 400 added fields in one record
)

type (
	node  = avrofile.Type
	field = avrofile.Field
	datum = avrofile.Datum
)

// A Schema is a parsed schema with its references. It never changes after Parse.
type Schema struct {
	root *node
}

// Parse reads a schema. Its references, in source.Imports, may come in any order.
func Parse(source schema.Source) (*Schema, error) {
	root, err := avrofile.Parse(source.Texts())
	if err != nil {
		return nil, err
	}
	return &Schema{root}, nil
}

// types returns every type that a value of the schema can hold, once each.
func (s *Schema) types() []*node {
	all, seen := []*node{s.root}, map[*node]bool{s.root: true}
	add := func(t *node) {
		if t != nil && !seen[t] {
			seen[t], all = true, append(all, t)
		}
	}
	for next := 0; next != len(all); next++ {
		t := all[next]
		add(t.Items)
		for _, branch := range t.Branches {
			add(branch)
		}
		for _, f := range t.Fields {
			add(f.Type)
		}
	}
	return all
}
