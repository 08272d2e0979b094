package protobuf

import (
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/rules/verdict"
)

const (
	enumE    = "enum E { Z = 0; A = 1; B = 2; } "
	messageN = "message N { int64 x = 1; } "
	entry    = "message P { string key = 1; int32 value = 2; } "
	times    = `import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto"; `
	wrappers = `import "google/protobuf/wrappers.proto"; `
)

func TestDataSafe(t *testing.T) {
	for _, c := range []struct{ name, writer, reader string }{
		{"field added", m("int32 a = 1;"), m("int32 a = 1; string b = 2;")},
		{"field dropped", m("int32 a = 1; string b = 2;"), m("int32 a = 1;")},
		{"field renamed", m("int32 a = 1;"), m("int32 b = 1;")},
		{"field set aside", m("int32 a = 1;"), m("int32 old_a = 1 [deprecated = true]; string a = 2;")},
		{"package changed", "package a;" + m("N n = 1;") + messageN, "package b;" + m("N n = 1;") + messageN},
		{"first message renamed", m("int32 a = 1;"), "message O { int32 a = 1; }"},
		{"field's message renamed", m("N n = 1;") + messageN, m("O n = 1;") + "message O { int64 y = 1; }"},
		{"message added last", m("int32 a = 1;"), m("int32 a = 1;") + messageN},
		{"widened", m("int32 a = 1; uint32 b = 2; sint32 c = 3; bool d = 4; string e = 5;"), m("int64 a = 1; int64 b = 2; sint64 c = 3; uint32 d = 4; bytes e = 5;")},
		{"message to bytes", m("N n = 1;") + messageN, m("bytes n = 1;")},
		{"singular to repeated", m("int32 a = 1; N n = 2;") + messageN, m("repeated int32 a = 1; repeated N n = 2;") + messageN},
		{"packing changed", m("repeated int32 a = 1;"), m("repeated int32 a = 1 [packed = false];")},
		{"presence changed", m("optional int32 a = 1; int32 b = 2;"), m("int32 a = 1; optional int32 b = 2;")},
		{"map to entries", m("map<string, int32> a = 1;"), m("repeated P a = 1;") + entry},
		{"map renamed and widened", m("map<int32, int32> a = 1;"), m("map<int64, int64> b = 1;")},
		{"one field into a oneof", m("int32 a = 1;"), m("oneof o { int32 a = 1; int32 b = 2; }")},
		{"oneof dissolved", m("oneof o { int32 a = 1; int32 b = 2; }"), m("int32 a = 1; int32 b = 2;")},
		{"open enum lacks a value", m("E e = 1;") + enumE, m("E e = 1;") + "enum E { Z = 0; }"},
		{"enum value renamed", m("E e = 1;") + enumE, m("E e = 1;") + "enum E { Z = 0; A = 1; C = 2; }"},
		{"enum alias added", m("E e = 1;") + enumE, m("E e = 1;") + "enum E { option allow_alias = true; Z = 0; C = 1; A = 1; B = 2; }"},
		{"enum to int32 and back", m("E a = 1; int32 b = 2;") + enumE, m("int32 a = 1; E b = 2;") + enumE},
		{"closed enum to unsigned", proto2 + m("optional E a = 1;") + enumE, proto2 + m("optional uint32 a = 1;")},
		{"required to optional", proto2 + m("required int32 a = 1 [default = 4];"), proto2 + m("optional int32 a = 1;")},
		{"proto2 to proto3", proto2 + m("optional string a = 1; optional E e = 2;") + enumE, m("string a = 1; E e = 2;") + enumE},
		{"group to delimited", proto2 + m("optional group G = 1 { optional int32 x = 1; }"), edition2023 + m("message G { int32 x = 1; } G g = 1 [features.message_encoding = DELIMITED];")},
		{"recursion unrolled", m("M next = 1; int32 a = 2;"), m("O next = 1; int32 a = 2;") + "message O { M next = 1; int64 a = 2; }"},
		{"wrapper widened", wrappers + m("google.protobuf.Int32Value a = 1;"), wrappers + m("google.protobuf.Int64Value a = 1;")},
	} {
		if data := Data(parse(t, c.reader), parse(t, c.writer)); data.Outcome != verdict.Safe || len(data.Findings) > 0 {
			t.Errorf("%s: got %+v", c.name, data)
		}
	}
}

