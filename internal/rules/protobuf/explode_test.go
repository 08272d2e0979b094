package protobuf

import (
	"fmt"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/schema"
)

func repeat(n int, part func(i int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(part(i))
	}
	return text.String()
}

// explosions are pairs that a plain recursion would take for ever to compare or to find a witness for.
func explosions() []struct{ name, writer, reader, finding string } {
	ring := func(prefix string, n int) string {
		return repeat(n, func(i int) string { return fmt.Sprintf("message %s%d { %[1]s%[3]d next = 1; }\n", prefix, i, (i+1)%n) })
	}
	doubling := func(label, leaf string) string {
		return proto2 + repeat(60, func(i int) string {
			return fmt.Sprintf("message M%d { %s M%d a = 1; %[2]s M%[3]d b = 2; optional %s n = 3; }\n", i, label, i+1, leaf)
		}) + "message M60 {}"
	}
	wide := func(open, kind, end string) string {
		return m(open + repeat(1500, func(i int) string { return fmt.Sprintf("%s f%d = %[2]d;\n", kind, i+1) }) + end)
	}
	values := func(shift int) string {
		return m("E e = 1;") + "enum E { Z = 0; " + repeat(1500, func(i int) string { return fmt.Sprintf("V%d = %d;\n", i, i+shift) }) + "}"
	}
	return []struct{ name, writer, reader, finding string }{
		{"rings of coprime lengths", ring("A", 499), ring("B", 503), "TOO_COMPLEX"},
		{"paths that double", doubling("optional", "int64"), doubling("optional", "int32"), "FIELD_TYPE_NARROWED"},
		{"required values that double", doubling("required", "int64"), doubling("required", "int32"), "FIELD_TYPE_NARROWED"},
		{"wide oneof", wide("oneof o {", "int64", "}"), wide("oneof o {", "string", "}"), "FIELD_TYPE_CHANGED"},
		{"many maps", wide("", "map<int32, int64>", ""), wide("", "map<int32, int32>", ""), "FIELD_TYPE_NARROWED"},
		{"wide enum", values(1), values(2), "ENUM_NUMBER_CHANGED"},
	}
}

func TestExplosionsEndWithinTheLimits(t *testing.T) {
	for _, c := range explosions() {
		reader, writer := parse(t, c.reader), parse(t, c.writer)
		data := Data(reader, writer)
		if data.Outcome == verdict.Safe || data.Findings[0].Type != c.finding || len(data.Findings) > 2*verdict.MaxFindings {
			t.Errorf("%s: got %s with %d findings, want %s first", c.name, data.Outcome, len(data.Findings), c.finding)
		}
		if n := len(Registry(reader, writer)) + len(Breaking(writer, reader, File)); n == 0 {
			t.Errorf("%s: got %d findings of the registry and the level", c.name, n)
		}
	}
}

func TestDeepNestingIsRefused(t *testing.T) {
	_, err := Parse(schema.Source{Text: proto3 + strings.Repeat("message M {", 100_000) + strings.Repeat("}", 100_000)})
	if err == nil || !strings.Contains(err.Error(), "limit of 256") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkExplosions(b *testing.B) {
	for _, c := range explosions() {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				reader, writer := parse(b, c.reader), parse(b, c.writer)
				Registry(reader, writer)
				Data(reader, writer)
				Breaking(writer, reader, File)
			}
		})
	}
}
