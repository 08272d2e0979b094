// Package canon reduces a schema to a form that is equal for all its spellings.
//
// Lock files store digests of these forms, so the bytes that Avro, JSONSchema
// and Protobuf return must never change. For that reason no library prints them.
package canon

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

const maxNesting = jsontree.MaxNesting

type kind byte

const (
	absent kind = iota
	literal
	str
	array
	object
)

// A value is a JSON value, or the lack of one.
type value struct {
	kind    kind
	text    string // a literal's canonical spelling, or a string's content
	items   []value
	members map[string]value
	line    int
}

func stringValue(text string) value { return value{kind: str, text: text} }

// JSONSchema returns the form of a JSON Schema: the document apart from
// whitespace, key order, and the spelling of strings and fractions.
func JSONSchema(text string) (string, error) {
	v, err := parseJSON(text)
	if err != nil {
		return "", err
	}
	if v.kind != object && !v.is("true") && !v.is("false") {
		return "", fmt.Errorf("line %d: a JSON Schema must be an object or a boolean", v.line)
	}
	return v.String(), nil
}

// KeysSorted reports whether text is JSON in which every object's keys ascend.
func KeysSorted(text string) bool {
	_, sorted, err := readJSON(text)
	return err == nil && sorted
}

func (v value) is(spelling string) bool { return v.kind == literal && v.text == spelling }

// String returns the value's form, which is JSON but for its strings: each is
// its length and its bytes.
func (v value) String() string { return string(v.appendTo(nil)) }

func (v value) appendTo(out []byte) []byte {
	switch v.kind {
	case str:
		return appendString(out, v.text)
	case array:
		out = append(out, '[')
		for _, item := range v.items {
			out = append(item.appendTo(out), ',')
		}
		return append(out, ']')
	case object:
		out = append(out, '{')
		for _, key := range slices.Sorted(maps.Keys(v.members)) {
			out = append(v.members[key].appendTo(appendString(out, key)), ',')
		}
		return append(out, '}')
	default:
		return append(out, v.text...)
	}
}

func appendString(out []byte, text string) []byte {
	out = strconv.AppendInt(append(out, '"'), int64(len(text)), 10)
	return append(append(out, ':'), text...)
}

// asSet sorts an array and drops its repeats.
func (v value) asSet() value {
	forms := map[string]value{}
	for _, item := range v.items {
		forms[item.String()] = item
	}
	v.items = nil
	for _, form := range slices.Sorted(maps.Keys(forms)) {
		v.items = append(v.items, forms[form])
	}
	return v
}

// parseJSON loses nothing that a reader could see. It refuses a repeated key,
// because readers disagree on which one counts.
func parseJSON(text string) (value, error) {
	v, _, err := readJSON(text)
	return v, err
}

func readJSON(text string) (_ value, keysSorted bool, _ error) {
	tree, err := jsontree.ReadDistinct(text)
	if err != nil {
		return value{}, false, err
	}
	keysSorted = true
	v, err := fromTree(tree, &keysSorted)
	return v, keysSorted, err
}

func fromTree(tree *jsontree.Value, keysSorted *bool) (value, error) {
	v := value{line: tree.Line}
	switch tree.Shape {
	case jsontree.String:
		v.kind, v.text = str, tree.Text
	case jsontree.Array:
		v.kind = array
	case jsontree.Object:
		v.kind, v.members = object, make(map[string]value, len(tree.Items))
	default:
		v.kind, v.text = literal, spellLiteral(tree.Text)
	}
	for i, item := range tree.Items {
		member, err := fromTree(item, keysSorted)
		switch {
		case err != nil:
			return v, err
		case v.kind == array:
			v.items = append(v.items, member)
		case v.members[item.Key].kind != absent:
			return v, fmt.Errorf("line %d: key %q is given twice; remove one", item.Line, item.Key)
		default:
			v.members[item.Key] = member
			*keysSorted = *keysSorted && (i == 0 || tree.Items[i-1].Key < item.Key)
		}
	}
	return v, nil
}

// spellLiteral gives 1.50 and 15e-1 one spelling, at full precision. Integers
// stay apart from fractions, since 1 and 1.0 differ to some readers.
func spellLiteral(text string) string {
	if text == "true" || text == "false" || !strings.ContainsAny(text, ".eE") {
		return text
	}
	number, power, hasPower := strings.Cut(strings.ToLower(text), "e")
	exponent, err := strconv.ParseInt(power, 10, 32)
	if hasPower && err != nil {
		return text + "!"
	}
	unsigned := strings.TrimPrefix(number, "-")
	sign := number[:len(number)-len(unsigned)]
	whole, fraction, _ := strings.Cut(unsigned, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return sign + "0e0"
	}
	return sign + digits + "e" + strconv.FormatInt(exponent+int64(len(padded)-len(digits)-len(fraction)), 10)
}
