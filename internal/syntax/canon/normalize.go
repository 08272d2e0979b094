package canon

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// sortParts puts a Protobuf file in the order that the registry gives it under normalize.
// Messages, enums, services and methods stay where they are.
func sortParts(file *descriptorpb.FileDescriptorProto) {
	sortByNumber(file.Extension)
	eachElement(file, func(_ protoreflect.FullName, element proto.Message) {
		switch element := element.(type) {
		case *descriptorpb.DescriptorProto:
			sortByNumber(element.Field)
			sortOneofs(element)
			sortByNumber(element.Extension)
			sortByStart(element.ExtensionRange)
			sortByStart(element.ReservedRange)
			slices.Sort(element.ReservedName)
		case *descriptorpb.EnumDescriptorProto:
			sortByNumber(element.Value)
			sortByStart(element.ReservedRange)
			slices.Sort(element.ReservedName)
		}
	})
}

type numbered interface {
	GetNumber() int32
	GetName() string
}

func sortByNumber[Part numbered](parts []Part) {
	slices.SortStableFunc(parts, func(a, b Part) int {
		return cmp.Or(cmp.Compare(a.GetNumber(), b.GetNumber()), cmp.Compare(a.GetName(), b.GetName()))
	})
}

func sortByStart[Range interface{ GetStart() int32 }](ranges []Range) {
	slices.SortStableFunc(ranges, func(a, b Range) int { return cmp.Compare(a.GetStart(), b.GetStart()) })
}

// sortOneofs puts oneofs in the order of their first fields. Those that stand for
// proto3's optional stay last. It leaves an unlinked file alone if that is not valid.
func sortOneofs(message *descriptorpb.DescriptorProto) {
	var sorted []*descriptorpb.OneofDescriptorProto
	places := map[int32]int32{}
	for _, synthetic := range []bool{false, true} {
		for _, field := range message.Field {
			index := field.GetOneofIndex()
			if _, placed := places[index]; placed || field.OneofIndex == nil || field.GetProto3Optional() != synthetic {
				continue
			}
			if index < 0 || int(index) >= len(message.OneofDecl) {
				return
			}
			places[index] = int32(len(sorted))
			sorted = append(sorted, message.OneofDecl[index])
		}
	}
	if len(sorted) < len(message.OneofDecl) {
		return
	}
	message.OneofDecl = sorted
	for _, field := range message.Field {
		if field.OneofIndex != nil {
			field.OneofIndex = new(places[field.GetOneofIndex()])
		}
	}
}
