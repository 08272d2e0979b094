package avrofile

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

// Parse reads a schema, and then its references in any order, each with the
// name of its file. An error reads "file:line: what".
func Parse(texts iter.Seq2[string, string]) (*Type, error) {
	p := parser{named: map[string]*Type{}}
	reader := jsontree.Reader{Limit: MaxValues}
	var roots []**Type
	for file, text := range texts {
		p.file = file
		v, err := reader.Read(jsontree.WithoutComments(text))
		if at, ok := errors.AsType[jsontree.Error](err); ok {
			return nil, Place{p.file, at.Line}.errorf("%w", at.Cause)
		} else if err != nil {
			return nil, err
		}
		slot := new(*Type)
		roots = append(roots, slot)
		if err := p.parse(slot, v, ""); err != nil {
			return nil, err
		}
	}
	if err := p.link(); err != nil {
		return nil, err
	}
	return *roots[0], nil
}

func (p Place) String() string {
	if p.File == "" {
		return fmt.Sprintf("line %d", p.Line)
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

func (p Place) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}

type parser struct {
	file       string
	named      map[string]*Type
	references []reference
	unions     []*Type
	repeats    []*Type // definitions of a name that already had one
	parts      int
	fullNames  Names
}

func (p *parser) at(v *jsontree.Value) Place { return Place{p.file, int(v.Line)} }

// parse fills slot, at once or, for a name, when link runs.
func (p *parser) parse(slot **Type, v *jsontree.Value, namespace string) error {
	t := &Type{Place: p.at(v)}
	if err := p.count(t.Place); err != nil {
		return err
	}
	name, ok := v.GetString("type")
	switch {
	case v.Shape == jsontree.Array:
		*slot = t
		return p.union(t, v, namespace)
	case v.Shape == jsontree.String:
		name = v.Text
	case !ok:
		return t.Place.errorf(`a type must be a name, a union, or an object whose "type" is a name`)
	}
	var err error
	t.Kind, *slot = Kind(name), t
	switch object := v.Shape == jsontree.Object; {
	case IsPrimitive(name):
	case object && t.Kind == Array:
		err = p.child(&t.Items, v, "items", namespace)
	case object && t.Kind == Map:
		err = p.child(&t.Items, v, "values", namespace)
	case object && (t.Kind == Record || t.Kind == Enum || t.Kind == Fixed || name == "error"):
		if err = p.define(t, v, namespace); err == nil {
			*slot = p.named[t.Name]
		}
	default:
		p.references = append(p.references, reference{slot, name, namespace, t.Place})
	}
	t.annotate(v)
	return err
}

// IsPrimitive reports whether a name is that of a primitive type.
func IsPrimitive(name string) bool {
	return slices.Contains([]Kind{Null, Boolean, Int, Long, Float, Double, Bytes, String}, Kind(name))
}

func (p *parser) child(slot **Type, v *jsontree.Value, key, namespace string) error {
	child := v.Get(key)
	if child == nil {
		return p.at(v).errorf("%q is missing", key)
	}
	return p.parse(slot, child, namespace)
}

func (p *parser) union(t *Type, v *jsontree.Value, namespace string) error {
	t.Kind, t.Branches = Union, make([]*Type, len(v.Items))
	p.unions = append(p.unions, t)
	for i, branch := range v.Items {
		if branch.Shape == jsontree.Array {
			return p.at(branch).errorf("a union cannot hold a union")
		}
		if err := p.parse(&t.Branches[i], branch, namespace); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) define(t *Type, v *jsontree.Value, namespace string) error {
	name, ok := v.GetString("name")
	if !ok {
		return t.Place.errorf(`the %s has no "name"`, t.Kind)
	}
	if own, ok := v.GetString("namespace"); ok {
		namespace = own
	}
	t.Name = fullName(name, namespace)
	if len(t.Name) > maxName {
		return t.Place.errorf("the name is past the limit of %d bytes", maxName)
	}
	if err := checkName(t.ShortName(), t.Place); err != nil {
		return err
	}
	if IsPrimitive(t.Name) {
		return t.Place.errorf("a %s cannot be named %q, like a primitive type", t.Kind, t.Name)
	}
	aliases, err := p.names(v, "aliases")
	if err != nil {
		return err
	}
	for _, name := range append(aliases, t.ShortName()) {
		if err := p.fullNames.Add(name, namespaceOf(t.Name)); err != nil {
			return t.Place.errorf("%w", err)
		}
	}
	for _, alias := range aliases {
		t.Aliases = append(t.Aliases, fullName(alias, namespaceOf(t.Name)))
	}
	slices.Sort(t.Aliases)
	if p.named[t.Name] == nil {
		p.named[t.Name] = t
	} else {
		p.repeats = append(p.repeats, t)
	}
	switch t.Kind {
	case Enum:
		return p.enum(t, v)
	case Fixed:
		if t.Size = count(v.Get("size")); t.Size < 0 {
			return t.Place.errorf(`%s needs a "size": a whole number from 0 to 2147483647`, t)
		}
		return nil
	default:
		t.Kind = Record
		return p.record(t, v)
	}
}

func (p *parser) enum(t *Type, v *jsontree.Value) (err error) {
	if v.Get("symbols") == nil {
		return t.Place.errorf(`%s has no "symbols"`, t)
	}
	if t.Symbols, err = p.names(v, "symbols"); err != nil {
		return err
	}
	t.positions = make(map[string]int, len(t.Symbols))
	for i, item := range v.Get("symbols").Items {
		if err := checkName(item.Text, p.at(item)); err != nil {
			return err
		}
		if t.HasSymbol(item.Text) {
			return p.at(item).errorf("%s has the symbol %s twice", t, item.Text)
		}
		t.positions[item.Text] = i
	}
	fallback, ok := v.GetString("default")
	if t.Fallback = fallback; ok && !t.HasSymbol(fallback) {
		return p.at(v.Get("default")).errorf("the default %.80q is not a symbol of %s", fallback, t)
	}
	return nil
}

func (p *parser) record(t *Type, v *jsontree.Value) error {
	fields := v.Get("fields")
	if fields == nil || fields.Shape != jsontree.Array {
		return t.Place.errorf(`%s has no "fields" array`, t)
	}
	t.positions = make(map[string]int, len(fields.Items))
	for i, item := range fields.Items {
		f := &Field{Place: p.at(item), Index: i, Record: t, Default: item.Get("default")}
		if err := p.field(f, item); err != nil {
			return err
		}
		if t.Field(f.Name) != nil {
			return f.Place.errorf("%s has the field %s twice", t, f.Name)
		}
		t.positions[f.Name], t.Fields = i, append(t.Fields, f)
	}
	return nil
}

func (p *parser) field(f *Field, v *jsontree.Value) (err error) {
	if err := p.count(f.Place); err != nil {
		return err
	}
	var ok bool
	if f.Name, ok = v.GetString("name"); !ok {
		return f.Place.errorf(`a field of %s has no "name"`, f.Record)
	}
	if err := checkName(f.Name, f.Place); err != nil {
		return err
	}
	if order := v.Get("order"); order != nil && !slices.Contains([]string{"ascending", "descending", "ignore"}, strings.ToLower(order.Text)) {
		return p.at(order).errorf(`"order" must be ascending, descending or ignore`)
	}
	if f.Aliases, err = p.names(v, "aliases"); err != nil {
		return err
	}
	slices.Sort(f.Aliases)
	f.Aliases = slices.Compact(f.Aliases)
	f.Doc, _ = v.GetString("doc")
	if err := p.child(&f.Type, v, "type", namespaceOf(f.Record.Name)); err != nil {
		return err
	}
	// Some libraries heed a logical type that stands on the field.
	if hint, ok := v.GetString("logicalType"); ok {
		for _, t := range append([]*Type{f.Type}, f.Type.Branches...) {
			if t.Kind != Null && IsPrimitive(string(t.Kind)) {
				t.Hint = hint
			}
		}
	}
	return nil
}

// names returns a member that is an array of strings, if it is there.
func (p *parser) names(v *jsontree.Value, key string) (names []string, _ error) {
	list := v.Get(key)
	if list == nil {
		return nil, nil
	}
	if list.Shape != jsontree.Array || slices.ContainsFunc(list.Items, func(item *jsontree.Value) bool { return item.Shape != jsontree.String }) {
		return nil, p.at(list).errorf("%q must be an array of strings", key)
	}
	for _, item := range list.Items {
		names = append(names, item.Text)
	}
	return names, nil
}

func checkName(name string, at Place) error {
	valid := name != "" && len(name) <= maxName
	for i, r := range name {
		valid = valid && (r == '_' || unicode.IsLetter(r) || i > 0 && unicode.IsDigit(r))
	}
	if !valid {
		return at.errorf("%.80q is no valid name: it takes 1 to %d letters, digits and underscores, with no digit first", name, maxName)
	}
	return nil
}

func fullName(name, namespace string) string {
	if strings.Contains(name, ".") || namespace == "" {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}
