// Package jsontree reads JSON into a tree that keeps order, repeated keys, the
// spelling of numbers and lines, within fixed limits on depth and size.
package jsontree

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/schemacar/schemacar/internal/text/textfile"
)

// The limits on one document.
const (
	MaxNesting = 256
	MaxValues  = 1 << 19
)

// A Shape is one of JSON's types. The zero Shape is none.
type Shape uint8

// The shapes.
const (
	Null Shape = iota + 1
	Boolean
	Number
	String
	Array
	Object
)

// String names the shape in a message.
func (s Shape) String() string {
	return [...]string{"", "null", "a boolean", "a number", "a string", "an array", "an object"}[s]
}

// A Value is a JSON value that knows its line. It takes 64 bytes, and the limits count on that.
type Value struct {
	Key   string   // its name, if it is a member of an object
	Text  string   // a string's content, or a literal as it was written
	Items []*Value // an array's items or an object's members, in order, with any repeats
	Line  int32
	Shape Shape
}

// An Error is a fault at a line of a text whose name the caller knows.
type Error struct {
	Line  int
	Cause error
}

func (e Error) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Cause) }

// Read reads one JSON document of at most MaxValues values.
func Read(text string) (*Value, error) { return (&Reader{Limit: MaxValues}).Read(text) }

// A Reader reads texts that are held together, such as a schema and its references.
type Reader struct {
	Limit int // on the values of all the texts
	// Distinct is for comparing documents. Decoding merges all lone surrogates into
	// one character, so a string that has any is kept as 0xff and its spelling,
	// quotes included, which is no other string's content.
	Distinct bool
	values   int
}

// Read reads one JSON document. Its error is an Error.
func (r *Reader) Read(text string) (*Value, error) {
	text = strings.TrimPrefix(text, "\ufeff")
	if line := textfile.LineNotUTF8(text); line > 0 {
		return nil, Error{line, textfile.ErrNotUTF8}
	}
	if data := []byte(text); !json.Valid(data) {
		syntax, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage)))
		// A text that is too deep for the library is valid well past our own limit, which the scanner names.
		if !strings.Contains(syntax.Error(), "exceeded max depth") {
			return nil, Error{1 + strings.Count(text[:max(syntax.Offset-1, 0)], "\n"), syntax}
		}
	}
	return (&scanner{Reader: r, text: text, line: 1}).value(1)
}

// A scanner reads text that is known to be valid, several times faster than json.Decoder gives tokens.
type scanner struct {
	*Reader
	text     string
	at, line int
}

// next skips to the next token and returns its first byte.
func (s *scanner) next() byte {
	for strings.IndexByte(" \t\r\n,:", s.text[s.at]) >= 0 {
		if s.text[s.at] == '\n' {
			s.line++
		}
		s.at++
	}
	return s.text[s.at]
}

func (s *scanner) value(depth int) (*Value, error) {
	first := s.next()
	s.values++
	if s.values > s.Limit {
		return nil, Error{s.line, fmt.Errorf("past the limit of %d JSON values", s.Limit)}
	}
	v := &Value{Shape: Number, Line: int32(s.line)}
	switch first {
	case '{':
		v.Shape = Object
		return v, s.items(v, '}', depth)
	case '[':
		v.Shape = Array
		return v, s.items(v, ']', depth)
	case '"':
		v.Shape, v.Text = String, s.quoted()
		return v, nil
	case 'n':
		v.Shape = Null
	case 't', 'f':
		v.Shape = Boolean
	}
	start := s.at
	for s.at < len(s.text) && strings.IndexByte(" \t\r\n,]}", s.text[s.at]) < 0 {
		s.at++
	}
	v.Text = s.text[start:s.at]
	return v, nil
}

func (s *scanner) items(v *Value, closing byte, depth int) error {
	if depth > MaxNesting {
		return Error{s.line, fmt.Errorf("past the limit of %d levels of nesting", MaxNesting)}
	}
	for s.at++; s.next() != closing; {
		var key string
		if v.Shape == Object {
			key = s.quoted()
		}
		item, err := s.value(depth + 1)
		if err != nil {
			return err
		}
		item.Key, v.Items = key, append(v.Items, item)
	}
	s.at++
	return nil
}

func (s *scanner) quoted() string {
	start, escaped := s.at, false
	for s.at++; s.text[s.at] != '"'; s.at++ {
		if s.text[s.at] == '\\' {
			s.at, escaped = s.at+1, true
		}
	}
	s.at++
	if !escaped {
		return s.text[start+1 : s.at-1]
	}
	var content string
	_ = json.Unmarshal([]byte(s.text[start:s.at]), &content) // it is valid
	if s.Distinct && strings.ContainsRune(content, utf8.RuneError) {
		return "\xff" + s.text[start:s.at]
	}
	return content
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

// Sort puts the members of every object in the order of their keys. Of two with
// one key it keeps the last, and returns one such member, or nil.
func (v *Value) Sort() (wasSorted bool, repeat *Value) {
	wasSorted = true
	if byKey := func(a, b *Value) int { return strings.Compare(a.Key, b.Key) }; v.Shape == Object {
		wasSorted = slices.IsSortedFunc(v.Items, byKey)
		slices.SortStableFunc(v.Items, byKey)
		kept := v.Items[:0]
		for _, member := range v.Items {
			if last := len(kept) - 1; last >= 0 && kept[last].Key == member.Key {
				kept, repeat = kept[:last], member
			}
			kept = append(kept, member)
		}
		v.Items = kept
	}
	for _, item := range v.Items {
		sorted, again := item.Sort()
		wasSorted, repeat = wasSorted && sorted, cmp.Or(repeat, again)
	}
	return wasSorted, repeat
}

// Find returns a member of a sorted object or, by its index, an item of an
// array. It returns nil if there is none, or if v is nil.
func (v *Value) Find(token string) *Value {
	if v == nil {
		return nil
	}
	if v.Shape == Object {
		if i, ok := slices.BinarySearchFunc(v.Items, token, func(member *Value, key string) int { return strings.Compare(member.Key, key) }); ok {
			return v.Items[i]
		}
	} else if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(v.Items) {
		return v.Items[i]
	}
	return nil
}

// EscapeToken spells a key as a part of a JSON pointer.
var EscapeToken = strings.NewReplacer("~", "~0", "/", "~1").Replace

// Each alternative may end with the text, so that nothing is scanned twice.
var stringOrComment = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"?|//[^\r\n]*|/\*.*?(?:\*/|$)`)

// WithoutComments blanks the comments that the registry allows in schemas, and keeps the lines.
func WithoutComments(text string) string {
	if !strings.Contains(text, "/") || json.Valid([]byte(text)) {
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
