package compat_test

import (
	"strings"
	"testing"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/schema"
)

func checkJSON(t *testing.T, older, newer string, o compat.Options) compat.Result {
	t.Helper()
	source := func(text string) schema.Source {
		return schema.Source{Type: schema.JSON, Text: strings.NewReplacer("'", `"`, "STR", `{"type":"string"}`, "INT", `{"type":"integer"}`).Replace(text)}
	}
	result, err := compat.Check(source(newer), []schema.Source{source(older)}, o)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestLenientExcusesOnlyAnOptionalPropertyAddedToAnOpenObject(t *testing.T) {
	const one, two = `{'properties':{'a':STR}}`, `{'properties':{'a':STR,'b':STR}}`
	for _, c := range []struct {
		name, older, newer string
		verdict            compat.Outcome
		notes              string
	}{
		{"at the top", one, two, compat.Unknown, "#/properties/b"},
		{"in items", `{'items':` + one + `}`, `{'items':` + two + `}`, compat.Unknown, "#/items/properties/b"},
		{"in a tuple", `{'items':[` + one + `]}`, `{'items':[` + two + `]}`, compat.Unknown, "#/items/0/properties/b"},
		{"in a map's values", `{'additionalProperties':` + one + `}`, `{'additionalProperties':` + two + `}`, compat.Unknown, "#/additionalProperties/properties/b"},
		{"in a branch", `{'anyOf':[INT,` + one + `]}`, `{'anyOf':[INT,` + two + `]}`, compat.Unknown, "#/properties/b"},
		{"in a recursive object", `{'properties':{'next':{'$ref':'#'}}}`, `{'properties':{'next':{'$ref':'#'},'b':STR}}`, compat.Unknown, "#/properties/b"},
		{"to a closed object", `{'properties':{},'additionalProperties':false}`, two, compat.Safe, ""},
		{"with any value", one, `{'properties':{'a':STR,'b':{}}}`, compat.Safe, ""},

		{"beside a changed type", one, `{'properties':{'a':INT,'b':STR}}`, compat.Breaks, "#/properties/b"},
		{"while the object is closed", one, `{'properties':{'a':STR,'b':STR},'additionalProperties':false}`, compat.Breaks, "#/properties/b"},
		{"required", one, `{'properties':{'a':STR,'b':{'type':'string','default':''}},'required':['b']}`, compat.Breaks, ""},
		{"forbidden", one, `{'properties':{'a':STR,'b':false}}`, compat.Breaks, ""},
		{"to a map", `{'additionalProperties':INT}`, `{'properties':{'b':STR},'additionalProperties':INT}`, compat.Breaks, ""},
		{"under a pattern", `{'patternProperties':{'^b':INT}}`, `{'properties':{'b':STR}}`, compat.Breaks, ""},
		{"that the writer required", `{'required':['b']}`, `{'properties':{'b':STR}}`, compat.Breaks, ""},
		{"that the writer depended on", `{'dependencies':{'a':['b']}}`, `{'properties':{'b':STR}}`, compat.Breaks, ""},
		{"that the writer listed in an enum", `{'enum':[{'b':1}]}`, `{'properties':{'b':STR}}`, compat.Breaks, ""},
		{"that the writer declared in a part", `{'allOf':[{'properties':{'b':INT}}]}`, `{'properties':{'b':STR}}`, compat.Breaks, ""},
		{
			"to a definition that also replaces another object",
			`{'properties':{'x':` + one + `,'y':{'properties':{'b':INT}}}}`,
			`{'properties':{'x':{'$ref':'#/definitions/d'},'y':{'$ref':'#/definitions/d'}},'definitions':{'d':{'properties':{'b':STR}}}}`,
			compat.Breaks, "#/properties/x/properties/b",
		},
	} {
		result := checkJSON(t, c.older, c.newer, compat.Options{Lenient: true})
		var notes []string
		for _, f := range result.Data.Findings {
			if f.Excused() {
				notes = append(notes, f.Path)
			}
		}
		if result.Data.Verdict != c.verdict || strings.Join(notes, " ") != c.notes || result.Failed() != (c.verdict == compat.Breaks) {
			t.Errorf("%s: got %+v, want %s with the notes %q", c.name, result, c.verdict, c.notes)
		}
	}

	if result := checkJSON(t, one, two, compat.Options{}); result.Data.Verdict != compat.Breaks || !result.Registry.Refuses() {
		t.Errorf("without lenient: got %+v", result)
	}
	if result := checkJSON(t, one, two, compat.Options{Lenient: true, Mode: compat.Full}); result.Failed() {
		t.Errorf("added under FULL: got %+v", result)
	}
	if result := checkJSON(t, two, one, compat.Options{Lenient: true, Mode: compat.Full}); result.Data.Verdict != compat.Breaks {
		t.Errorf("removed under FULL: got %+v", result)
	}
	if result := checkJSON(t, one, two, compat.Options{Lenient: true, StrictRegistry: true}); !result.Registry.Refuses() || result.Data.Fails() {
		t.Errorf("with a strict registry: got %+v", result)
	}
}
