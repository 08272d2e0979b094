package protobuf

import (
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/schemacar/schemacar/internal/rules/verdict"
)

// values compares two fields of one number.
func (c *dataCheck) values(at *route, rf, wf field) {
	if !c.elements(at, rf, wf) {
		return
	}
	switch {
	case isRepeated(wf) && !isRepeated(rf):
		c.suspect(c.typeChanged("REPEATED_TO_SINGULAR", rf, wf),
			experiment{at: at, trials: [][]setting{{sample(wf, 2)}}, wrong: differs(rf, wf)})
	case wf.IsList() && rf.IsMap():
		f := c.typeChanged("REPEATED_TO_MAP", rf, wf)
		f.Message += ", where equal keys collide"
		c.suspect(f, experiment{at: at, trials: [][]setting{{sample(wf, 2)}}, wrong: differs(rf, wf)})
	case !isRepeated(wf) && !isRepeated(rf) && wf.Message() == nil && !isRequired(wf) && !at.writer.IsMapEntry():
		if meaning(wf, wf.Default()) == meaning(rf, rf.Default()) {
			return
		}
		c.suspect(c.finding("FIELD_DEFAULT_CHANGED", pathOf(wf), rf, wf,
			fmt.Sprintf("%s, when left out, is %s for the writer", fieldName(wf), show(wf, wf.Default())),
			"keep the default (an enum's is its first value), and set the new value in code"),
			experiment{at: at, trials: [][]setting{nil}, wrong: func(written, read record) (string, bool) {
				return fmt.Sprintf("%s = %s", rf.Name(), show(rf, read.Get(rf))), meaning(wf, written.Get(wf)) != meaning(rf, read.Get(rf))
			}})
	}
}

func (c *dataCheck) typeChanged(kind string, rf, wf field) verdict.Finding {
	return c.finding(kind, pathOf(wf), rf, wf,
		fmt.Sprintf("%s is %s for the writer and %s for the reader", fieldName(wf), shapeName(wf), shapeName(rf)), fixNewNumber)
}

// elements compares the types of single values, and reports whether they are
// alike enough for the rest of the two fields to be compared.
func (c *dataCheck) elements(at *route, rf, wf field) bool {
	switch r, w := rf.Kind(), wf.Kind(); {
	case r == protoreflect.EnumKind && w == protoreflect.EnumKind:
		c.enum(at, rf, wf)
		return true
	case r == w, r == protoreflect.BytesKind && (w == protoreflect.StringKind || w == protoreflect.MessageKind):
		return true
	}
	kind, trials := "FIELD_TYPE_CHANGED", anyValue(wf)
	if wf.Enum() != nil {
		c.compared += len(trials)
	}
	if scalarGroup(rf) == scalarGroup(wf) {
		if !isText(wf) && holds(rf, wf) {
			return true
		}
		kind = "FIELD_TYPE_NARROWED"
		if rf.Enum() != nil && rf.Enum().IsClosed() && wf.Kind() != protoreflect.BoolKind {
			trials = append(trials, []setting{{wf, []value{integer(wf, unnamed(rf.Enum()))}}})
		}
	}
	c.suspect(c.typeChanged(kind, rf, wf), experiment{at: at, trials: trials, wrong: differs(rf, wf)})
	return false
}

// holds reports whether every number of wf fits rf, which has the same encoding.
func holds(rf, wf field) bool {
	if e := rf.Enum(); e != nil && e.IsClosed() {
		return wf.Kind() == protoreflect.BoolKind && !isForeign(rf, 0) && !isForeign(rf, 1)
	}
	rLow, rHigh := bounds(rf)
	wLow, wHigh := bounds(wf)
	return rLow <= wLow && wHigh <= rHigh
}

func bounds(f field) (low int64, high uint64) {
	switch f.Kind() {
	case protoreflect.BoolKind:
		return 0, 1
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return 0, math.MaxUint32
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return 0, math.MaxUint64
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind:
		return math.MinInt64, math.MaxInt64
	}
	if f.Enum() == nil || !f.Enum().IsClosed() {
		return math.MinInt32, math.MaxInt32
	}
	for v := range each(f.Enum().Values()) {
		low, high = min(low, int64(v.Number())), max(high, uint64(max(v.Number(), 0)))
	}
	return low, high
}

