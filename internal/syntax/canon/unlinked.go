package canon

import (
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/schemacar/schemacar/internal/syntax/protofile"
)

// Unlinked is a Protobuf file as far as it can be known without its imports.
type Unlinked struct {
	file     *descriptorpb.FileDescriptorProto
	elements []string // sorted: each declared name, with a field's number
}

// ParseUnlinked reads .proto text or a base64 descriptor.
func ParseUnlinked(text string) (Unlinked, error) {
	file, err := protofile.Unlinked(text)
	if err != nil {
		return Unlinked{}, err
	}
	u := Unlinked{file: file}
	eachElement(file, func(name protoreflect.FullName, element proto.Message) {
		switch element := element.(type) {
		case *descriptorpb.OneofDescriptorProto: // may be synthetic
		case interface{ GetNumber() int32 }:
			u.elements = append(u.elements, string(name)+"="+strconv.Itoa(int(element.GetNumber())))
		default:
			u.elements = append(u.elements, string(name))
		}
	})
	slices.Sort(u.elements)
	return u, nil
}

// SameOutline reports whether two files declare the same names and numbers.
// Files that do not are different whatever they import.
func (u Unlinked) SameOutline(other Unlinked) bool { return slices.Equal(u.elements, other.elements) }

// SameSpelling reports whether two files write the same type names, letter for letter.
func (u Unlinked) SameSpelling(other Unlinked) bool {
	return slices.Equal(u.typeNames(), other.typeNames())
}

// NamesFull reports whether every type name starts with a dot.
func (u Unlinked) NamesFull() bool {
	full := true
	eachTypeName(u.file, func(_ protoreflect.FullName, name *string) { full = full && strings.HasPrefix(*name, ".") })
	return full
}

// Sorted reports whether fields and imports are in the order that normalizing gives them.
func (u Unlinked) Sorted() bool {
	asWritten, normalized := proto.CloneOf(u.file), proto.CloneOf(u.file)
	reduceFile(asWritten, false)
	reduceFile(normalized, true)
	return proto.Equal(asWritten, normalized)
}

func (u Unlinked) typeNames() (names []string) {
	eachTypeName(u.file, func(user protoreflect.FullName, name *string) { names = append(names, string(user)+" "+*name) })
	slices.Sort(names)
	return names
}

// Compare compares two files that have the same imports. They are surely the
// same if they also spell imported types alike. They are likely the same if
// they differ only as "Money" does from ".shop.Money" within package shop: that
// is wrong only if the imports define two types that both could mean.
func (u Unlinked) Compare(other Unlinked) (surely, likely bool) {
	form, uses := u.form()
	otherForm, otherUses := other.form()
	if form != otherForm {
		return false, false
	}
	surely = true
	for i, meanings := range uses {
		if !slices.ContainsFunc(meanings, func(name string) bool { return slices.Contains(otherUses[i], name) }) {
			return false, false
		}
		surely = surely && slices.Equal(meanings, otherUses[i])
	}
	return surely, true
}

// form returns the file's form with type names left out, and for each of those
// the full names that it could mean.
func (u Unlinked) form() (string, [][]string) {
	file := proto.CloneOf(u.file)
	reduceFile(file, false)
	var uses [][]string
	eachTypeName(file, func(user protoreflect.FullName, name *string) {
		uses = append(uses, u.meanings(user.Parent(), *name))
		*name = ""
	})
	eachElement(file, func(_ protoreflect.FullName, element proto.Message) {
		field, ok := element.(*descriptorpb.FieldDescriptorProto)
		if ok && field.TypeName != nil && field.GetType() != descriptorpb.FieldDescriptorProto_TYPE_GROUP {
			field.Type = nil // text does not tell a message from an enum
		}
	})
	var w messageWriter
	w.message(file.ProtoReflect(), 0)
	return string(w.out), uses
}

// eachTypeName visits every use of a type, with the field or method that makes it.
func eachTypeName(file *descriptorpb.FileDescriptorProto, visit func(user protoreflect.FullName, name *string)) {
	eachElement(file, func(user protoreflect.FullName, element proto.Message) {
		var names []*string
		switch element := element.(type) {
		case *descriptorpb.FieldDescriptorProto:
			names = []*string{element.TypeName, element.Extendee}
		case *descriptorpb.MethodDescriptorProto:
			names = []*string{element.InputType, element.OutputType}
		}
		for _, name := range names {
			if name != nil {
				visit(user, name)
			}
		}
	})
}

func (u Unlinked) meanings(scope protoreflect.FullName, name string) []string {
	if full, ok := strings.CutPrefix(name, "."); ok {
		return []string{full}
	}
	var meanings []string
	for ; ; scope = scope.Parent() {
		full := string(scope.Append(protoreflect.Name(name)))
		if _, declared := slices.BinarySearch(u.elements, full); declared {
			return []string{full}
		}
		meanings = append(meanings, full)
		if scope == "" {
			return meanings
		}
	}
}
