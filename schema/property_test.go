package schema_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/schemacar/schemacar/schema"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, so -rapid.seed and -rapid.checks still choose others.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "50")); err != nil {
		panic(err)
	}
	m.Run()
}

// A shape is what a schema means, in any format. A speller writes one down.
type shape struct {
	name      string
	fields    []field
	reference int // the version of the money schema that the root refers to
}

// A field's traits are numbers that each format turns into something of its own. Zero is "none".
type field struct {
	name                           string
	number                         int
	fallback, doc, logical, option int
	nested                         *shape // or else the field is an integer
}

func drawShape(t *rapid.T, name string) *shape {
	s := &shape{name: name, reference: 1}
	trait := rapid.IntRange(0, 2)
	for i := range rapid.IntRange(2, 4).Draw(t, "fields") {
		f := field{name: fmt.Sprintf("f_%c", 'a'+i), number: 10 * (i + 1)}
		f.fallback, f.doc, f.logical, f.option = trait.Draw(t, "default"), trait.Draw(t, "doc"), trait.Draw(t, "logical"), trait.Draw(t, "option")
		if i > 0 && len(name) < 3 && trait.Draw(t, "nest") == 0 {
			f.nested = drawShape(t, name+strconv.Itoa(i))
		}
		s.fields = append(s.fields, f)
	}
	return s
}

// anyPart returns the shape or one that is nested in it. Its first field is an integer.
func (s *shape) anyPart(t *rapid.T) *shape {
	if f := rapid.SampledFrom(s.fields).Draw(t, "part"); f.nested != nil {
		return f.nested.anyPart(t)
	}
	return s
}

var edits = map[string]func(root, part *shape){
	"default":      func(_, part *shape) { part.fields[0].fallback = (part.fields[0].fallback + 1) % 3 },
	"doc":          func(_, part *shape) { part.fields[1].doc = (part.fields[1].doc + 1) % 3 },
	"logical type": func(_, part *shape) { part.fields[0].logical = (part.fields[0].logical + 1) % 3 },
	"option":       func(_, part *shape) { part.fields[1].option = (part.fields[1].option + 1) % 3 },
	"field order":  func(_, part *shape) { slices.Reverse(part.fields) },
	"number":       func(_, part *shape) { part.fields[1].number++ },
	"reference":    func(root, _ *shape) { root.reference++ },
}

type speller struct{ *rapid.T }

func (s speller) oneOf(spellings ...string) string {
	return rapid.SampledFrom(spellings).Draw(s.T, "spelling")
}

func (s speller) shuffled(parts ...string) []string {
	return rapid.Permutation(slices.DeleteFunc(parts, func(part string) bool { return part == "" })).Draw(s.T, "order")
}

func (s speller) object(members ...string) string {
	gap := s.oneOf("", " ", "\r\n\t")
	return "{" + gap + strings.Join(s.shuffled(members...), gap+","+gap) + "}"
}

// trait returns nothing for zero, and else the format filled with the value of that number.
func trait(n int, format string, values ...string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(format, values[n-1])
}

func (s speller) avroRecord(r *shape, root bool) string {
	var fields []string
	for _, f := range r.fields {
		typ, fallback := s.oneOf(`"long"`, `{"type": "long"}`), trait(f.fallback, `"default":%s`, "0", "1")
		if f.nested != nil {
			typ, fallback = s.avroRecord(f.nested, false), ""
		} else if f.logical > 0 {
			typ = s.object(`"type":"long"`, trait(f.logical, `"logicalType":%q`, "timestamp-millis", "timestamp-micros"))
		}
		fields = append(fields, s.object(`"name":"`+f.name+`"`, `"type":`+typ, fallback, `"field-id":`+strconv.Itoa(f.number),
			trait(f.doc, `"doc":"%s"`, s.oneOf("é", `\u00e9`), "e"), trait(f.option, `"order":%q`, "descending", "ignore")))
	}
	names := []string{`"name":"shop.` + r.name + `"`, `"name":"` + r.name + `","namespace":"shop"`}
	if root {
		fields = append(fields, s.object(`"name":"total"`, `"type":`+s.oneOf(`"Money"`, `"shop.Money"`)))
	} else {
		names = append(names, `"name":"`+r.name+`"`)
	}
	return s.object(`"type":"record"`, s.oneOf(names...), `"fields":[`+strings.Join(fields, ",")+`]`)
}

