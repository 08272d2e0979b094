package jsonschema

import (
	"slices"
	"testing"

	"github.com/schemacar/schemacar/compat/internal/verdict"
	"github.com/schemacar/schemacar/schema"
)

func parse(t testing.TB, text string) *Schema {
	t.Helper()
	return parseWith(t, text, Options{})
}

func parseWith(t testing.TB, text string, o Options) *Schema {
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
