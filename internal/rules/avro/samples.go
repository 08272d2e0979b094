package avro

import (
	"errors"
	"math/big"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/avrofile"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/internal/syntax/work"
)

const (
	maxWitnessSize   = 1 << 18 // in the units of a Budget
	maxWitnessDepth  = 200
	maxWitnessDigits = 1000
)

var (
	errTooLarge = errors.New("the smallest such value is too large or too deep to build")
	errNoValue  = errors.New("the writer has no finite value that holds it")
)

func text(s string) *jsontree.Value { return &jsontree.Value{Shape: jsontree.String, Text: s} }

func number(s string) *jsontree.Value { return &jsontree.Value{Shape: jsontree.Number, Text: s} }

// decimalOf returns the value of a decimal type whose digits are a one and some zeros.
func decimalOf(t *node, zeros int) *jsontree.Value {
	n := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(zeros)), nil)
	var characters []rune
	for _, b := range n.FillBytes(make([]byte, max(n.BitLen()/8+1, min(t.Size, maxWitnessSize)))) {
		characters = append(characters, rune(b))
	}
	return text(string(characters))
}

// A sampler builds small values of the writer's types.
type sampler struct {
	variant int // 0 or 1: the two differ in every scalar that has two values
	budget  work.Budget
	open    map[*node]bool // the records that are being built
}

// witness returns a whole value of the writer that holds the experiment's value at its site.
func (s *sampler) witness(e experiment) (d datum, err error) {
	switch {
	case e.at.depth > maxWitnessDepth:
		return d, errTooLarge
	case e.value != nil:
		d = datum{Type: e.at.w, Scalar: e.value}
	case e.field != nil:
		if d, err = s.full(e.field.Type); err == nil {
			d, err = s.record(e.at.w, e.field, d)
		}
	default:
		d, err = s.smallest(e.at.w)
	}
	for at := e.at; err == nil && at.parent != nil; at = at.parent {
		if at.wf != nil {
			d, err = s.record(at.parent.w, at.wf, d)
		} else if at.parent.w != at.w {
			d = holding(at.parent.w, d)
		}
	}
	return d, err
}

// holding returns an array, map or union with one part.
func holding(t *node, part datum) datum {
	part.Key = "k"
	return datum{Type: t, Parts: []datum{part}}
}

// full is smallest, but not null or empty if that can be helped.
func (s *sampler) full(t *node) (datum, error) {
	for _, branch := range t.Branches {
		if part, err := s.full(branch); err == nil && branch.Kind != avrofile.Null {
			return holding(t, part), nil
		}
	}
	if t.Items != nil {
		if part, err := s.smallest(t.Items); err == nil {
			return holding(t, part), nil
		}
	}
	return s.smallest(t)
}

func (s *sampler) smallest(t *node) (datum, error) {
	if !s.budget.Spend(16+len(t.Name)) || len(s.open) > maxWitnessDepth {
		return datum{}, errTooLarge
	}
	switch t.Kind {
	case avrofile.Array, avrofile.Map:
		return datum{Type: t}, nil
	case avrofile.Record:
		if s.open[t] {
			return datum{}, errNoValue
		}
		s.open[t] = true
		defer delete(s.open, t)
		return s.record(t, nil, datum{})
	case avrofile.Union:
		return s.union(t)
	case avrofile.Enum:
		if len(t.Symbols) == 0 {
			return datum{}, errNoValue
		}
	case avrofile.Fixed:
		if work.Budget(t.Size) > s.budget {
			return datum{}, errTooLarge // and another branch may still fit
		}
		s.budget.Spend(t.Size)
	}
	return datum{Type: t, Scalar: s.scalar(t)}, nil
}

func (s *sampler) union(t *node) (datum, error) {
	reason := errNoValue
	for _, named := range []bool{false, true} {
		for _, branch := range t.Branches {
			if !s.budget.Spend(1) {
				return datum{}, errTooLarge
			}
			if named != (branch.Name != "") {
				continue
			}
			part, err := s.smallest(branch)
			if err == nil {
				return holding(t, part), nil
			}
			if errors.Is(err, errTooLarge) {
				reason = err
			}
		}
	}
	return datum{}, reason
}

// record returns the smallest record in which the field given, unless nil, has a value.
func (s *sampler) record(t *node, given *field, value datum) (d datum, err error) {
	d.Type = t
	for _, f := range t.Fields {
		part := value
		if s.budget.Spend(len(f.Name)); f != given {
			if part, err = s.smallest(f.Type); err != nil {
				return d, err
			}
		}
		part.Key = f.Name
		d.Parts = append(d.Parts, part)
	}
	return d, nil
}

func (s *sampler) scalar(t *node) *jsontree.Value {
	digit := "12"[s.variant : s.variant+1]
	switch logical := t.Logical.Name; {
	case t.Kind == avrofile.Null:
		return &jsontree.Value{Shape: jsontree.Null, Text: "null"}
	case t.Kind == avrofile.Boolean:
		return &jsontree.Value{Shape: jsontree.Boolean, Text: []string{"true", "false"}[s.variant]}
	case t.Kind == avrofile.Enum:
		return text(t.Symbols[s.variant%len(t.Symbols)])
	case logical == "decimal":
		return decimalOf(t, min(s.variant, t.Logical.Precision-1))
	case logical == "big-decimal":
		return text("\x02" + digit + "\x00")
	case t.Kind == avrofile.Fixed:
		return text(strings.Repeat(digit, t.Size))
	case logical == "uuid":
		return text("00000000-0000-4000-8000-00000000000" + digit)
	case t.Shape() == jsontree.String:
		return text("ab"[s.variant : s.variant+1])
	case t.Kind == avrofile.Float || t.Kind == avrofile.Double:
		return number(digit + ".5")
	}
	return number(timePrefixes[strings.TrimPrefix(t.Logical.Name, "local-")] + digit)
}

// timePrefixes make the samples of time look like real ones, so that a change of unit is plain to see.
var timePrefixes = map[string]string{
	"date":             "2000",
	"time-millis":      "4320000",
	"time-micros":      "4320000000",
	"timestamp-millis": "170000000000",
	"timestamp-micros": "170000000000000",
	"timestamp-nanos":  "170000000000000000",
}
