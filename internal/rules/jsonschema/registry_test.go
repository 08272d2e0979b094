package jsonschema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/rules/verdict"
)

// A row is a change from old to new. It has the registry's findings with new as the
// reader, and those with old as the reader, separated by semicolons.
type row struct{ name, old, new, backward, forward string }

const (
	str, integer = `{"type":"string"}`, `{"type":"integer"}`
	d2020        = `"$schema":"https://json-schema.org/draft/2020-12/schema",`
	thrown       = "CHECKER_EXCEPTION #/"
	closed       = `,"additionalProperties":false`
)

func objectWith(properties, more string) string {
	return `{"type":"object","properties":{` + properties + `}` + more + `}`
}

func tuple(items, more string) string { return `{"type":"array","items":[` + items + `]` + more + `}` }

func split(findings string) []string {
	return strings.FieldsFunc(findings, func(r rune) bool { return r == ';' })
}

func checkRows(t *testing.T, lenient bool, rows []row) {
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			older, newer := parse(t, r.old), parse(t, r.new)
			expect(t, Registry(newer, older, lenient), split(r.backward)...)
			expect(t, Registry(older, newer, lenient), split(r.forward)...)
			for _, f := range append(Registry(newer, older, lenient), Registry(older, newer, lenient)...) {
				if f.Message == "" || f.Fix == "" || f.Reader.Line != 1 || f.Writer.Line != 1 {
					t.Errorf("the finding is incomplete: %+v", f)
				}
			}
		})
	}
}

func TestRegistryOnBounds(t *testing.T) {
	var rows []row
	for keyword, name := range map[string]string{
		"maxLength": "MAX_LENGTH", "maximum": "MAXIMUM", "maxItems": "MAX_ITEMS", "maxProperties": "MAX_PROPERTIES", "maxContains": "MAX_CONTAINS",
		"minLength": "MIN_LENGTH", "minimum": "MINIMUM", "minItems": "MIN_ITEMS", "minProperties": "MIN_PROPERTIES", "minContains": "MIN_CONTAINS",
		"exclusiveMinimum": "EXCLUSIVE_MINIMUM",
	} {
		base := `{` + d2020 + `"type":"number"`
		for suffix, kind := range map[string]string{"Length": `"string"`, "Items": `"array"`, "Contains": `"array","contains":{}`, "Properties": `"object"`} {
			if strings.HasSuffix(keyword, suffix) {
				base = `{` + d2020 + `"type":` + kind
			}
		}
		with := func(limit int) string { return fmt.Sprintf(`%s,%q:%d}`, base, keyword, limit) }
		added := name + "_ADDED #/"
		if keyword == "minContains" { // which is 1 unless stated
			added = name + "_INCREASED #/"
		}
		rows = append(rows, row{keyword + " added", base + "}", with(5), added + keyword, ""})
		if strings.HasPrefix(keyword, "max") {
			rows = append(rows, row{keyword + " lowered", with(5), with(4), name + "_DECREASED #/" + keyword, ""})
		} else {
			rows = append(rows, row{keyword + " raised", with(5), with(6), name + "_INCREASED #/" + keyword, ""})
		}
	}
	checkRows(t, false, append(rows, []row{
		{"exclusiveMaximum added", integer, `{"type":"integer","exclusiveMaximum":5}`, "EXCLUSIVE_MAXIMUM_ADDED #/exclusiveMaximum", ""},
		{"exclusiveMaximum lowered under maximum", `{"maximum":9,"exclusiveMaximum":5}`, `{"maximum":8,"exclusiveMaximum":4}`, "MAXIMUM_DECREASED #/maximum", ""},
		{"exclusiveMaximum lowered above maximum", `{"maximum":3,"exclusiveMaximum":5}`, `{"maximum":3,"exclusiveMaximum":1}`, "EXCLUSIVE_MAXIMUM_DECREASED #/exclusiveMaximum", ""},
		{"exclusiveMaximum lowered with no maximum", `{"exclusiveMaximum":10}`, `{"exclusiveMaximum":5}`, thrown, ""},
		{"exclusiveMaximum respelled", `{"exclusiveMaximum":5}`, `{"exclusiveMaximum":5.0}`, thrown, thrown},
		{"boolean exclusiveMinimum", `{"$schema":"draft-04","minimum":1}`, `{"$schema":"draft-04","minimum":1,"exclusiveMinimum":true}`, "", ""},
		{"a limit past 64 bits", `{"maxLength":5}`, `{"maxLength":18446744073709551615}`, "", "MAX_LENGTH_DECREASED #/maxLength"},
	}...))
}

