package avro

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/schema"
)

// A labelledPair is a line of a file in testdata.
type labelledPair struct {
	ID, Old, New string
	OldRefs      map[string]string `json:"old_refs"`
	NewRefs      map[string]string `json:"new_refs"`
	Compatible   bool
	Changes      []string
	Witness      *string `json:"witness_hex"`
}

func labelledPairs(t *testing.T, name string) (pairs []labelledPair) {
	file, err := os.Open("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for lines := json.NewDecoder(file); lines.More(); {
		var p labelledPair
		if err := lines.Decode(&p); err != nil {
			t.Fatal(err)
		}
		pairs = append(pairs, p)
	}
	if len(pairs) == 0 {
		t.Fatal("no pairs")
	}
	return pairs
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func parse(t failer, text string, references map[string]string) *Schema {
	t.Helper()
	source := schema.Source{Text: text}
	for name, text := range references {
		source.Imports = append(source.Imports, schema.Source{Name: name, Text: text})
	}
	s, err := Parse(source)
	if err != nil {
		t.Fatalf("%v in %.500s", err, text)
	}
	return s
}

// changes returns the set of "TYPE path" of the findings that have a type.
func changes(findings []verdict.Finding) (set []string) {
	for _, f := range findings {
		if f.Type != "" {
			set = append(set, f.Type+" "+f.Path)
		}
	}
	slices.Sort(set)
	return slices.Compact(set)
}

func TestRegistryAgreesWithApacheAvro(t *testing.T) {
	for _, p := range slices.Concat(labelledPairs(t, "pairs.jsonl"), labelledPairs(t, "generated.jsonl")) {
		findings := Registry(parse(t, p.New, p.NewRefs), parse(t, p.Old, p.OldRefs))
		slices.Sort(p.Changes)
		if got := changes(findings); (len(findings) == 0) != p.Compatible || !slices.Equal(got, slices.Compact(p.Changes)) {
			t.Errorf("%s: got %q, want compatible %t with %q", p.ID, got, p.Compatible, p.Changes)
		}
	}
}

func TestDataFindsTheKnownWitnesses(t *testing.T) {
	for _, name := range []string{"pairs.jsonl", "generated.jsonl"} {
		t.Run(name, func(t *testing.T) { findWitnesses(t, labelledPairs(t, name)) })
	}
}

func findWitnesses(t *testing.T, pairs []labelledPair) {
	var known, found, unknown int
	for _, p := range pairs {
		writer := parse(t, p.Old, p.OldRefs)
		data := Data(parse(t, p.New, p.NewRefs), writer)
		checkFindings(t, writer, data)
		if data.Outcome == verdict.Unknown {
			unknown++
			t.Logf("%s is unknown: %s", p.ID, data.Findings[0].Message)
		}
		if p.Witness == nil {
			continue
		}
		known++
		switch data.Outcome {
		case verdict.Safe:
			t.Errorf("%s is called safe, though Java's decoder fails on %q", p.ID, *p.Witness)
		case verdict.Breaks:
			found++
		}
	}
	t.Logf("%d of %d pairs with a known witness break; %d of all %d are unknown", found, known, unknown, len(pairs))
	if found*100 < known*95 || unknown*10 > len(pairs) {
		t.Error("want at least 95% to break, and at most 10% unknown")
	}
}

// checkFindings checks what holds for every data verdict.
func checkFindings(t failer, writer *Schema, data verdict.Data) {
	t.Helper()
	if (data.Outcome == verdict.Safe) != (len(data.Findings) == 0) || (data.Outcome == verdict.Breaks) != (len(data.Findings) > 0 && data.Findings[0].Witness != nil) {
		t.Fatalf("%s with the findings %+v", data.Outcome, data.Findings)
	}
	for _, f := range data.Findings {
		if f.Type == "" || f.Message == "" || f.Fix == "" || f.Reader.Line == 0 || f.Writer.Line == 0 {
			t.Fatalf("incomplete finding %+v", f)
		}
		if f.Witness != nil {
			if failures := writer.Validate(f.Witness); len(failures) > 0 {
				t.Fatalf("the witness %s is not valid for the writer: %+v", f.Witness, failures)
			}
		}
	}
}
