//go:build external

package buf_test

import "strings"

// A change is two texts of one file, proto3 unless they start with a syntax.
// What follows "---" is lib.proto. PKG stands for a package and folder of the change's own.
type change struct{ name, before, after string }

const (
	proto2  = `syntax = "proto2"; `
	edition = `edition = "2023"; `
	e       = "enum E { Z = 0; A = 1; B = 2; } "
	n       = "message N { int32 x = 1; } "
	lib     = `import "PKG/lib.proto"; `
)

func m(body string) string { return "message M { " + body + " } " }

func service(rpc string) string { return m("") + n + "service S { " + rpc + " }" }

func changes() []change {
	all := append(namedChanges(), optionChanges()...)
	kinds := strings.Fields("int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 float double bool string bytes E N")
	all = append(all, everyPair(kinds, func(kind string) string { return m(kind+" a = 1;") + e + n })...)
	shapes := []string{"int32 a = 1;", "optional int32 a = 1;", "repeated int32 a = 1;", "oneof o { int32 a = 1; }", "map<int32, int32> a = 1;", "N a = 1;", "optional N a = 1;", "repeated N a = 1;"}
	all = append(all, everyPair(shapes, func(field string) string { return m(field) + n })...)
	return append(all, everyPair([]string{"optional", "required", "repeated"}, func(label string) string { return proto2 + m(label+" string a = 1;") })...)
}

func everyPair(parts []string, text func(string) string) (all []change) {
	for _, before := range parts {
		for _, after := range parts {
			if before != after {
				all = append(all, change{before + " to " + after, text(before), text(after)})
			}
		}
	}
	return all
}

func optionChanges() (all []change) {
	for _, option := range []string{
		`go_package = "x"`, `java_package = "x"`, `java_outer_classname = "X"`, "java_multiple_files = true", `csharp_namespace = "X"`,
		`objc_class_prefix = "X"`, `php_class_prefix = "X"`, `php_namespace = "X"`, `php_metadata_namespace = "X"`, `ruby_package = "X"`,
		`swift_prefix = "X"`, "optimize_for = CODE_SIZE", "optimize_for = SPEED", "cc_enable_arenas = false", "cc_enable_arenas = true",
		"cc_generic_services = true", "java_generic_services = true", "py_generic_services = true", "deprecated = true", "java_string_check_utf8 = true",
	} {
		fields := m("optional string a = 1;")
		all = append(all, change{"file option " + option, proto2 + fields, proto2 + "option " + option + ";" + fields})
	}
	return all
}

