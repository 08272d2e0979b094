package canon

import (
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/schemacar/schemacar/internal/protofile"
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
	take := func(user protoreflect.FullName, name *string) {
		if name != nil {
			uses = append(uses, u.meanings(user.Parent(), *name))
			*name = ""
		}
	}
	eachElement(file, func(name protoreflect.FullName, element proto.Message) {
		switch element := element.(type) {
		case *descriptorpb.FieldDescriptorProto:
			if element.TypeName != nil && element.GetType() != descriptorpb.FieldDescriptorProto_TYPE_GROUP {
				element.Type = nil // text does not tell a message from an enum
			}
			take(name, element.TypeName)
			take(name, element.Extendee)
		case *descriptorpb.MethodDescriptorProto:
			take(name, element.InputType)
			take(name, element.OutputType)
		}
	})
	var w messageWriter
	w.message(file.ProtoReflect(), 0)
	return string(w.out), uses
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
