package schema_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/schema"
)

func avro(text string) schema.Definition { return schema.Definition{Text: text} }

func jsonSchema(text string) schema.Definition {
	return schema.Definition{Type: schema.JSON, Text: text}
}

func protobuf(text string) schema.Definition {
	return schema.Definition{Type: schema.Protobuf, Text: text}
}

func record(fields string) schema.Definition {
	return avro(`{"type":"record","name":"R","namespace":"n","fields":[` + fields + `]}`)
}

func proto3(body string) schema.Definition { return protobuf(`syntax = "proto3"; package p; ` + body) }
func proto2(body string) schema.Definition { return protobuf(`syntax = "proto2"; package p; ` + body) }

func referring(d schema.Definition, references ...schema.Reference) schema.Definition {
	d.References = references
	return d
}

func withMetadata(d schema.Definition, metadata string) schema.Definition {
	d.Metadata = json.RawMessage(metadata)
	return d
}

func withRules(d schema.Definition, rules string) schema.Definition {
	d.RuleSet = json.RawMessage(rules)
	return d
}

// library is what references lead to: the versions of each subject.
var library = map[string][]schema.Definition{
	"money.avsc": {
		avro(`{"type":"record","name":"shop.Money","fields":[{"name":"units","type":"long"}]}`),
		avro(`{"type":"record","name":"shop.Money","fields":[{"name":"units","type":"int"}]}`),
	},
	"money.proto": {
		protobuf(`syntax = "proto3"; package p; message Money { int64 units = 1; }`),
		protobuf(`syntax = "proto3"; package p; message Money { int32 units = 1; }`),
	},
	"money.json": {jsonSchema(`{"type":"integer"}`), jsonSchema(`{"type":"number"}`)},
	"root.proto": {protobuf(`syntax = "proto3"; message Money { string other = 1; }`)},
}

func ref(subject string, version int) schema.Reference {
	return schema.Reference{Name: subject, Subject: subject, Version: version}
}

func find(subject string, version int) (schema.Definition, error) {
	if _, name := schema.SplitSubject(subject); version >= 1 && version <= len(library[name]) {
		return library[name][version-1], nil
	}
	return schema.Definition{}, fmt.Errorf("no version %d of %s", version, subject)
}

func digest(d schema.Definition) (string, error) {
	source, err := schema.Resolve("s", d, find)
	if err != nil {
		return "", err
	}
	return source.Digest()
}

// reporter is a testing.T or a rapid.T.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

func formatted(t reporter, d schema.Definition, format string) schema.Definition {
	t.Helper()
	source, err := schema.Resolve("s", d, find)
	if err == nil {
		d.Text, err = source.Format(format)
	}
	if err != nil {
		t.Fatalf("%s: %v", source.Text, err)
	}
	return d
}

func matches(asked, held schema.Definition) bool {
	_, ok := schema.Lookup{Subject: "s", Asked: asked, Find: find}.Match([]schema.Version{{Subject: "s", Version: 1, ID: 1, Definition: held}})
	return ok
}

// checkIdentity asks all three judges, both ways, about two valid schemas.
func checkIdentity(t reporter, a, b schema.Definition, want bool) {
	t.Helper()
	digestA, errA := digest(a)
	digestB, errB := digest(b)
	if errA != nil || errB != nil {
		t.Fatalf("not valid: %v, %v\n%s\n%s", errA, errB, a.Text, b.Text)
	}
	optionsUnread := want && len(a.References) > 0 && strings.Contains(a.Text+b.Text, "field_meta")
	for judge, got := range map[string]bool{
		"Digest": digestA == digestB,
		"Same":   schema.Same(a, b), "Same, reversed": schema.Same(b, a),
		"Match": matches(a, b), "Match, reversed": matches(b, a),
	} {
		if got != want && (!optionsUnread || !strings.HasPrefix(judge, "Same")) {
			t.Fatalf("%s: the same is %t, want %t\n%s\n%s", judge, got, want, a.Text, b.Text)
		}
	}
}

type pair struct {
	name string
	a, b schema.Definition
}

const (
	meta     = `import "confluent/meta.proto"; `
	ownRules = `import "google/protobuf/descriptor.proto"; message O { int32 a = 1; map<string, int32> m = 2; }
		extend google.protobuf.FileOptions { O o = 5000; } `
)

