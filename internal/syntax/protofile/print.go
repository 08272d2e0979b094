package protofile

import (
	"encoding/base64"
	"strings"

	"github.com/bufbuild/protocompile/protoutil"
	"github.com/jhump/protoreflect/v2/protoprint"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Print returns a file as .proto text.
func Print(file protoreflect.FileDescriptor) (_ string, err error) {
	defer refusePanic(&err)
	var text strings.Builder
	err = new(protoprint.Printer).PrintProtoFile(file, &text)
	return text.String(), err
}

// Serialize returns a file as the registry's format=serialized does: a base64
// descriptor named "default".
func Serialize(file protoreflect.FileDescriptor) (string, error) {
	wire, err := proto.MarshalOptions{Deterministic: true}.Marshal(Descriptor(file))
	return base64.StdEncoding.EncodeToString(wire), err
}

// Descriptor returns a copy of a file's descriptor that is named "default" and
// has no source locations, and no json_name that equals the default one.
func Descriptor(file protoreflect.FileDescriptor) *descriptorpb.FileDescriptorProto {
	return tidy(proto.CloneOf(protoutil.ProtoFromFileDescriptor(file)))
}

func tidy(file *descriptorpb.FileDescriptorProto) *descriptorpb.FileDescriptorProto {
	file.Name = proto.String(defaultName)
	file.SourceCodeInfo = nil
	eachField(file, func(field *descriptorpb.FieldDescriptorProto) {
		if field.GetJsonName() == defaultJSONName(field.GetName()) {
			field.JsonName = nil
		}
	})
	return file
}

func defaultJSONName(name string) string {
	words := strings.Split(name, "_")
	for i, word := range words {
		if i > 0 && word != "" {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}
