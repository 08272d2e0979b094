// Package avrofile reads Avro schemas as Apache Avro's Java parser does, into
// types that know their file and line, and says which types and fields of a
// reader stand for a writer's. It never reads a file.
package avrofile

import (
	"cmp"
	"fmt"
	"sort"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

// A Kind is one of Avro's types, by its name in a schema.
type Kind string

// The kinds. An error type is a Record.
const (
	Null    Kind = "null"
	Boolean Kind = "boolean"
	Int     Kind = "int"
	Long    Kind = "long"
	Float   Kind = "float"
	Double  Kind = "double"
	Bytes   Kind = "bytes"
	String  Kind = "string"
	Record  Kind = "record"
	Enum    Kind = "enum"
	Fixed   Kind = "fixed"
	Array   Kind = "array"
	Map     Kind = "map"
	Union   Kind = "union"
)

// A Place is a line, from 1, in a schema or in one of its references.
type Place struct {
	File string
	Line int
}

// A Type never changes after Parse. A named type is one value wherever it is
// used, so types can form cycles. Any other is a new value at each place.
type Type struct {
	Kind    Kind
	Place   Place
	Name    string   // the full name of a record, enum or fixed; else empty
	Aliases []string // full names

	Logical Logical
	// Hint is what else says what a value means, though Avro does not heed it: an
	// unknown or misplaced logical type, or Kafka Connect's name for the type.
	Hint string

	Fields   []*Field
	Symbols  []string
	Fallback string // an enum's default symbol
	Size     int
	Items    *Type // of an array, or a map's values
	Branches []*Type

	positions map[string]int // of fields or symbols, by name
	// Most unions have two branches, for which maps would take ten times the memory.
	byTag, byShortName []*Type
	aliased            []*Type // a union's branches that have aliases
}

// A Field belongs to one record.
type Field struct {
	Name    string
	Aliases []string // without repeats
	Doc     string
	Type    *Type
	Default *jsontree.Value // nil if there is none. The registry accepts one that does not fit the type.
	Place   Place
	Index   int
	Record  *Type
}

// Field returns a record's field, or nil.
func (t *Type) Field(name string) *Field {
	if i, ok := t.positions[name]; ok && t.Kind == Record {
		return t.Fields[i]
	}
	return nil
}

// Branch returns the branch of a union that has a tag, or nil.
func (t *Type) Branch(tag string) *Type {
	return cmp.Or(run(t.byTag, (*Type).Tag, tag)...)
}

// run returns the branches that have a key, from a list that is sorted by it.
func run(sorted []*Type, key func(*Type) string, want string) []*Type {
	from := sort.Search(len(sorted), func(i int) bool { return key(sorted[i]) >= want })
	return sorted[from:sort.Search(len(sorted), func(i int) bool { return key(sorted[i]) > want })]
}

// HasSymbol reports whether an enum has a symbol.
func (t *Type) HasSymbol(symbol string) bool {
	_, ok := t.positions[symbol]
	return ok && t.Kind == Enum
}

// Tag is what names the type as a branch of a union in Avro's JSON encoding.
func (t *Type) Tag() string {
	if t.Name != "" {
		return t.Name
	}
	return string(t.Kind)
}

// ShortName is the name without its namespace.
func (t *Type) ShortName() string { return ShortName(t.Name) }

// ShortName removes the namespace from a full name.
func ShortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func namespaceOf(name string) string { return name[:max(strings.LastIndexByte(name, '.'), 0)] }

// String names the type in a message.
func (t *Type) String() string {
	text := string(t.Kind)
	switch {
	case t.Name != "":
		text += " " + t.Name
	case t.Kind == Union:
		var tags []string
		for _, branch := range t.Branches[:min(len(t.Branches), 6)] {
			tags = append(tags, branch.Tag())
		}
		if len(tags) < len(t.Branches) {
			tags = append(tags, "…")
		}
		text += " [" + strings.Join(tags, ", ") + "]"
	}
	if t.Logical.Name != "" {
		text += fmt.Sprintf(" (%s)", t.Logical)
	}
	return text
}

// String names the field in a message.
func (f *Field) String() string { return f.Record.ShortName() + "." + f.Name }
