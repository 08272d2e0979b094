package canon

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

// A value is JSON whose objects are sorted, or nil for the lack of one.
type value = *jsontree.Value

// JSONSchema returns the traits of a JSON Schema. Its form is the document apart
// from whitespace, key order, and the spelling of strings and fractions.
func JSONSchema(text string) (Traits, error) {
	var compact bytes.Buffer
	_ = json.Compact(&compact, []byte(strings.TrimPrefix(text, "\ufeff"))) // readJSON says what is wrong
	traits := Traits{Spelling: sha256.Sum256(compact.Bytes())}
	v, sorted, err := readJSON(&jsontree.Reader{Limit: jsontree.MaxValues}, text)
	if err != nil {
		return Traits{}, err
	}
	if v.Shape != jsontree.Object && v.Shape != jsontree.Boolean {
		return Traits{}, fmt.Errorf("line %d: a JSON Schema must be an object or a boolean", v.Line)
	}
	if sorted {
		traits.Normal = InOrder
	}
	traits.Form = printOf(func(w writer) { w.value(v) })
	return traits, nil
}

// readJSON loses nothing that a reader could see. It refuses a repeated key,
// because readers disagree on which one counts.
func readJSON(r *jsontree.Reader, text string) (_ value, wasSorted bool, _ error) {
	r.Distinct = true
	v, err := r.Read(text)
	if err != nil {
		return nil, false, err
	}
	wasSorted, repeat := v.Sort()
	if repeat != nil {
		return nil, false, fmt.Errorf("line %d: key %.200q is given twice; remove one", repeat.Line, repeat.Key)
	}
	return v, wasSorted, nil
}

// value writes a form that is JSON but for its strings, and its comma after the last item too.
func (w writer) value(v value) {
	switch v.Shape {
	case jsontree.String:
		w.string(v.Text)
	case jsontree.Array, jsontree.Object:
		w.items(v, w.value)
	default:
		w.raw(spellLiteral(v.Text))
	}
}

// items writes an array or an object, and leaves each item's value to write.
func (w writer) items(v value, write func(item value)) {
	brackets := "[]"
	if v.Shape == jsontree.Object {
		brackets = "{}"
	}
	w.raw(brackets[:1])
	for _, item := range v.Items {
		if v.Shape == jsontree.Object {
			w.string(item.Key)
		}
		write(item)
		w.raw(",")
	}
	w.raw(brackets[1:])
}

func formOf(v value) string {
	var form strings.Builder
	writer{&form}.value(v)
	return form.String()
}

func is(v value, shape jsontree.Shape) bool { return v != nil && v.Shape == shape }

// without returns a copy of an array or an object that lacks some items.
func without(v value, drop func(item value) bool) value {
	rest := *v
	rest.Items = slices.DeleteFunc(slices.Clone(v.Items), drop)
	return &rest
}

// makeSet puts an array in the order of its items' forms, and drops its repeats. Any other value stays as it is.
func makeSet(v value) {
	if is(v, jsontree.Array) {
		type formed struct {
			form string
			item value
		}
		all := make([]formed, len(v.Items))
		for i, item := range v.Items {
			all[i] = formed{formOf(item), item}
		}
		slices.SortFunc(all, func(a, b formed) int { return strings.Compare(a.form, b.form) })
		v.Items = nil
		for _, f := range slices.CompactFunc(all, func(a, b formed) bool { return a.form == b.form }) {
			v.Items = append(v.Items, f.item)
		}
	}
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
