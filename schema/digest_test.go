package schema_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/schema"
)

// Lock files hold these digests for ever. If one changes, undo the change.
func TestDigestsNeverChange(t *testing.T) {
	for _, c := range []struct {
		want string
		d    schema.Definition
	}{
		{"9cfa36f4faf2fe6e27d494fa60bd197ab076ec2a9d1e12d1c41404aa4637b0dd", avro(`"string"`)},
		{"c6f82d08fd0942867259e63a9222e3e2681c22389b211da8374c9c78f707125b", referring(avro(`{"type":"record","name":"Order","namespace":"shop","doc":"é\n","aliases":["Sale","old.Sale"],"fields":[
			{"name":"total","type":"Money","order":"descending","aliases":["sum"]},
			{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"},"default":-5},
			{"name":"rate","type":["double","null"],"default":2.50,"x-pii":true},
			{"name":"tags","type":{"type":"map","values":{"type":"array","items":{"type":"enum","name":"Tag","symbols":["B","A"]}}}}]}`), ref("money.avsc", 1))},
		{"06cf355619fa8e7ab12a7d86ce5aca88f18caab8bbc3093e75c6cd785200cefb", referring(jsonSchema(`{"type":"object","required":["b","a"],"additionalProperties":false,
			"properties":{"b":{"$ref":"money.json"},"a":{"enum":[null,1,1.0,-1E-2,"\u00e9",[]]}}}`), ref("money.json", 1))},
		{"d94b5cb9b1a290bcaa554214f81bb3415b8412834dd6881861fc7495bd72bb6a", referring(proto3(meta+`import public "money.proto"; import "google/protobuf/timestamp.proto"; option java_package = "x";
			message Order {
				oneof by { string card = 4; State cash = 5; }
				Money total = 2 [deprecated = true, json_name = "sum"];
				optional google.protobuf.Timestamp at = 1 [(confluent.field_meta) = { tags: "PII" params { key: "b" value: "1" } params { key: "a" value: "2" } }];
				map<string, Line> lines = 3;
				message Line {}
				reserved 7 to 9; reserved "old";
			}
			enum State { NEW = 0; GONE = -1; }
			service Orders { rpc Watch (Order) returns (stream Order); }`), ref("money.proto", 1))},
		{"f1e85331ae9a3fcb27b69c98f9efb8d8cc630e6dcbcd3fd53629dac6bea618b0", proto2(`message M { required double d = 1 [default = 1.5]; optional bytes b = 2 [default = "\001"];
			repeated group G = 3 { optional sint64 s = 4 [default = -3]; } extensions 100 to max; } extend M { optional bool x = 100; }`)},
		{"006107e5260e28ed6cb6b8e5d0253a47fab23f40d15be44e2098d30f3a0e85d2", protobuf(`edition = "2023"; option features.field_presence = IMPLICIT; message M { int32 a = 1 [features.field_presence = EXPLICIT]; }`)},
	} {
		if got, err := digest(c.d); got != "sha256:"+c.want {
			t.Errorf("%s: got %s (%v)", c.want, got, err)
		}
	}
}

func TestDigestCoversImportsButNotWhereTheyLive(t *testing.T) {
	money := schema.Source{Name: "shop.Money", Text: library["money.avsc"][0].Text}
	price := schema.Source{Name: "shop.Price", Text: `{"type":"record","name":"shop.Price","fields":[{"name":"net","type":"Money"}]}`}
	moved, renamed := money, money
	moved.Subject, moved.Version, moved.File, renamed.Name = "elsewhere", 7, "money.avsc", "money"
	with := func(imports ...schema.Source) string {
		sum, err := schema.Source{Text: `["null","shop.Price"]`, Imports: imports}.Digest()
		if err != nil {
			t.Fatal(err)
		}
		return sum
	}
	if with(money, price) != with(price, moved, money) {
		t.Error("the order, the place or a repeat of an import changed the digest")
	}
	if with(money, price) == with(renamed, price) {
		t.Error("the name of an import did not change the digest")
	}
}

func TestDigestSaysWhatIsWrong(t *testing.T) {
	for want, source := range map[string]schema.Source{
		"the schema is empty":              {Text: "\n"},
		`"XML" is not one of`:              {Type: "XML", Text: "<a/>"},
		"a.avsc: line 2":                   {File: "a.avsc", Text: "{\n,}"},
		`line 2: type "n.Nope" is not`:     {Text: record("\n" + `{"name":"a","type":"Nope"}`).Text},
		"default":                          {Text: record(`{"name":"a","type":"int","default":"x"}`).Text},
		"comments":                         {Text: "// one\n\"int\""},
		`key "type" is given twice`:        {Type: schema.JSON, Text: `{"type":"null","type":"string"}`},
		"must be an object or a boolean":   {Type: schema.JSON, Text: `[]`},
		"b.json: line 1":                   {Type: schema.JSON, Text: `{}`, Imports: []schema.Source{{Name: "b.json", Text: "{"}}},
		`import "b.proto" is not built in`: {Type: schema.Protobuf, Text: `import "b.proto";`},
		"b.proto:1:":                       {Type: schema.Protobuf, Text: `import "b.proto";`, Imports: []schema.Source{{Name: "b.proto", Text: "message {}"}}},
		"neither .proto text nor a base64": {Type: schema.Protobuf, Text: "AAAA"},
	} {
		if _, err := source.Digest(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source.Text, err, want)
		}
	}
}

