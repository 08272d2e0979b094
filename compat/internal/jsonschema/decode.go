package jsonschema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	maxNesting = 256
	// maxDigits bounds both the length of a number and its exponent, since exact arithmetic writes the number out.
	maxDigits = 1000
	// maxExponents bounds their sum in a schema, whose numbers the compiler writes out with no meter.
	maxExponents = 2_000_000
)

// A position is the line of a JSON value, with the positions of its members.
type position struct {
	line    int
	members map[string]*position // by name or index
	node    *node                // set where the value is a schema in use
}

// A document is decoded JSON in the form that the validator takes.
type document struct {
	value  any
	at     *position // of schemas only
	size   int       // in bytes
	depth  int
	digits int // of its longest number, written out
}

// A syntaxError is text that is not JSON, or is past a limit.
type syntaxError struct {
	line   int
	reason string
}

func (e *syntaxError) Error() string { return fmt.Sprintf("line %d: %s", e.line, e.reason) }

type decoder struct {
	document
	tokens    *json.Decoder
	text      []byte
	positions bool
	line      int
	exponents int
	counted   int // the offset up to which line counts
}

func decode(text []byte, positions bool) (document, *syntaxError) {
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	d := decoder{tokens: json.NewDecoder(bytes.NewReader(text)), text: text, positions: positions, line: 1}
	if !utf8.Valid(text) {
		offset := 0
		for r, size := utf8.DecodeRune(text); r != utf8.RuneError || size > 1; r, size = utf8.DecodeRune(text[offset:]) {
			offset += size
		}
		return document{}, &syntaxError{d.lineAt(offset), "the text is not UTF-8"}
	}
	d.tokens.UseNumber()
	d.size = len(text)
	var err error
	if d.value, d.at, err = d.next(0); err == nil {
		if _, err = d.tokens.Token(); errors.Is(err, io.EOF) {
			return d.document, nil
		}
		err = errors.New("more text follows the JSON value")
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the JSON ends too early")
	}
	return document{}, &syntaxError{d.lineAt(int(d.tokens.InputOffset())), err.Error()}
}

func (d *decoder) lineAt(offset int) int {
	d.line += bytes.Count(d.text[d.counted:offset], []byte("\n"))
	d.counted = offset
	return d.line
}

func (d *decoder) next(depth int) (any, *position, error) {
	token, err := d.tokens.Token()
	if err != nil {
		return nil, nil, err
	}
	var at *position
	if d.positions {
		at = &position{line: d.lineAt(int(d.tokens.InputOffset()))}
	}
	switch token := token.(type) {
	case json.Delim:
		if depth == maxNesting {
			return nil, nil, fmt.Errorf("the JSON is nested past the limit of %d levels", maxNesting)
		}
		d.depth = max(d.depth, depth+1)
		value, err := d.members(token == '{', at, depth+1)
		return value, at, err
	case json.Number:
		digits, ok := digitsOf(token)
		if !ok {
			return nil, nil, fmt.Errorf("a number is past the limit of %d for its digits and its exponent", maxDigits)
		}
		d.digits = max(d.digits, digits)
		if d.exponents += digits - len(token); d.positions && d.exponents > maxExponents {
			return nil, nil, fmt.Errorf("the numbers' exponents together are past the limit of %d", maxExponents)
		}
	}
	return token, at, nil
}

// members reads the rest of an object or array.
func (d *decoder) members(named bool, at *position, depth int) (any, error) {
	object, array := map[string]any{}, []any{}
	for d.tokens.More() {
		var name string
		if named {
			token, err := d.tokens.Token()
			if err != nil {
				return nil, err
			}
			name, _ = token.(string)
		} else if at != nil {
			name = strconv.Itoa(len(array))
		}
		value, member, err := d.next(depth)
		if err != nil {
			return nil, err
		}
		if named {
			object[name] = value
		} else {
			array = append(array, value)
		}
		if at != nil {
			if at.members == nil {
				at.members = map[string]*position{}
			}
			at.members[name] = member
		}
	}
	_, err := d.tokens.Token()
	if named {
		return object, err
	}
	return array, err
}

// digitsOf returns about how long a number is when written out, and whether it is within the limit.
func digitsOf(number json.Number) (int, bool) {
	exponent := 0
	if i := strings.IndexAny(string(number), "eE"); i >= 0 {
		var err error
		if exponent, err = strconv.Atoi(strings.TrimLeft(string(number[i+1:]), "+-")); err != nil {
			return 0, false
		}
	}
	return len(number) + exponent, len(number) <= maxDigits && exponent <= maxDigits
}

// find returns the value that tokens lead to, and its position if the document has positions.
func (d document) find(tokens []string) (any, *position) {
	value, at := d.value, d.at
	for _, token := range tokens {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[token]
		case []any:
			i, err := strconv.Atoi(token)
			if err != nil || i < 0 || i >= len(parent) {
				return nil, nil
			}
			value, token = parent[i], strconv.Itoa(i)
		default:
			return nil, nil
		}
		if at != nil {
			at = at.members[token]
		}
	}
	return value, at
}

var (
	escapeToken   = strings.NewReplacer("~", "~0", "/", "~1")
	unescapeToken = strings.NewReplacer("~1", "/", "~0", "~")
)

// pointer returns a JSON pointer, with a leading #.
func pointer(tokens []string) string {
	var p strings.Builder
	p.WriteString("#")
	for _, token := range tokens {
		p.WriteString("/" + escapeToken.Replace(token))
	}
	return p.String()
}
