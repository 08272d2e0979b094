package protobuf

import (
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile/protoutil"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/schemacar/schemacar/internal/syntax/protofile"
)

// options returns the options of d, or nil, which has all the defaults.
func options[O proto.Message](d descriptor) O {
	o, _ := d.Options().(O)
	return o
}

// fileOptions compares the options that shape generated code.
func (c *levelCheck) fileOptions(was, is file) {
	before, after := options[*descriptorpb.FileOptions](was).ProtoReflect(), options[*descriptorpb.FileOptions](is).ProtoReflect()
	for _, name := range []protoreflect.Name{
		"cc_enable_arenas", "cc_generic_services", "csharp_namespace", "go_package", "java_generic_services",
		"java_multiple_files", "java_outer_classname", "java_package", "objc_class_prefix", "optimize_for",
		"php_class_prefix", "php_metadata_namespace", "php_namespace", "py_generic_services", "ruby_package", "swift_prefix",
	} {
		option, count := before.Descriptor().Fields().ByName(name), len(c.findings)
		c.same("FILE_SAME_"+strings.ToUpper(string(name)), was, is, "option "+string(name), show(option, before.Get(option)), show(option, after.Get(option)))
		if at := is.SourceLocations().ByPath(protoreflect.SourcePath{protofile.FileOptionsTag, int32(option.Number())}); len(c.findings) > count && at.Path != nil {
			c.findings[count].Reader.Line = at.StartLine + 1
		}
	}
}

// jsonFormat reports a message or an enum that no longer promises a JSON form.
func (c *levelCheck) jsonFormat(rule string, was, is descriptor) {
	if before := feature(was, "json_format"); c.level.guardsJSON() && before == "ALLOW" {
		c.same(rule, was, is, "JSON support", before, feature(is, "json_format"))
	}
}

func (c *levelCheck) fieldOptions(was, is field) {
	if is64Bit(was) && is64Bit(is) {
		jstype := func(f field) string { return options[*descriptorpb.FieldOptions](f).GetJstype().String() }
		c.same("FIELD_SAME_JSTYPE", was, is, "option jstype", jstype(was), jstype(is))
	}
	if isText(was) && isText(is) {
		// Editions have no STRING_PIECE, and STRING generates the same code.
		if before, after := c.older.cppStringType(was), c.newer.cppStringType(is); before != "STRING_PIECE" || after != "STRING" {
			c.same("FIELD_SAME_CPP_STRING_TYPE", was, is, "C++ string type", before, after)
		}
	}
	if was.Kind() == protoreflect.StringKind && is.Kind() == protoreflect.StringKind {
		c.same("FIELD_SAME_UTF8_VALIDATION", was, is, "UTF-8 validation", feature(was, "utf8_validation"), feature(is, "utf8_validation"))
		c.same("FIELD_SAME_JAVA_UTF8_VALIDATION", was, is, "UTF-8 validation in Java", c.older.javaValidation(was), c.newer.javaValidation(is))
	}
}

func is64Bit(f field) bool { return strings.HasSuffix(f.Kind().String(), "64") }

func (s *Schema) cppStringType(f field) string {
	if o := options[*descriptorpb.FieldOptions](f); o != nil && o.Ctype != nil {
		return o.GetCtype().String()
	}
	if name := s.languageFeature(f, "pb.cpp", "string_type"); name != "" {
		return name
	}
	return "STRING"
}

func (s *Schema) javaValidation(f field) string {
	if options[*descriptorpb.FileOptions](f.ParentFile()).GetJavaStringCheckUtf8() || s.languageFeature(f, "pb.java", "utf8_validation") == "VERIFY" {
		return "VERIFY"
	}
	return feature(f, "utf8_validation")
}

// feature returns the value that an editions feature has for d, whatever its file's syntax.
func feature(d descriptor, name protoreflect.Name) string {
	f := (*descriptorpb.FeatureSet)(nil).ProtoReflect().Descriptor().Fields().ByName(name)
	v, err := protoutil.ResolveFeature(d, f)
	if err != nil {
		return fmt.Sprintf("unknown (%v)", err)
	}
	return show(f, v)
}

// languageFeature returns the value of a feature of one language, or "" if s does not import its definition.
func (s *Schema) languageFeature(d descriptor, language protoreflect.FullName, name protoreflect.Name) string {
	extension, err := s.types.FindExtensionByName(language)
	if err != nil || extension.TypeDescriptor().Message() == nil {
		return ""
	}
	f := extension.TypeDescriptor().Message().Fields().ByName(name)
	if f == nil {
		return ""
	}
	v, err := protoutil.ResolveCustomFeature(d, extension, f)
	if err != nil {
		return ""
	}
	return show(f, v)
}
