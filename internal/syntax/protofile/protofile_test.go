package protofile

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

const header = "syntax = \"proto3\";\n"

const order = header + `package shop;
import "shop/money.proto";
import "google/protobuf/timestamp.proto";
import "google/type/color.proto";
import "confluent/meta.proto";
import "confluent/type/decimal.proto";
// One order.
message Order {
  string order_id = 1 [(confluent.field_meta) = {doc: "key", tags: ["PII"]}];
  Money total = 2 [json_name = "sum"];
  google.protobuf.Timestamp at = 3;
  map<string, google.type.Color> colors = 4;
  optional confluent.type.Decimal tax = 5;
  oneof payer { string card = 7; string iban = 8; }
}`

var money = []File{{"shop/money.proto", header + "package shop; message Money { int64 units = 1; }"}}

func compile(t *testing.T, text string, imports []File) protoreflect.FileDescriptor {
	t.Helper()
	file, err := Compile(File{Text: text}, imports)
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return file
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encode(file *descriptorpb.FileDescriptorProto) string {
	return base64.StdEncoding.EncodeToString(must(proto.Marshal(file)))
}

func TestTextAndDescriptorConvertBothWays(t *testing.T) {
	file := compile(t, order, money)
	if at := file.SourceLocations().ByDescriptor(file.Messages().Get(0)); at.StartLine != 8 {
		t.Errorf("Order is at %+v", at)
	}
	serialized := must(Serialize(file))
	printed := must(Print(compile(t, serialized, money)))
	for _, want := range []string{"confluent.field_meta", `json_name = "sum"`, "map<string, ", "optional "} {
		if !strings.Contains(printed, want) {
			t.Errorf("no %s in\n%s", want, printed)
		}
	}
	if again := must(Serialize(compile(t, printed, money))); again != serialized {
		t.Errorf("the printed text serializes differently:\n%s", printed)
	}
	sent, _, err := Unlinked(serialized)
	if err != nil {
		t.Fatal(err)
	}
	if fields := sent.MessageType[0].Field; fields[0].JsonName != nil || fields[1].GetJsonName() != "sum" || sent.SourceCodeInfo != nil {
		t.Errorf("serialized as %v", sent)
	}
	for _, text := range []string{order, serialized, "\ufeff" + strings.ReplaceAll(order, "\n", "\r\n")} {
		if paths := must(Imports(text)); len(paths) != 5 || BuiltIn(paths[0]) || !BuiltIn(paths[1]) || !BuiltIn(paths[2]) || !BuiltIn(paths[3]) {
			t.Errorf("imports are %q", paths)
		}
	}
}

func TestMapSpelledAsEntryMessage(t *testing.T) {
	file := compile(t, header+`message M {
	  repeated .M.TagsEntry tags = 1;
	  message TagsEntry { option map_entry = true; string key = 1; int32 value = 2; }
	}`, nil)
	if !file.Messages().Get(0).Fields().Get(0).IsMap() {
		t.Error("tags is not a map")
	}
	want := must(Serialize(compile(t, header+"message M { map<string, int32> tags = 1; }", nil)))
	if got := must(Serialize(file)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEveryBuiltInFileLinks(t *testing.T) {
	paths := slices.Collect(maps.Keys(confluentFiles))
	protoregistry.GlobalFiles.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		if BuiltIn(file.Path()) {
			paths = append(paths, file.Path())
		}
		return true
	})
	if !slices.Contains(paths, "google/protobuf/type.proto") {
		t.Errorf("got %q", paths)
	}
	for _, path := range paths {
		compile(t, fmt.Sprintf("%s import %q;", header, path), nil)
	}
}

func TestBuiltInsNeedNoImport(t *testing.T) {
	const debezium = header + `package a; message M { int32 x = 1 [(confluent.field_meta) = { params: [ { key: "connect.type", value: "int16" } ] }]; }`
	// Confluent 8.3.1 serializes it with this end, and with no import.
	const want = "\x82D\x17\x12\x15\n\x0cconnect.type\x12\x05int16b\x06proto3"
	if got := must(base64.StdEncoding.DecodeString(must(Serialize(compile(t, debezium, nil))))); !strings.HasSuffix(string(got), want) || strings.Contains(string(got), "meta.proto") {
		t.Errorf("got %q", got)
	}
	const uses = `option (confluent.file_meta) = {rules: [{name: "r", doc: "d", expr: "e", sql: "s"}]};
	message M { confluent.type.Variant v = 1; map<string, .confluent.type.Decimal> d = 2; google.protobuf.Timestamp at = 3; }`
	for _, text := range []string{header + uses, header + `import "confluent/type/variant.proto";` + uses} {
		fields := compile(t, must(Serialize(compile(t, text, nil))), nil).Messages().Get(0).Fields()
		if fields.Get(0).Message().Fields().ByNumber(1).Name() != "metadata" || fields.Get(2).Message().FullName() != "google.protobuf.Timestamp" {
			t.Errorf("got %v", fields)
		}
	}
	own := compile(t, header+`import "all.proto"; message M { confluent.type.Decimal d = 1; }`, []File{
		{"all.proto", header + `import public "mine.proto";`}, {"mine.proto", header + "package confluent.type; message Decimal {}"},
	})
	if got := own.Messages().Get(0).Fields().Get(0).Message().ParentFile().Path(); got != "mine.proto" {
		t.Errorf("a copy of a built-in file gave way to %s", got)
	}
}

func TestGivenFileHidesBuiltIn(t *testing.T) {
	file := compile(t, header+`import "google/type/money.proto"; message M { google.type.Coin c = 1; }`,
		[]File{{"google/type/money.proto", header + "package google.type; message Coin {}"}})
	if got := file.Messages().Get(0).Fields().Get(0).Message().FullName(); got != "google.type.Coin" {
		t.Errorf("c is a %s", got)
	}
}

func nestedOption(depth int) string {
	return header + `import "google/protobuf/descriptor.proto"; message N { N n = 1; } // {{{
	extend google.protobuf.FileOptions { N deep = 5000; } option java_package = "{{{";
	option (deep) = {` + strings.Repeat("n {", depth-1) + strings.Repeat("}", depth) + ";"
}

func TestNestingAtTheLimit(t *testing.T) { compile(t, nestedOption(maxNesting), nil) }

// tokens returns a file of n tokens, 11 or more, of which two are comments.
func tokens(n int) string {
	return header + `option java_package = "a b; c"; // d e; f` + "\n/* g h */" + strings.Repeat(";", n-11)
}

func enumOf(values int) string {
	enum := &descriptorpb.EnumDescriptorProto{Name: proto.String("E")}
	for i := range int32(values) {
		enum.Value = append(enum.Value, &descriptorpb.EnumValueDescriptorProto{Name: proto.String(fmt.Sprint("V", i)), Number: &i})
	}
	return encode(&descriptorpb.FileDescriptorProto{EnumType: []*descriptorpb.EnumDescriptorProto{enum}})
}

func TestSizeAtTheLimit(t *testing.T) {
	compile(t, tokens(100_000), nil)
	compile(t, `import "a";`, []File{{"a", tokens(99_997)}, {"not imported", tokens(100_000)}})
	compile(t, enumOf(24_998), nil)
}

func TestRefusals(t *testing.T) {
	var diamonds []File
	for level := range 60 {
		text := fmt.Sprintf(`%simport public "a%[2]d"; import public "b%[2]d";`, header, level+1)
		diamonds = append(diamonds, File{fmt.Sprint("a", level), text}, File{fmt.Sprint("b", level), text})
	}
	diamonds = append(diamonds, File{"a60", header}, File{"b60", header})
	var many []File
	var importsMany strings.Builder
	for i := range maxFiles {
		many = append(many, File{fmt.Sprint(i), header})
		fmt.Fprintf(&importsMany, `import "%d";`, i)
	}
	deep := &descriptorpb.DescriptorProto{Name: proto.String("M")}
	for range maxNesting {
		deep = &descriptorpb.DescriptorProto{Name: deep.Name, NestedType: []*descriptorpb.DescriptorProto{deep}}
	}
	for _, c := range []struct {
		name, text string
		imports    []File
		want       string
	}{
		{"syntax error", header + "message {", nil, "x.proto:2:9"},
		{"unknown type", header + "message M { N n = 1; }", nil, "x.proto:2:13"},
		{"file that is only on disk", header + `import "compile.go";`, nil, `x.proto:2:8: import "compile.go" is not built in`},
		{"error in an import", header + `import "a";`, []File{{"a", "?"}}, "a:1:1"},
		{"cycle", header + `import "a";`, []File{{"a", `import "x.proto";`}}, "cycle"},
		{"deep text", nestedOption(maxNesting + 1), nil, "limit of 256"},
		{"deep descriptor", encode(&descriptorpb.FileDescriptorProto{MessageType: []*descriptorpb.DescriptorProto{deep}}), nil, "limit of 256"},
		{"long text", tokens(100_001), nil, "limit of 100000 tokens"},
		{"long with its imports", `import "a";`, []File{{"a", tokens(99_998)}}, "limit of 100000 tokens"},
		{"long descriptor", enumOf(24_999), nil, "limit of 100000 tokens"},
		{"many files", importsMany.String(), many, "limit of 1000 files"},
		{"long name", "message " + strings.Repeat("M", maxName+1) + " {}", nil, "limit of 1024 bytes"},
		{"doubling public imports", header + `import "a0"; message M { N n = 1; }`, diamonds, "public imports"},
		{"base64 of something else", "aGVsbG8gd29ybGQ=", nil, "neither"},
		{"descriptor with a stray index", encode(&descriptorpb.FileDescriptorProto{PublicDependency: []int32{3}}), nil, "malformed"},
		{"descriptor with a nameless message", encode(&descriptorpb.FileDescriptorProto{MessageType: []*descriptorpb.DescriptorProto{{}}}), nil, "x.proto"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if _, err := Compile(File{"x.proto", c.text}, c.imports); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
