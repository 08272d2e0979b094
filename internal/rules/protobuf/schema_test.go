package protobuf

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/syntax/protofile"
	"github.com/schemacar/schemacar/schema"
)

const (
	proto2      = `syntax = "proto2"; `
	proto3      = `syntax = "proto3"; `
	edition2023 = `edition = "2023"; `
)

// parse compiles text, as proto3 unless it starts with another syntax.
func parse(t testing.TB, text string, imports ...schema.Source) *Schema {
	t.Helper()
	if !strings.HasPrefix(text, "syntax") && !strings.HasPrefix(text, "edition") {
		text = proto3 + text
	}
	s, err := Parse(schema.Source{Text: text, File: "root.proto", Imports: imports})
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return s
}

// m returns a message M with the given body.
func m(body string) string { return "message M { " + body + " } " }

// asDescriptor returns s as a registry serves it with format=serialized.
func asDescriptor(t *testing.T, s *Schema) *Schema {
	t.Helper()
	file := protodesc.ToFileDescriptorProto(s.root)
	file.SourceCodeInfo = nil
	wire, err := proto.Marshal(file)
	if err != nil {
		t.Fatal(err)
	}
	again, err := Parse(schema.Source{Text: base64.StdEncoding.EncodeToString(wire)})
	if err != nil {
		t.Fatal(err)
	}
	return again
}

// expect compares the types and paths of the findings with a list such as "A #/M/1, B #/M".
func expect(t *testing.T, findings []verdict.Finding, want string) {
	t.Helper()
	var got []string
	for _, f := range findings {
		got = append(got, f.Type+" "+f.Path)
	}
	wanted := strings.Split(want, ", ")
	slices.Sort(got)
	slices.Sort(wanted)
	if strings.Join(got, ", ") != strings.Join(wanted, ", ") {
		t.Errorf("got %q, want %q\n%+v", got, wanted, findings)
	}
}

const orderV2 = `syntax = "proto3";
package shop;

message Order {
  string id = 1;
  int64 total_cents = 4;
  string currency = 5;
}`

const orderV3 = `syntax = "proto3";
package shop;
message Order {
  string id = 1;
  string total_cents = 4;

  reserved 5;
  string currency = 9;
}`

func TestOrderWithAStringTotalAndAMovedCurrency(t *testing.T) {
	v2, v3 := parse(t, orderV2), parse(t, orderV3)
	expect(t, Registry(v3, v2), "FIELD_SCALAR_KIND_CHANGED #/Order/4")
	data := Data(v3, v2)
	expect(t, data.Findings, "FIELD_TYPE_CHANGED #/Order/4, FIELD_NUMBER_CHANGED #/Order/5")
	for i, want := range []struct {
		witness, message       string
		readerLine, writerLine int
	}{
		{`{"total_cents":"1"}`, "Order.total_cents (4) is int64 for the writer and string for the reader: the reader sees no total_cents", 5, 6},
		{`{"currency":"a"}`, "Order.currency has number 5 for the writer and 9 for the reader: the reader sees no currency", 8, 7},
	} {
		f := data.Findings[i]
		if string(f.Witness) != want.witness || f.Message != want.message || f.Fix == "" ||
			f.Reader != (verdict.Place{File: "root.proto", Line: want.readerLine}) || f.Writer.Line != want.writerLine {
			t.Errorf("got %+v with witness %s, want %+v", f, f.Witness, want)
		}
	}
}