func TestRegistryOnValues(t *testing.T) {
	checkRows(t, false, []row{
		{"annotations", str, `{"type":"string","$id":"urn:a","title":"t","description":"d","default":"x"}`, "", ""},
		{"integer to number", integer, `{"type":"number"}`, "", "TYPE_NARROWED #/"},
		{"another type", str, integer, "TYPE_CHANGED #/", "TYPE_CHANGED #/"},
		{"to the empty schema", str, `{}`, "", "TYPE_CHANGED #/"},
		{"from false", `false`, str, "", "TYPE_CHANGED #/"},
		{"items dropped", `{"type":"array","items":` + str + `}`, `{"type":"array"}`, "", "SCHEMA_ADDED #/items"},
		{"pattern added", str, `{"type":"string","pattern":"a"}`, "PATTERN_ADDED #/pattern", ""},
		{"pattern changed", `{"pattern":"(?=a)"}`, `{"pattern":"(?=b)"}`, "PATTERN_CHANGED #/pattern", "PATTERN_CHANGED #/pattern"},
		{"uniqueItems added", `{"type":"array"}`, `{"type":"array","uniqueItems":true}`, "UNIQUE_ITEMS_ADDED #/uniqueItems", ""},
		{"multipleOf added", integer, `{"type":"integer","multipleOf":2}`, "MULTIPLE_OF_ADDED #/multipleOf", ""},
		{"multipleOf reduced", `{"multipleOf":4}`, `{"multipleOf":2}`, "", "MULTIPLE_OF_EXPANDED #/multipleOf"},
		{"multipleOf reduced to a fraction above 1", `{"multipleOf":3}`, `{"multipleOf":1.5}`, "", "MULTIPLE_OF_EXPANDED #/multipleOf"},
		{"multipleOf reduced to a fraction under 1", `{"multipleOf":2}`, `{"multipleOf":0.5}`, "MULTIPLE_OF_EXPANDED #/multipleOf", "MULTIPLE_OF_EXPANDED #/multipleOf"},
		{"multipleOf reduced from a fraction above 1", `{"multipleOf":7.5}`, `{"multipleOf":2.5}`, "MULTIPLE_OF_CHANGED #/multipleOf", "MULTIPLE_OF_EXPANDED #/multipleOf"},
		{"multipleOf reduced from a fraction under 1", `{"multipleOf":0.3}`, `{"multipleOf":0.1}`, thrown, "MULTIPLE_OF_EXPANDED #/multipleOf"},
		{"multipleOf kept", `{"multipleOf":0.1}`, `{"multipleOf":0.1,"title":"t"}`, "", ""},
		{"multipleOf changed", `{"multipleOf":2}`, `{"multipleOf":3}`, "MULTIPLE_OF_CHANGED #/multipleOf", "MULTIPLE_OF_CHANGED #/multipleOf"},
		{"enum extended", `{"enum":[1,{"a":2}]}`, `{"enum":[{"a":2},"1",1]}`, "", "ENUM_ARRAY_NARROWED #/enum"},
		{"number in an enum respelled", `{"enum":[1]}`, `{"enum":[1.0]}`, "ENUM_ARRAY_CHANGED #/enum", "ENUM_ARRAY_CHANGED #/enum"},
		{"const of null changed", `{"const":null}`, `{"const":1}`, thrown, "ENUM_ARRAY_CHANGED #/const"},
		{"const of null kept", `{"const":null}`, `{"const":null,"title":"t"}`, thrown, thrown},
		{"enum changed", `{"enum":[1,2]}`, `{"enum":[1,3]}`, "ENUM_ARRAY_CHANGED #/enum", "ENUM_ARRAY_CHANGED #/enum"},
		{"const changed", `{"const":1}`, `{"const":2}`, "ENUM_ARRAY_CHANGED #/const", "ENUM_ARRAY_CHANGED #/const"},
		{"not narrowed", `{"not":{"type":"number"}}`, `{"not":` + integer + `}`, "", "NOT_TYPE_EXTENDED #/not"},
	})
}

