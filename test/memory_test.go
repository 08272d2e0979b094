package test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// numbered joins n copies of a text, in each of which % is its number, from 1, and + the next.
func numbered(n int, text, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(strings.ReplaceAll(text, "+", strconv.Itoa(i+2)), "%", strconv.Itoa(i+1))
	}
	return strings.Join(parts, separator)
}

// A heavy schema is built to take the most memory that its size n allows. The
// versions differ where the text says LEAF.
type heavy struct {
	name     string
	language schema.Type
	n        int // about the largest that is within the limits of a check, or one that is past them
	text     func(n int) string
}

func heavySchemas() []heavy {
	long := func(n int) string { return strings.Repeat("n", n) }
	nested := func(levels int, open, core, end string) string {
		return strings.Repeat(open, levels) + core + strings.Repeat(end, levels)
	}
	const leaf = `{"name":"leaf","type":"LEAF"}`
	inNamespace := func(length int, fields string) string {
		return `{"type":"record","name":"R","namespace":"` + long(length) + `","fields":[` + leaf + `,` + fields + `]}`
	}
	object := func(members string) string {
		return `{"type":"object","properties":{"leaf":{"type":"LEAF"}},` + members + `}`
	}
	file := func(body string) string { return `syntax = "proto3"; message L { LEAF leaf = 1; } ` + body }
	descriptor := func(parts ...string) string {
		return base64.StdEncoding.EncodeToString([]byte(strings.Join(parts, "")))
	}
	wire := func(number protowire.Number, content string) string {
		return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), content))
	}
	return []heavy{
		{"long namespace", schema.Avro, 2_000, func(n int) string {
			return inNamespace(100_000, numbered(n, `{"name":"f%","type":{"type":"fixed","name":"T%","size":1}}`, ","))
		}},
		{"aliases", schema.Avro, 256_000, func(n int) string {
			return inNamespace(8, `{"name":"f","type":{"type":"fixed","name":"T","size":1,"aliases":[`+numbered(n, `"a%"`, ",")+`]}}`)
		}},
		{"field aliases", schema.Avro, 256_000, func(n int) string {
			return inNamespace(8, `{"name":"f","type":"int","aliases":[`+numbered(n, `"a%"`, ",")+`]}`)
		}},
		{"nullable fields", schema.Avro, 12_400, func(n int) string {
			return inNamespace(1, numbered(n, `{"name":"f%","type":["null","LEAF"],"default":null}`, ","))
		}},
		{"records", schema.Avro, 16_600, func(n int) string {
			return "[" + numbered(n, `{"type":"record","name":"T%","fields":[`+leaf+`]}`, ",") + "]"
		}},
		{"namesakes", schema.Avro, 16_600, func(n int) string {
			return "[" + numbered(n, `{"type":"record","name":"LEAF%.T","fields":[`+leaf+`]}`, ",") + "]"
		}},
		{"symbols", schema.Avro, 256_000, func(n int) string {
			return inNamespace(1, `{"name":"f","type":{"type":"enum","name":"E","symbols":[`+numbered(n, `"LEAF%"`, ",")+`]}}`)
		}},
		{"default", schema.Avro, 256_000, func(n int) string {
			return inNamespace(1, `{"name":"f","type":{"type":"array","items":"string"},"default":[`+numbered(n, `"\u00e9abcde"`, ",")+`]}`)
		}},

		{"properties", schema.JSON, 7_900, func(n int) string {
			return `{"properties":{` + numbered(n, `"p%":{"type":"LEAF","description":"the property %","maxLength":%}`, ",") + `}}`
		}},
		{"numbers", schema.JSON, 96_000, func(n int) string { return object(`"enum":[` + numbered(n, "%", ",") + `]`) }},
		{"objects", schema.JSON, 7_900, func(n int) string { return object(`"enum":[` + numbered(n, `{"a":%}`, ",") + `]`) }},
		{"required", schema.JSON, 48_000, func(n int) string { return object(`"required":[` + numbered(n, `"LEAF%"`, ",") + `]`) }},
		{"long id", schema.JSON, 7_900, func(n int) string {
			return object(`"$id":"https://example.com/` + long(990) + `/a","anyOf":[` + numbered(n, `{"$ref":"a"}`, ",") + `]`)
		}},
		{"mistakes", schema.JSON, 48_000, func(n int) string { return object(`"$schema":"2020-12","anyOf":[` + numbered(n, "1", ",") + `]`) }},
		{"deep mistakes", schema.JSON, 600, func(n int) string {
			return nested(250, `{"items":`, `{"anyOf":[`+numbered(n, "1", ",")+`]}`, "}")
		}},
		{"mistakes in data", schema.JSON, 1_800, func(n int) string {
			return `{"$schema":"2020-12","$ref":"#/default","default":` + nested(100, `{"items":`, `{"anyOf":[`+numbered(n, "1", ",")+`]}`, "}") + "}"
		}},
		{"long path", schema.JSON, 700, func(n int) string {
			return `{"$ref":"#/definitions/d1","definitions":{` + numbered(n, `"d%":{"properties":{"`+long(1000)+`":{"$ref":"#/definitions/d+"}}}`, ",") +
				fmt.Sprintf(`,"d%d":{"properties":{%s}}}}`, n+1, numbered(100, `"p%":{"type":"LEAF"}`, ","))
		}},
		{"patterns", schema.JSON, 1_500, func(n int) string { return object(`"anyOf":[` + numbered(n, `{"pattern":"%\\pL{20}"}`, ",") + `]`) }},
		{"long text", schema.JSON, 7_500, func(n int) string { return object(`"description":"\n` + long(1000*n) + `"`) }},

		{"fields", schema.Protobuf, 19_900, func(n int) string { return file("message M { oneof o {" + numbered(n, "LEAF f% = 10%0;", "\n") + "}}") }},
		{"messages", schema.Protobuf, 14_200, func(n int) string { return file(numbered(n, "message M% {}", "\n")) }},
		{"maps", schema.Protobuf, 3_990, func(n int) string { return file("message M {" + numbered(n, "map<int32,LEAF> f% = 10%0;", "\n") + "}") }},
		{"enum", schema.Protobuf, 24_900, func(n int) string { return file("enum E { Z = 0;" + numbered(n, "V% = %;", "\n") + "}") }},
		{"reserved", schema.Protobuf, 10_000, func(n int) string { return file("message M { reserved " + numbered(n, "10%0", ",") + ";}") }},
		{"long names", schema.Protobuf, 2_000, func(n int) string {
			return file("message " + long(1000) + " { message N {}" + numbered(n, "N f% = 10%0;", "\n") + "}")
		}},
		{"options", schema.Protobuf, 16_500, func(n int) string {
			return file(`import "google/protobuf/descriptor.proto"; message O { repeated O o = 1; }
				extend google.protobuf.FileOptions { O o = 5000; } option (o) = {` + strings.Repeat("o {}", n) + "};")
		}},
		{"deep options", schema.Protobuf, 1_300, func(n int) string {
			return file(`import "google/protobuf/descriptor.proto"; message O { repeated O o = 1; }
				extend google.protobuf.FileOptions { O o = 5000; } option (o) = {` + nested(250, "o {", strings.Repeat("o {}", n), "}") + "};")
		}},
		{"option paths", schema.Protobuf, 1_350, func(n int) string {
			return file(`import "google/protobuf/descriptor.proto"; message O { O o = 1; int32 n = 2; } extend google.protobuf.MessageOptions { O o = 5000; }` +
				numbered(n, "message M% { option (o).o.o.o.o.o.o.o.o.n = 1; }", "\n"))
		}},
		{"comment", schema.Protobuf, 499_000, func(n int) string { return file("/*" + strings.Repeat("comment\n", n) + "*/ message M {}") }},
		{"string", schema.Protobuf, 4_100, func(n int) string { return file(`option java_package = "` + long(1000*n) + `";`) }},
		{"empty statements", schema.Protobuf, 99_000, func(n int) string { return file(strings.Repeat(";", n)) }},
		{"descriptor", schema.Protobuf, 12_400, func(n int) string {
			var messages []string
			for i := range n {
				messages = append(messages, wire(4, wire(1, fmt.Sprint("M", i))))
			}
			return descriptor(messages...)
		}},
		{"descriptor of nothing", schema.Protobuf, 1_500_000, func(n int) string { return descriptor(strings.Repeat(wire(4, ""), n)) }},
	}
}