func TestDataBreaks(t *testing.T) {
	// Witness and sees belong to the first finding.
	for _, c := range []struct{ name, writer, reader, want, witness, sees string }{
		{"renumbered", m("int32 a = 1;"), m("int32 a = 2;"), "FIELD_NUMBER_CHANGED #/M/1", `{"a":1}`, "sees no a"},
		{"swapped", m("string a = 1; string b = 2;"), m("string a = 2; string b = 1;"), "FIELD_NUMBER_CHANGED #/M/1, FIELD_NUMBER_CHANGED #/M/2", `{"a":"a"}`, `another field, b = "a"`},
		{"number given to a neighbour", m("int32 a = 1; int32 b = 2;"), m("int32 b = 1;"), "FIELD_NUMBER_REASSIGNED #/M/1, FIELD_NUMBER_CHANGED #/M/2", `{"a":1}`, "sees b = 1"},
		{"narrowed", m("int64 a = 1;"), m("int32 a = 1;"), "FIELD_TYPE_NARROWED #/M/1", `{"a":"4294967297"}`, "sees a = 1"},
		{"to unsigned", m("int32 a = 1;"), m("uint32 a = 1;"), "FIELD_TYPE_NARROWED #/M/1", `{"a":-1}`, "sees a = 4294967295"},
		{"to signed", m("fixed64 a = 1;"), m("sfixed64 a = 1;"), "FIELD_TYPE_NARROWED #/M/1", `{"a":"18446744073709551615"}`, "sees a = -1"},
		{"to zigzag", m("int32 a = 1;"), m("sint32 a = 1;"), "FIELD_TYPE_CHANGED #/M/1", `{"a":1}`, "sees a = -1"},
		{"to bool", m("int32 a = 1;"), m("bool a = 1;"), "FIELD_TYPE_NARROWED #/M/1", `{"a":2}`, "sees a = true"},
		{"float to double", m("float a = 1;"), m("double a = 1;"), "FIELD_TYPE_CHANGED #/M/1", `{"a":1.5}`, "sees no a"},
		{"bytes to string", m("bytes a = 1;"), m("string a = 1;"), "FIELD_TYPE_NARROWED #/M/1", `{"a":"/w=="}`, "invalid UTF-8"},
		{"bytes to proto2 string", proto2 + m("optional bytes a = 1;"), proto2 + m("optional string a = 1;"), "FIELD_TYPE_NARROWED #/M/1", `{"a":"/w=="}`, "not UTF-8"},
		{"bytes to message", m("bytes a = 1;"), m("N a = 1;") + messageN, "FIELD_TYPE_CHANGED #/M/1", `{"a":"YQ=="}`, "refuses the record"},
		{"packed to singular", m("repeated int32 a = 1;"), m("int32 a = 1;"), "REPEATED_TO_SINGULAR #/M/1", `{"a":[1,2]}`, "sees no a"},
		{"strings to singular", m("repeated string a = 1;"), m("string a = 1;"), "REPEATED_TO_SINGULAR #/M/1", `{"a":["a","b"]}`, `sees a = "b"`},
		{"map to one entry", m("map<string, int32> a = 1;"), m("P a = 1;") + entry, "REPEATED_TO_SINGULAR #/M/1", `{"a":{"a":1,"b":1}}`, "sees 1 message in a"},
		{"entries to map", m("repeated P a = 1;") + entry, m("map<string, int32> a = 1;"), "REPEATED_TO_MAP #/M/1", `{"a":[{},{}]}`, "sees 1 message in a"},
		{"map key narrowed", m("map<int64, string> a = 1;"), m("map<int32, string> a = 1;"), "FIELD_TYPE_NARROWED #/M/1", `{"a":{"4294967297":"a"}}`, "sees key = 1"},
		{"inside a map value", m("map<bool, N> a = 1;") + messageN, m("map<bool, N> a = 1;") + "message N { int32 x = 1; }", "FIELD_TYPE_NARROWED #/N/1", `{"a":{"true":{"x":"4294967297"}}}`, "sees x = 1"},
		{"oneof merges fields", m("int32 a = 1; string b = 2;"), m("oneof o { int32 a = 1; string b = 2; }"), "ONEOF_MERGES_FIELDS #/M/o", `{"a":1,"b":"a"}`, `sees no a and b = "a"`},
		{"closed enum lacks a value", proto2 + m("optional E e = 1;") + enumE, proto2 + m("optional E e = 1;") + "enum E { Z = 0; A = 1; }", "ENUM_VALUE_UNKNOWN_TO_READER #/E/2", `{"e":"B"}`, "closed enum lacks"},
		{"enum closed", m("E e = 1;") + enumE, edition2023 + "option features.enum_type = CLOSED;" + m("E e = 1;") + enumE, "ENUM_CLOSED #/E", `{"e":3}`, "closed enum lacks"},
		{"number to closed enum", proto2 + m("optional uint32 e = 1;"), proto2 + m("optional E e = 1;") + enumE, "FIELD_TYPE_NARROWED #/M/1", `{"e":4294967295}`, "closed enum lacks"},
		{"enum values swapped", m("E e = 1;") + enumE, m("E e = 1;") + "enum E { Z = 0; B = 1; A = 2; }", "ENUM_NUMBER_CHANGED #/E/1, ENUM_NUMBER_CHANGED #/E/2", `{"e":"A"}`, "sees e = B"},
		{"another enum", m("E e = 1;") + "enum E { Z = 0; }", m("F e = 1;") + "enum E { Z = 0; } enum F { Y = 0; }", "ENUM_NUMBER_REASSIGNED #/E/0", `{}`, "sees e = Y"},
		{"another message", m("N n = 1;") + messageN, m("O n = 1;") + messageN + "message O { int64 y = 1; }", "FIELD_NUMBER_REASSIGNED #/N/1", `{"n":{"x":"1"}}`, "sees y = 1"},
		{"timestamp to duration", times + m("google.protobuf.Timestamp t = 1;"), times + m("google.protobuf.Duration t = 1;"), "FIELD_TYPE_CHANGED #/M/1", `{"t":"1970-01-01T00:00:01Z"}`, "a Duration with seconds = 1"},
		{"wrapper narrowed", wrappers + m("google.protobuf.Int64Value a = 1;"), wrappers + m("google.protobuf.Int32Value a = 1;"), "FIELD_TYPE_NARROWED #/M/1", `{"a":"4294967297"}`, "sees value = 1"},
		{"made required", proto2 + m("optional string a = 1;"), proto2 + m("required string a = 1;"), "REQUIRED_FIELD_MISSING #/M/1", `{}`, "required field M.a not set"},
		{"made required in an edition", edition2023 + m(""), edition2023 + m("string a = 1 [features.field_presence = LEGACY_REQUIRED];"), "REQUIRED_FIELD_MISSING #/M/1", `{}`, "required field M.a not set"},
		{"beside a required field", proto2 + m("required N n = 1; optional int64 a = 2;") + "message N { required bool x = 1; }", proto2 + m("optional int32 a = 2;"), "FIELD_TYPE_NARROWED #/M/2", `{"n":{"x":true},"a":"4294967297"}`, "sees a = 1"},
		{"default changed", proto2 + m("optional int32 a = 1 [default = 5];"), proto2 + m("optional int32 a = 1 [default = 7];"), "FIELD_DEFAULT_CHANGED #/M/1", `{}`, "sees a = 7"},
		{"first enum value changed", proto2 + m("optional E e = 1;") + enumE, proto2 + m("optional E e = 1;") + "enum E { A = 1; Z = 0; B = 2; }", "FIELD_DEFAULT_CHANGED #/M/1", `{}`, "sees e = A"},
		{"group to message", proto2 + m("optional group G = 1 {}"), proto2 + m("message G {} optional G g = 1;"), "FIELD_TYPE_CHANGED #/M/1", `{"G":{}}`, "sees no g"},
		{"extension narrowed", proto2 + m("extensions 9;") + "extend M { optional int64 x = 9; }", proto2 + m("optional int32 x = 9;"), "FIELD_TYPE_NARROWED #/M/9", `{"[x]":"4294967297"}`, "sees x = 1"},
		{"deep in a recursion", m("M next = 1; int64 a = 2;"), m("O next = 1; int64 a = 2;") + "message O { M next = 1; int32 a = 2; }", "FIELD_TYPE_NARROWED #/M/2", `{"next":{"a":"4294967297"}}`, "sees a = 1"},
		{"in a second record type", m("") + messageN, m("") + "message N { int32 x = 1; }", "FIELD_TYPE_NARROWED #/N/1", `{"x":"4294967297"}`, "in a record of type N"},
		{"first message replaced", messageN + m("string a = 1;"), m("string a = 1;"), "FIELD_TYPE_CHANGED #/N/1", `{"x":"1"}`, "sees no a"},
	} {
		t.Run(c.name, func(t *testing.T) {
			data := Data(parse(t, c.reader), parse(t, c.writer))
			if data.Outcome != verdict.Breaks {
				t.Fatalf("got %+v", data)
			}
			expect(t, data.Findings, c.want)
			if f := data.Findings[0]; string(f.Witness) != c.witness || !strings.Contains(f.Message, c.sees) || f.Fix == "" {
				t.Errorf("got witness %s and %q, want %s and %q", f.Witness, f.Message, c.witness, c.sees)
			}
		})
	}
}

func TestDataUnknown(t *testing.T) {
	for _, c := range []struct{ name, writer, reader, want, reason string }{
		{"record type dropped", m("") + messageN, m(""), "MESSAGE_UNKNOWN_TO_READER #/N", "cannot decode"},
		{"first message moved", m("int64 a = 1;"), messageN + m("int64 a = 1;"), "FIRST_MESSAGE_CHANGED #/M", "sees a N with x = 1"},
		{"no valid value", proto2 + m("required M m = 1; optional int64 a = 2;"), proto2 + m("required M m = 1; optional int32 a = 2;"), "FIELD_TYPE_NARROWED #/M/2, TOO_COMPLEX #/", "too deep"},
	} {
		data := Data(parse(t, c.reader), parse(t, c.writer))
		if data.Outcome != verdict.Unknown || !strings.Contains(data.Findings[0].Message, c.reason) {
			t.Errorf("%s: got %+v", c.name, data)
		}
		expect(t, data.Findings, c.want)
	}
}
