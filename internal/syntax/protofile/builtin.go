package protofile

import (
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/linker"
	"github.com/bufbuild/protocompile/parser"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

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

const confluentMeta = `syntax = "proto3";
package confluent;
import "google/protobuf/descriptor.proto";
message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
extend google.protobuf.FileOptions { Meta file_meta = 1088; }
extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }
`

const confluentDecimal = `syntax = "proto3";
package confluent.type;
message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }
`

// BuiltIn reports whether the registry supplies an import itself, so that a
// schema needs no reference for it.
func BuiltIn(importPath string) bool {
	return confluentFile(importPath) != "" || googleFile(importPath) != nil
}

func confluentFile(path string) string {
	switch path {
	case "confluent/meta.proto":
		return confluentMeta
	case "confluent/type/decimal.proto":
		return confluentDecimal
	}
	return ""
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
		unit, err := parse(File{name, confluentFile(name)}, new(size))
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