var respellings = []pair{
	{"avro/layout", record(`{"name":"a","type":"int"}`), avro("\ufeff{\r\n\t\"fields\": [{\"type\": \"int\", \"name\": \"a\"}], \"name\": \"n.R\", \"type\": \"record\"}\r\n")},
	{"avro/wrapped primitive", avro(`"string"`), avro(`{"type":"string"}`)},
	{"avro/default type", avro(`"int"`), schema.Definition{Type: schema.Avro, Text: `"int"`}},
	{"avro/short and full name", record(`{"name":"a","type":["null","R"]}`), record(`{"name":"a","type":["null","n.R"]}`)},
	{"avro/inherited namespace", record(`{"name":"a","type":{"type":"fixed","name":"F","size":1}}`), record(`{"name":"a","type":{"type":"fixed","name":"F","namespace":"n","size":1}}`)},
	{"avro/full name beats namespace", avro(`{"type":"fixed","name":"a.F","namespace":"b","size":1}`), avro(`{"type":"fixed","name":"a.F","size":1}`)},
	{"avro/default order", record(`{"name":"a","type":"int"}`), record(`{"name":"a","type":"int","order":"ascending"}`)},
	{"avro/aliases are a set", record(`{"name":"a","type":"int","aliases":["x","y"]}`), record(`{"name":"a","type":"int","aliases":["y","x"]}`)},
	{"avro/fraction", record(`{"name":"a","type":"double","default":1.50}`), record(`{"name":"a","type":"double","default":15e-1}`)},
	{"json/escapes", jsonSchema(`{"title":"<é/>"}`), jsonSchema(`{"\u0074itle":"\u003c\u00e9\/>"}`)},
	{"json/key order", jsonSchema(`{"properties":{"a":true,"b":{}},"type":"object"}`), jsonSchema(`{"type": "object", "properties": {"b": {}, "a": true}}`)},
	{"protobuf/comments", proto3(`message M { int32 a = 1; }`), proto3("// one\r\nmessage M {\r\n  int32 a = 0x1; /* two */\r\n}")},
	{"protobuf/BOM", proto3(`message M {}`), protobuf("\ufeff" + proto3(`message M {}`).Text)},
	{"protobuf/default syntax", proto2(`message M {}`), protobuf(`package p; message M {}`)},
	{"protobuf/short and full name", proto3(`message M { M m = 1; }`), proto3(`message M { .p.M m = 1; }`)},
	{"protobuf/default json_name", proto3(`message M { int32 a_b = 1; }`), proto3(`message M { int32 a_b = 1 [json_name = "aB"]; }`)},
	{"protobuf/place of an enum", proto3(`message M { enum E { Z = 0; } E e = 1; }`), proto3(`message M { E e = 1; enum E { Z = 0; } }`)},
	{"protobuf/place of a oneof", proto3(`message M { oneof o { int32 a = 1; } int32 b = 2; }`), proto3(`message M { int32 b = 2; oneof o { int32 a = 1; } }`)},
	{"protobuf/map or entry", proto3(`message M { map<string, int32> m = 1; message N {} }`),
		proto3(`message M { repeated .p.M.MEntry m = 1; message N {} message MEntry { option map_entry = true; string key = 1; int32 value = 2; } }`)},
	{"protobuf/defaults", proto2(`message M { optional float f = 1 [default = 1e3]; optional bytes b = 2 [default = "\x41"]; }`),
		proto2(`message M { optional float f = 1 [default = 1000.0]; optional bytes b = 2 [default = 'A']; }`)},
	{"protobuf/custom option", proto3(ownRules + `option (o) = { a: 1 m { key: "x" value: 1 } m { key: "y" value: 2 } };`),
		proto3(ownRules + `option (p.o).m = { key: "y" value: 2 }; option (o).m = { value: 1 key: "x" }; option (o).a = 1;`)},
	{"protobuf/service", proto3(`message M {} service S { rpc Do (M) returns (stream M); }`), proto3(`message M {} service S { rpc Do (.p.M) returns (stream p.M) {} }`)},
	{"protobuf/group", proto2(`message M { optional group G = 1 { optional int32 a = 2; } message N {} }`), proto2(`message M { message N {} optional group G = 1 { optional int32 a = 2; } }`)},
	{"protobuf/imported name", referring(proto3(`import "money.proto"; message M { Money m = 1; }`), ref("money.proto", 1)),
		referring(proto3(`import "money.proto"; message M { .p.Money m = 1; }`), ref("money.proto", 1))},
}

