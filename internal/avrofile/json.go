package avrofile

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	maxNesting = 256
	maxValues  = 1 << 19
)

// A Shape is one of JSON's types.
type Shape string

// The shapes, as a message names them.
const (
	JSONNull    Shape = "null"
	JSONBoolean Shape = "a boolean"
	JSONNumber  Shape = "a number"
	JSONString  Shape = "a string"
	JSONArray   Shape = "an array"
	JSONObject  Shape = "an object"
)

// A Value is a JSON value that knows its line.
type Value struct {
	Shape Shape
	Key   string   // its name, if it is a member of an object
	Text  string   // a string's content, or a literal as it was written
	Items []*Value // an array's items or an object's members, in order, with any repeats
	Line  int
}

// A lineError is a fault at a line of a text whose name the caller knows.
type lineError struct {
	line int
	error
}

func (e lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.error) }

// ReadJSON reads one JSON document.
func ReadJSON(text string) (*Value, error) {
	text = strings.TrimPrefix(text, "\ufeff")
	r := jsonReader{text: text, tokens: json.NewDecoder(strings.NewReader(text)), line: 1}
	r.tokens.UseNumber()
	// Only Unmarshal gives the true offset of a fault, and sees what follows the document.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		if strings.Contains(syntax.Error(), "exceeded max depth") {
			return r.value(1) // which names our own limit
		}
		return nil, lineError{1 + strings.Count(text[:max(syntax.Offset-1, 0)], "\n"), syntax}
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
		return nil, lineError{r.line, err}
	}
	r.line += strings.Count(r.text[r.offset:r.tokens.InputOffset()], "\n")
	r.offset = r.tokens.InputOffset()
	if r.values++; r.values > maxValues {
		return nil, lineError{r.line, fmt.Errorf("past the limit of %d JSON values", maxValues)}
	}
	v := &Value{Shape: JSONNull, Text: "null", Line: r.line}
	switch token := token.(type) {
	case bool:
		v.Shape, v.Text = JSONBoolean, fmt.Sprint(token)
	case json.Number:
		v.Shape, v.Text = JSONNumber, string(token)
	case string:
		v.Shape, v.Text = JSONString, token
	case json.Delim:
		v.Shape, v.Text = JSONArray, ""
		if token == '{' {
			v.Shape = JSONObject
		}
		err = r.items(v, depth)
	}
	return v, err
}

func (r *jsonReader) items(v *Value, depth int) error {
	if depth > maxNesting {
		return lineError{r.line, fmt.Errorf("past the limit of %d levels of nesting", maxNesting)}
	}
	for r.tokens.More() {
		var key string
		if v.Shape == JSONObject {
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

// get returns an object's member, or nil. Of two with one name, the last counts.
func (v *Value) get(key string) *Value {
	for _, member := range slices.Backward(v.Items) {
		if v.Shape == JSONObject && member.Key == key {
			return member
		}
	}
	return nil
}

// text returns a member that is a string.
func (v *Value) text(key string) (string, bool) {
	if member := v.get(key); member != nil && member.Shape == JSONString {
		return member.Text, true
	}
	return "", false
}

// Each alternative may end with the text, so that nothing is scanned twice.
var stringOrComment = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"?|//[^\r\n]*|/\*.*?(?:\*/|$)`)

// withoutComments blanks the comments that Apache Avro allows, and keeps the lines.
func withoutComments(text string) string {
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

// AppendString appends text as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendString(out []byte, text string) []byte {
	out = append(out, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r < ' ' || r >= 0x7f && r <= 0xa0:
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = append(out, string(r)...)
		}
	}
	return append(out, '"')
}