func namedChanges() []change {
	a, ab, oneof := m("int32 a = 1;"), m("int32 a = 1; int32 b = 2;"), m("oneof o { int32 a = 1; int32 b = 2; }")
	extended := proto2 + m("extensions 10 to 20;")
	return []change{
		{"nothing", a, a},
		{"field added", a, ab},
		{"field deleted", ab, a},
		{"field deleted, number reserved", ab, m("int32 a = 1; reserved 2;")},
		{"field deleted, name reserved", ab, m(`int32 a = 1; reserved "b";`)},
		{"field deleted, both reserved", ab, m(`int32 a = 1; reserved 2 to 9; reserved "b";`)},
		{"field renamed", a, m("int32 b = 1;")},
		{"field renamed, JSON name kept", a, m(`int32 b = 1 [json_name = "a"];`)},
		{"JSON name changed", a, m(`int32 a = 1 [json_name = "b"];`)},
		{"JSON name spelled out", m("int32 a_b = 1;"), m(`int32 a_b = 1 [json_name = "aB"];`)},
		{"field renumbered", a, m("int32 a = 2;")},
		{"field renumbered, number reserved", a, m("int32 a = 2; reserved 1;")},
		{"numbers swapped", ab, m("int32 a = 2; int32 b = 1;")},
		{"fields reordered", ab, m("int32 b = 2; int32 a = 1;")},
		{"field deprecated", a, m("int32 a = 1 [deprecated = true];")},
		{"packing changed", m("repeated int32 a = 1;"), m("repeated int32 a = 1 [packed = false];")},
		{"jstype changed", m("int64 a = 1;"), m("int64 a = 1 [jstype = JS_STRING];")},
		{"ctype changed", m("string a = 1;"), m("string a = 1 [ctype = CORD];")},
		{"ctype STRING_PIECE added", m("string a = 1;"), m("string a = 1 [ctype = STRING_PIECE];")},
		{"ctype STRING_PIECE dropped", m("string a = 1 [ctype = STRING_PIECE];"), m("string a = 1;")},
		{"field names another message", m("N a = 1;") + n + "message O {}", m("O a = 1;") + n + "message O {}"},
		{"field names another enum", m("E a = 1;") + e + "enum F { Y = 0; }", m("F a = 1;") + e + "enum F { Y = 0; }"},
		{"enum moved into the message", m("E a = 1;") + e, m("E a = 1;" + e)},
		{"enum moved and cut", m("E a = 1;") + e, m("E a = 1; enum E { Z = 0; }")},
		{"map value widened", m("map<string, int32> a = 1;"), m("map<string, int64> a = 1;")},
		{"map value to string", m("map<string, int32> a = 1;"), m("map<string, string> a = 1;")},
		{"map value to message", m("map<string, int32> a = 1;") + n, m("map<string, N> a = 1;") + n},
		{"map key changed", m("map<string, int32> a = 1;"), m("map<int32, int32> a = 1;")},
		{"map renamed", m("map<string, int32> a = 1;"), m("map<string, int32> b = 1;")},
		{"map deleted and reserved", m("map<string, int32> a = 1;"), m(`reserved 1; reserved "a";`)},
		{"map spelled as entries", m("map<string, int32> a = 1;"), m("repeated AEntry a = 1; message AEntry { string key = 1; int32 value = 2; }")},
		{"oneof member added", m("oneof o { int32 a = 1; }"), oneof},
		{"oneof member deleted and reserved", oneof, m(`oneof o { int32 a = 1; } reserved 2; reserved "b";`)},
		{"oneof renamed", oneof, m("oneof p { int32 a = 1; int32 b = 2; }")},
		{"oneof dissolved", oneof, ab},
		{"oneof made", ab, oneof},
		{"optional field renamed", m("optional int32 a = 1;"), m("optional int32 b = 1;")},
		{"message added", a, a + n},
		{"message deleted", a + n, a},
		{"message renamed", n, "message O { int32 x = 1; }"},
		{"messages reordered", a + n, n + a},
		{"nested message deleted", m(n), m("")},
		{"nested field changed", m(n), m("message N { string x = 1; }")},
		{"message became an enum", n, "enum N { Z = 0; }"},
		{"descriptor accessor removed", m(""), m("option no_standard_descriptor_accessor = true;")},
		{"descriptor accessor restored", m("option no_standard_descriptor_accessor = true;"), m("")},
		{"reserved number freed", m("reserved 5;"), m("")},
		{"reserved name freed", m(`reserved "x";`), m("")},
		{"reserved range widened", m("reserved 5 to 9;"), m("reserved 4 to max;")},
		{"reserved range narrowed", m("reserved 5 to 9;"), m("reserved 5 to 8;")},
		{"reserved range split", m("reserved 5 to 9;"), m("reserved 7 to 9, 5, 6;")},
		{"reserved range with a hole", m("reserved 5 to 9;"), m("reserved 5, 7 to 9;")},
		{"enum added", a, a + e},
		{"enum deleted", a + e + "enum F { Y = 0; }", a + e},
		{"nested enum deleted", m("enum F { Y = 0; }") + e, m("") + e},
		{"last enum deleted", a + e, a},
		{"enum value added", e, "enum E { Z = 0; A = 1; B = 2; C = 3; }"},
		{"enum value deleted", e, "enum E { Z = 0; A = 1; }"},
		{"enum value deleted, number reserved", e, "enum E { Z = 0; A = 1; reserved 2; }"},
		{"enum value deleted, both reserved", e, `enum E { Z = 0; A = 1; reserved 2; reserved "B"; }`},
		{"enum value renamed", e, "enum E { Z = 0; A = 1; C = 2; }"},
		{"enum values swapped", e, "enum E { Z = 0; A = 2; B = 1; }"},
		{"enum alias added", e, "enum E { option allow_alias = true; Z = 0; A = 1; C = 2; B = 2; }"},
		{"enum alias dropped", "enum E { option allow_alias = true; Z = 0; A = 1; B = 2; C = 2; }", e},
		{"enum's reserved number freed", "enum E { Z = 0; reserved -3 to -1; }", "enum E { Z = 0; reserved -2; }"},
		{"enum's reserved name freed", `enum E { Z = 0; reserved "A"; }`, e},
		{"required field added", proto2 + m(""), proto2 + m("required int32 a = 1;")},
		{"required field deleted and reserved", proto2 + m("required int32 a = 1;"), proto2 + m(`reserved 1; reserved "a";`)},
		{"default added", proto2 + m("optional int32 a = 1;"), proto2 + m("optional int32 a = 1 [default = 1];")},
		{"default of zero added", proto2 + m("optional int32 a = 1;"), proto2 + m("optional int32 a = 1 [default = 0];")},
		{"default text changed", proto2 + m(`optional string a = 1 [default = "x"];`), proto2 + m(`optional string a = 1 [default = "y"];`)},
		{"default kept in a wider type", proto2 + m("optional int32 a = 1 [default = 7];"), proto2 + m("optional int64 a = 1 [default = 7];")},
		{"default kept as bytes", proto2 + m(`optional string a = 1 [default = "x"];`), proto2 + m(`optional bytes a = 1 [default = "x"];`)},
		{"default of nan kept", proto2 + m("optional float a = 1 [default = nan];"), proto2 + m("optional float a = 1 [default = nan];")},
		{"first enum value changed", proto2 + m("optional E a = 1;") + e, proto2 + m("optional E a = 1;") + "enum E { A = 1; Z = 0; B = 2; }"},
		{"group to message", proto2 + m("optional group G = 1 {}"), proto2 + m("message G {} optional G g = 1;")},
		{"extension range narrowed", extended, proto2 + m("extensions 10 to 15;")},
		{"extension added", extended, extended + "extend M { optional int32 x = 10; }"},
		{"extension deleted", extended + "extend M { optional int32 x = 10; optional int32 y = 11; }", extended + "extend M { optional int32 x = 10; }"},
		{"last extension deleted", extended + "extend M { optional int32 x = 10; }", extended},
		{"extension retyped", extended + "extend M { optional int32 x = 10; }", extended + "extend M { optional string x = 10; }"},
		{"extension renamed", extended + "extend M { optional int32 x = 10; }", extended + "extend M { optional int32 y = 10; }"},
		{"extension renumbered", extended + "extend M { optional int32 x = 10; }", extended + "extend M { optional int32 x = 11; }"},
		{"proto2 to proto3", proto2 + m("optional int32 a = 1;"), m("optional int32 a = 1;")},
		{"proto3 to proto2", m("optional int32 a = 1;"), proto2 + m("optional int32 a = 1;")},
		{"proto2 to proto3 with text and an enum", proto2 + m("optional string a = 1;") + e, m("optional string a = 1;") + e},
		{"proto3 to an edition", m("optional int32 a = 1;"), edition + a},
		{"presence feature changed", edition + a, edition + m("int32 a = 1 [features.field_presence = IMPLICIT];")},
		{"required feature added", edition + a, edition + m("int32 a = 1 [features.field_presence = LEGACY_REQUIRED];")},
		{"field added with the required feature", edition + m(""), edition + m("int32 a = 1 [features.field_presence = LEGACY_REQUIRED];")},
		{"encoding feature changed", edition + m("M a = 1;"), edition + m("M a = 1 [features.message_encoding = DELIMITED];")},
		{"UTF-8 feature changed", edition + m("string a = 1;"), edition + m("string a = 1 [features.utf8_validation = NONE];")},
		{"enum closed", edition + e, edition + "option features.enum_type = CLOSED;" + e},
		{"JSON feature changed", edition + a, edition + "option features.json_format = LEGACY_BEST_EFFORT;" + a},
		{"package changed", a, "package PKG.v2;" + a},
		{"service added", m("") + n, service("")},
		{"service deleted", service(""), m("") + n},
		{"rpc added", service(""), service("rpc R(M) returns (M);")},
		{"rpc deleted", service("rpc R(M) returns (M);"), service("")},
		{"request changed", service("rpc R(M) returns (M);"), service("rpc R(N) returns (M);")},
		{"response changed", service("rpc R(M) returns (M);"), service("rpc R(M) returns (N);")},
		{"request streamed", service("rpc R(M) returns (M);"), service("rpc R(stream M) returns (M);")},
		{"response streamed", service("rpc R(M) returns (M);"), service("rpc R(M) returns (stream M);")},
		{"idempotency changed", service("rpc R(M) returns (M);"), service("rpc R(M) returns (M) { option idempotency_level = IDEMPOTENT; }")},
		{"message moved to an import", m("N a = 1;") + n, lib + m("N a = 1;") + "---" + n},
		{"enum moved from an import", lib + m("N a = 1;") + "---" + n + e, lib + m("N a = 1;") + e + "---" + n},
		{"imported field changed", lib + m("N a = 1;") + "---" + n, lib + m("N a = 1;") + "--- message N { string x = 1; }"},
		{"imported field added", lib + m("N a = 1;") + "---" + n, lib + m("N a = 1;") + "--- message N { int32 x = 1; int32 y = 2; }"},
		{"timestamp to duration", `import "google/protobuf/timestamp.proto";` + m("google.protobuf.Timestamp a = 1;"), `import "google/protobuf/duration.proto";` + m("google.protobuf.Duration a = 1;")},
	}
}