func TestRegistryOnObjects(t *testing.T) {
	const a, withDefault, required = `"a":` + str, `"a":{"type":"string","default":""}`, `,"required":["a"]`
	const strs, ints = `,"additionalProperties":` + str, `,"additionalProperties":` + integer
	const at, removed = " #/properties/a", "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL #/properties/a"
	const notCovered = "_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL" + at + ";TYPE_CHANGED" + at
	const unevaluated = `,` + d2020 + `"unevaluatedProperties":`
	tolerable := []row{
		{"optional added to open", objectWith("", ""), objectWith(a, ""), "OPTIONAL_PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL" + at, ""},
		{"required with default added to open", objectWith("", ""), objectWith(withDefault, required), "REQUIRED_PROPERTY_WITH_DEFAULT_ADDED_TO_OPEN_CONTENT_MODEL" + at, ""},
		{"optional added to closed", objectWith("", closed), objectWith(a, closed), "", removed},
		{"required with default added to closed", objectWith("", closed), objectWith(withDefault, required+closed), "", removed},
		{"added where unevaluated ones are forbidden", objectWith("", unevaluated+"false"), objectWith(a, unevaluated+"false"), "", removed},
		{"others forbidden", objectWith("", ""), objectWith("", closed), "ADDITIONAL_PROPERTIES_REMOVED #/additionalProperties", ""},
		{"others narrowed", objectWith("", ""), objectWith("", strs), "ADDITIONAL_PROPERTIES_NARROWED #/additionalProperties", ""},
		{"unevaluated forbidden", objectWith("", ""), objectWith("", unevaluated+"false"), "UNEVALUATED_PROPERTIES_REMOVED #/unevaluatedProperties", ""},
		{"unevaluated narrowed", objectWith("", ""), objectWith("", unevaluated+str), "UNEVALUATED_PROPERTIES_NARROWED #/unevaluatedProperties", ""},
	}
	always := []row{
		{"made required", objectWith(a, ""), objectWith(a, required), "REQUIRED_ATTRIBUTE_ADDED #/required/a", ""},
		{"made required with a default", objectWith(a, ""), objectWith(withDefault, required), "", ""},
		{"empty schema added to open", objectWith("", ""), objectWith(`"a":{}`, ""), "", ""},
		{"required added to open", objectWith("", ""), objectWith(a, required), "REQUIRED_PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL" + at, ""},
		{"required added to partly open", objectWith("", strs), objectWith(a, required+strs), "REQUIRED_PROPERTY_ADDED_TO_UNOPEN_CONTENT_MODEL" + at, ""},
		{"false removed from closed", objectWith(`"a":false`, closed), objectWith("", closed), "", ""},
		{"covered by a pattern", objectWith("", `,"patternProperties":{"^a":`+str+`}`+ints), objectWith(a, `,"patternProperties":{"^a":`+str+`}`+ints), "", ""},
		{"schema of others changed", objectWith("", strs), objectWith("", ints), "TYPE_CHANGED #/additionalProperties", "TYPE_CHANGED #/additionalProperties"},
		{"dependency added", objectWith("", ""), objectWith("", `,"dependencies":{"a":["b"],"b":{}}`),
			"DEPENDENCY_ARRAY_ADDED #/dependencies/a;DEPENDENCY_SCHEMA_ADDED #/dependencies/b", ""},
		{"dependency extended", `{"dependencies":{"a":["b"]}}`, `{` + d2020 + `"dependentRequired":{"a":["b","c"]}}`, "DEPENDENCY_ARRAY_EXTENDED #/dependencies/a", ""},
		{"dependency changed", `{"dependencies":{"a":["b"]}}`, `{"dependencies":{"a":["c"]}}`, "DEPENDENCY_ARRAY_CHANGED #/dependencies/a", "DEPENDENCY_ARRAY_CHANGED #/dependencies/a"},
		{"dependent schema changed", `{"dependencies":{"a":{"maxProperties":2}}}`, `{` + d2020 + `"dependentSchemas":{"a":{"maxProperties":1}}}`,
			"MAX_PROPERTIES_DECREASED #/dependencies/a/maxProperties", ""},
	}
	checkRows(t, false, append(append(tolerable, always...),
		row{"required added to closed", objectWith("", closed), objectWith(a, required+closed), "REQUIRED_PROPERTY_ADDED_TO_UNOPEN_CONTENT_MODEL" + at, removed},
		row{"not covered", objectWith("", ints), objectWith(a, ints), "PROPERTY_ADDED" + notCovered, "PROPERTY_REMOVED" + notCovered}))
	t.Run("lenient", func(t *testing.T) {
		for _, r := range tolerable {
			always = append(always, row{r.name, r.old, r.new, "", ""})
		}
		checkRows(t, true, append(always,
			row{"not covered", objectWith("", ints), objectWith(a, ints), "TYPE_CHANGED" + at, "TYPE_CHANGED" + at},
			row{"within a branch", `{"oneOf":[` + objectWith("", "") + `]}`, `{"oneOf":[` + objectWith(a, "") + `]}`, "", ""}))
	})
}