func TestNestingLimit(t *testing.T) {
	nest := func(opening, core, closing string, n int) string {
		return strings.Repeat(opening, n) + core + strings.Repeat(closing, n)
	}
	for name, nested := range map[string]func(levels int) schema.Definition{
		"Avro": func(n int) schema.Definition { return avro(nest(`{"type":"array","items":`, `"int"`, "}", n)) },
		"JSON": func(n int) schema.Definition { return jsonSchema(nest(`{"title":"[{","not":`, "true", "}", n)) },
		"Protobuf": func(n int) schema.Definition {
			return proto3(`import "google/protobuf/descriptor.proto"; message O { O o = 1; }
				extend google.protobuf.FileOptions { O deep = 5000; } option (deep) = {` + nest("o {", "", "}", n-1) + "};")
		},
	} {
		t.Run(name, func(t *testing.T) {
			respelled := func(d schema.Definition) schema.Definition {
				d.Text += "\n"
				return d
			}
			checkIdentity(t, nested(256), respelled(nested(256)), true)
			checkIdentity(t, nested(256), nested(255), false)
			for _, levels := range []int{257, 100_000} {
				deep := nested(levels)
				if _, err := digest(deep); err == nil || !strings.Contains(err.Error(), "limit of 256") {
					t.Errorf("%d levels: got %v", levels, err)
				}
				if !matches(deep, deep) || matches(respelled(deep), deep) {
					t.Errorf("%d levels: want a match by exact text, and by that alone", levels)
				}
			}
		})
	}
}

func TestReferenceDepthLimit(t *testing.T) {
	// Each level refers twice to the one below, so a walk without memory would not end.
	link := func(level int) schema.Definition {
		if level == 0 {
			return protobuf(`syntax = "proto3"; message M0 {}`)
		}
		below := ref(strconv.Itoa(level-1), 1)
		return referring(protobuf(fmt.Sprintf(`syntax = "proto3"; import "%d"; message M%d { M%[1]d m = 1; }`, level-1, level)), below, below)
	}
	chain := func(subject string, _ int) (schema.Definition, error) {
		level, err := strconv.Atoi(subject)
		return link(level), err
	}
	source, err := schema.Resolve("s", link(64), chain)
	if err == nil {
		_, err = source.Digest()
	}
	if err != nil || len(source.Imports) != 64 || source.Imports[0].Name != "0" {
		t.Errorf("64 levels: %d imports, %v", len(source.Imports), err)
	}
	cycle := func(string, int) (schema.Definition, error) { return link(1), nil }
	for name, find := range map[string]schema.Finder{"65 levels": chain, "a cycle": cycle} {
		if _, err := schema.Resolve("s", link(65), find); err == nil || !strings.Contains(err.Error(), "limit of 64") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestLimitsOnAllReferences(t *testing.T) {
	list := func(n int) (references []schema.Reference) {
		for i := range n {
			references = append(references, ref("s", i+1))
		}
		return references
	}
	for _, c := range []struct {
		references, size int
		refused          bool
	}{{10_000, 1, false}, {10_001, 1, true}, {7, 1 << 20, false}, {8, 1 << 20, true}} {
		d, found := referring(avro(`"int"`), list(c.references)...), avro(strings.Repeat(" ", c.size))
		_, err := schema.Resolve("s", d, func(string, int) (schema.Definition, error) { return found, nil })
		if (err != nil) != c.refused {
			t.Errorf("%+v: got %v", c, err)
		}
		body, _ := json.Marshal(d)
		if err := json.Unmarshal(body, new(schema.Version)); (err != nil) != (c.references > 10_000) {
			t.Errorf("decoding %d references: got %v", c.references, err)
		}
	}
}

func TestALongNamespaceIsRefusedWhereItMultiplies(t *testing.T) {
	uses := func(n int) schema.Definition {
		return avro(`{"type":"record","name":"R","namespace":"` + strings.Repeat("n", 100_000) + `","fields":[{"name":"f","type":[` + strings.Repeat(`"R",`, n) + `"null"]}]}`)
	}
	if _, err := digest(uses(1)); err != nil {
		t.Errorf("one use: %.200v", err)
	}
	if _, err := digest(uses(2000)); err == nil || !strings.Contains(err.Error(), "limit of 4 MiB") {
		t.Errorf("2000 uses: %.200v", err)
	}
}

func TestGUID(t *testing.T) {
	d := referring(avro(`"int"`), schema.Reference{Name: "n", Subject: "s", Version: 258})
	// printf '"int"ns\0\0\1\2' | md5sum
	if got, want := d.GUID(), "6a5585f8-1273-30df-af54-d3531c1f2ea2"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if d.GUID() == withMetadata(d, `{"properties":{"a":"b"}}`).GUID() || d.GUID() != withMetadata(d, `{}`).GUID() {
		t.Error("metadata must count, unless it is empty")
	}
}

func TestFormatRefusesWhatOnlyTheRegistryCanGive(t *testing.T) {
	for _, c := range []struct {
		d       schema.Definition
		format  string
		refused bool
	}{
		{avro(`"int"`), "RESOLVED", true},
		{avro(`"int"`), "serialized", false},
		{jsonSchema(`{}`), "resolved", false},
		{jsonSchema(`{}`), "logical", true},
		{proto3(""), "ignore_extensions", true},
		{proto3("unparsable"), "unheard-of", false},
	} {
		text, err := schema.Source{Type: c.d.Type, Text: c.d.Text}.Format(c.format)
		if (err != nil) != c.refused || err == nil && text != c.d.Text {
			t.Errorf("format %s of %s: got %q, %v", c.format, c.d.Text, text, err)
		}
	}
}
