// Package avrotest generates Avro schemas, changes to them and their data for
// property tests. It shares no code with the product, so it can judge it.
package avrotest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/avro"
	"pgregory.net/rapid"
)

// A Type is a schema that can be changed in place. A named one may be used many times.
type Type struct {
	Kind, Name, Logical    string
	Aliases, Symbols       []string
	Fallback               string
	Precision, Scale, Size int
	Fields                 []*Field
	Items                  *Type
	Branches               []*Type
}

// A Field belongs to a record.
type Field struct {
	Name      string
	Aliases   []string
	Type      *Type
	Defaulted bool
}

// Few names, so that they often meet across versions and namespaces.
var (
	typeNames  = []string{"A", "B", "C", "x.A", "x.B", "x.D", "y.A", "y.C", "y.E"}
	fieldNames = []string{"a", "b", "c", "d", "e"}
	symbols    = []string{"P", "Q", "R", "S"}
	scalars    = []Type{
		{Kind: "int"}, {Kind: "string"}, {Kind: "long"}, {Kind: "null"}, {Kind: "boolean"}, {Kind: "float"}, {Kind: "double"}, {Kind: "bytes"},
		{Kind: "int", Logical: "date"}, {Kind: "int", Logical: "time-millis"}, {Kind: "long", Logical: "time-micros"},
		{Kind: "long", Logical: "timestamp-millis"}, {Kind: "long", Logical: "timestamp-micros"}, {Kind: "long", Logical: "local-timestamp-millis"},
		{Kind: "string", Logical: "uuid"}, {Kind: "bytes", Logical: "decimal", Precision: 6, Scale: 2},
		{Kind: "bytes", Logical: "decimal", Precision: 6, Scale: 3}, {Kind: "bytes", Logical: "decimal", Precision: 4, Scale: 2},
	}
)

func pick[T any](t *rapid.T, from []T) T { return from[rapid.IntRange(0, len(from)-1).Draw(t, "pick")] }

func coin(t *rapid.T) bool { return rapid.Bool().Draw(t, "coin") }

func some(t *rapid.T, from []string, least int) []string {
	return rapid.Permutation(from).Draw(t, "order")[:rapid.IntRange(least, len(from)-1).Draw(t, "count")]
}

// A Case is two versions of a schema, a few changes apart, and values of the writer.
type Case struct {
	Reader, Writer *Type
	Values         []any // for the library's encoder, with unions wrapped
}

// Cases generates cases. Its Example method gives the same one for the same seed.
var Cases = rapid.Custom(func(t *rapid.T) (c Case) {
	c.Reader, c.Writer = versions(t)
	for range 6 {
		c.Values = append(c.Values, c.Writer.value(t, 0))
	}
	return c
})

func versions(t *rapid.T) (reader, writer *Type) {
	g := generator{t: t}
	writer = g.draw(pick(t, []string{"record", "record", "record", "union", "scalar"}), 3)
	if !writer.valid() {
		t.Skip("the schema is invalid")
	}
	reader = writer.clone(map[*Type]*Type{})
	for range rapid.IntRange(1, 4).Draw(t, "changes") {
		changed := reader.clone(map[*Type]*Type{})
		if change(t, changed); changed.valid() {
			reader = changed
		}
	}
	if coin(t) {
		return writer, reader
	}
	return reader, writer
}

// valid reports whether the text is a schema that means s. Within a namespace, no
// text can refer to a type that has none if a namesake is there.
func (s *Type) valid() bool {
	all, named := slots(&s)
	uses := map[string]int{}
	for _, slot := range all {
		uses[(*slot).Name]++
	}
	for _, t := range named {
		if _, short, ok := strings.Cut(t.Name, "."); ok && uses[short] > 1 {
			return false
		}
	}
	_, err := avro.Parse(s.String())
	return err == nil
}

type generator struct {
	t     *rapid.T
	named []*Type
}

func (g *generator) any(depth int) *Type {
	if depth == 0 {
		return g.draw("scalar", 0)
	}
	return g.draw(pick(g.t, []string{"scalar", "union", "record", "enum", "array", "map", "fixed", "again", "scalar"}), depth)
}

func (g *generator) draw(kind string, depth int) *Type {
	s := &Type{Kind: kind}
	free := slices.DeleteFunc(slices.Clone(typeNames), func(name string) bool {
		return slices.ContainsFunc(g.named, func(s *Type) bool { return s.Name == name })
	})
	switch {
	case kind == "array" || kind == "map":
		s.Items = g.any(depth - 1)
	case kind == "union":
		for range rapid.IntRange(1, 4).Draw(g.t, "branches") {
			s.add(g.any(depth - 1))
		}
	case kind == "again" && len(g.named) > 0:
		s.Kind, s.Branches = "union", []*Type{{Kind: "null"}, pick(g.t, g.named)} // null lets recursion end
	case kind == "scalar" || kind == "again" || len(free) == 0:
		*s = pick(g.t, scalars)
	default:
		s.Name, g.named = pick(g.t, free), append(g.named, s)
		g.define(s, depth)
	}
	return s
}