func TestRegistryOnTuples(t *testing.T) {
	const shut, ints, two = `,"additionalItems":false`, `,"additionalItems":` + integer, str + "," + str
	const notCovered = "_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL #/items/1;TYPE_CHANGED #/items/1"
	prefix := func(items, more string) string {
		return `{` + d2020 + `"type":"array","prefixItems":[` + items + `]` + more + `}`
	}
	checkRows(t, false, []row{
		{"added to closed", tuple(str, shut), tuple(two, shut), "", "ITEM_REMOVED_FROM_CLOSED_CONTENT_MODEL #/items/1"},
		{"added to open", tuple(str, ""), tuple(two, ""), "ITEM_ADDED_TO_OPEN_CONTENT_MODEL #/items/1", ""},
		{"empty schema added to open", tuple(str, ""), tuple(str+",{}", ""), "", ""},
		{"false removed from closed", tuple(str+",false", shut), tuple(str, shut), "", ""},
		{"covered", tuple(str, ints), tuple(str+","+integer, ints), "", ""},
		{"not covered", tuple(str, ints), tuple(two, ints), "ITEM_ADDED" + notCovered, "ITEM_REMOVED" + notCovered},
		{"others forbidden", tuple(str, ""), tuple(str, shut), "ADDITIONAL_ITEMS_REMOVED #/additionalItems", ""},
		{"others narrowed", tuple(str, ""), tuple(str, ints), "ADDITIONAL_ITEMS_NARROWED #/additionalItems", ""},
		{"unevaluated forbidden", prefix(str, ""), prefix(str, `,"unevaluatedItems":false`), "UNEVALUATED_ITEMS_REMOVED #/unevaluatedItems", ""},
		{"unevaluated narrowed", prefix(str, ""), prefix(str, `,"unevaluatedItems":`+str), "UNEVALUATED_ITEMS_NARROWED #/unevaluatedItems", ""},
		{"under the names of draft-07", prefix(str, ""), prefix(integer, `,"items":false`),
			"TYPE_CHANGED #/items/0;ADDITIONAL_ITEMS_REMOVED #/additionalItems", "TYPE_CHANGED #/items/0"},
		{"others forbidden beside a schema for all", `{"items":` + str + `}`, `{"items":` + str + shut + `}`, "", ""},
		{"across drafts", tuple(str, shut), prefix(str, `,"items":false`), "", ""},
	})
}

