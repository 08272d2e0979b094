package protobuf

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

type (
	value  = protoreflect.Value
	record = protoreflect.Message
)

// get returns what m holds in f. As on the wire, a map is a list of entry messages.
func get(m record, f field) []value {
	var values []value
	switch {
	case f.IsMap():
		m.Get(f).Map().Range(func(k protoreflect.MapKey, v value) bool {
			entry := dynamicpb.NewMessage(f.Message())
			entry.Set(f.MapKey(), k.Value())
			entry.Set(f.MapValue(), v)
			values = append(values, protoreflect.ValueOfMessage(entry))
			return true
		})
	case f.IsList():
		values = slices.Collect(each(m.Get(f).List()))
	case m.Has(f) || !f.HasPresence():
		values = []value{m.Get(f)}
	}
	return values
}

// put adds v to f, in the form that get returns.
func put(m record, f field, v value) {
	switch {
	case f.IsMap():
		m.Mutable(f).Map().Set(v.Message().Get(f.MapKey()).MapKey(), v.Message().Get(f.MapValue()))
	case f.IsList():
		m.Mutable(f).List().Append(v)
	default:
		m.Set(f, v)
	}
}

// probes returns values of the scalar field f: two plain ones, then those at
// the edges of its type. An enum's are its values, the default last.
func probes(f field) []value {
	switch f.Kind() {
	case protoreflect.BoolKind:
		return valuesOf(protoreflect.ValueOfBool, true, false)
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return valuesOf(protoreflect.ValueOfInt32, 1, 2, -1, math.MaxInt32, math.MinInt32)
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind:
		return valuesOf(protoreflect.ValueOfInt64, 1, 2, 1<<32+1, -1)
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return valuesOf(protoreflect.ValueOfUint32, 1, 2, math.MaxUint32)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return valuesOf(protoreflect.ValueOfUint64, 1, 2, 1<<32+1, math.MaxUint64)
	case protoreflect.FloatKind:
		return valuesOf(protoreflect.ValueOfFloat32, 1.5, 2.5)
	case protoreflect.DoubleKind:
		return valuesOf(protoreflect.ValueOfFloat64, 1.5, 2.5)
	case protoreflect.StringKind:
		return valuesOf(protoreflect.ValueOfString, "a", "b")
	case protoreflect.BytesKind:
		return valuesOf(protoreflect.ValueOfBytes, []byte("a"), []byte("b"), []byte{0xff})
	}
	var numbers []protoreflect.EnumNumber
	for v := range each(f.Enum().Values()) {
		numbers = append(numbers, v.Number())
	}
	numbers = append(numbers[1:], numbers[0])
	if !f.Enum().IsClosed() {
		numbers = slices.Insert(numbers, len(numbers)-1, 1, 2, -1, math.MaxInt32)
	}
	return valuesOf(protoreflect.ValueOfEnum, numbers...)
}

func valuesOf[T any](wrap func(T) value, plain ...T) []value {
	values := make([]value, len(plain))
	for i, v := range plain {
		values[i] = wrap(v)
	}
	return values
}

// meaning spells v so that two fields of any types give the same text exactly
// when they hold the same number or the same bytes. All messages mean the same:
// their fields are compared on their own.
func meaning(f field, v value) string {
	switch v := v.Interface().(type) {
	case bool:
		if v {
			return "1"
		}
		return "0"
	case protoreflect.EnumNumber:
		if isForeign(f, v) {
			return "outside the enum"
		}
		return strconv.Itoa(int(v))
	case string:
		if !utf8.ValidString(v) {
			return "not text"
		}
		return strconv.Quote(v)
	case []byte:
		return strconv.Quote(string(v))
	case record:
		return "message"
	}
	return v.String()
}

// isForeign reports whether f's enum is closed and lacks number. Go's decoder
// keeps such a number; the standard, Java, C++ and Python set it aside as an
// unknown field.
func isForeign(f field, number protoreflect.EnumNumber) bool {
	return f.Enum().IsClosed() && f.Enum().Values().ByNumber(number) == nil
}

// show spells v for the user.
func show(f field, v value) string {
	switch v := v.Interface().(type) {
	case protoreflect.EnumNumber:
		if named := f.Enum().Values().ByNumber(v); named != nil {
			return string(named.Name())
		}
		if f.Enum().IsClosed() {
			return fmt.Sprintf("%d, which its closed enum lacks, so the field counts as unset", v)
		}
		return fmt.Sprintf("the unnamed number %d", v)
	case string:
		if !utf8.ValidString(v) {
			return strconv.Quote(v) + ", which is not UTF-8"
		}
		return strconv.Quote(v)
	case []byte:
		return strconv.Quote(base64.StdEncoding.EncodeToString(v)) + " (base64)"
	case record:
		return "a message"
	}
	return v.String()
}

// showField says what m holds in f.
func showField(m record, f field) string {
	values := get(m, f)
	if !m.Has(f) && (len(values) == 0 || len(m.GetUnknown()) > 0) {
		return fmt.Sprintf("no %s", f.Name())
	}
	if f.Message() != nil {
		noun := "message"
		if len(values) > 1 {
			noun += "s"
		}
		return fmt.Sprintf("%d %s in %s", len(values), noun, f.Name())
	}
	shown := make([]string, len(values))
	for i, v := range values {
		shown[i] = show(f, v)
	}
	if f.IsList() {
		return fmt.Sprintf("%s = [%s]", f.Name(), strings.Join(shown, ", "))
	}
	return fmt.Sprintf("%s = %s", f.Name(), shown[0])
}