// integer returns n, which is not negative, as a value of the varint field f.
func integer(f field, n protoreflect.EnumNumber) value {
	switch f.Kind() {
	case protoreflect.Int64Kind:
		return protoreflect.ValueOfInt64(int64(n))
	case protoreflect.Uint32Kind:
		return protoreflect.ValueOfUint32(uint32(n))
	case protoreflect.Uint64Kind:
		return protoreflect.ValueOfUint64(uint64(n))
	}
	return protoreflect.ValueOfInt32(int32(n))
}

// unnamed returns the least positive number that e lacks.
func unnamed(e enum) protoreflect.EnumNumber {
	n := protoreflect.EnumNumber(1)
	for e.Values().ByNumber(n) != nil {
		n++
	}
	return n
}

type enumPair struct{ reader, writer enum }

// An enumDiff lists the writer's values that the reader gets wrong.
type enumDiff struct {
	misread []enumValue // the reader takes them for others
	foreign []enumValue // the reader's closed enum lacks them
}

func (c *dataCheck) enum(at *route, rf, wf field) {
	r, w := rf.Enum(), wf.Enum()
	if c.enums[enumPair{r, w}] != nil || c.compared > maxSteps {
		return
	}
	c.compared += w.Values().Len() + r.Values().Len()
	diff := diffEnums(r, w, replaced(c.reader, r, w))
	c.enums[enumPair{r, w}] = diff
	try := func(n protoreflect.EnumNumber, wrong func(written, read record) (string, bool)) experiment {
		return experiment{at: at, trials: singly(wf, valuesOf(protoreflect.ValueOfEnum, n)), wrong: wrong}
	}
	for _, v := range diff.misread {
		kind, text := "ENUM_NUMBER_REASSIGNED", fmt.Sprintf("number %d is %s in the writer's %s and another value in the reader's %s", v.Number(), v.Name(), localName(w), localName(r))
		place := r.Values().ByName(v.Name())
		if place != nil {
			kind, text = "ENUM_NUMBER_CHANGED", fmt.Sprintf("%s of %s has number %d for the writer and %d for the reader", v.Name(), localName(w), v.Number(), place.Number())
		} else {
			place = r.Values().ByNumber(v.Number())
		}
		c.suspect(c.finding(kind, pathOf(v), place, v, text, "keep each value's number, and give a new value a new number"), try(v.Number(), otherName(rf, v)))
	}
	for _, v := range diff.foreign {
		c.suspect(c.finding("ENUM_VALUE_UNKNOWN_TO_READER", pathOf(v), r, v,
			fmt.Sprintf("the writer's %s has %s (%d) and the reader's does not", localName(w), v.Name(), v.Number()),
			"keep the value and mark it deprecated; a new value of a closed enum must reach the readers before the writers"),
			try(v.Number(), differs(rf, wf)))
	}
	if r.IsClosed() && !w.IsClosed() {
		c.suspect(c.finding("ENUM_CLOSED", pathOf(w), r, w,
			fmt.Sprintf("%s is open for the writer, so it holds any number, and closed for the reader", localName(w)), "keep the enum open"),
			try(unnamed(r), differs(rf, wf)))
	}
}

// diffEnums takes a new name for a number as a rename, unless either name has
// another number on the other side, or r is another enum altogether.
func diffEnums(r, w enum, another bool) *enumDiff {
	kept := map[protoreflect.EnumNumber]bool{} // under one of its aliases at least
	for v := range each(w.Values()) {
		if twin := r.Values().ByName(v.Name()); twin != nil && twin.Number() == v.Number() {
			kept[v.Number()] = true
		}
	}
	diff := &enumDiff{}
	for v := range each(w.Values()) {
		twin, there := r.Values().ByName(v.Name()), r.Values().ByNumber(v.Number())
		switch {
		case twin != nil && twin.Number() != v.Number():
			diff.misread = append(diff.misread, v)
		case kept[v.Number()]:
		case there != nil && (another || w.Values().ByName(there.Name()) != nil):
			diff.misread = append(diff.misread, v)
		case there == nil && r.IsClosed():
			diff.foreign = append(diff.foreign, v)
		}
	}
	return diff
}

// otherName is the test that rf does not hold the value with the name of v.
func otherName(rf field, v enumValue) func(written, read record) (string, bool) {
	return func(_, read record) (string, bool) {
		twin := rf.Enum().Values().ByName(v.Name())
		return showField(read, rf), twin == nil || !slices.ContainsFunc(get(read, rf), func(r value) bool { return r.Enum() == twin.Number() })
	}
}
