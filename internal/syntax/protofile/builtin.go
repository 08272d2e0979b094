package protofile

import (
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/linker"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/walk"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	// Each of these registers its google/type file, which is decoded on first use.
	_ "google.golang.org/genproto/googleapis/type/calendarperiod"
	_ "google.golang.org/genproto/googleapis/type/color"
	_ "google.golang.org/genproto/googleapis/type/date"
	_ "google.golang.org/genproto/googleapis/type/datetime"
	_ "google.golang.org/genproto/googleapis/type/dayofweek"
	_ "google.golang.org/genproto/googleapis/type/decimal"
	_ "google.golang.org/genproto/googleapis/type/expr"
	_ "google.golang.org/genproto/googleapis/type/fraction"
	_ "google.golang.org/genproto/googleapis/type/interval"
	_ "google.golang.org/genproto/googleapis/type/latlng"
	_ "google.golang.org/genproto/googleapis/type/localized_text"
	_ "google.golang.org/genproto/googleapis/type/money"
	_ "google.golang.org/genproto/googleapis/type/month"
	_ "google.golang.org/genproto/googleapis/type/phone_number"
	_ "google.golang.org/genproto/googleapis/type/postaladdress"
	_ "google.golang.org/genproto/googleapis/type/quaternion"
	_ "google.golang.org/genproto/googleapis/type/timeofday"
)

const (
	metaFile    = "confluent/meta.proto"
	decimalFile = "confluent/type/decimal.proto"
	variantFile = "confluent/type/variant.proto"
)

var confluentFiles = map[string]string{
	metaFile: `syntax = "proto3";
package confluent;
import "google/protobuf/descriptor.proto";
message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; repeated Rule rules = 4; }
message Rule { string name = 1; string doc = 2; string expr = 3; string sql = 4; }
extend google.protobuf.FileOptions { Meta file_meta = 1088; }
extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }`,
	decimalFile: `syntax = "proto3"; package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
	variantFile: `syntax = "proto3"; package confluent.type; message Variant { bytes metadata = 1; bytes value = 2; }`,
}

// BuiltIn reports whether the registry supplies an import itself, so that a
// schema needs no reference for it.
func BuiltIn(importPath string) bool {
	return confluentFiles[importPath] != "" || googleFile(importPath) != nil
}

// builtInHome returns the built-in file that declares a name, or "".
func builtInHome(name protoreflect.FullName) string {
	switch name {
	case "confluent.Meta", "confluent.Rule", "confluent.file_meta", "confluent.message_meta", "confluent.field_meta", "confluent.enum_meta", "confluent.enum_value_meta":
		return metaFile
	case "confluent.type.Decimal":
		return decimalFile
	case "confluent.type.Variant":
		return variantFile
	}
	if found, err := protoregistry.GlobalFiles.FindDescriptorByName(name); err == nil && BuiltIn(found.ParentFile().Path()) {
		return found.ParentFile().Path()
	}
	return ""
}

// impliedImports returns the built-in files whose types or options a file uses
// without an import. The registry allows that, and Debezium relies on it.
func impliedImports(file *descriptorpb.FileDescriptorProto, imports linker.Files) (paths []string) {
	use := func(written string) {
		name := protoreflect.FullName(strings.TrimPrefix(written, "."))
		home := builtInHome(name)
		if home == "" || slices.Contains(paths, home) || slices.Contains(file.Dependency, home) || strings.HasPrefix(string(name), file.GetPackage()+".") {
			return
		}
		if !slices.ContainsFunc(imports, func(imported linker.File) bool { return exports(imported, name) }) {
			paths = append(paths, home)
		}
	}
	useOptions := func(element proto.Message) {
		for _, option := range writtenOptions(element) {
			use(option.Name[0].GetNamePart())
		}
	}
	useOptions(file)
	_ = walk.DescriptorProtos(file, func(_ protoreflect.FullName, element proto.Message) error {
		useOptions(element)
		switch element := element.(type) {
		case *descriptorpb.FieldDescriptorProto:
			use(element.GetTypeName())
			use(element.GetExtendee())
		case *descriptorpb.MethodDescriptorProto:
			use(element.GetInputType())
			use(element.GetOutputType())
		}
		return nil
	})
	return paths
}

// exports reports whether a file, or one that it imports publicly, declares a name.
func exports(file linker.File, name protoreflect.FullName) bool {
	for i := range file.Imports().Len() {
		if imported := file.Imports().Get(i); imported.IsPublic && exports(file.FindImportByPath(imported.Path()), name) {
			return true
		}
	}
	return file.FindDescriptorByName(name) != nil
}

func googleFile(path string) protoreflect.FileDescriptor {
	if strings.HasPrefix(path, "google/type/") {
		file, _ := protoregistry.GlobalFiles.FindFileByPath(path)
		return file
	}
	found, _ := protocompile.WithStandardImports(protocompile.CompositeResolver{}).FindFileByPath(path)
	return found.Desc
}

func (c *compiler) loadBuiltIn(name string) (linker.File, error) {
	file := googleFile(name)
	switch {
	case file == nil:
		unit, err := parse(File{name, confluentFiles[name]}, new(size))
		if err != nil {
			return nil, err
		}
		return c.link(unit)
	case file.Imports().Len() == 0:
		return linker.NewFile(file, nil)
	default: // linked anew, because a given file may hide one of its imports
		return c.link(unit{Result: parser.ResultWithoutAST(protodesc.ToFileDescriptorProto(file))})
	}
}
