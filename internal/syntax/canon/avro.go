package canon

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/avrofile"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

// maxInlinedDepth bounds types within types, which go deeper through their names than any text does.
const maxInlinedDepth = 2048

// Avro returns the traits of an Avro schema. In its form every name is full, and types
// that other schemas define stay names. It does not validate the schema. normalize
// writes the default of a float or a double as a fraction, as the registry does to a request.
func Avro(text string, normalize bool) (traits Traits, err error) {
	walk := avroWalk{normalize: normalize}
	v, err := walk.read(text, nil)
	if err != nil {
		return Traits{}, err
	}
	if traits.Form, err = walk.document(v); !walk.wholeDefaults {
		traits.Normal = InOrder
	}
	traits.Spelling = walk.spelling
	return traits, err
}

// AvroInlined is like Avro, but each type is defined where it is first used,
// whether by text or by one of imports. A name that none defines is an error.
func AvroInlined(text string, imports []string) (Print, error) {
	var walk avroWalk
	v, err := walk.inline(text, imports)
	if err != nil {
		return Print{}, err
	}
	return walk.document(v)
}

// read parses a text. With imports, it readies the walk to write their types into that.
func (w *avroWalk) read(text string, imports []string) (value, error) {
	if len(imports) > 0 {
		return w.inline(text, imports)
	}
	v, _, err := readJSON(&jsontree.Reader{Limit: jsontree.MaxValues}, jsontree.WithoutComments(text))
	return v, err
}

// inline parses a text, and readies the walk to write each type where it is first used.
func (w *avroWalk) inline(text string, imports []string) (value, error) {
	w.defined = map[string]avroDefinition{}
	reader := jsontree.Reader{Limit: avrofile.MaxValues}
	var documents []value
	for _, text := range append([]string{text}, imports...) {
		v, _, err := readJSON(&reader, jsontree.WithoutComments(text))
		if err == nil {
			_, err = w.document(v)
		}
		if err != nil {
			return nil, err
		}
		documents = append(documents, v)
	}
	w.inlined, w.names = map[string]bool{}, 0
	return documents[0], nil
}

type avroDefinition struct {
	value     value
	namespace string // of the place where it stands
}

// An avroWalk writes a form. After its first error it writes nothing that counts.
type avroWalk struct {
	writer
	defined map[string]avroDefinition // nil unless definitions are wanted
	inlined map[string]bool           // nil until all definitions are known
	names   avrofile.Names
	depth   int
	err     error

	spelling      Print // of the types that are given as a bare name
	normalize     bool
	wholeDefaults bool // a float or a double has a default that is written as an integer
}

func (w *avroWalk) document(v value) (Print, error) {
	form := printOf(func(out writer) {
		w.writer = out
		w.schema(v, "")
	})
	return form, w.err
}

func (w *avroWalk) fail(at value, format string, args ...any) {
	if w.err == nil {
		w.err = fmt.Errorf("line %d: %w", at.Line, fmt.Errorf(format, args...))
	}
}

func (w *avroWalk) schema(v value, namespace string) {
	w.depth++
	switch typ := v.Find("type"); {
	case w.err != nil:
	case w.depth > maxInlinedDepth:
		w.fail(v, "past the limit of %d levels of types", maxInlinedDepth)
	case v.Shape == jsontree.String:
		w.spelling = sha256.Sum256(append(w.spelling[:], v.Text...))
		w.name(v, namespace)
	case v.Shape == jsontree.Array:
		w.items(v, func(branch value) { w.schema(branch, namespace) })
	case !is(typ, jsontree.String):
		w.fail(v, `an Avro type must be a name, a union, or an object whose "type" is a name`)
	case slices.Contains([]string{"record", "error", "enum", "fixed"}, typ.Text):
		w.definition(v, namespace)
	case typ.Text == "array":
		w.withChild(v, "items", namespace)
	case typ.Text == "map":
		w.withChild(v, "values", namespace)
	case len(v.Items) == 1:
		w.name(typ, namespace)
	default:
		w.withChild(v, "type", namespace)
	}
	w.depth--
}

