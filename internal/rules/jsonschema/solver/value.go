package solver

import (
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Kinds is a set of the kinds of JSON value.
type Kinds uint8

// The kinds, in the order in which they are tried: the first make the plainest examples.
const (
	String Kinds = 1 << iota
	Integer
	Fraction // a number that is no integer
	Boolean
	Object
	Array
	Null

	Number   = Integer | Fraction
	allKinds = Null<<1 - 1
)

// MaxSize bounds the bytes of a value that the solver builds.
const MaxSize = 128 << 10

// A scalar identifies a value that has no members.
type scalar struct {
	kind Kinds
	text string // a string's content, or else the JSON text
}

// A Value is a JSON value. Values share their members, so size may be far more than the memory in use.
type Value struct {
	scalar
	number  *big.Rat
	items   []*Value
	names   []string // sorted
	members map[string]*Value
	length  int // in characters, items or properties
	size    int // about its bytes as JSON
	truths  map[*node]truth
}

func literal(kind Kinds, text string) *Value {
	return &Value{scalar: scalar{kind, text}, length: utf8.RuneCountInString(text), size: len(text) + 2}
}

func numberValue(number *big.Rat) *Value {
	places, _ := number.FloatPrec()
	v := literal(Fraction, number.FloatString(places))
	if v.number = number; number.IsInt() {
		v.kind = Integer
	}
	return v
}

func arrayValue(items []*Value) *Value {
	v := &Value{scalar: scalar{kind: Array}, items: items, length: len(items), size: 2}
	for _, item := range items {
		v.size += item.size
	}
	return v
}

func objectValue(members map[string]*Value) *Value {
	v := &Value{scalar: scalar{kind: Object}, members: members, names: slices.Sorted(maps.Keys(members)), length: len(members), size: 2}
	for name, member := range members {
		v.size += len(name) + 3 + member.size
	}
	return v
}

// valueOf takes what encoding/json decodes with UseNumber.
func valueOf(decoded any) *Value {
	switch decoded := decoded.(type) {
	case string:
		return literal(String, decoded)
	case bool:
		return literal(Boolean, strconv.FormatBool(decoded))
	case json.Number:
		number, _ := new(big.Rat).SetString(string(decoded))
		return numberValue(number)
	case []any:
		items := make([]*Value, len(decoded))
		for i, item := range decoded {
			items[i] = valueOf(item)
		}
		return arrayValue(items)
	case map[string]any:
		members := map[string]*Value{}
		for name, member := range decoded {
			members[name] = valueOf(member)
		}
		return objectValue(members)
	}
	return literal(Null, "null")
}

// JSON returns the value's text, which is the same for equal values.
func (v *Value) JSON() string {
	var text strings.Builder
	v.write(&text)
	return text.String()
}

func (v *Value) write(text *strings.Builder) {
	switch v.kind {
	case String:
		quoted, _ := json.Marshal(v.text) // a string always has a JSON form
		text.Write(quoted)
	case Array:
		text.WriteByte('[')
		for i, item := range v.items {
			if i > 0 {
				text.WriteByte(',')
			}
			item.write(text)
		}
		text.WriteByte(']')
	case Object:
		text.WriteByte('{')
		for i, name := range v.names {
			if i > 0 {
				text.WriteByte(',')
			}
			literal(String, name).write(text)
			text.WriteByte(':')
			v.members[name].write(text)
		}
		text.WriteByte('}')
	default:
		text.WriteString(v.text)
	}
}

// arithmetic returns the steps that one exact operation on the numbers takes.
func arithmetic(numbers ...*big.Rat) int {
	bits := 0
	for _, n := range numbers {
		bits += n.Num().BitLen() + n.Denom().BitLen()
	}
	return 4 + bits/16
}