var changes = []pair{
	{"type", avro(`{"type":"string"}`), jsonSchema(`{"type":"string"}`)},
	{"avro/null default or none", record(`{"name":"a","type":"null"}`), record(`{"name":"a","type":"null","default":null}`)},
	{"avro/last digit of a long", record(`{"name":"a","type":"long","default":9007199254740992}`), record(`{"name":"a","type":"long","default":9007199254740993}`)},
	{"avro/space in a doc", record(`{"name":"a","type":"int","doc":"a b"}`), record(`{"name":"a","type":"int","doc":"a  b"}`)},
	{"avro/comment marks in a doc", record(`{"name":"a","type":"int","doc":"/* a */"}`), record(`{"name":"a","type":"int","doc":"/* b */"}`)},
	{"avro/name in a default", record(`{"name":"a","type":"string","default":"R"}`), record(`{"name":"a","type":"string","default":"n.R"}`)},
	{"avro/java string", avro(`"string"`), avro(`{"type":"string","avro.java.string":"String"}`)},
	{"avro/union order", avro(`["int","long"]`), avro(`["long","int"]`)},
	{"avro/symbol order", avro(`{"type":"enum","name":"E","symbols":["A","B"]}`), avro(`{"type":"enum","name":"E","symbols":["B","A"]}`)},
	{"avro/null namespace", record(`{"name":"a","type":{"type":"fixed","name":"F","size":1}}`), record(`{"name":"a","type":{"type":"fixed","name":"F","namespace":"","size":1}}`)},
	{"avro/alias", record(`{"name":"a","type":"int"}`), record(`{"name":"a","type":"int","aliases":["b"]}`)},
	{"avro/sort order", record(`{"name":"a","type":"int"}`), record(`{"name":"a","type":"int","order":"descending"}`)},
	{"json/array order", jsonSchema(`{"required":["a","b"]}`), jsonSchema(`{"required":["b","a"]}`)},
	{"json/integer or fraction", jsonSchema(`{"const":1}`), jsonSchema(`{"const":1.0}`)},
	{"json/far digit", jsonSchema(`{"maximum":0.10000000000000000001}`), jsonSchema(`{"maximum":0.1}`)},
	{"json/huge exponent", jsonSchema(`{"maximum":1e99999999999}`), jsonSchema(`{"maximum":1e99999999998}`)},
	{"json/string or number", jsonSchema(`{"const":1}`), jsonSchema(`{"const":"1"}`)},
	{"json/lone surrogates", jsonSchema(`{"const":"\ud800"}`), jsonSchema(`{"const":"\ud801"}`)},
	{"json/true or empty", jsonSchema(`true`), jsonSchema(`{}`)},
	{"protobuf/syntax", proto2(`message M { optional int32 a = 1; }`), proto3(`message M { optional int32 a = 1; }`)},
	{"protobuf/presence", proto3(`message M { int32 a = 1; }`), proto3(`message M { optional int32 a = 1; }`)},
	{"protobuf/optional or oneof", proto3(`message M { optional int32 a = 1; }`), proto3(`message M { oneof _a { int32 a = 1; } }`)},
	{"protobuf/message order", proto3(`message A {} message B {}`), proto3(`message B {} message A {}`)},
	{"protobuf/nested message order", proto3(`message M { message A {} message B {} }`), proto3(`message M { message B {} message A {} }`)},
	{"protobuf/json_name", proto3(`message M { int32 a_b = 1; }`), proto3(`message M { int32 a_b = 1 [json_name = "a_b"]; }`)},
	{"protobuf/option set to its default", proto3(`message M { repeated int32 a = 1; }`), proto3(`message M { repeated int32 a = 1 [packed = false]; }`)},
	{"protobuf/custom option", proto3(ownRules + `option (o).a = 1;`), proto3(ownRules + `option (o).a = 2;`)},
	{"protobuf/tag", proto3(meta + `message M { string a = 1 [(confluent.field_meta).tags = "PII"]; }`), proto3(meta + `message M { string a = 1; }`)},
	{"protobuf/default", proto2(`message M { optional double a = 1 [default = 0]; }`), proto2(`message M { optional double a = 1 [default = -0.0]; }`)},
	{"protobuf/reserved", proto3(`message M { reserved 2; }`), proto3(`message M { reserved 3; }`)},
	{"protobuf/shadowed name", proto3(`message A {} message M { message A {} A a = 1; }`), proto3(`message A {} message M { message A {} .p.A a = 1; }`)},
	{"protobuf/public import", proto3(`import "google/type/date.proto";`), proto3(`import public "google/type/date.proto";`)},
	{"protobuf/stream", proto3(`message M {} service S { rpc Do (M) returns (M); }`), proto3(`message M {} service S { rpc Do (M) returns (stream M); }`)},
}

