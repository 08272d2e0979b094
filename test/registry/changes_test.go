package registry_test

import (
	_ "embed"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/schema"
)

//go:embed testdata/changes.txt
var changesFile string

// A history is a schema, and the changes that are tried on it.
type history struct {
	older   schema.Source
	changes []change
}

// A change is a newer schema under one mode, with Confluent's recorded verdict.
type change struct {
	name     string
	newer    schema.Source
	mode     compat.Mode
	accepted bool
	varies   bool // Confluent's releases disagree
}

func histories(t testing.TB) (all []history) {
	t.Helper()
	for _, block := range strings.Split(changesFile, "\n== ")[1:] {
		lines := strings.Split(strings.TrimSpace(block), "\n")
		typ := schema.Type(lines[0])
		h := history{older: sourceOf(typ, strings.Split(lines[1], " | "))}
		for _, line := range lines[2:] {
			columns := strings.Split(line, " | ")
			for i, mode := range []compat.Mode{compat.Backward, compat.Forward} {
				verdict, varies := strings.CutSuffix(strings.Fields(columns[1])[i], "*")
				if verdict != "accepts" && verdict != "refuses" {
					t.Fatalf("no verdict in %q", line)
				}
				h.changes = append(h.changes, change{columns[0], sourceOf(typ, columns[2:]), mode, verdict == "accepts", varies})
			}
		}
		all = append(all, h)
	}
	return all
}

// sourceOf takes a schema's text, and that of its import if it has one.
func sourceOf(typ schema.Type, texts []string) schema.Source {
	source := schema.Source{Type: typ, Text: texts[0]}
	if typ == schema.JSON && !strings.Contains(source.Text, "$schema") { // Apicurio tells the type by it
		members := strings.TrimSuffix(","+source.Text[1:len(source.Text)-1], ",")
		source.Text = `{"$schema":"http://json-schema.org/draft-07/schema#"` + members + "}"
	}
	for _, text := range texts[1:] {
		source.Imports = append(source.Imports, schema.Source{Type: typ, Name: "n.proto", Text: text})
	}
	return source
}

func (c change) String() string { return string(c.newer.Type) + ", " + c.name + ", " + string(c.mode) }

func (h history) predict(t testing.TB, c change) compat.RegistryVerdict {
	t.Helper()
	result, err := compat.Check(c.newer, []schema.Source{h.older}, compat.Options{Mode: c.mode, RegistryOnly: true})
	if err != nil || result.Registry.Unknown {
		t.Fatalf("%s: there is no prediction: %v %v", c, err, result.Registry.Findings)
	}
	return result.Registry
}

func TestPredictionIsConfluentsRecordedVerdict(t *testing.T) {
	counts := map[schema.Type]int{}
	for _, h := range histories(t) {
		for _, c := range h.changes {
			counts[c.newer.Type]++
			if got := h.predict(t, c); got.Compatible != c.accepted {
				t.Errorf("%s: accepted is %t, want %t: %v", c, got.Compatible, c.accepted, got.Findings)
			}
		}
	}
	if len(counts) != 3 {
		t.Errorf("a type is missing among the changes: %v", counts)
	}
}
