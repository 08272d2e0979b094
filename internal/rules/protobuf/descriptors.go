package protobuf

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// A scope is a file or a message.
type scope interface {
	descriptor
	Messages() protoreflect.MessageDescriptors
	Enums() protoreflect.EnumDescriptors
	Extensions() protoreflect.ExtensionDescriptors
}

// declarations lists the messages, enums, extensions and services of f, nested ones too.
func declarations(f file) []descriptor {
	var all []descriptor
	var visit func(scope)
	visit = func(s scope) {
		for m := range each(s.Messages()) {
			all = append(all, m)
			visit(m)
		}
		for e := range each(s.Enums()) {
			all = append(all, e)
		}
		for x := range each(s.Extensions()) {
			all = append(all, x)
		}
	}
	visit(f)
	for s := range each(f.Services()) {
		all = append(all, s)
	}
	return all
}

// localName is the full name of d without its package.
func localName(d descriptor) string {
	return strings.TrimPrefix(string(d.FullName()), string(d.ParentFile().Package())+".")
}

// qualify is the inverse of localName.
func qualify(f file, name string) protoreflect.FullName {
	return protoreflect.FullName(strings.TrimPrefix(string(f.Package())+"."+name, "."))
}

// pathOf spells where d is as the registry does: #/Outer/Inner/oneof/4.
func pathOf(d descriptor) string {
	switch d := d.(type) {
	case file:
		return "#/"
	case message:
		if d.IsMapEntry() {
			return pathOf(mapField(d))
		}
	case field:
		if d.ContainingMessage().IsMapEntry() {
			return pathOf(d.ContainingMessage())
		}
		if o := oneofOf(d); o != nil {
			return fmt.Sprintf("%s/%d", pathOf(o), d.Number())
		}
		return fmt.Sprintf("%s/%d", pathOf(d.ContainingMessage()), d.Number())
	case enumValue:
		return fmt.Sprintf("%s/%d", pathOf(d.Parent()), d.Number())
	}
	return "#/" + strings.ReplaceAll(localName(d), ".", "/")
}

// mapField returns the field for which the compiler made a map's entry message.
// Parse refuses an entry for which that is nil.
func mapField(entry message) field {
	parent, ok := entry.Parent().(message)
	if !ok {
		return nil
	}
	holds := func(f field) bool { return f != nil && f.IsMap() && f.Message().FullName() == entry.FullName() }
	// An entry is named after its field, which nearly always finds it without a scan.
	if name := strings.TrimSuffix(string(entry.Name()), "Entry"); name != "" {
		for _, jsonName := range []string{strings.ToLower(name[:1]) + name[1:], name} {
			if f := parent.Fields().ByJSONName(jsonName); holds(f) {
				return f
			}
		}
	}
	for f := range each(parent.Fields()) {
		if holds(f) {
			return f
		}
	}
	return nil
}

// oneofOf returns the oneof of f, or nil: the one that stands for proto3's
// optional does not count.
func oneofOf(f field) protoreflect.OneofDescriptor {
	if o := f.ContainingOneof(); o != nil && !o.IsSynthetic() {
		return o
	}
	return nil
}

func isRepeated(f field) bool { return f.Cardinality() == protoreflect.Repeated }
func isRequired(f field) bool { return f.Cardinality() == protoreflect.Required }

func isText(f field) bool {
	return f.Kind() == protoreflect.StringKind || f.Kind() == protoreflect.BytesKind
}

// fieldName names f in a message to the user: Order.currency (5).
func fieldName(f field) string {
	if m := f.ContainingMessage(); m.IsMapEntry() {
		return fmt.Sprintf("the %s of %s", f.Name(), fieldName(mapField(m)))
	}
	return fmt.Sprintf("%s (%d)", localName(f), f.Number())
}

// typeName spells the type of one value of f.
func typeName(f field) string {
	switch {
	case f.IsMap():
		return fmt.Sprintf("map<%s, %s>", typeName(f.MapKey()), typeName(f.MapValue()))
	case f.Kind() == protoreflect.GroupKind:
		return "group " + string(f.Message().FullName())
	case f.Message() != nil:
		return string(f.Message().FullName())
	case f.Enum() != nil:
		return string(f.Enum().FullName())
	}
	return f.Kind().String()
}

// shapeName spells the type of all that f holds.
func shapeName(f field) string {
	if f.IsList() {
		return "repeated " + typeName(f)
	}
	return typeName(f)
}