func TestRegistryOnCombinations(t *testing.T) {
	of := func(keyword string, branches ...string) string {
		return fmt.Sprintf(`{%q:[%s]}`, keyword, strings.Join(branches, ","))
	}
	const short, changed, unpaired = `{"maxLength":5}`, "COMBINED_TYPE_CHANGED #/", "COMBINED_TYPE_SUBSCHEMAS_CHANGED #/"
	list := `{"type":"object","properties":{"value":VALUE,"next":{"oneOf":[{"type":"null"},{"$ref":"#"}]}}}`
	twice := `{"properties":{"a":{"$ref":"#/definitions/d"},"b":{"$ref":"#/definitions/d"}},"definitions":{"d":VALUE}}`
	checkRows(t, false, []row{
		{"anyOf extended", of("anyOf", str), of("anyOf", integer, str), "", "SUM_TYPE_NARROWED #/"},
		{"oneOf extended", of("oneOf", str), of("oneOf", integer, str), "", "SUM_TYPE_NARROWED #/"},
		{"allOf extended", of("allOf", str), of("allOf", str, short), "PRODUCT_TYPE_EXTENDED #/", ""},
		{"allOf repeats a part", of("allOf", str, short), of("allOf", str, short, str), "", ""},
		{"oneOf repeats a part", of("oneOf", str, integer), of("oneOf", str, str), "SUM_TYPE_NARROWED #/", ""},
		{"a part with a title is no repeat", of("allOf", str), of("allOf", str, `{"type":"string","title":"t"}`), "PRODUCT_TYPE_EXTENDED #/", ""},
		{"true and false are no repeats", of("allOf", "true"), of("allOf", "true", "false"), "PRODUCT_TYPE_EXTENDED #/", ""},
		{"to anyOf", of("oneOf", str, integer), of("anyOf", str, integer), "", changed},
		{"one branch on both sides", of("oneOf", str), of("allOf", str), "", ""},
		{"one branch to oneOf", of("anyOf", str), of("oneOf", str, integer), "", "SUM_TYPE_NARROWED #/"},
		{"allOf to one branch", of("allOf", str, short), of("oneOf", str), "", changed},
		{"allOf to oneOf", of("allOf", str, short), of("oneOf", str, short), changed, changed},
		{"partners must be distinct", of("anyOf", short, `{"maxLength":6}`), of("anyOf", str, integer), unpaired, unpaired},
		{"a partner gives way", of("anyOf", short, `{"maxLength":9}`), of("anyOf", str, short), "", unpaired},
		{"a list of types is anyOf", `{"type":["string","integer"]}`, of("anyOf", integer, str), "", ""},
		{"type beside enum is allOf", `{"type":"string","enum":["a"]}`, `{"type":"string","enum":["a","b"]}`, "", unpaired},
		{"plain to a sum", str, `{"type":["null","string"]}`, "", "TYPE_CHANGED #/"},
		{"a cycle is presumed compatible", strings.Replace(list, "VALUE", integer, 1), strings.Replace(list, "VALUE", `{"type":"number"}`, 1), "", "TYPE_NARROWED #/properties/value"},
		{"a reference counts wherever it is used", strings.Replace(twice, "VALUE", str, 1), strings.Replace(twice, "VALUE", "{}", 1), "", "TYPE_CHANGED #/properties/a;TYPE_CHANGED #/properties/b"},
		{"a reference to itself", `{"$ref":"#"}`, `{"$ref":"#"}`, "", ""},
	})
}

func TestRegistryOnLaterDrafts(t *testing.T) {
	later := func(keywords string) string { return `{` + d2020 + keywords + `}` }
	const object, array, sealed = `"type":"object"`, `"type":"array"`, `,"unevaluatedProperties":false`
	const a, defs, typedEnum = `,"properties":{"a":` + str + `}`, `,"$defs":{"d":{}}`, `{"type":"string","enum":["a"]}`
	checkRows(t, false, []row{
		{"format implies no string", later(`"format":"date"`), later(`"format":"date","type":"string"`), "TYPE_CHANGED #/", ""},
		{"then with no if", later(`"title":"t"`), later(`"then":` + str), "", ""},
		{"dependencies", later(object), later(object + `,"dependencies":{"a":["b"]}`), "", ""},
		{"items of false", later(array), later(array + `,"items":false`), "ADDITIONAL_ITEMS_REMOVED #/additionalItems", ""},
		{"items of true", later(array), later(array + `,"items":true`), "", ""},
		{"contains added", later(array), later(array + `,"contains":` + str), "MIN_CONTAINS_ADDED #/minContains", ""},
		{"unevaluated ones allowed in so many words", later(object), later(object + `,"unevaluatedProperties":true`), "UNEVALUATED_PROPERTIES_NARROWED #/unevaluatedProperties", ""},
		{"unevaluated ones narrowed from anything", later(object + `,"unevaluatedProperties":{}`), later(object + `,"unevaluatedProperties":` + str),
			"UNEVALUATED_PROPERTIES_NARROWED #/unevaluatedProperties", ""},
		{"$defs hides unevaluatedProperties", later(object + defs + sealed), later(object + defs + sealed + a), "OPTIONAL_PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL #/properties/a", ""},
		{"$comment hides contains", later(array + `,"$comment":"c"`), later(array + `,"$comment":"c","contains":` + str), "", ""},
		{"a title hides nothing", later(object + `,"title":"t"` + sealed), later(object + `,"title":"t"` + sealed + a), "", "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL #/properties/a"},
		{"type and enum are two branches", later(`"oneOf":[` + typedEnum + `,` + integer + `]`), later(`"oneOf":[` + str + `,` + integer + `]`), "SUM_TYPE_NARROWED #/", ""},
	})
}