// version returns the first or second of two incompatible versions.
func (h heavy) version(n, which int) schema.Definition {
	leaves := map[schema.Type][2]string{schema.Avro: {"long", "int"}, schema.JSON: {"number", "string"}, schema.Protobuf: {"int64", "string"}}
	return schema.Definition{Type: h.language, Text: strings.ReplaceAll(h.text(n), "LEAF", leaves[h.language][which])}
}

// peakHeap returns the most live heap that work adds, in MiB. The collector runs almost without pause, to measure it.
func peakHeap(work func()) float64 {
	defer debug.SetGCPercent(debug.SetGCPercent(15))
	live := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	runtime.GC()
	before, done := live(), make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for peak := before; ; peak = max(peak, live()) {
		select {
		case <-done:
			return float64(peak-before) / (1 << 20)
		case <-time.After(time.Millisecond):
		}
	}
}

// BenchmarkPeakHeap measures each kind of parsing that the sidecar does. Run it with -benchtime 1x.
func BenchmarkPeakHeap(b *testing.B) {
	for _, h := range heavySchemas() {
		b.Run(string(h.language)+"/"+h.name, func(b *testing.B) {
			held, changed := h.version(h.n, 0), h.version(h.n, 1)
			respelled := schema.Definition{Type: h.language, Text: held.Text + "\n"}
			older, newer := schema.Source{Type: h.language, Text: held.Text}, schema.Source{Type: h.language, Text: changed.Text}
			for b.Loop() { // a refusal counts as much as an answer, so errors are dropped
				b.ReportMetric(peakHeap(func() { schema.Lookup{Asked: respelled}.Match([]schema.Version{{Definition: held}}) }), "lookup-MiB")
				b.ReportMetric(peakHeap(func() {
					result, _ := compat.Check(newer, []schema.Source{older, older}, compat.Options{Mode: compat.FullTransitive, RegistryOnly: true})
					result.Messages()
				}), "check-MiB")
				b.ReportMetric(peakHeap(func() {
					descriptor, _ := older.Format("serialized")
					_, _ = schema.Source{Type: h.language, Text: descriptor}.Format("")
				}), "format-MiB")
			}
		})
	}
}

