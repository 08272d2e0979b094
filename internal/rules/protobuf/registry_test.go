package protobuf

import (
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/schema"
)

func TestRegistry(t *testing.T) {
	const e, n = "enum E { Z = 0; A = 1; } ", "message N { int32 x = 1; } "
	const group = "group G = 1 { optional int32 x = 1; }"
	const ab = "oneof o { int32 a = 1; int32 b = 2; } "
	for _, c := range []struct{ name, writer, reader, want string }{
		{"package changed", "package a;" + m("N n = 1;") + n, "package b;" + m("N n = 1;") + n, "PACKAGE_CHANGED #/"},
		{"package added", m(""), "package b;" + m(""), "PACKAGE_CHANGED #/"},
		{"message added", m(""), m("") + n, ""},
		{"messages reordered", m("") + n, n + m(""), ""},
		{"unused message removed", m("") + n, m(""), "MESSAGE_REMOVED #/N"},
		{"message renamed", n, "message O { int32 x = 1; }", "MESSAGE_REMOVED #/N"},
		{"nested message removed", "package p;" + m(n), "package p;" + m(""), "MESSAGE_REMOVED #/M/N"},
		{"enum added", m(""), m("") + e, ""},
		{"enum removed", m("") + e, m(""), ""},
		{"enum value added", e, "enum E { Z = 0; A = 1; B = 2; }", ""},
		{"enum value removed", m("E e = 1;") + e, m("E e = 1;") + "enum E { Z = 0; }", ""},
		{"enum value renamed", m("E e = 1;") + e, m("E e = 1;") + "enum E { Z = 0; B = 1; }", ""},
		{"field added", m(""), m("int32 a = 1;"), ""},
		{"field removed", m("int32 a = 1;"), m(""), ""},
		{"field renamed", m("int32 a = 1;"), m("int32 b = 1;"), ""},
		{"map removed", m("map<string, int32> a = 1;"), m(""), ""},
		{"map renamed", m("map<string, int32> a = 1;"), m("map<string, int32> b = 1;"), ""},
		{"field renumbered", m("int32 a = 1;"), m("int32 a = 2;"), ""},
		{"like fields swapped", m("int32 a = 1; int32 b = 2;"), m("int32 a = 2; int32 b = 1;"), ""},
		{"required field added", proto2 + m(""), proto2 + m("required int32 a = 1;"), "REQUIRED_FIELD_ADDED #/M/1"},
		{"required field removed", proto2 + m("required int32 a = 1;"), proto2 + m(""), "REQUIRED_FIELD_REMOVED #/M/1"},
		{"nested field changed", m(n), m("message N { string x = 1; }"), "FIELD_SCALAR_KIND_CHANGED #/M/N/1"},
		{"scalar to message", m("bytes a = 1;") + n, m("N a = 1;") + n, "FIELD_KIND_CHANGED #/M/1"},
		{"message to enum", m("N a = 1;") + n + e, m("E a = 1;") + n + e, "FIELD_KIND_CHANGED #/M/1"},
		{"scalar to map", m("string a = 1;"), m("map<string, string> a = 1;"), "FIELD_KIND_CHANGED #/M/1"},
		{"map to messages", m("map<int32, int32> a = 1;") + n, m("repeated N a = 1;") + n, "FIELD_KIND_CHANGED #/M/1"},
		{"map inside its groups", m("map<int32, string> a = 1;"), m("map<uint64, bytes> a = 1;"), ""},
		{"map key across groups", m("map<int32, string> a = 1;"), m("map<string, string> a = 1;"), "FIELD_SCALAR_KIND_CHANGED #/M/1"},
		{"map key and value across groups", m("map<int32, string> a = 1;"), m("map<string, int32> a = 1;"), "FIELD_SCALAR_KIND_CHANGED #/M/1"},
		{"map value to message", m("map<int32, string> a = 1;") + n, m("map<int32, N> a = 1;") + n, "FIELD_KIND_CHANGED #/M/1"},
		{"map value names another message", m("map<int32, M> a = 1;") + n, m("map<int32, N> a = 1;") + n, "FIELD_NAMED_TYPE_CHANGED #/M/1"},
		{"field names another message", m("N a = 1;") + n, m("O a = 1;") + n + "message O { int32 x = 1; }", "FIELD_NAMED_TYPE_CHANGED #/M/1"},
		{"field's message changed", m("N a = 1;") + n, m("N a = 1;") + "message N { string x = 1; }", "FIELD_SCALAR_KIND_CHANGED #/N/1"},
		{"field's message grew", m("N a = 1;") + n, m("N a = 1;") + "message N { int32 x = 1; int32 y = 2; }", ""},
		{"field names another enum", m("E a = 1;") + e, m("F a = 1;") + "enum F { Y = 0; }", ""},
		{"recursive message changed", m("M next = 1; int32 a = 2;"), m("M next = 1; string a = 2;"), "FIELD_SCALAR_KIND_CHANGED #/M/2"},
		{"repeated number to optional", m("repeated int32 a = 1;"), m("optional int32 a = 1;"), "FIELD_NUMERIC_LABEL_CHANGED #/M/1"},
		{"optional enum to repeated", m("optional E a = 1;") + e, m("repeated E a = 1;") + e, "FIELD_NUMERIC_LABEL_CHANGED #/M/1"},
		{"optional number to required", proto2 + m("optional double a = 1;"), proto2 + m("required double a = 1;"), "FIELD_NUMERIC_LABEL_CHANGED #/M/1"},
		{"repeated number to no label", m("repeated int32 a = 1;"), m("int32 a = 1;"), ""},
		{"no label to optional", m("int32 a = 1;"), m("optional int32 a = 1;"), ""},
		{"repeated number into a proto2 oneof", proto2 + m("repeated int32 a = 1;"), proto2 + m("oneof o { int32 a = 1; }"), ""},
		{"repeated number to no label in an edition", edition2023 + m("repeated int32 a = 1;"), edition2023 + m("int32 a = 1;"), ""},
		{"label of a string", m("repeated string a = 1;"), m("optional string a = 1;"), ""},
		{"label of bytes", proto2 + m("optional bytes a = 1;"), proto2 + m("required bytes a = 1;"), ""},
		{"label of a message", m("repeated N a = 1;") + n, m("optional N a = 1;") + n, ""},
		{"optional field removed", m("optional int32 a = 1; optional int32 b = 2;"), m("optional int32 b = 2;"), ""},
		{"oneof added", m(""), m(ab), ""},
		{"oneof removed whole", m(ab), m(""), ""},
		{"oneof renamed", m(ab), m("oneof p { int32 a = 1; int32 b = 2; }"), ""},
		{"member added", m("oneof o { int32 a = 1; }"), m(ab), ""},
		{"member moved out", m(ab), m("oneof o { int32 a = 1; } int32 b = 2;"), "ONEOF_FIELD_REMOVED #/M/o/2"},
		{"every member moved out", m(ab), m("int32 a = 1; int32 b = 2;"), ""},
		{"member moved out and the oneof renamed", m(ab), m("oneof p { int32 a = 1; } int32 b = 2;"), ""},
		{"member made required", proto2 + m("oneof o { int32 a = 1; }"), proto2 + m("required int32 a = 1;"), "REQUIRED_FIELD_ADDED #/M/1"},
		{"oneof split", m(ab), m("oneof o { int32 a = 1; } oneof p { int32 b = 2; }"), "ONEOF_FIELD_REMOVED #/M/o/2"},
		{"member deleted", m(ab), m("oneof o { int32 a = 1; }"), "ONEOF_FIELD_REMOVED #/M/o/2"},
		{"member deleted and the oneof renamed", m(ab), m("oneof p { int32 a = 1; }"), "ONEOF_FIELD_REMOVED #/M/o/2"},
		{"member deleted and its sibling moved out", m(ab), m("int32 a = 1;"), "ONEOF_FIELD_REMOVED #/M/o/2"},
		{"only member renumbered", m("oneof o { int32 a = 1; }"), m("oneof o { int32 a = 2; }"), "ONEOF_FIELD_REMOVED #/M/o/1"},
		{"member changed", m(ab), m("oneof o { int32 a = 1; string b = 2; }"), "FIELD_SCALAR_KIND_CHANGED #/M/o/2"},
		{"member changed in a renamed oneof", m(ab), m("oneof p { int32 a = 1; string b = 2; }"), "FIELD_SCALAR_KIND_CHANGED #/M/p/2"},
		{"one field put in a new oneof", m("int32 a = 1;"), m(ab), ""},
		{"two fields put in a oneof", m("int32 a = 1; optional int32 b = 2;"), m(ab), "MULTIPLE_FIELDS_MOVED_TO_ONEOF #/M/o"},
		{"field joins a oneof", m("oneof o { int32 a = 1; } int32 b = 2;"), m(ab), "FIELD_MOVED_TO_EXISTING_ONEOF #/M/o"},
		{"member joins another oneof", m("oneof o { int32 a = 1; } oneof p { int32 b = 2; }"), m(ab), "FIELD_MOVED_TO_EXISTING_ONEOF #/M/o"},
		{"two fields join a oneof", m("int32 a = 1; int32 b = 2; oneof o { int32 c = 3; }"), m("oneof o { int32 a = 1; int32 b = 2; int32 c = 3; }"), "MULTIPLE_FIELDS_MOVED_TO_ONEOF #/M/o"},
		{"group removed", proto2 + m("required "+group), proto2 + m(""), ""},
		{"required group added", proto2 + m(""), proto2 + m("required "+group), ""},
		{"group changed", proto2 + m("optional "+group), proto2 + m("optional group G = 1 { optional string x = 1; }"), ""},
		{"scalar to group", proto2 + m("optional int32 g = 1;"), proto2 + m("optional "+group), ""},
		{"message to group", proto2 + m("optional G g = 1; message G { optional int32 x = 1; }"), proto2 + m("optional "+group), "MESSAGE_REMOVED #/M/G"},
		{"reserved number used", m("reserved 1; reserved \"a\";"), m("int32 a = 1;"), ""},
		{"options, default and JSON name", proto2 + m("optional int32 a = 1 [default = 1];"), proto2 + `option go_package = "x";` + m(`optional int32 a = 1 [default = 2, json_name = "b"];`), ""},
		{"service removed", m("") + "service S { rpc R(M) returns (M); }", m(""), ""},
		{"extension changed", proto2 + m("extensions 9;") + "extend M { optional int32 x = 9; }", proto2 + m("extensions 9;") + "extend M { optional string x = 9; }", ""},
		{"syntax changed", proto2 + m("optional int32 a = 1;"), m("int32 a = 1;"), ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			reader, writer := parse(t, c.reader), parse(t, c.writer)
			expect(t, Registry(reader, writer), c.want)
			expect(t, Registry(asDescriptor(t, reader), asDescriptor(t, writer)), c.want)
		})
	}
}