func TestPlaces(t *testing.T) {
	money := func(text string) schema.Source {
		return schema.Source{Name: "money.proto", File: "lib/money.proto", Text: proto3 + text}
	}
	const user = `import "money.proto"; message M { Money m = 1; }`
	for _, c := range []struct {
		name           string
		writer, reader *Schema
		want           verdict.Place
	}{
		{"in an import", parse(t, user, money("message Money { int64 n = 1; }")), parse(t, user, money("message Money {\n\nint32 n = 1; }")), verdict.Place{File: "lib/money.proto", Line: 3}},
		{"in a map", parse(t, m("map<string, int64> a = 1;")), parse(t, m("\nmap<string, int32> a = 1;")), verdict.Place{File: "root.proto", Line: 2}},
		{"in an extension", parse(t, proto2+m("extensions 9;")+"extend M { optional int64 x = 9; }"), parse(t, proto2+m("extensions 9;")+"extend M {\noptional int32 x = 9; }"), verdict.Place{File: "root.proto", Line: 2}},
		{"in a built-in import", parse(t, `import "google/protobuf/wrappers.proto"; `+m("google.protobuf.Int64Value a = 1;")), parse(t, `import "google/protobuf/wrappers.proto"; `+m("\ngoogle.protobuf.Int32Value a = 1;")), verdict.Place{File: "root.proto", Line: 2}},
		{"in a descriptor", parse(t, m("int64 a = 1;")), asDescriptor(t, parse(t, m("\nint32 a = 1;"))), verdict.Place{}},
	} {
		if findings := Data(c.reader, c.writer).Findings; len(findings) != 1 || findings[0].Reader != c.want {
			t.Errorf("%s: got %+v, want one finding at %+v", c.name, findings, c.want)
		}
	}
	const options = "\n\npackage a;\n\noption go_package = "
	findings := Breaking(parse(t, options+`"a";`), parse(t, strings.Replace(options, "a;", "b;", 1)+`"b";`), File)
	if len(findings) != 2 || findings[0].Reader.Line != 3 || findings[1].Reader.Line != 5 {
		t.Errorf("got %+v, want the package at line 3 and the option at line 5", findings)
	}
}

func TestParseNamesTheLineOfAnError(t *testing.T) {
	_, err := Parse(schema.Source{File: "v2/order.proto", Text: proto3 + "\nmessage M { Missing a = 1; }"})
	if err == nil || !strings.Contains(err.Error(), "v2/order.proto:2:") || !strings.Contains(err.Error(), "Missing") {
		t.Errorf("got %v", err)
	}
}

func TestLaterEditionsAreUnsupported(t *testing.T) {
	later, err := proto.Marshal(&descriptorpb.FileDescriptorProto{Syntax: proto.String("editions"), Edition: descriptorpb.Edition_EDITION_2024.Enum()})
	if err != nil {
		t.Fatal(err)
	}
	for _, source := range []schema.Source{
		{Text: `edition = "2024"; message M {}`},
		{Text: "// A note.\n/* And * another. */ edition='2024'; export message M {}"},
		{Text: base64.StdEncoding.EncodeToString(later)},
		{Text: proto3 + `import "a.proto";`, Imports: []schema.Source{{Name: "a.proto", Text: `edition = "2024";`}}},
	} {
		if _, err := Parse(source); !errors.Is(err, protofile.ErrUnsupported) {
			t.Errorf("%s: got %v", source.Text, err)
		}
	}
	for _, text := range []string{edition2023 + "message {", `edition = "2022";`, `// edition = "2024";` + "\nmessage {"} {
		if _, err := Parse(schema.Source{Text: text}); err == nil || errors.Is(err, protofile.ErrUnsupported) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestAnEditionsRequiredFieldIsValidated(t *testing.T) {
	s := parse(t, edition2023+times+m("\nstring a = 1 [features.field_presence = LEGACY_REQUIRED]; google.protobuf.Duration d = 2;"))
	expect(t, s.Validate([]byte(`{"a": "", "d": "1s"}`)), "")
	findings := s.Validate([]byte("{}"))
	if expect(t, findings, "REQUIRED_FIELD_MISSING #"); len(findings) == 1 && findings[0].Reader.Line != 2 {
		t.Errorf("got %+v, want line 2", findings)
	}
}

func TestMapsAsTheRegistryPrintsThem(t *testing.T) {
	const printed = "message AEntry { option map_entry = true; string key = 1; int32 value = 2; }"
	reader, writer := parse(t, m("repeated AEntry a = 1;"+printed)), parse(t, m("map<string, int32> a = 1;"))
	expect(t, slices.Concat(Registry(reader, writer), Data(reader, writer).Findings, Breaking(writer, reader, File)), "")
	for _, stray := range []string{printed, m(printed)} {
		if _, err := Parse(schema.Source{Text: proto3 + stray}); err == nil {
			t.Errorf("%s is accepted", stray)
		}
	}
}
