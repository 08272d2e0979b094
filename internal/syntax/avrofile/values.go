package avrofile

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/internal/syntax/work"
)

// Whole returns the value of a JSON number that is whole and fits 64 bits. It takes 1.0 and 1e3.
func Whole(v *jsontree.Value) (int64, bool) {
	if v.Shape != jsontree.Number || len(v.Text) > 64 {
		return 0, false
	}
	if n, err := strconv.ParseInt(v.Text, 10, 64); err == nil {
		return n, true
	}
	if _, exponent, _ := strings.Cut(strings.ToLower(v.Text), "e"); len(exponent) > 3 {
		return 0, false
	}
	r, ok := new(big.Rat).SetString(v.Text)
	if !ok || !r.IsInt() || !r.Num().IsInt64() {
		return 0, false
	}
	return r.Num().Int64(), true
}

// ByteString returns the bytes that a JSON string stands for, one for each character.
func ByteString(v *jsontree.Value) (data []byte, ok bool) {
	for _, r := range v.Text {
		if r > 0xff {
			return nil, false
		}
		data = append(data, byte(r))
	}
	return data, v.Shape == jsontree.String
}

// Shape returns the shape that values of the type have in JSON. A union has none.
func (t *Type) Shape() jsontree.Shape {
	switch t.Kind {
	case Null:
		return jsontree.Null
	case Boolean:
		return jsontree.Boolean
	case Int, Long, Float, Double:
		return jsontree.Number
	case Bytes, String, Enum, Fixed:
		return jsontree.String
	case Array:
		return jsontree.Array
	case Record, Map:
		return jsontree.Object
	}
	return 0
}

// Misfit says why v is no value of t, which is not a union, or returns "". It
// looks neither inside arrays, maps and records nor at logical types.
func (t *Type) Misfit(v *jsontree.Value) string {
	if (t.Kind == Float || t.Kind == Double) && v.Shape == jsontree.String && (v.Text == "NaN" || v.Text == "Infinity" || v.Text == "-Infinity") {
		return ""
	}
	if v.Shape != t.Shape() {
		return fmt.Sprintf("%s takes %s, not %s", t, t.Shape(), v.Shape)
	}
	switch t.Kind {
	case Int, Long:
		if n, ok := Whole(v); !ok || t.Kind == Int && n != int64(int32(n)) {
			return fmt.Sprintf("%.40s is not a whole number in the range of %s", v.Text, t.Kind)
		}
	case Float, Double:
		if _, err := strconv.ParseFloat(v.Text, t.Kind.Bits()); err != nil {
			return fmt.Sprintf("%.40s is out of the range of %s", v.Text, t.Kind)
		}
	case Enum:
		if !t.HasSymbol(v.Text) {
			return fmt.Sprintf("%.40q is not a symbol of %s", v.Text, t)
		}
	case Bytes, Fixed:
		if data, ok := ByteString(v); !ok {
			return fmt.Sprintf("%s takes one character from U+0000 to U+00FF for each byte", t)
		} else if t.Kind == Fixed && len(data) != t.Size {
			return fmt.Sprintf("%s takes %d bytes, not %d", t, t.Size, len(data))
		}
	}
	return ""
}

// Bits returns the width of a kind of number.
func (k Kind) Bits() int {
	if k == Int || k == Float {
		return 32
	}
	return 64
}

// A Datum is a value in which every union has chosen its branch.
type Datum struct {
	Type   *Type
	Key    string          // its name in a record or map
	Scalar *jsontree.Value // of a type that has no parts
	Parts  []Datum         // a record's fields, an array's or map's items, or a union's one branch
}

// AppendJSON appends the datum in Avro's JSON encoding, or without wrap, as a default is written.
func (d Datum) AppendJSON(out []byte, wrap bool) []byte {
	switch {
	case d.Scalar != nil:
		return d.Scalar.Append(out)
	case d.Type.Kind == Union && (!wrap || d.Parts[0].Type.Kind == Null):
		return d.Parts[0].AppendJSON(out, wrap)
	}
	brackets := "{}"
	if d.Type.Kind == Array {
		brackets = "[]"
	}
	out = append(out, brackets[0])
	for i, part := range d.Parts {
		if i > 0 {
			out = append(out, ',')
		}
		if d.Type.Kind == Union {
			part.Key = part.Type.Tag()
		}
		if d.Type.Kind != Array {
			out = append(jsontree.AppendString(out, part.Key), ':')
		}
		out = part.AppendJSON(out, wrap)
	}
	return append(out, brackets[1])
}

// ErrTooLarge means that a budget of work ran out.
var ErrTooLarge = errors.New("it is too large or too deep")

// Fill returns the field's default, completed with the defaults of the fields that it leaves out.
func (f *Field) Fill(budget *work.Budget) (Datum, error) { return fill(f.Type, f.Default, budget, 0) }

func fill(t *Type, v *jsontree.Value, budget *work.Budget, depth int) (Datum, error) {
	d := Datum{Type: t}
	if !budget.Spend(16+len(v.Text)+len(v.Items)) || depth > jsontree.MaxNesting {
		return d, ErrTooLarge
	}
	if t.Kind == Union {
		for _, branch := range t.Branches {
			if part, err := fill(branch, v, budget, depth+1); err == nil || errors.Is(err, ErrTooLarge) {
				d.Parts = []Datum{part}
				return d, err
			}
		}
		return d, fmt.Errorf("it fits no branch of %s", t)
	}
	if why := t.Misfit(v); why != "" {
		return d, errors.New(why)
	}
	add := func(key string, t *Type, v *jsontree.Value) error {
		budget.Spend(len(key))
		part, err := fill(t, v, budget, depth+1)
		part.Key = key
		d.Parts = append(d.Parts, part)
		return err
	}
	switch t.Kind {
	case Array, Map:
		for _, item := range v.Items {
			if err := add(item.Key, t.Items, item); err != nil {
				return d, err
			}
		}
	case Record:
		given := map[string]*jsontree.Value{}
		for _, member := range v.Items {
			given[member.Key] = member
		}
		for _, f := range t.Fields {
			member := cmp.Or(given[f.Name], f.Default)
			if member == nil {
				return d, fmt.Errorf("it lacks the field %s", f)
			}
			if err := add(f.Name, f.Type, member); err != nil {
				return d, err
			}
		}
	default:
		d.Scalar = v
	}
	return d, nil
}