func TestRegistryScalarGroups(t *testing.T) {
	groups := [][]string{{"int32", "int64", "uint32", "uint64", "bool", "E"}, {"sint32", "sint64"}, {"string", "bytes"}, {"fixed32", "sfixed32"}, {"fixed64", "sfixed64"}, {"float"}, {"double"}}
	schemas := map[string]*Schema{}
	for _, scalar := range slices.Concat(groups...) {
		schemas[scalar] = parse(t, m(scalar+" a = 1;")+"enum E { Z = 0; }")
	}
	for _, group := range groups {
		for _, writer := range group {
			for scalar, reader := range schemas {
				want := "FIELD_SCALAR_KIND_CHANGED #/M/1"
				if slices.Contains(group, scalar) {
					want = ""
				}
				expect(t, Registry(reader, schemas[writer]), want)
			}
		}
	}
}

func TestARefusalNamesItsCauseDeepInAnImport(t *testing.T) {
	order := func(units string) *Schema {
		return parse(t, `import "line.proto"; `+m("Line line = 1;"),
			schema.Source{Name: "line.proto", Text: proto3 + `import "money.proto"; message Line { Line next = 1; Money price = 2; }`},
			schema.Source{Name: "money.proto", Text: proto3 + "message Money { " + units + " units = 1; }"})
	}
	findings := Registry(order("string"), order("int64"))
	expect(t, findings, "FIELD_NAMED_TYPE_CHANGED #/M/1, FIELD_NAMED_TYPE_CHANGED #/Line/2, FIELD_SCALAR_KIND_CHANGED #/Money/1")
	for _, f := range findings {
		if !strings.Contains(f.Message, "Money.units (1) is int64 for the writer and string for the reader") {
			t.Errorf("got %s", f.Message)
		}
	}
}

func TestRegistryImports(t *testing.T) {
	user := func(pkg, amount string, version int) *Schema {
		return parse(t, `import "money.proto"; `+m(pkg+".Money total = 1;"), schema.Source{
			Name: "money.proto", Subject: "money", Version: version,
			Text: proto3 + "package " + pkg + "; message Money { " + amount + " n = 1; } message Unused { " + amount + " n = 1; }",
		})
	}
	v1 := user("a", "int64", 1)
	expect(t, Registry(user("a", "string", 2), v1), "FIELD_NAMED_TYPE_CHANGED #/M/1, FIELD_SCALAR_KIND_CHANGED #/Money/1")
	expect(t, Registry(user("a", "int32", 2), v1), "")
	expect(t, Registry(user("b", "int64", 2), v1), "")
	expect(t, Registry(user("a", "string", 1), v1), "")
	expect(t, Data(user("a", "string", 1), v1).Findings, "FIELD_TYPE_CHANGED #/Money/1")
	expect(t, Registry(v1, parse(t, m("Money total = 1;")+"message Money { int64 n = 1; }")), "MESSAGE_REMOVED #/Money")
}
