package jsonschema

import (
	"slices"
	"strings"

	lib "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/schema"
)

// A tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func parse(t tester, text string) *Schema {
	t.Helper()
	return parseWith(t, text, Options{})
}

func parseWith(t tester, text string, o Options) *Schema {
	t.Helper()
	s, err := Parse(schema.Source{Text: text}, o)
	if err != nil {
		t.Fatalf("%v in %s", err, shorten(text))
	}
	return s
}

// summary returns the types and paths of findings, sorted.
func summary(findings []verdict.Finding) []string {
	var all []string
	for _, f := range findings {
		all = append(all, f.Type+" "+f.Path)
	}
	slices.Sort(all)
	return all
}

// oracle returns the library's own verdict on documents, with none of this package in between.
func oracle(t tester, text string, o Options) func(document string) bool {
	t.Helper()
	unmarshal := func(text string) any {
		value, err := lib.UnmarshalJSON(strings.NewReader(text))
		if err != nil {
			t.Fatalf("%v in %s", err, text)
		}
		return value
	}
	c := lib.NewCompiler()
	c.DefaultDraft(lib.Draft7)
	if draft, err := draftOf(o.Dialect); err == nil {
		c.DefaultDraft(draft)
	}
	if o.AssertFormat {
		c.AssertFormat()
	} else {
		for _, name := range []string{"date", "date-time", "email", "uuid"} {
			c.RegisterFormat(&lib.Format{Name: name, Validate: func(any) error { return nil }})
		}
	}
	if err := c.AddResource("test:///schema", unmarshal(text)); err != nil {
		t.Fatalf("%v", err)
	}
	compiled, err := c.Compile("test:///schema")
	if err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return func(document string) bool { return compiled.Validate(unmarshal(document)) == nil }
}

// confirmedData returns the data verdict, once the oracle has agreed with each witness.
func confirmedData(t tester, reader, writer string, o Options) verdict.Data {
	t.Helper()
	data := Data(parseWith(t, reader, o), parseWith(t, writer, o))
	if (data.Outcome == verdict.Safe) != (len(data.Findings) == 0) {
		t.Fatalf("the findings do not fit the outcome: %+v", data)
	}
	for _, f := range data.Findings {
		if f.Message == "" || f.Fix == "" || f.Reader.Line == 0 || f.Writer.Line == 0 {
			t.Fatalf("the finding is incomplete: %+v", f)
		}
		if witness := string(f.Witness); data.Outcome == verdict.Breaks && (!oracle(t, writer, o)(witness) || oracle(t, reader, o)(witness)) {
			t.Fatalf("%s is no witness for\nreader %s\nwriter %s", witness, reader, writer)
		}
	}
	return data
}

// expect checks the types and paths of findings, in any order.
func expect(t tester, findings []verdict.Finding, want ...string) {
	t.Helper()
	if got := summary(findings); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Fatalf("got %q, want %q", got, want)
	}
}