func (s speller) jsonObject(r *shape) string {
	properties, required := []string{`"total":{"$ref":"money.json"}`}, []string{}
	for _, f := range r.fields {
		typ := `"type":"integer"`
		if f.nested != nil {
			typ = `"allOf":[` + s.jsonObject(f.nested) + `]`
		}
		required = append(required, strconv.Quote(f.name))
		properties = append(properties, strconv.Quote(f.name)+":"+s.object(typ, fmt.Sprintf(s.oneOf(`"maximum":%d.5`, `"maximum":%d50e-2`), f.number),
			trait(f.fallback, `"default":%s`, "0", "null"), trait(f.doc, `"description":"%s"`, s.oneOf("<", `\u003c`), ">"),
			trait(f.logical, `"format":%q`, "int32", "int64"), trait(f.option, `"x-option":%s`, "false", "true")))
	}
	return s.object(`"type":"object"`, `"properties":`+s.object(properties...), `"required":[`+strings.Join(required, ",")+`]`)
}

func (s speller) protoMessage(r *shape, scope string) string {
	scope += "." + r.name
	var fields, nested string
	for _, f := range r.fields {
		typ, fallback := []string{"int64", "sint64", "sfixed64"}[f.logical], trait(f.fallback, "default = %s", "0", s.oneOf("16", "0x10"))
		if f.nested != nil {
			typ, fallback = s.oneOf("", scope+".", "."+scope+".")+f.nested.name, ""
			nested += s.protoMessage(f.nested, scope)
		}
		options := strings.Join(s.shuffled(fallback, trait(f.option, "deprecated = %s", "false", "true"),
			trait(f.doc, s.oneOf(`(confluent.field_meta).doc = %q`, `(.confluent.field_meta) = { doc: %q }`), "a", "b"),
			s.oneOf("", `json_name = "f`+strings.ToUpper(f.name[2:])+`"`)), ", ")
		if options != "" {
			options = "[" + options + "]"
		}
		fields += fmt.Sprintf("optional %s %s = %d %s;%s", typ, f.name, f.number, options, s.oneOf("", "\r\n", " // note\n", "/* } */"))
	}
	fields += "optional " + s.oneOf("Money", "p.Money", ".p.Money") + " total = 1;"
	return "message " + r.name + " {" + s.oneOf(fields+nested, nested+fields) + "}"
}

var formats = map[string]func(speller, *shape) schema.Definition{
	"Avro": func(s speller, r *shape) schema.Definition {
		return referring(avro(s.avroRecord(r, true)), ref("money.avsc", r.reference))
	},
	"JSON": func(s speller, r *shape) schema.Definition {
		return referring(jsonSchema(s.jsonObject(r)), ref("money.json", r.reference))
	},
	"Protobuf": func(s speller, r *shape) schema.Definition {
		d := referring(proto2(meta+`import "money.proto";`+s.protoMessage(r, "p")), ref("money.proto", r.reference))
		switch s.oneOf("text", "descriptor", "printed") {
		case "descriptor":
			return formatted(s, d, "serialized")
		case "printed":
			return formatted(s, formatted(s, d, "serialized"), "")
		}
		return d
	},
}

func TestRespellingNeverChangesIdentity(t *testing.T) {
	for name, spell := range formats {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			root := drawShape(t, "R")
			asked, held := spell(speller{t}, root), spell(speller{t}, root)
			checkIdentity(t, asked, held, true)
			if outline := (schema.Version{Definition: held}).Outline(find); outline == 0 || !(schema.Lookup{Asked: asked}).Sieve()(outline) {
				t.Errorf("the outline %x does not pass the sieve", outline)
			}
		}))
	}
}

func TestEveryEditChangesIdentity(t *testing.T) {
	for name, spell := range formats {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			root := drawShape(t, "R")
			before := spell(speller{t}, root)
			edits[speller{t}.oneOf(slices.Sorted(maps.Keys(edits))...)](root, root.anyPart(t))
			checkIdentity(t, before, spell(speller{t}, root), false)
		}))
	}
}
