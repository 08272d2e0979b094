// Package jsontree reads JSON into a tree that keeps order, repeated keys, the
// spelling of numbers and lines, within fixed limits on depth and size.
package jsontree

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// The limits on one document.
const (
	MaxNesting = 256
	MaxValues  = 1 << 19
)

// A Shape is one of JSON's types.
type Shape string

// The shapes, as a message names them.
const (
	Null    Shape = "null"
	Boolean Shape = "a boolean"
	Number  Shape = "a number"
	String  Shape = "a string"
	Array   Shape = "an array"
	Object  Shape = "an object"
)

// A Value is a JSON value that knows its line.
type Value struct {
	Shape Shape
	Key   string   // its name, if it is a member of an object
	Text  string   // a string's content, or a literal as it was written
	Items []*Value // an array's items or an object's members, in order, with any repeats
	Line  int
}

// An Error is a fault at a line of a text whose name the caller knows.
type Error struct {
	Line  int
	Cause error
}

func (e Error) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Cause) }

// Read reads one JSON document.
func Read(text string) (*Value, error) {
	text = strings.TrimPrefix(text, "\ufeff")
	r := jsonReader{text: text, tokens: json.NewDecoder(strings.NewReader(text)), line: 1}
	r.tokens.UseNumber()
	// Only Unmarshal gives the true offset of a fault, and sees what follows the document.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		if strings.Contains(syntax.Error(), "exceeded max depth") {
			return r.value(1) // which names our own limit
		}
		return nil, Error{1 + strings.Count(text[:max(syntax.Offset-1, 0)], "\n"), syntax}
	}
	return r.value(1)
}

type jsonReader struct {
	text   string
	tokens *json.Decoder
	offset int64 // the lines before it are counted
	line   int
	values int
}

func (r *jsonReader) value(depth int) (*Value, error) {
	token, err := r.tokens.Token()
	if err != nil {
		return nil, Error{r.line, err}
	}
	r.line += strings.Count(r.text[r.offset:r.tokens.InputOffset()], "\n")
	r.offset = r.tokens.InputOffset()
	if r.values++; r.values > MaxValues {
		return nil, Error{r.line, fmt.Errorf("past the limit of %d JSON values", MaxValues)}
	}
	v := &Value{Shape: Null, Text: "null", Line: r.line}
	switch token := token.(type) {
	case bool:
		v.Shape, v.Text = Boolean, fmt.Sprint(token)
	case json.Number:
		v.Shape, v.Text = Number, string(token)
	case string:
		v.Shape, v.Text = String, token
	case json.Delim:
		v.Shape, v.Text = Array, ""
		if token == '{' {
			v.Shape = Object
		}
		err = r.items(v, depth)
	}
	return v, err
}

func (r *jsonReader) items(v *Value, depth int) error {
	if depth > MaxNesting {
		return Error{r.line, fmt.Errorf("past the limit of %d levels of nesting", MaxNesting)}
	}
	for r.tokens.More() {
		var key string
		if v.Shape == Object {
			token, _ := r.tokens.Token() // a fault shows again in the value
			key, _ = token.(string)
		}
		item, err := r.value(depth + 1)
		if err != nil {
			return err
		}
		item.Key = key
		v.Items = append(v.Items, item)
	}
	_, err := r.tokens.Token()
	return err
}

// Get returns an object's member, or nil. Of two with one name, the last counts.
func (v *Value) Get(key string) *Value {
	for _, member := range slices.Backward(v.Items) {
		if v.Shape == Object && member.Key == key {
			return member
		}
	}
	return nil
}

// GetString returns a member that is a string.
func (v *Value) GetString(key string) (string, bool) {
	if member := v.Get(key); member != nil && member.Shape == String {
		return member.Text, true
	}
	return "", false
}

// Each alternative may end with the text, so that nothing is scanned twice.
var stringOrComment = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"?|//[^\r\n]*|/\*.*?(?:\*/|$)`)

// WithoutComments blanks the comments that the registry allows in schemas, and keeps the lines.
func WithoutComments(text string) string {
	if json.Valid([]byte(text)) {
		return text
	}
	return stringOrComment.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '"' || match[1] == '*' && !strings.HasSuffix(match[2:], "*/") {
			return match
		}
		return " " + strings.Repeat("\n", strings.Count(match, "\n"))
	})
}

// AppendString appends text as a JSON string that is safe on a terminal. Bytes
// that are not UTF-8 become U+FFFD.
func AppendString(out []byte, text string) []byte {
	out = append(out, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case unicode.IsPrint(r):
			out = utf8.AppendRune(out, r)
		case r == '\n':
			out = append(out, `\n`...)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				out = hex.AppendEncode(append(out, `\u`...), []byte{byte(unit >> 8), byte(unit)})
			}
		}
	}
	return append(out, '"')
}

// Append appends the value as JSON on one line.
func (v *Value) Append(out []byte) []byte {
	brackets := "[]"
	switch v.Shape {
	case String:
		return AppendString(out, v.Text)
	case Object:
		brackets = "{}"
	case Null, Boolean, Number:
		return append(out, v.Text...)
	}
	out = append(out, brackets[0])
	for i, item := range v.Items {
		if i > 0 {
			out = append(out, ',')
		}
		if v.Shape == Object {
			out = append(AppendString(out, item.Key), ':')
		}
		out = item.Append(out)
	}
	return append(out, brackets[1])
}
