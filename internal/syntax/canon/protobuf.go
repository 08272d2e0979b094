package canon

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/bufbuild/protocompile/linker"
	"github.com/bufbuild/protocompile/walk"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/schemacar/schemacar/internal/syntax/protofile"
)

// Protobuf returns the print of a file that protofile.Compile gave. normalize
// first puts its parts in order, as the registry does to a request.
func Protobuf(file protoreflect.FileDescriptor, normalize bool) (Print, error) {
	linked, err := linker.NewFileRecursive(file)
	if err != nil {
		return Print{}, err
	}
	// Custom options are typed in compiled text and unknown bytes in a
	// descriptor. Decoding anew makes them alike.
	wire, err := proto.MarshalOptions{AllowPartial: true}.Marshal(protofile.Descriptor(file))
	if err != nil {
		return Print{}, err
	}
	w := messageWriter{types: linker.ResolverFromFile(linked)}
	descriptor := &descriptorpb.FileDescriptorProto{}
	if err := w.decode(wire, descriptor); err != nil {
		return Print{}, fmt.Errorf("a custom option cannot be read: %w", err)
	}
	eachElement(descriptor, func(name protoreflect.FullName, element proto.Message) {
		if field, ok := element.(*descriptorpb.FieldDescriptorProto); ok && field.DefaultValue != nil {
			if found, ok := linked.FindDescriptorByName(name).(protoreflect.FieldDescriptor); ok {
				spellDefault(field, found.Default())
			}
		}
	})
	reduceFile(descriptor, normalize)
	form := w.print(descriptor)
	if w.unpacked > maxUnpacked {
		return Print{}, fmt.Errorf("the Any values in its options are past the limit of %d KiB", maxUnpacked>>10)
	}
	return form, nil
}

func eachElement(file *descriptorpb.FileDescriptorProto, visit func(protoreflect.FullName, proto.Message)) {
	_ = walk.DescriptorProtos(file, func(name protoreflect.FullName, element proto.Message) error {
		visit(name, element)
		return nil
	})
}

// spellDefault respells the defaults that compilers print differently.
func spellDefault(field *descriptorpb.FieldDescriptorProto, v protoreflect.Value) {
	switch field.GetType() {
	case descriptorpb.FieldDescriptorProto_TYPE_FLOAT, descriptorpb.FieldDescriptorProto_TYPE_DOUBLE:
		field.DefaultValue = proto.String(spellFloat(v.Float()))
	case descriptorpb.FieldDescriptorProto_TYPE_BYTES:
		field.DefaultValue = proto.String(string(v.Bytes()))
	}
}

func spellFloat(f float64) string {
	if math.IsNaN(f) {
		return "nan"
	}
	return "x" + strconv.FormatUint(math.Float64bits(f), 16)
}

// reduceFile removes what changes when a file is printed and compiled again.
func reduceFile(file *descriptorpb.FileDescriptorProto, normalize bool) {
	file.Name = nil
	if file.GetSyntax() == "proto2" {
		file.Syntax = nil
	}
	dropZero(&file.Syntax)
	dropZero(&file.Package)
	reduceImports(file, normalize)
	if normalize {
		sortParts(file)
	}
	sortExtensions(file.Extension)
	eachElement(file, func(_ protoreflect.FullName, element proto.Message) {
		switch element := element.(type) {
		case *descriptorpb.DescriptorProto:
			reduceMessage(element)
		case *descriptorpb.FieldDescriptorProto:
			element.Label = element.GetLabel().Enum()
			dropZero(&element.Proto3Optional)
		case *descriptorpb.MethodDescriptorProto:
			dropZero(&element.ClientStreaming)
			dropZero(&element.ServerStreaming)
		}
	})
}

func dropZero[T comparable](field **T) {
	var zero T
	if *field != nil && **field == zero {
		*field = nil
	}
}

// reduceImports lists plain, public and weak imports apart, as the registry prints them.
func reduceImports(file *descriptorpb.FileDescriptorProto, normalize bool) {
	groups := map[string][]string{}
	for i, path := range file.Dependency {
		modifier := "plain "
		if slices.Contains(file.PublicDependency, int32(i)) {
			modifier = "public "
		} else if slices.Contains(file.WeakDependency, int32(i)) {
			modifier = "weak "
		}
		groups[modifier] = append(groups[modifier], modifier+path)
	}
	file.Dependency, file.PublicDependency, file.WeakDependency = nil, nil, nil
	for _, modifier := range slices.Sorted(maps.Keys(groups)) {
		file.Dependency = append(file.Dependency, groups[modifier]...)
	}
	if normalize {
		slices.Sort(file.Dependency)
	}
}

// sortExtensions gathers the extensions of each message, as printers do. It
// goes by the short name, which is known before linking too.
func sortExtensions(fields []*descriptorpb.FieldDescriptorProto) {
	slices.SortStableFunc(fields, func(a, b *descriptorpb.FieldDescriptorProto) int {
		return strings.Compare(shortName(a.GetExtendee()), shortName(b.GetExtendee()))
	})
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func reduceMessage(message *descriptorpb.DescriptorProto) {
	synthetic, groups := map[*descriptorpb.OneofDescriptorProto]bool{}, map[string]bool{}
	for _, field := range message.Field {
		if i := int(field.GetOneofIndex()); field.GetProto3Optional() && field.OneofIndex != nil && i >= 0 && i < len(message.OneofDecl) {
			synthetic[message.OneofDecl[i]] = true
			field.OneofIndex = nil
		}
		if field.GetType() == descriptorpb.FieldDescriptorProto_TYPE_GROUP {
			groups[shortName(field.GetTypeName())] = true
		}
	}
	message.OneofDecl = slices.DeleteFunc(message.OneofDecl, func(oneof *descriptorpb.OneofDescriptorProto) bool { return synthetic[oneof] })

	// The registry prints a message's oneofs after its other fields.
	block := func(field *descriptorpb.FieldDescriptorProto) int32 {
		if field.OneofIndex == nil {
			return -1
		}
		return field.GetOneofIndex()
	}
	slices.SortStableFunc(message.Field, func(a, b *descriptorpb.FieldDescriptorProto) int {
		return cmp.Compare(block(a), block(b))
	})

	// The message of a map or a group stands wherever its field was printed.
	implied := func(nested *descriptorpb.DescriptorProto) string {
		if nested.GetOptions().GetMapEntry() || groups[nested.GetName()] {
			return nested.GetName()
		}
		return ""
	}
	slices.SortStableFunc(message.NestedType, func(a, b *descriptorpb.DescriptorProto) int {
		return strings.Compare(implied(a), implied(b))
	})
	sortExtensions(message.Extension)
}
