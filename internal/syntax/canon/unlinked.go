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
	style    protofile.Style
	elements []string // sorted: each declared name, with a field's number
}

// ParseUnlinked reads .proto text or a base64 descriptor.
func ParseUnlinked(text string) (Unlinked, error) {
	file, style, err := protofile.Unlinked(text)
	if err != nil {
		return Unlinked{}, err
	}
	u := Unlinked{file: file, style: style}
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

// Traits returns an outline in place of the form: the names and numbers that the
// file declares. Files that differ in those are different whatever they import.
func (u Unlinked) Traits() Traits {
	var names []string
	eachTypeName(u.file, func(user protoreflect.FullName, name *string) { names = append(names, string(user)+" "+*name) })
	slices.Sort(names)
	entries := u.mapEntries()
	// Normalizing drops an entry message, and its fields' JSON names with it.
	jsonNames := slices.DeleteFunc(slices.Clone(u.style.JSONNames), func(field string) bool { return entries[protoreflect.FullName(field).Parent()] })
	statements := append([]string{strconv.FormatBool(u.style.MapEntries)}, u.style.Statements...)
	return Traits{
		Form: Hash(u.elements...), Spelling: Hash(names...), Normal: u.normal(entries),
		JSONNames: markOf(jsonNames), Statements: markOf(statements),
		Descriptor: u.style.Descriptor, Syntax: u.style.Syntax, ByHand: u.style.ByHand, ShortLists: u.style.ShortLists,
	}
}

func (u Unlinked) mapEntries() map[protoreflect.FullName]bool {
	entries := map[protoreflect.FullName]bool{}
	eachElement(u.file, func(name protoreflect.FullName, element proto.Message) {
		if message, ok := element.(*descriptorpb.DescriptorProto); ok && message.GetOptions().GetMapEntry() {
			entries[name] = true
		}
	})
	return entries
}

func (u Unlinked) normal(entries map[protoreflect.FullName]bool) Normal {
	asWritten, normalized := proto.CloneOf(u.file), proto.CloneOf(u.file)
	reduceFile(asWritten, false)
	reduceFile(normalized, true)
	if !proto.Equal(asWritten, normalized) {
		return 0
	}
	// A map's field names its entry, though the text does not.
	shortNames := false
	eachTypeName(u.file, func(user protoreflect.FullName, name *string) {
		shortNames = shortNames || !strings.HasPrefix(*name, ".") && !entries[user.Parent().Append(protoreflect.Name(*name))]
	})
	statesProto2 := u.style.Syntax && normalized.Syntax == nil
	normal := InOrder
	for _, flaw := range []bool{shortNames, statesProto2, u.style.MapEntries, u.style.ByHand, u.style.ShortLists, u.style.Unsorted} {
		if !flaw {
			normal++
		}
	}
	return normal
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
	for i, use := range uses {
		if use == otherUses[i] {
			continue
		}
		meanings, otherMeanings := u.meanings(use), other.meanings(otherUses[i])
		if !slices.ContainsFunc(meanings, func(name string) bool { return slices.Contains(otherMeanings, name) }) {
			return false, false
		}
		surely = surely && slices.Equal(meanings, otherMeanings)
	}
	return surely, true
}

// A use is a type's name as it was written in a scope.
type use struct {
	scope protoreflect.FullName
	name  string
}

// form returns the print of the file with its type names left out, and those names.
func (u Unlinked) form() (Print, []use) {
	file := proto.CloneOf(u.file)
	reduceFile(file, false)
	var uses []use
	eachTypeName(file, func(user protoreflect.FullName, name *string) {
		uses = append(uses, use{user.Parent(), *name})
		*name = ""
	})
	eachElement(file, func(_ protoreflect.FullName, element proto.Message) {
		field, ok := element.(*descriptorpb.FieldDescriptorProto)
		if ok && field.TypeName != nil && field.GetType() != descriptorpb.FieldDescriptorProto_TYPE_GROUP {
			field.Type = nil // text does not tell a message from an enum
		}
	})
	return new(messageWriter).print(file), uses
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

// meanings returns the full names that a use could mean.
func (u Unlinked) meanings(of use) []string {
	if full, ok := strings.CutPrefix(of.name, "."); ok {
		return []string{full}
	}
	var meanings []string
	for scope := of.scope; ; scope = scope.Parent() {
		full := string(scope.Append(protoreflect.Name(of.name)))
		if _, declared := slices.BinarySearch(u.elements, full); declared {
			return []string{full}
		}
		meanings = append(meanings, full)
		if scope == "" {
			return meanings
		}
	}
}
