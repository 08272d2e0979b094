package avro

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/schema"
)

func times(n int, item func(i int) string) []string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return items
}

// chain defines the records T0 to Tn side by side, each holding the one before in every field, and uses Tn.
func chain(n int, leaf string, fields func(previous string) []string) string {
	return record(of("top", fmt.Sprintf("'T%d'", n)), of("defined", array(union(times(n+1, func(i int) string {
		if i == 0 {
			return named("T0", "", of("v", leaf, "'default':0"))
		}
		return named(fmt.Sprint("T", i), "", fields(fmt.Sprintf("'T%d'", i-1))...)
	})...))))
}

// bounded fails the test if work allocates, in all, more than any limit here should allow.
func bounded(t *testing.T, work func()) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	used := (after.TotalAlloc - before.TotalAlloc) >> 20
	if t.Logf("%d MiB allocated", used); used > 512 {
		t.Fail()
	}
}

func TestSchemasBuiltToExplode(t *testing.T) {
	for _, c := range []struct {
		name     string
		schema   func(leaf string) string // the reader gets int, the writer long
		registry string                   // the type of the first finding
		data     verdict.Outcome
	}{
		{"types shared exponentially", func(leaf string) string {
			return chain(100, leaf, func(previous string) []string { return []string{of("a", previous), of("b", previous)} })
		}, "TYPE_MISMATCH", verdict.Unknown},
		{"defaults shared exponentially", func(leaf string) string {
			return record(of("n", leaf), of("unused", array(strings.Replace(chain(100, "'int'", func(previous string) []string {
				return []string{of("a", previous, "'default':{}"), of("b", previous, "'default':{}")}
			}), "'R'", "'S'", 1))))
		}, "TYPE_MISMATCH", verdict.Unknown},
		{"nesting through names", func(leaf string) string {
			return chain(5000, leaf, func(previous string) []string { return []string{of("a", previous)} })
		}, "TOO_COMPLEX", verdict.Unknown},
		{"a wide union of namesakes", func(leaf string) string {
			return union(times(5000, func(i int) string { return named(fmt.Sprintf("%s%d.A", strings.Trim(leaf, "'"), i), "", of("v", leaf)) })...)
		}, "TOO_COMPLEX", verdict.Breaks},
		{"a wide union of records", func(leaf string) string {
			return union(times(5000, func(i int) string { return named(fmt.Sprint("A", i), "", of("v", leaf)) })...)
		}, "MISSING_UNION_BRANCH", verdict.Breaks},
		{"a huge fixed", func(leaf string) string { return record(of("f", fixed("F", 1<<31-1)), of("n", leaf)) }, "TYPE_MISMATCH", verdict.Unknown},
		{"a huge decimal", func(leaf string) string { return decimal(1<<31-1, 1<<30+len(leaf)) }, "", verdict.Unknown},
		{"many fields that might be renamed", func(leaf string) string {
			kind := map[string]string{"'int'": "'int','default':0", "'long'": "'string'"}[leaf]
			return record(times(5000, func(i int) string { return of(fmt.Sprint(strings.Trim(leaf, "'"), i), kind) })...)
		}, "", verdict.Unknown},
	} {
		t.Run(c.name, func(t *testing.T) {
			reader, writer := avsc(t, c.schema("'int'")), avsc(t, c.schema("'long'"))
			bounded(t, func() {
				findings := append(Registry(reader, writer), verdict.Finding{})
				if findings[0].Type != c.registry || len(findings) > verdict.MaxFindings+1 {
					t.Errorf("the registry gives %d findings, first %.300v", len(findings)-1, findings[0])
				}
				if data := Data(reader, writer); data.Outcome != c.data {
					t.Errorf("data: %s: %.300v", data.Outcome, data.Findings[:min(len(data.Findings), 1)])
				}
			})
		})
	}
}

func TestALargeHarmlessSchemaIsStillProved(t *testing.T) {
	events := func(leaf string) *Schema {
		fields := times(20, func(i int) string { return of(fmt.Sprint("f", i), union("'null'", leaf)) })
		return avsc(t, union(times(500, func(i int) string { return named(fmt.Sprint("Event", i), "", fields...) })...))
	}
	reader, writer := events("'long'"), events("'int'")
	if findings := slices.Concat(Registry(reader, writer), Data(reader, writer).Findings); len(findings) > 0 {
		t.Errorf("got %+v", findings[0])
	}
}

func TestNestingPastTheLimitIsRefused(t *testing.T) {
	for depth, refused := range map[int]bool{256: false, 257: true, 100_000: true} {
		_, err := Parse(schema.Source{Text: strings.Repeat(`{"type":"array","items":`, depth) + `"int"` + strings.Repeat("}", depth)})
		if refused != strings.Contains(fmt.Sprint(err), "limit of 256 levels") || !refused && err != nil {
			t.Errorf("depth %d: %v", depth, err)
		}
	}
}

func TestDocumentsBuiltToExplode(t *testing.T) {
	// Every level could be either record, and only the innermost value tells that neither fits.
	either := union("'null'", "'A'", "'B'")
	twins := avsc(t, union(named("A", "", of("n", either)), named("B", "", of("n", either))))
	wide := avsc(t, array(union(times(2000, func(i int) string { return named(fmt.Sprint("A", i), "", of(fmt.Sprint("f", i), "'int'")) })...)))
	for _, c := range []struct {
		schema         *Schema
		document, want string
	}{
		{twins, strings.Repeat(`{"n":`, 200) + "1" + strings.Repeat("}", 200), "INVALID_VALUE"},
		{twins, strings.Repeat("[", 1<<20), "INVALID_DOCUMENT"},
		{wide, "[" + strings.Repeat(`{"f1999":1},`, 5000) + "{}]", "TOO_COMPLEX"},
	} {
		bounded(t, func() {
			if got := c.schema.Validate([]byte(c.document)); len(got) != 1 || got[0].Type != c.want {
				t.Errorf("got %.200v, want %s", got, c.want)
			}
		})
	}
}