// withChild writes an object that has a type under key.
func (w *avroWalk) withChild(v value, key, namespace string) {
	if v.Find(key) == nil {
		w.fail(v, "%q is missing", key)
	}
	w.items(v, func(member value) {
		if member.Key == key {
			w.schema(member, namespace)
		} else {
			w.value(member)
		}
	})
}

func (w *avroWalk) name(v value, namespace string) {
	if avrofile.IsPrimitive(v.Text) {
		w.value(v)
		return
	}
	full := w.fullName(v, namespace)
	if w.inlined == nil {
		w.string(full)
		return
	}
	// Apache Avro looks for a short name in the null namespace too.
	for _, name := range []string{full, w.fullName(v, "")} {
		if found, ok := w.defined[name]; ok {
			w.definition(found.value, found.namespace)
			return
		}
	}
	w.fail(v, "type %.200q is not defined here or by a reference", full)
}

func (w *avroWalk) definition(v value, enclosing string) {
	kind, name, namespace := v.Find("type").Text, v.Find("name"), enclosing
	if !is(name, jsontree.String) {
		w.fail(v, `the %s has no "name"`, kind)
		return
	}
	if own := v.Find("namespace"); is(own, jsontree.String) {
		namespace = own.Text
	} else if own != nil && own.Shape != jsontree.Null {
		w.fail(own, `"namespace" must be a string`)
	}
	full := w.fullName(name, namespace)
	namespace = full[:strings.LastIndexByte(full, '.')]
	switch {
	case w.inlined[full]:
		w.string(full)
		return
	case w.inlined != nil:
		w.inlined[full] = true
	case w.defined != nil:
		if _, twice := w.defined[full]; twice {
			w.fail(v, "type %.200q is defined twice", full)
		}
		w.defined[full] = avroDefinition{v, enclosing}
	}

	isRecord := kind == "record" || kind == "error"
	if isRecord && !is(v.Find("fields"), jsontree.Array) {
		w.fail(v, `record %.200q has no "fields" array`, full)
	}
	w.items(without(v, func(member value) bool { return member.Key == "namespace" || noAliases(member) }), func(member value) {
		switch {
		case member.Key == "name":
			w.string(full)
		case member.Key == "aliases":
			w.aliases(member, namespace)
		case member.Key == "fields" && isRecord:
			w.items(member, func(field value) { w.field(field, namespace) })
		default:
			w.value(member)
		}
	})
}

func (w *avroWalk) field(v value, namespace string) {
	makeSet(v.Find("aliases"))
	if fallback := v.Find("default"); is(fallback, jsontree.Number) && !strings.ContainsAny(fallback.Text, ".eE") && startsFloating(v.Find("type")) {
		w.wholeDefaults = true
		if w.normalize {
			fallback.Text += ".0"
		}
	}
	needless := func(member value) bool {
		return member.Key == "order" && member.Text == "ascending" || noAliases(member)
	}
	w.withChild(without(v, needless), "type", namespace)
}

// startsFloating reports whether a type, or the first branch of a union, is float or double.
func startsFloating(typ value) bool {
	if is(typ, jsontree.Array) && len(typ.Items) > 0 {
		typ = typ.Items[0]
	}
	if is(typ, jsontree.Object) {
		typ = typ.Find("type")
	}
	return is(typ, jsontree.String) && (typ.Text == "float" || typ.Text == "double")
}

func noAliases(member value) bool {
	return member.Key == "aliases" && member.Shape == jsontree.Array && len(member.Items) == 0
}

// aliases writes a type's aliases as a set of full names, which is what Avro keeps.
// It changes them in place, which a second walk finds already done.
func (w *avroWalk) aliases(v value, namespace string) {
	for _, alias := range v.Items {
		if v.Shape == jsontree.Array && alias.Shape == jsontree.String && w.err == nil {
			alias.Text = w.fullName(alias, namespace)
		}
	}
	makeSet(v)
	w.value(v)
}

// fullName always holds a dot, so it is never taken for a primitive's name.
func (w *avroWalk) fullName(name value, namespace string) string {
	if err := w.names.Add(name.Text, namespace); err != nil {
		w.fail(name, "%w", err)
	}
	if strings.Contains(name.Text, ".") {
		return name.Text
	}
	return namespace + "." + name.Text
}
