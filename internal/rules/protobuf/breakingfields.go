package protobuf

import (
	"fmt"
	"strconv"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// field compares two fields, or two extensions, of one number.
func (c *levelCheck) field(was, is field) {
	c.fieldType(was, is)
	c.cardinality(was, is)
	c.fieldDefault(was, is)
	c.same("FIELD_SAME_ONEOF", was, is, "oneof", oneofName(was), oneofName(is))
	if c.level.guardsJSON() {
		if was.IsExtension() {
			c.same("FIELD_SAME_NAME", was, is, "name", string(was.FullName()), string(is.FullName()))
		} else {
			c.same("FIELD_SAME_NAME", was, is, "name", string(was.Name()), string(is.Name()))
			c.same("FIELD_SAME_JSON_NAME", was, is, "JSON name", strconv.Quote(was.JSONName()), strconv.Quote(is.JSONName()))
		}
	}
	if c.level.guardsCode() {
		c.fieldOptions(was, is)
	}
}

func oneofName(f field) string {
	if o := oneofOf(f); o != nil {
		return string(o.Name())
	}
	return "(none)"
}

func (c *levelCheck) fieldType(was, is field) {
	rule, ok := "FIELD_SAME_TYPE", was.Kind() == is.Kind()
	switch c.level {
	case Wire:
		rule = "FIELD_WIRE_COMPATIBLE_TYPE"
		ok = ok || scalarGroup(was) == scalarGroup(is) && was.Enum() == nil && is.Enum() == nil && was.Kind() != protoreflect.BytesKind
	case WireJSON:
		rule, ok = "FIELD_WIRE_JSON_COMPATIBLE_TYPE", signed(was.Kind()) == signed(is.Kind())
	}
	switch {
	case !ok:
	case was.Message() != nil:
		ok = was.Message().FullName() == is.Message().FullName()
	case was.Enum() != nil:
		ok = was.Enum().FullName() == is.Enum().FullName() || !c.level.guardsCode() && extends(is.Enum(), was.Enum())
	}
	if ok {
		return
	}
	text := fmt.Sprintf("the type of %s changed from %s to %s", fieldName(was), typeName(was), typeName(is))
	if was.IsMap() && is.IsMap() {
		text = fmt.Sprintf("the entry type of %s, which is named after the field, changed from %s to %s", fieldName(was), was.Message().FullName(), is.Message().FullName())
	}
	c.report(rule, was, is, text, fixNewNumber)
}

// signed maps an unsigned kind to the signed one with its width and encoding.
func signed(k protoreflect.Kind) protoreflect.Kind {
	switch k {
	case protoreflect.Uint32Kind:
		return protoreflect.Int32Kind
	case protoreflect.Uint64Kind:
		return protoreflect.Int64Kind
	case protoreflect.Fixed32Kind:
		return protoreflect.Sfixed32Kind
	case protoreflect.Fixed64Kind:
		return protoreflect.Sfixed64Kind
	}
	return k
}

// extends reports whether is has the short name of was and all its values.
func extends(is, was enum) bool {
	for v := range each(was.Values()) {
		if twin := is.Values().ByName(v.Name()); twin == nil || twin.Number() != v.Number() {
			return false
		}
	}
	return is.Name() == was.Name()
}

func (c *levelCheck) cardinality(was, is field) {
	if was.ContainingMessage().IsMapEntry() && is.ContainingMessage().IsMapEntry() {
		return
	}
	rule := "FIELD_SAME_CARDINALITY"
	switch c.level {
	case Wire:
		rule = "FIELD_WIRE_COMPATIBLE_CARDINALITY"
	case WireJSON:
		rule = "FIELD_WIRE_JSON_COMPATIBLE_CARDINALITY"
	}
	name := func(f field) string {
		switch {
		case f.IsMap() && c.level.guardsJSON():
			return "map"
		case f.Cardinality() != protoreflect.Optional || !c.level.guardsCode():
			return f.Cardinality().String()
		case f.HasPresence():
			return "optional with presence"
		}
		return "optional without presence"
	}
	c.same(rule, was, is, "cardinality", name(was), name(is))
}

func (c *levelCheck) fieldDefault(was, is field) {
	if isRepeated(was) || isRepeated(is) || was.Message() != nil || is.Message() != nil {
		return
	}
	before, after := meaning(was, was.Default()), meaning(is, is.Default())
	isZero := func(meaning string) bool { return meaning == "0" || meaning == `""` }
	if before != after && (!isZero(before) || !isZero(after)) {
		c.report("FIELD_SAME_DEFAULT", was, is,
			fmt.Sprintf("the default of %s changed from %s to %s", fieldName(was), show(was, was.Default()), show(is, is.Default())),
			"keep the default (an enum's is its first value)")
	}
}
