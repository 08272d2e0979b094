package jsonschema

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

const (
	maxNesting = jsontree.MaxNesting
	// maxDigits bounds both the length of a number and its exponent, since exact arithmetic writes the number out.
	maxDigits = 1000
	// maxExponents bounds their sum in a schema, whose numbers the compiler writes out with no meter.
	maxExponents = 2_000_000
)

// A document is decoded JSON in the form that the validator takes.
type document struct {
	value     any
	size      int // in bytes
	depth     int
	digits    int // of its longest number, written out
	exponents int // the sum of them
}

func decode(text []byte) (d document, err error) {
	tree, err := (&jsontree.Reader{Limit: math.MaxInt}).Read(string(text))
	if err != nil {
		return d, err
	}
	d.size = len(text)
	d.value, err = d.convert(tree, 1)
	return d, err
}

// convert returns a value as the validator takes it. Its error is a jsontree.Error.
func (d *document) convert(v *jsontree.Value, depth int) (_ any, err error) {
	switch v.Shape {
	case jsontree.Object:
		d.depth = max(d.depth, depth)
		object := make(map[string]any, len(v.Items))
		for i := 0; i < len(v.Items) && err == nil; i++ {
			object[v.Items[i].Key], err = d.convert(v.Items[i], depth+1)
		}
		return object, err
	case jsontree.Array:
		d.depth = max(d.depth, depth)
		array := make([]any, len(v.Items))
		for i := 0; i < len(v.Items) && err == nil; i++ {
			array[i], err = d.convert(v.Items[i], depth+1)
		}
		return array, err
	case jsontree.Number:
		digits, ok := digitsOf(json.Number(v.Text))
		if !ok {
			return nil, jsontree.Error{Line: int(v.Line), Cause: fmt.Errorf("a number is past the limit of %d for its digits and its exponent", maxDigits)}
		}
		d.digits, d.exponents = max(d.digits, digits), d.exponents+digits-len(v.Text)
		return json.Number(v.Text), nil
	case jsontree.String:
		return v.Text, nil
	case jsontree.Boolean:
		return v.Text == "true", nil
	}
	return nil, nil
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

// find returns the value that tokens lead to, or nil.
func (d document) find(tokens []string) any {
	value := d.value
	for _, token := range tokens {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[token]
		case []any:
			i, err := strconv.Atoi(token)
			if err != nil || i < 0 || i >= len(parent) {
				return nil
			}
			value = parent[i]
		default:
			return nil
		}
	}
	return value
}

// nearest returns the value that tokens lead to, or the last one on the way.
func nearest(at *jsontree.Value, tokens []string) (_ *jsontree.Value, whole bool) {
	for _, token := range tokens {
		next := at.Find(token)
		if next == nil {
			return at, false
		}
		at = next
	}
	return at, true
}

var unescapeToken = strings.NewReplacer("~1", "/", "~0", "~")

// pointer returns a JSON pointer, with a leading #.
func pointer(tokens []string) string {
	var p strings.Builder
	p.WriteString("#")
	for _, token := range tokens {
		p.WriteString("/" + jsontree.EscapeToken(token))
	}
	return p.String()
}
