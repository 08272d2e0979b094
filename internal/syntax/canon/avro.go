package canon

import (
	"fmt"
	"maps"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

// Avro returns the form of an Avro schema, in which every name is full. Types
// that other schemas define stay names. It does not validate the schema.
func Avro(text string) (string, error) {
	v, err := new(avroWalk).document(text)
	return v.String(), err
}

// AvroInlined is like Avro, but each type is defined where it is first used,
// whether by text or by one of imports. A name that none defines is an error.
func AvroInlined(text string, imports []string) (string, error) {
	walk := avroWalk{defined: map[string]avroDefinition{}}
	for _, document := range append([]string{text}, imports...) {
		if _, err := walk.document(document); err != nil {
			return "", err
		}
	}
	walk.inlined = map[string]bool{}
	v, err := walk.document(text)
	return v.String(), err
}

type avroDefinition struct {
	value
	namespace string // of the place where it stands
}

type avroWalk struct {
	defined map[string]avroDefinition // nil unless definitions are wanted
	inlined map[string]bool           // nil until all definitions are known
}

func (w *avroWalk) document(text string) (value, error) {
	v, err := parseJSON(jsontree.WithoutComments(text))
	if err != nil {
		return v, err
	}
	return w.schema(v, "")
}

func (w *avroWalk) schema(v value, namespace string) (_ value, err error) {
	switch v.kind {
	case str:
		return w.name(v, namespace)
	case array:
		return mapItems(v, func(branch value) (value, error) { return w.schema(branch, namespace) })
	}
	typ := v.members["type"]
	if typ.kind != str {
		return v, fmt.Errorf(`line %d: an Avro type must be a name, a union, or an object whose "type" is a name`, v.line)
	}
	child := "type"
	switch typ.text {
	case "record", "error", "enum", "fixed":
		return w.definition(v, namespace)
	case "array":
		child = "items"
	case "map":
		child = "values"
	default:
		if len(v.members) == 1 {
			return w.name(typ, namespace)
		}
	}
	return w.withChild(v, child, namespace)
}

// withChild returns a copy of an object in which the type under key is reduced.
func (w *avroWalk) withChild(v value, key, namespace string) (_ value, err error) {
	if v.members[key].kind == absent {
		return v, fmt.Errorf("line %d: %q is missing", v.line, key)
	}
	v.members = maps.Clone(v.members)
	v.members[key], err = w.schema(v.members[key], namespace)
	return v, err
}

func (w *avroWalk) name(v value, namespace string) (value, error) {
	switch v.text {
	case "null", "boolean", "int", "long", "float", "double", "bytes", "string":
		return v, nil
	}
	full := fullName(v.text, namespace)
	if w.inlined == nil {
		return stringValue(full), nil
	}
	// Apache Avro looks for a short name in the null namespace too.
	for _, name := range []string{full, fullName(v.text, "")} {
		if found, ok := w.defined[name]; ok {
			return w.definition(found.value, found.namespace)
		}
	}
	return v, fmt.Errorf("line %d: type %q is not defined here or by a reference", v.line, full)
}

func (w *avroWalk) definition(v value, enclosing string) (_ value, err error) {
	name, namespace := v.members["name"], enclosing
	if name.kind != str {
		return v, fmt.Errorf(`line %d: the %s has no "name"`, v.line, v.members["type"].text)
	}
	if own := v.members["namespace"]; own.kind == str {
		namespace = own.text
	} else if own.kind != absent && !own.is("null") {
		return v, fmt.Errorf(`line %d: "namespace" must be a string`, own.line)
	}
	full := fullName(name.text, namespace)
	namespace = full[:strings.LastIndexByte(full, '.')]
	switch {
	case w.inlined[full]:
		return stringValue(full), nil
	case w.inlined != nil:
		w.inlined[full] = true
	case w.defined != nil:
		if _, twice := w.defined[full]; twice {
			return v, fmt.Errorf("line %d: type %q is defined twice", v.line, full)
		}
		w.defined[full] = avroDefinition{v, enclosing}
	}

	v.members = maps.Clone(v.members)
	v.members["name"] = stringValue(full)
	delete(v.members, "namespace")
	reduceAliases(v, func(alias string) string { return fullName(alias, namespace) })
	if typ := v.members["type"].text; typ == "record" || typ == "error" {
		if v.members["fields"].kind != array {
			return v, fmt.Errorf(`line %d: record %q has no "fields" array`, v.line, full)
		}
		v.members["fields"], err = mapItems(v.members["fields"], func(field value) (value, error) { return w.field(field, namespace) })
	}
	return v, err
}

func (w *avroWalk) field(v value, namespace string) (value, error) {
	v, err := w.withChild(v, "type", namespace)
	if err != nil {
		return v, err
	}
	if v.members["order"].text == "ascending" {
		delete(v.members, "order")
	}
	reduceAliases(v, func(alias string) string { return alias })
	return v, nil
}

// reduceAliases makes an object's aliases a set, which is what Avro keeps.
func reduceAliases(v value, spell func(string) string) {
	aliases := v.members["aliases"]
	if aliases.kind != array {
		return
	}
	delete(v.members, "aliases")
	spelled := value{kind: array}
	for _, alias := range aliases.items {
		if alias.kind == str {
			alias.text = spell(alias.text)
		}
		spelled.items = append(spelled.items, alias)
	}
	if len(spelled.items) > 0 {
		v.members["aliases"] = spelled.asSet()
	}
}

// fullName always holds a dot, so it is never taken for a primitive's name.
func fullName(name, namespace string) string {
	if strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func mapItems(v value, reduce func(value) (value, error)) (_ value, err error) {
	items := make([]value, len(v.items))
	for i, item := range v.items {
		if items[i], err = reduce(item); err != nil {
			return v, err
		}
	}
	v.items = items
	return v, nil
}
