package protobuf

import (
	"testing"

	"github.com/schemacar/schemacar/internal/rules/verdict"
)

func TestReused(t *testing.T) {
	a, b, none := m("string a = 1;"), m("string b = 1;"), m("")
	withEnum := func(values string) string { return m("E e = 1;") + "enum E { Z = 0; " + values + " }" }
	for _, c := range []struct {
		name          string
		versions      []string // the last is the candidate
		want, witness string
	}{
		{"first version", []string{a}, "", ""},
		{"renamed", []string{a, b}, "", ""},
		{"reused", []string{a, none, none, b}, "FIELD_NUMBER_REUSED #/M/1", `{"a":"a"}`},
		{"reused since an earlier version", []string{a, none, b, b}, "FIELD_NUMBER_REUSED #/M/1", `{"a":"a"}`},
		{"reused after its message was gone", []string{a, messageN, b}, "FIELD_NUMBER_REUSED #/M/1", `{"a":"a"}`},
		{"reused in another package", []string{"package p;" + a, "package p;" + none, "package q;" + b}, "FIELD_NUMBER_REUSED #/M/1", `{"a":"a"}`},
		{"reused with another wire type", []string{a, none, m("int32 b = 1;")}, "FIELD_NUMBER_REUSED #/M/1", ""},
		{"back with a narrower type", []string{m("int64 a = 1;"), none, m("int32 a = 1;")}, "FIELD_NUMBER_REUSED #/M/1", `{"a":"4294967297"}`},
		{"back with a wider type", []string{m("int32 a = 1;"), none, m("int64 a = 1;")}, "", ""},
		{"back and then renamed", []string{a, none, a, b}, "", ""},
		{"renamed and then back", []string{a, b, none, b}, "", ""},
		{"in a field's message", []string{m("N n = 1;") + messageN, m("N n = 1;") + "message N {}", m("N n = 1;") + "message N { int64 y = 1; }"}, "FIELD_NUMBER_REUSED #/N/1", `{"n":{"x":"1"}}`},
		{"enum number", []string{withEnum("A = 1;"), withEnum(""), withEnum("B = 1;")}, "ENUM_NUMBER_REUSED #/E/1", `{"e":"A"}`},
		{"enum value back", []string{withEnum("A = 1;"), withEnum(""), withEnum("A = 1;")}, "", ""},
		{"number of an unused enum", []string{enumE, "enum E { Z = 0; }", "enum E { Z = 0; C = 2; }"}, "ENUM_NUMBER_REUSED #/E/2", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			var versions []*Schema
			for _, text := range c.versions {
				versions = append(versions, parse(t, text))
			}
			last := len(versions) - 1
			var findings []verdict.Finding
			for _, reuse := range Reused(versions[last], versions[:last]) {
				if findings = append(findings, reuse.Finding); reuse.Earlier != 0 {
					t.Errorf("got a use in version %d, want it in the first", reuse.Earlier+1)
				}
			}
			expect(t, findings, c.want)
			if len(findings) > 0 && string(findings[0].Witness) != c.witness {
				t.Errorf("got witness %s, want %s", findings[0].Witness, c.witness)
			}
		})
	}
}
