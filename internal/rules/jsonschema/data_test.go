package jsonschema

import (
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/schema"
)

const alertRule = `{
  "type": "object",
  "properties": {
    "enabled": {"type": "boolean"},CHANNEL
    "threshold": {"type": "number"}
  },
  "required": ["enabled", "threshold"],
  "additionalProperties": false
}`

func parseFile(t *testing.T, file, text string, imports ...schema.Source) *Schema {
	t.Helper()
	s, err := Parse(schema.Source{File: file, Text: text, Imports: imports}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAlertRuleIsBackwardAndNotForward(t *testing.T) {
	v1 := parseFile(t, "v1.json", strings.Replace(alertRule, "CHANNEL", "", 1))
	v2 := parseFile(t, "v2.json", strings.Replace(alertRule, "CHANNEL", "\n"+`"channel": {"enum": ["email", "webhook"]},`, 1))
	expect(t, Registry(v2, v1, false))
	expect(t, Data(v2, v1).Findings)
	refusal := Registry(v1, v2, false)
	expect(t, refusal, "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL #/properties/channel")
	if r, w := refusal[0].Reader, refusal[0].Writer; r != (verdict.Place{File: "v1.json", Line: 3}) || w != (verdict.Place{File: "v2.json", Line: 5}) {
		t.Errorf("the registry's finding is at %v and %v", r, w)
	}
	want := verdict.Data{Outcome: verdict.Breaks, Findings: []verdict.Finding{{
		Type: "PROPERTY_NOT_ALLOWED", Path: "#/properties/channel",
		Message: `the reader refuses what the writer allows: the document has the property "channel", which is not declared, in an object that allows no others`,
		Fix:     `declare "channel" in the reader before any writer sends it, or let the reader allow other properties`,
		Witness: []byte(`{"channel":"email","enabled":true,"threshold":0}`),
		Reader:  verdict.Place{File: "v1.json", Line: 8}, Writer: verdict.Place{File: "v2.json", Line: 5},
	}}}
	if got := Data(v1, v2); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v with %s", got, got.Findings[0].Witness)
	}
}

func TestEachBreakGetsAFinding(t *testing.T) {
	writer := objectWith(`"a":`+str+`,"b":{"items":`+objectWith(`"n":{"maximum":9},"s":{}`, "")+`},"c":{},"d":{},"same":`+str, closed)
	reader := objectWith(`"a":`+integer+`,"b":{"items":`+objectWith(`"n":{"maximum":5},"s":`+str, "")+`},"same":`+str, `,"required":["same"]`+closed)
	expect(t, confirmedData(t, reader, writer, Options{}).Findings,
		"WRONG_TYPE #/properties/a/type", "NUMBER_OUT_OF_RANGE #/properties/b/items/properties/n/maximum", "WRONG_TYPE #/properties/b/items/properties/s/type",
		"PROPERTY_NOT_ALLOWED #/properties/c", "PROPERTY_NOT_ALLOWED #/properties/d", "REQUIRED_PROPERTY_MISSING #/required/same")
}

func TestAChangeInAnImportIsPlacedThere(t *testing.T) {
	version := func(file, amount string) *Schema {
		return parseFile(t, "order.json", `{"properties":{"total":{"$ref":"money.json"}}}`, schema.Source{Name: "money.json", File: file, Text: amount})
	}
	writer, reader := version("old.json", "{\n\"minimum\":0}"), version("new.json", "{\n\n\"minimum\":1}")
	for _, findings := range [][]verdict.Finding{Registry(reader, writer, false), Data(reader, writer).Findings} {
		if len(findings) != 1 || findings[0].Path != "#/properties/total/minimum" ||
			findings[0].Reader != (verdict.Place{File: "new.json", Line: 3}) || findings[0].Writer != (verdict.Place{File: "old.json", Line: 2}) {
			t.Errorf("got %+v", findings)
		}
	}
}

func TestData(t *testing.T) {
	const tree = `{"type":"object","required":["v"],"properties":{"v":TYPE,"kids":{"items":{"$ref":"#"}}}}`
	const extended = `{"unevaluatedProperties":false,"properties":{"kind":{}},"oneOf":[` +
		`{"properties":{"kind":{"const":1},"a":{}},"required":["kind"]},{"properties":{"kind":{"const":2}MORE},"required":["kind"]}]}`
	with := strings.NewReplacer
	// Witness is the first one, or empty for a safe pair.
	for _, c := range []struct{ name, writer, reader, witness string }{
		{"integers between the bounds", `{"type":"integer","exclusiveMinimum":0.5,"exclusiveMaximum":3}`, `{"enum":[1,2]}`, ""},
		{"a fraction in a narrow gap", `{"type":"number","exclusiveMinimum":1}`, `{"minimum":1.0001}`, "1.00001"},
		{"whole multiples", `{"type":"integer","multipleOf":1.5}`, `{"multipleOf":3}`, ""},
		{"a finer step", `{"type":"number","multipleOf":0.01}`, `{"multipleOf":0.1}`, "0.01"},
		{"any number against a step", `{"type":"number","not":{"type":"integer"}}`, `{"multipleOf":0.01}`, "0.001"},
		{"both booleans", `{"type":"boolean"}`, `{"enum":[false,true]}`, ""},
		{"a pattern bounds the length", `{"type":"string","pattern":"^[A-Z]{3}$"}`, `{"minLength":3,"maxLength":3}`, ""},
		{"a pattern's few strings", `{"type":"string","pattern":"^(on|off)$"}`, `{"enum":["on","off"]}`, ""},
		{"a narrowed pattern", `{"type":"string","pattern":"^ord-\\d{2,4}$"}`, `{"pattern":"^ord-\\d{2,3}$"}`, `"ord-0000"`},
		{"a letter that folds to k", `{"type":"string","pattern":"(?i)^k$"}`, `{"enum":["k","K"]}`, "\"\u212a\""},
		{"length counts characters", `{"const":"éé"}`, `{"maxLength":2}`, ""},
		{"a witness fits its format", `{"type":"string","format":"email"}`, `{"maxLength":14}`, `"aaa@example.com"`},
		{"an example serves for a format", `{"type":"string","format":"email","pattern":"@corp","examples":["x@corp.test"]}`, integer, `"x@corp.test"`},
		{"a closed object bounds its size", objectWith(`"a":{},"b":{}`, closed), `{"maxProperties":2}`, ""},
		{"the size implies a property", objectWith(`"a":{}`, closed+`,"minProperties":1`), `{"required":["a"]}`, ""},
		{"a split on a property", objectWith(`"a":{"enum":[1,2]}`, ""), `{"anyOf":[{"properties":{"a":{"const":1}}},{"properties":{"a":{"const":2}}}]}`, ""},
		{"one property breaks both branches", `{"type":"object","maxProperties":1}`, `{"anyOf":[{"additionalProperties":` + str + `},{"additionalProperties":` + integer + `}]}`, `{"a":0.5}`},
		{"distinct items bound the length", `{"type":"array","uniqueItems":true,"items":{"enum":[1,2]}}`, `{"maxItems":2}`, ""},
		{"a repeated item", `{"type":"array","prefixItems":[{"enum":[1,2]},{"enum":[2,3]}],"items":false}`, `{"uniqueItems":true}`, "[2,2]"},
		{"a wider contains", `{"contains":` + integer + `,"minContains":2}`, `{"contains":{"type":"number"},"minContains":2}`, ""},
		{"a tuple that has enough", `{"prefixItems":[{"const":1},{"const":1}],"minItems":2}`, `{"contains":{"const":1},"minContains":2}`, ""},
		{"objects in an enum", `{"enum":[{"a":[1]}]}`, `{"required":["a"],"properties":{"a":{"minItems":1}}}`, ""},
		{"recursion widened", with("TYPE", integer).Replace(tree), with("TYPE", `{"type":"number"}`).Replace(tree), ""},
		{"recursion cut off", with("TYPE", integer).Replace(tree), `{"properties":{"kids":{"items":{"properties":{"kids":false}}}}}`, `{"kids":[{"kids":"a","v":0}],"v":0}`},
		{"no finite document", `{"type":"object","required":["a"],"properties":{"a":{"$ref":"#"}}}`, `false`, ""},
		{"a branch evaluates more", with("MORE", "").Replace(extended), with("MORE", `,"b":{}`).Replace(extended), ""},
		{"a branch evaluates less", with("MORE", `,"a":{}`).Replace(extended), with("MORE", "").Replace(extended), `{"a":"a","kind":2}`},
		{"a dynamic reference to the root", `{"$dynamicAnchor":"n","type":["array","integer"],"items":{"$dynamicRef":"#n"}}`, `{"type":["array","number"],"items":{"$ref":"#"}}`, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			data := confirmedData(t, c.reader, c.writer, Options{Dialect: "2020-12", AssertFormat: true})
			if c.witness == "" {
				expect(t, data.Findings)
			} else if data.Outcome != verdict.Breaks {
				t.Errorf("got %+v", data)
			} else if got := string(data.Findings[0].Witness); got != c.witness {
				t.Errorf("got the witness %s, want %s", got, c.witness)
			}
		})
	}
}

