package avro

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	library "github.com/twmb/avro"

	"github.com/schemacar/schemacar/internal/syntax/avrofile"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/internal/syntax/work"
)

const (
	maxPrinted      = 1 << 20
	maxPrintedDepth = 600
)

var errSchemaTooLarge = errors.New("the schema is too large or too deep to try a value on")

// A usage is the part of a schema that one value needs.
type usage map[use]bool

// A use is a branch of a union, the items of an array or map, or a symbol of an enum.
type use struct {
	of   *node
	name string
}

func (u usage) add(d datum) usage {
	if d.Type.Kind == avrofile.Enum {
		u[use{d.Type, d.Scalar.Text}] = true
	}
	for _, part := range d.Parts {
		u[use{d.Type, part.Type.Tag()}] = true
		u.add(part)
	}
	return u
}

// compile hands a schema to the real encoder and decoder, as one text with its references.
func (p *printer) compile(root *node) (*library.Schema, error) {
	p.defined, p.claimed, p.defaults = map[*node]bool{}, map[use]*field{}, maxDefaults
	if p.print(root, 0); p.tooLarge {
		return nil, errSchemaTooLarge
	}
	compiled, err := library.Parse(string(p.out), library.WithLaxNames(nil))
	if err != nil {
		err = fmt.Errorf("the decoder does not accept the schema (%s)", libraryError(err))
	}
	return compiled, err
}

func libraryError(err error) string {
	return fmt.Sprintf("%.300s", strings.TrimPrefix(err.Error(), "avro: "))
}

type printer struct {
	reader bool               // only a reader needs aliases and defaults
	only   usage              // if not nil, all else is left out
	route  map[*node][]*field // the only fields to print of these records

	claimed   map[use]*field // by each record's field aliases
	ambiguous bool           // an alias is the name or an alias of another field
	out       []byte
	defined   map[*node]bool
	defaults  work.Budget
	tooLarge  bool
}

func (p *printer) needs(of *node, name string) bool { return p.only == nil || p.only[use{of, name}] }

func (p *printer) write(format string, args ...any) { p.out = fmt.Appendf(p.out, format, args...) }

func quoted(name string) []byte { return jsontree.AppendString(nil, name) }

// list writes the items between brackets.
func list[T any](p *printer, items []T, write func(T)) {
	p.write("[")
	for i := 0; i < len(items) && !p.tooLarge; i++ {
		if i > 0 {
			p.write(",")
		}
		write(items[i])
		p.tooLarge = p.tooLarge || len(p.out) > maxPrinted
	}
	p.write("]")
}

func (p *printer) names(key string, names []string) {
	p.write(`,%q:`, key)
	list(p, names, func(name string) { p.write("%s", quoted(name)) })
}

func (p *printer) print(t *node, depth int) {
	switch {
	case depth > maxPrintedDepth:
		p.tooLarge = true
		return
	case p.defined[t]:
		p.write("%s", quoted(t.Name))
		return
	case t.Kind == avrofile.Union:
		branches := slices.DeleteFunc(slices.Clone(t.Branches), func(branch *node) bool { return !p.needs(t, branch.Tag()) })
		list(p, branches, func(branch *node) { p.print(branch, depth+1) })
		return
	}
	p.write(`{"type":%q`, t.Kind)
	if t.Name != "" {
		p.defined[t] = true
		p.write(`,"name":%s,"namespace":""`, quoted(t.Name))
	}
	if p.reader && len(t.Aliases) > 0 {
		p.aliases(t)
	}
	if t.Logical.Name != "" {
		p.write(`,"logicalType":%q`, t.Logical.Name)
	}
	if t.Logical.Precision > 0 {
		p.write(`,"precision":%d,"scale":%d`, t.Logical.Precision, t.Logical.Scale)
	}
	p.content(t, depth)
	p.write("}")
}

func (p *printer) aliases(t *node) {
	aliases := slices.Clone(t.Aliases)
	for i, alias := range aliases {
		if !strings.Contains(alias, ".") {
			aliases[i] = "." + alias // the library would take a bare one in any namespace
		}
	}
	p.names("aliases", aliases)
}

func (p *printer) content(t *node, depth int) {
	switch t.Kind {
	case avrofile.Fixed:
		p.write(`,"size":%d`, t.Size)
	case avrofile.Enum:
		p.names("symbols", slices.DeleteFunc(slices.Clone(t.Symbols), func(symbol string) bool { return !p.needs(t, symbol) }))
		if t.Fallback != "" && p.reader {
			p.write(`,"default":%s`, quoted(t.Fallback))
		}
	case avrofile.Array, avrofile.Map:
		p.write(`,%q:`, map[avrofile.Kind]string{avrofile.Array: "items", avrofile.Map: "values"}[t.Kind])
		if p.needs(t, t.Items.Tag()) {
			p.print(t.Items, depth+1)
		} else {
			p.write("[]")
		}
	case avrofile.Record:
		p.write(`,"fields":`)
		fields := t.Fields
		if p.route[t] != nil {
			fields = p.route[t]
		}
		list(p, fields, func(f *field) { p.field(f, depth) })
	}
}

func (p *printer) field(f *field, depth int) {
	p.write(`{"name":%s`, quoted(f.Name))
	t := f.Type
	if p.reader {
		p.names("aliases", slices.DeleteFunc(slices.Clone(f.Aliases), func(alias string) bool { return alias == f.Name }))
		for _, alias := range f.Aliases {
			other := cmp.Or(f.Record.Field(alias), p.claimed[use{f.Record, alias}], f)
			p.claimed[use{f.Record, alias}], p.ambiguous = f, p.ambiguous || other != f
		}
		if !p.fieldDefault(f) {
			t = nullLast(t)
		}
	}
	p.write(`,"type":`)
	p.print(t, depth+1)
	p.write("}")
}

// fieldDefault leaves out a default that does not fit, for which the library would refuse the whole schema.
func (p *printer) fieldDefault(f *field) (printed bool) {
	if f.Default == nil {
		return false
	}
	value, err := f.Fill(&p.defaults)
	if err == nil {
		p.write(`,"default":%s`, value.AppendJSON(nil, false))
	}
	p.tooLarge = p.tooLarge || errors.Is(err, avrofile.ErrTooLarge)
	return err == nil
}

// nullLast returns a type that reads what t does, and is no union with null first.
// Against the specification, the library gives such a field a default of null.
func nullLast(t *node) *node {
	switch {
	case len(t.Branches) == 0 || t.Branches[0].Kind != avrofile.Null:
		return t
	case len(t.Branches) == 1:
		return t.Branches[0]
	}
	return &node{Kind: avrofile.Union, Branches: slices.Concat(t.Branches[1:], t.Branches[:1])}
}