func TestRespellings(t *testing.T) {
	for _, c := range respellings {
		t.Run(c.name, func(t *testing.T) { checkPair(t, c, true) })
	}
}

func TestChanges(t *testing.T) {
	for _, c := range changes {
		t.Run(c.name, func(t *testing.T) { checkPair(t, c, false) })
	}
}

func checkPair(t *testing.T, c pair, want bool) {
	checkIdentity(t, c.a, c.b, want)
	if c.a.Type == schema.Protobuf {
		descriptor := formatted(t, c.a, "serialized")
		checkIdentity(t, descriptor, c.b, want)
		checkIdentity(t, formatted(t, descriptor, ""), c.b, want)
	}
}

func TestSameHeedsTheContractButNotItsVersion(t *testing.T) {
	d := avro(`"int"`)
	const rule = `{"domainRules":[{"name":"r","expr":"a"}]}`
	for _, c := range []struct {
		pair
		want bool
	}{
		{pair{"empty parts", d, withRules(withMetadata(d, `{"tags":{},"sensitive":null}`), `null`)}, true},
		{pair{"version", d, withMetadata(d, `{"properties":{"confluent:version":"3"}}`)}, true},
		{pair{"tag order", withMetadata(d, `{"tags":{"a":["x","y"]}}`), withMetadata(d, `{"tags":{"a":["y","x"]}}`)}, true},
		{pair{"rule's defaults", withRules(d, rule), withRules(d, `{"migrationRules":[],"domainRules":[{"expr":"a","name":"r","disabled":false}]}`)}, true},
		{pair{"qualified reference", referring(d, ref("a", 1)), referring(d, schema.Reference{Name: "a", Subject: ":.eu:a", Version: 1})}, true},
		{pair{"Avro comments", d, avro("/* a */ \"int\" // b")}, true},
		{pair{"unparsable text", avro("{"), avro("{")}, true},
		{pair{"other unparsable text", avro("{"), avro("{ ")}, false},
		{pair{"repeated key", jsonSchema(`{"const":1,"const":2}`), jsonSchema(`{"const":2}`)}, false},
		{pair{"property", d, withMetadata(d, `{"properties":{"owner":""}}`)}, false},
		{pair{"rule", withRules(d, rule), withRules(d, strings.Replace(rule, `"a"`, `"b"`, 1))}, false},
		{pair{"disabled rule", withRules(d, rule), withRules(d, strings.Replace(rule, `"a"`, `"a","disabled":true`, 1))}, false},
		{pair{"two contexts", referring(d, ref(":.us:a", 1)), referring(d, schema.Reference{Name: ":.us:a", Subject: ":.eu:a", Version: 1})}, false},
	} {
		if schema.Same(c.a, c.b) != c.want || schema.Same(c.b, c.a) != c.want {
			t.Errorf("%s: want Same to be %t both ways", c.name, c.want)
		}
	}
}

// FuzzIdentity checks that the judges never panic and never contradict each other.
func FuzzIdentity(f *testing.F) {
	types := []schema.Type{schema.Avro, schema.JSON, schema.Protobuf}
	for _, c := range append(respellings[:len(respellings):len(respellings)], changes...) {
		f.Add(c.a.Text, c.b.Text, `{"properties":{"a":"b"},"tags":{"f":["x"]}}`)
		f.Add(formatted(f, c.a, "serialized").Text, c.b.Text, `{"defaultRuleSet":{"domainRules":[{"name":"r"}]}}`)
	}
	f.Fuzz(func(t *testing.T, textA, textB, contract string) {
		for _, typ := range types {
			a, b := schema.Definition{Type: typ, Text: textA}, schema.Definition{Type: typ, Text: textB}
			same := schema.Same(a, b)
			digestA, errA := digest(a)
			if _, errB := digest(b); errA == nil && errB == nil {
				checkIdentity(t, a, b, same)
			}
			if errA == nil && typ == schema.Protobuf {
				if again, err := digest(formatted(t, a, "serialized")); again != digestA {
					t.Fatalf("the descriptor is another schema (%v)", err)
				}
			}
			governed := withRules(withMetadata(a, contract), contract)
			lookup := schema.Lookup{Asked: governed, Config: json.RawMessage(contract), Latest: &governed}
			if _, ok := lookup.Match([]schema.Version{{Definition: governed}}); ok == (strings.TrimSpace(textA) == "") {
				t.Fatalf("a match with itself is %t", ok)
			}
		}
	})
}