func TestUnknownOnlyWhereItMatters(t *testing.T) {
	account := func(password, age, more string) string {
		return objectWith(`"password":{"type":"string","pattern":"`+password+`"},"age":`+age, more)
	}
	const lookahead, required = `(?=.*[0-9])`, `,"required":["password"]`
	list := func(item string) string {
		return `{` + d2020 + `"$ref":"urn:list","$defs":{"item":{"$dynamicAnchor":"item","type":"` + item + `"},` +
			`"list":{"$id":"urn:list","items":{"$dynamicRef":"#item"},"$defs":{"item":{"$dynamicAnchor":"item"}}}}}`
	}
	for _, c := range []struct {
		name, writer, reader string
		outcome              verdict.Outcome
		findings             string
	}{
		{"a lookahead that stays", account(lookahead, integer, required), account(lookahead, `{"type":"number"}`, required), verdict.Safe, ""},
		{"a lookahead that goes", account(lookahead, integer, required), account("", integer, required), verdict.Safe, ""},
		{"a break beside a lookahead", account(lookahead, integer, ""), account(lookahead, str, ""), verdict.Breaks, "WRONG_TYPE #/properties/age/type"},
		{"a lookahead that comes", account("", integer, ""), account(lookahead, integer, ""), verdict.Breaks, "PATTERN_MISMATCH #/properties/password/pattern"},
		{"a leading lookahead that is widened", account("^(?=.*[0-4])(?!0).+$", integer, ""), account("^(?=.*[0-9])(?!00).+$", integer, ""), verdict.Safe, ""},
		{"a leading lookahead in every witness", account("^"+lookahead, integer, required), account("^"+lookahead, str, required), verdict.Breaks, "WRONG_TYPE #/properties/age/type"},
		{"a lookbehind that is narrowed", account("^a+b(?<!ccb)$", integer, ""), account("^a+b(?<!aab)$", integer, ""), verdict.Unknown, "UNDECIDED #/"},
		{"2,048 repeats that become more", account("^.{1,2048}$", integer, ""), account("^.{1,4096}$", integer, ""), verdict.Safe, ""},
		{"2,048 repeats that become fewer", account("^.{1,2048}$", integer, ""), account("^.{1,2047}$", integer, ""), verdict.Breaks, "PATTERN_MISMATCH #/properties/password/pattern"},
		{"a pattern that is not valid", account("", integer, ""), account("(", integer, ""), verdict.Unknown, "UNSUPPORTED_PATTERN #/"},
		{"a lookahead in every witness", account(lookahead, integer, required), account(lookahead, str, required), verdict.Unknown, "UNDECIDED #/"},
		{"a lookahead for names", `{"patternProperties":{"^(?!x)":` + str + `}}`, `{"patternProperties":{"^(?!y)":` + str + `}}`, verdict.Breaks, "WRONG_TYPE #/patternProperties/^(?!y)/type"},
		{"a format in draft-07", str, `{"format":"email"}`, verdict.Unknown, "FORMAT_NOT_ASSERTED #/"},
		{"a format in 2020-12", str, `{` + d2020 + `"format":"email"}`, verdict.Safe, ""},
		{"a format that promises nothing", `{"type":"string","format":"uuid"}`, `{"minLength":36}`, verdict.Breaks, "LENGTH_OUT_OF_RANGE #/minLength"},
		{"a dynamic reference that stays", list("string"), list("string"), verdict.Safe, ""},
		{"a dynamic reference with another target", list("string"), list("integer"), verdict.Unknown, "UNDECIDED #/"},
		{"a loop", `{"anyOf":[{"$ref":"#"}]}`, str, verdict.Unknown, "REFERENCE_LOOP #/"},
	} {
		t.Run(c.name, func(t *testing.T) {
			data := Data(parse(t, c.reader), parse(t, c.writer))
			if expect(t, data.Findings, split(c.findings)...); data.Outcome != c.outcome {
				t.Errorf("got %s, want %s", data.Outcome, c.outcome)
			}
		})
	}
}

func TestSchemasAreSharedAmongGoroutines(t *testing.T) {
	a, b := parse(t, objectWith(`"a":{"pattern":"^a"}`, "")), parse(t, objectWith(`"a":{"pattern":"^b"}`, ""))
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if Data(a, b).Outcome != verdict.Breaks || len(Registry(b, a, false)) != 1 || len(a.Validate([]byte(`{"a":"b"}`))) != 1 {
				t.Error("a verdict changed")
			}
		})
	}
	group.Wait()
}