func (g *generator) define(s *Type, depth int) {
	switch s.Kind {
	case "fixed":
		s.Size = pick(g.t, []int{2, 3})
	case "enum":
		if s.Symbols = some(g.t, symbols, 1); coin(g.t) {
			s.Fallback = s.Symbols[0]
		}
	default:
		for _, name := range some(g.t, fieldNames, 1) {
			s.Fields = append(s.Fields, &Field{Name: name, Type: g.any(depth - 1), Defaulted: coin(g.t)})
		}
	}
}

// add gives a union a branch, or another union's branches, unless it has them.
func (s *Type) add(branch *Type) {
	for _, inner := range branch.Branches {
		s.add(inner)
	}
	if branch.Kind != "union" && s.branch(branch.tag()) == nil {
		s.Branches = append(s.Branches, branch)
	}
}

func (s *Type) tag() string {
	if s.Name != "" {
		return s.Name
	}
	return s.Kind
}

// branch returns the branch of a union that has a tag, or nil.
func (s *Type) branch(tag string) *Type {
	if i := slices.IndexFunc(s.Branches, func(b *Type) bool { return b.tag() == tag }); i >= 0 {
		return s.Branches[i]
	}
	return nil
}

func (s *Type) clone(copies map[*Type]*Type) *Type {
	if s == nil || copies[s] != nil {
		return copies[s]
	}
	c := *s
	copies[s] = &c
	c.Aliases, c.Symbols, c.Fields, c.Branches = slices.Clone(s.Aliases), slices.Clone(s.Symbols), nil, nil
	c.Items = s.Items.clone(copies)
	for _, branch := range s.Branches {
		c.Branches = append(c.Branches, branch.clone(copies))
	}
	for _, f := range s.Fields {
		c.Fields = append(c.Fields, &Field{f.Name, slices.Clone(f.Aliases), f.Type.clone(copies), f.Defaulted})
	}
	return &c
}

// String returns the schema's text.
func (s *Type) String() string {
	text, _ := json.Marshal(s.json(map[*Type]bool{})) // it holds only strings, numbers, slices and maps
	return string(text)
}

type object = map[string]any

func (s *Type) json(defined map[*Type]bool) any {
	if defined[s] {
		return s.Name
	}
	o := object{"type": s.Kind}
	if s.Name != "" {
		defined[s], o["name"] = true, s.Name
		if !strings.Contains(s.Name, ".") {
			o["namespace"] = ""
		}
	}
	for key, value := range (object{
		"aliases": s.Aliases, "symbols": s.Symbols, "default": s.Fallback, "size": s.Size,
		"logicalType": s.Logical, "precision": s.Precision, "scale": s.Scale,
	}) {
		if !slices.Contains([]string{"", "0", "[]"}, fmt.Sprint(value)) {
			o[key] = value
		}
	}
	parts := []any{}
	switch s.Kind {
	case "union":
		for _, branch := range s.Branches {
			parts = append(parts, branch.json(defined))
		}
		return parts
	case "array":
		o["items"] = s.Items.json(defined)
	case "map":
		o["values"] = s.Items.json(defined)
	case "record":
		for _, f := range s.Fields {
			parts = append(parts, f.json(defined))
		}
		o["fields"] = parts
	}
	if len(o) == 1 {
		return s.Kind
	}
	return o
}

func (f *Field) json(defined map[*Type]bool) object {
	o := object{"name": f.Name, "type": f.Type.json(defined)}
	if f.Aliases != nil {
		o["aliases"] = f.Aliases
	}
	if value, ok := f.Type.zero(); ok && f.Defaulted {
		o["default"] = value
	}
	return o
}

// zero returns a default for the type. It has none for a record.
func (s *Type) zero() (_ any, ok bool) {
	switch s.Kind {
	case "union":
		return s.Branches[0].zero()
	case "enum":
		return s.Symbols[0], true
	case "fixed":
		return strings.Repeat("z", s.Size), true
	case "string":
		return someUUID, true
	}
	value, ok := object{
		"null": nil, "boolean": false, "int": 7, "long": 7, "float": 0.5, "double": 0.5, "bytes": "z", "array": []any{}, "map": object{},
	}[s.Kind]
	return value, ok
}