func TestAcceptedAlthoughDataBreaks(t *testing.T) {
	const withDefault = `"a":{"type":"string","default":""}`
	for _, c := range []struct{ old, new, finding, witness string }{
		{objectWith("", closed), objectWith(withDefault, `,"required":["a"]`+closed), "REQUIRED_PROPERTY_MISSING #/required/a", `{}`},
		{objectWith(withDefault, ""), objectWith(withDefault, `,"required":["a"]`), "REQUIRED_PROPERTY_MISSING #/required/a", `{}`},
		{objectWith("", ""), objectWith("", `,"required":["a"]`), "REQUIRED_PROPERTY_MISSING #/required/a", `{}`},
		{objectWith("", ""), objectWith(`"a":{}`, `,"required":["a"]`), "REQUIRED_PROPERTY_MISSING #/required/a", `{}`},
		{`{"oneOf":[` + str + `,` + integer + `]}`, `{"oneOf":[` + str + `,` + integer + `,{"type":"number"}]}`, "SEVERAL_BRANCHES_MATCH #/oneOf", `0`},
		{`{"patternProperties":{"^x":` + str + `}}`, `{"patternProperties":{"^x":` + integer + `}}`, "WRONG_TYPE #/patternProperties/^x/type", `{"x":"a"}`},
		{`{"type":"object"}`, `{"type":"object","propertyNames":{"maxLength":1}}`, "PROPERTY_NAME_NOT_ALLOWED #/propertyNames", `{"aa":"a"}`},
		{`{"type":"array"}`, `{"type":"array","contains":{}}`, "ITEM_COUNT_OUT_OF_RANGE #/contains", `[]`},
		{`{"if":` + str + `,"then":{"maxLength":5}}`, `{"if":` + str + `,"then":{"maxLength":1}}`, "LENGTH_OUT_OF_RANGE #/then/maxLength", `"aa"`},
		{str, `{"type":"string","format":"email"}`, "FORMAT_MISMATCH #/format", `"a"`},
		{`{"properties":{}}`, objectWith("", ""), "WRONG_TYPE #/type", `"a"`},
		{`{"type":"string","connect.type":"bytes"}`, `{"type":"number","connect.type":"bytes"}`, "WRONG_TYPE #/type", `"a"`},
		{`{"maximum":9007199254740993}`, `{"maximum":9007199254740992}`, "NUMBER_OUT_OF_RANGE #/maximum", `9007199254740993`},
		{`{"maximum":100,"exclusiveMaximum":10}`, `{"maximum":100,"exclusiveMaximum":5}`, "NUMBER_OUT_OF_RANGE #/exclusiveMaximum", `5`},
	} {
		t.Run(c.new, func(t *testing.T) {
			expect(t, Registry(parse(t, c.new), parse(t, c.old), false))
			data := confirmedData(t, c.new, c.old, Options{AssertFormat: true})
			if expect(t, data.Findings, c.finding); data.Outcome != verdict.Breaks || string(data.Findings[0].Witness) != c.witness {
				t.Errorf("got %s with %s, want the witness %s", data.Outcome, data.Findings[0].Witness, c.witness)
			}
		})
	}
}

func TestRefusedAlthoughNothingBreaks(t *testing.T) {
	for _, c := range []struct{ old, new, finding string }{
		{str, `{"type":"string","minLength":0}`, "MIN_LENGTH_ADDED #/minLength"},
		{`{"type":"array"}`, `{"type":"array","items":{}}`, "SCHEMA_ADDED #/items"},
		{`{"const":"a"}`, `{"enum":["a","b"]}`, "TYPE_CHANGED #/"},
		{`{"enum":["a","b"]}`, str, "TYPE_CHANGED #/"},
		{`{"pattern":"^[a-z]{2,8}$"}`, `{"pattern":"^[a-z0-9]+$"}`, "PATTERN_CHANGED #/pattern"},
		{`{"exclusiveMinimum":0}`, `{"minimum":0}`, "MINIMUM_ADDED #/minimum"},
		{`{"anyOf":[` + integer + `,{"type":"number"}]}`, `{"type":"number"}`, "TYPE_CHANGED #/"},
		{`{"type":"array"}`, `{"type":"array","additionalItems":false}`, "ADDITIONAL_ITEMS_REMOVED #/additionalItems"},
		{`{"additionalItems":` + str + `}`, `{"additionalItems":` + integer + `}`, "TYPE_CHANGED #/additionalItems"},
	} {
		t.Run(c.new, func(t *testing.T) {
			expect(t, Registry(parse(t, c.new), parse(t, c.old), false), c.finding)
			expect(t, confirmedData(t, c.new, c.old, Options{}).Findings)
		})
	}
}
