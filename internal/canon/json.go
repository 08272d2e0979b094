// Package canon reduces a schema to a form that is equal for all its spellings.
//
// Lock files store digests of these forms, so the bytes that Avro, JSONSchema
// and Protobuf return must never change. For that reason no library prints them.
package canon

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const maxNesting = 256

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
	text = strings.TrimPrefix(text, "\ufeff")
	if err := checkNesting(text); err != nil {
		return value{}, false, err
	}
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		line := 1
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line += strings.Count(text[:max(syntax.Offset-1, 0)], "\n")
		}
		return value{}, false, fmt.Errorf("line %d: %w", line, err)
	}
	r := jsonReader{rest: text, line: 1}
	v, err := r.value()
	return v, !r.unsorted, err
}

// checkNesting comes before the syntax check, which has a limit of its own and does not name it.
func checkNesting(text string) error {
	for i, depth := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i += stringEnd(text[i:]) - 1
		case ']', '}':
			depth--
		case '[', '{':
			if depth++; depth > maxNesting {
				return fmt.Errorf("line %d: past the limit of %d levels of nesting", 1+strings.Count(text[:i], "\n"), maxNesting)
			}
		}
	}
	return nil
}

// A jsonReader walks text that is known to be valid JSON.
type jsonReader struct {
	rest     string
	line     int
	unsorted bool // a key has come after a greater one
}

// peek moves to the next value, key or closing bracket and returns its first byte.
func (r *jsonReader) peek() byte {
	for ; ; r.rest = r.rest[1:] {
		switch c := r.rest[0]; c {
		case '\n':
			r.line++
		case ' ', '\t', '\r', ',', ':':
		default:
			return c
		}
	}
}

func (r *jsonReader) take(n int) string {
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *jsonReader) value() (value, error) {
	first := r.peek()
	v := value{line: r.line}
	switch first {
	case '"':
		v.kind, v.text = str, r.string()
	case '[':
		v.kind = array
		for r.take(1); r.peek() != ']'; {
			item, err := r.value()
			if err != nil {
				return v, err
			}
			v.items = append(v.items, item)
		}
		r.take(1)
	case '{':
		v.kind, v.members = object, map[string]value{}
		previous := ""
		for r.take(1); r.peek() != '}'; {
			key := r.string()
			r.unsorted, previous = r.unsorted || key < previous, key
			if v.members[key].kind != absent {
				return v, fmt.Errorf("line %d: key %q is given twice; remove one", r.line, key)
			}
			member, err := r.value()
			if err != nil {
				return v, err
			}
			v.members[key] = member
		}
		r.take(1)
	default:
		end := strings.IndexAny(r.rest, ",]} \t\r\n")
		if end < 0 {
			end = len(r.rest)
		}
		v.kind, v.text = literal, spellLiteral(r.take(end))
	}
	return v, nil
}

func (r *jsonReader) string() string {
	quoted := r.take(stringEnd(r.rest))
	text := quoted[1 : len(quoted)-1]
	if strings.Contains(text, `\`) {
		_ = json.Unmarshal([]byte(quoted), &text) // cannot fail: the document is valid
		if strings.ContainsRune(text, utf8.RuneError) {
			// Decoding has merged all lone surrogates and stray bytes into one
			// character. No other string's content holds a bare quote after 0xff.
			return "\xff" + quoted
		}
	}
	return text
}

// stringEnd returns the length of the quoted string that text starts with.
func stringEnd(text string) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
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
