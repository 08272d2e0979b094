package jsonschema

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/schema"
)

func TestParseErrorsNameThePlace(t *testing.T) {
	onDisk := filepath.Join(t.TempDir(), "real.json")
	if err := os.WriteFile(onDisk, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	imports := []schema.Source{{Name: "bad.json", File: "lib/bad.json", Text: "{\n\n\"minimum\":\"1\"}"}, {Name: "good.json", Text: "{}"}}
	for text, want := range map[string]string{
		"":                                       "a.json:1: unexpected end of JSON input",
		"{\n\"type\": \"string\",\n}":            "a.json:3: invalid character '}'",
		"{\n\"a\": [1,\n2,\nnope]}":              "a.json:4: invalid character 'o'",
		"{}\n{}":                                 "a.json:2: invalid character '{' after top-level value",
		"{\n\"title\":\"\xff\"}":                 "a.json:2: the text is not UTF-8",
		"[]":                                     "a.json:1: not a valid schema: # is []",
		"{\"items\":{\n\"type\":\"text\"}}":      `a.json:2: not a valid schema: #/items/type is "text", and must be one of`,
		"{\n\"multipleOf\":0}":                   "a.json:2: not a valid schema: #/multipleOf is 0, and must be more than 0",
		`{"$ref":"bad.json"}`:                    `lib/bad.json:3: not a valid schema: #/minimum is "1", and must be of type number`,
		"{\n\"$ref\":\"other.json#/a\"}":         `a.json:2: "other.json#/a" is not among the schema's references`,
		"{\n\"$ref\":\"file://" + onDisk + "\"}": `a.json:2: "file://` + onDisk + `" is not among the schema's references`,
		"{\n\"$ref\":\"#/definitions/a\"}":       `a.json:2: "#/definitions/a" points at nothing`,
		"{\n\"$ref\":\"good.json#/a\"}":          `a.json:2: "good.json#/a" points at nothing`,
		"{\n\"$ref\":\"#a\"}":                    `a.json:2: "#a" names an anchor that does not exist`,
		"{\n\"$schema\":\"http://json-schema.org/draft-03/schema#\"}":            `a.json:2: unknown JSON Schema dialect`,
		"{\"$schema\":\"urn:mine\",\"items\":{\n\"prefixItems\":[true]}}":        `a.json:2: the $schema "urn:mine" names no draft, and draft-07 would ignore prefixItems`,
		`{"items":{"$ref":"a"},"anyOf":[{"$id":"a"},{"$id":"a","type":"null"}]}`: `a.json:1: "a" could mean any of 2 subschemas`,
	} {
		if _, err := Parse(schema.Source{File: "a.json", Text: text, Imports: imports}, Options{}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestOneNameForTwoImportsIsRefused(t *testing.T) {
	_, err := Parse(schema.Source{Text: "{}", Imports: []schema.Source{{Name: "a", Text: str}, {Name: "a", Text: integer}}}, Options{})
	if err == nil || !strings.Contains(err.Error(), `two different references have the name "a"`) {
		t.Errorf("got %v", err)
	}
}

func TestReferencesFindTheirImports(t *testing.T) {
	for name, c := range map[string]struct {
		root    string
		imports []string // names and texts
	}{
		"by name":                   {`{"$ref":"a b.json"}`, []string{"a b.json", str}},
		"by name, whatever the $id": {`{"$id":"urn:order","allOf":[{"$ref":"a.json"}]}`, []string{"a.json", str}},
		"by URL":                    {`{"$ref":"https://example.com/a#/definitions/s"}`, []string{"https://example.com/a", `{"definitions":{"s":` + str + `}}`}},
		"by a name that is no URL":  {`{"$ref":":.orders:a%"}`, []string{":.orders:a%", str}},
		"relative to the $id":       {`{"$id":"https://example.com/v1/order","allOf":[{"$ref":"./a"}]}`, []string{"https://example.com/v1/a", str}},
		"by the import's $id":       {`{"$ref":"urn:a"}`, []string{"a.json", `{"$id":"urn:a","type":"string"}`}},
		"by name from a folder":     {`{"$ref":"x/a.json"}`, []string{"b.json", str, "x/a.json", `{"$ref":"b.json"}`}},
		"by path from a folder":     {`{"$ref":"x/a.json"}`, []string{"x/b.json", str, "x/a.json", `{"$ref":"b.json"}`}},
		"above the root":            {`{"$ref":"../a.json"}`, []string{"a.json", integer, "../a.json", str}},
		"in a circle":               {`{"$ref":"x/a.json"}`, []string{"x/a.json", `{"type":"string","items":{"$ref":"x/a.json"}}`}},
		"not inside data":           {`{"enum":["a",{"$ref":"a.json"}]}`, []string{"a.json", integer}},
	} {
		t.Run(name, func(t *testing.T) {
			var imports []schema.Source
			for i := 0; i < len(c.imports); i += 2 {
				imports = append(imports, schema.Source{Name: c.imports[i], Text: c.imports[i+1]})
			}
			s := parseFile(t, "", c.root, imports...)
			if expect(t, s.Validate([]byte(`"a"`))); len(s.Validate([]byte("1"))) != 1 {
				t.Error("1 is valid")
			}
			if strings.Contains(c.root, "enum") {
				expect(t, s.Validate([]byte(`{"$ref":"a.json"}`)))
			}
		})
	}
}

func TestOrdinarySlipsLoadWithTheirMeaning(t *testing.T) {
	const fragment = `{"$id":"/fragment/1","allOf":[{"$ref":"#/definitions/x"}],"definitions":{"x":%s}}`
	const d4 = `"$schema":"http://json-schema.org/draft-04/schema#",`
	for _, c := range []struct{ name, text, dialect, valid, invalid string }{
		{"a house $schema", `{"$schema":"https://example.com/meta#","const":1}`, "", "1", "2"},
		{"one under a dialect", `{"$schema":"urn:mine","minimum":1,"exclusiveMinimum":true}`, "draft-04", "2", "1"},
		{"one with a newer keyword", `{"$schema":"urn:mine","dependentRequired":{"a":["b"]}}`, "2020-12", "{}", `{"a":1}`},
		{"one whose dialect ignores that", `{"$schema":"urn:mine","type":"object","dependentRequired":{"a":["b"]}}`, "draft-07", `{"a":1}`, "1"},
		{"one with a property of that name", `{"$schema":"urn:mine","properties":{"prefixItems":false}}`, "", "{}", `{"prefixItems":1}`},
		{"the $schema of no draft", `{"$schema":"http://json-schema.org/schema#","type":"array","prefixItems":[false]}`, "", "[1]", "1"},
		{"one in an inlined file", `{"items":{"$id":"a","$schema":"urn:mine","const":1}}`, "", "[1]", "[2]"},
		{"a fragment inlined twice", `{"items":[` + fmt.Sprintf(fragment+","+fragment, str, integer) + `]}`, "", `["a",1]`, `["a","a"]`},
		{"a reference to equal copies", `{"items":[{"$id":"a","const":1},{"$id":"a","const":1},{"$ref":"a"}]}`, "", "[1,1,1]", "[1,1,2]"},
		{"an $id under an unknown keyword", `{"a":{"$id":"a"},"items":[{"$id":"a","const":1},{"$ref":"a"}]}`, "", "[1,1]", "[1,2]"},
		{"a definition called examples", `{"items":{"$ref":"#/components/examples"},"components":{"examples":{"const":1}}}`, "", "[1]", "[2]"},
		{"a reference to equal copies that need mending", `{"items":[{"$id":"a","not":{"enum":[2,2]}},{"$id":"a","not":{"enum":[2,2]}},{"$ref":"a"}]}`, "", "[1,1,1]", "[1,1,2]"},
		{"an anchor twice", `{"items":[{"$id":"#a","const":1},{"$id":"#a","const":2}]}`, "", "[1,2]", "[1,1]"},
		{"ids that are places", `{` + d4 + `"id":"http://a/b","items":{"id":"http://a/b#/items","not":{"$ref":"#/definitions/x"}},"definitions":{"x":` + str + `}}`, "", "[1]", `["a"]`},
		{"repeats in an enum", `{"enum":["a",1,"a",1.0,"1",{"x":1},{"x":1}]}`, "", `"1"`, `"b"`},
		{"repeats in required and type", `{"required":["a","a"],"type":["object","object"]}`, "", `{"a":1}`, "{}"},
		{"nothing required, and one example", `{` + d4 + `"required":[],"examples":"a","type":"string"}`, "", `"a"`, "1"},
		{"repeats in a constant", `{"const":{"enum":[1,1]}}`, "", `{"enum":[1,1]}`, `{"enum":[1]}`},
		{"$defs for definitions", `{"items":{"$ref":"#/$defs/a%20b/not"},"definitions":{"a b":{"not":` + str + `}}}`, "", `["a"]`, "[1]"},
		{"$defs beside definitions", `{"items":{"$ref":"#/$defs/x"},"$defs":{"x":` + str + `},"definitions":{"x":` + integer + `}}`, "", `["a"]`, "[1]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := parseWith(t, c.text, Options{Dialect: c.dialect})
			if expect(t, s.Validate([]byte(c.valid))); len(s.Validate([]byte(c.invalid))) != 1 {
				t.Errorf("%s is valid", c.invalid)
			}
		})
	}
}

func TestDialects(t *testing.T) {
	// Each draft knows one more of these keywords than the one before.
	const probe = `"propertyNames":false,"if":true,"then":false,"dependentRequired":{"a":["b"]},"properties":{"a":{"prefixItems":[false]}}}`
	for dialect, want := range map[string]int{
		"draft-04": 0, "Draft4": 0, "6": 1, "": 2, "DRAFT_07": 2, "http://json-schema.org/draft-07/schema#": 2,
		"2019-09": 3, "draft/2019-09": 3, "2020-12": 4, "draft2020": 4, "https://json-schema.org/draft/2020-12/schema": 4,
	} {
		text := "{" + probe
		if want == 0 {
			text = strings.ReplaceAll(strings.ReplaceAll(text, "false", "{}"), "true", "{}")
		}
		if got := parseWith(t, text, Options{Dialect: dialect}).Validate([]byte(`{"a":[1]}`)); len(got) != want {
			t.Errorf("%q: got %q, want %d findings", dialect, summary(got), want)
		}
	}
	for declared, want := range map[string]int{d2020: 4, `"$schema":"http://json-schema.org/schema#",`: 1} {
		if got := parseWith(t, "{"+declared+probe, Options{Dialect: "draft-06"}).Validate([]byte(`{"a":[1]}`)); len(got) != want {
			t.Errorf("%s: got %q, want %d findings", declared, summary(got), want)
		}
	}
	for _, dialect := range []string{"draft-03", "2021-01", "draft", "avro"} {
		if _, err := Parse(schema.Source{Text: "{}"}, Options{Dialect: dialect}); err == nil || !strings.Contains(err.Error(), dialect) {
			t.Errorf("%q: got %v", dialect, err)
		}
	}
}

func FuzzSchemas(f *testing.F) {
	f.Add(alertRule, tuple(str, `,"additionalItems":false`), `["a",1]`)
	f.Add(`{"properties":{"a":{"$ref":"#"}},"required":["a"]}`, `{`+d2020+`"anyOf":[{"pattern":"^a"}],"unevaluatedItems":false}`, `{"a":{}}`)
	f.Add(`{"$ref":"http://json-schema.org/draft-07/schema#"}`, `{"enum":[1.5,{"a":[]}],"multipleOf":0.5}`, `{"type":1}`)
	f.Fuzz(func(t *testing.T, first, second, document string) {
		reader, err := Parse(schema.Source{Text: first}, Options{})
		writer, other := Parse(schema.Source{Text: second}, Options{})
		if err != nil || other != nil {
			return
		}
		Registry(reader, writer, false)
		refusals := reader.Validate([]byte(document))
		refused := len(refusals) > 0 && !strings.Contains(refusals[0].Message, "cannot be checked")
		if len(Data(reader, writer).Findings) == 0 && len(writer.Validate([]byte(document))) == 0 && refused {
			t.Errorf("safe, yet the reader says %v", refusals)
		}
	})
}