// smallSubjects starts a sidecar in 256 MiB, with a subject named after each language.
func smallSubjects(t *testing.T) *harness.Sidecar {
	registry, keys := registrytest.Start(t, registrytest.Options{}), harness.Keys(t)
	for language, text := range map[schema.Type]string{schema.Avro: `"int"`, schema.JSON: "{}", schema.Protobuf: "message M {}"} {
		registry.Register(string(language), schema.Definition{Type: language, Text: text})
	}
	return harness.With{MemoryMiB: 256, Env: []string{"GOMEMLIMIT=120MiB"}}.Serve(t, "--bundle", harness.Pull(t, registry.URL, keys), "--trust", keys.Public)
}

func TestSchemasThatMultiplyAreRefused(t *testing.T) {
	t.Parallel()
	sidecar := smallSubjects(t)
	past := map[string]struct {
		n     int
		limit string
	}{
		"long namespace": {20_000, "1024 bytes"}, "aliases": {490_000, "262144 JSON values"}, "nullable fields": {12_500, "50000 types and fields"},
		"properties": {30_000, "100000 JSON values"}, "long id": {9000, "number of subschemas"},
		"deep mistakes": {90_000, "keywords"}, "mistakes in data": {90_000, "keywords"},
		"maps": {9000, "100000 tokens"}, "long names": {15_000, "the longest times"}, "deep options": {15_000, "100000 tokens"},
		"option paths": {3000, "100000 tokens"}, "comment": {500_001, "500000 lines"}, "string": {7000, "4 MiB"},
		"descriptor of nothing": {1_500_000, "100000 tokens"},
	}
	for _, h := range heavySchemas() {
		if c, ok := past[h.name]; ok {
			body, _ := json.Marshal(h.version(c.n, 0))
			sidecar.Post("/subjects/"+string(h.language), string(body)).Refused(t, schema.CodeSchemaNotFound)
			sidecar.Post("/compatibility/subjects/"+string(h.language)+"/versions", string(body)).Refused(t, schema.CodeInvalidSchema, c.limit)
			delete(past, h.name)
		}
	}
	if len(past) > 0 {
		t.Errorf("no such schemas: %v", past)
	}
}

func TestLargeReferencesAndMetadataFitInMemory(t *testing.T) {
	t.Parallel()
	sidecar := smallSubjects(t)
	many := "[" + strings.Repeat("{},", 2_000_000) + "{}]"
	for _, part := range []string{`"references":` + many, `"metadata":{"sensitive":` + many + "}", `"ruleSet":{"domainRules":` + many + "}"} {
		if got := sidecar.Post("/subjects/AVRO", `{"schema":"\"int\"",`+part+"}"); got.Status/100 != 4 {
			t.Errorf("%.20s: got %d %.200s", part, got.Status, got.Body)
		}
	}
	sidecar.Post("/subjects/AVRO", `{"schema":"\"int\""}`).From(t, "bundle")
}
