package jsonschema

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/rules/verdict"
)

func TestValidateSaysWhatAndWhere(t *testing.T) {
	s := parseFile(t, "order.json", "\uFEFF"+strings.ReplaceAll(`{
  "type": "object",
  "required": ["id", "currency"],
  "additionalProperties": false,
  "properties": {
    "id": {"maximum": 9007199254740992},
    "currency": {"default": "USD"},
    "a/b c": {"items": {"$ref": "#/definitions/line"}}
  },
  "definitions": {
    "line": {"oneOf": [
      {"type": "null"},
      {"properties": {"sku": {"minLength": 2}}, "propertyNames": {"maxLength": 3}}
    ]}
  }
}`, "\n", "\r\n"))
	var got []string
	for _, f := range s.Validate([]byte(`{"id":9007199254740993,"x":1,"a/b c":[{"name":1},{"sku":"a"},{}]}`)) {
		got = append(got, fmt.Sprintf("%s:%d %s %s: %s", f.Reader.File, f.Reader.Line, f.Type, f.Path, f.Message))
	}
	want := []string{
		`order.json:3 REQUIRED_PROPERTY_MISSING #: the document lacks the required property "currency"`,
		`order.json:13 PROPERTY_NAME_NOT_ALLOWED #/a~1b c/0/name: the value at /a~1b c/0 has the property "name", whose name propertyNames does not allow`,
		`order.json:13 LENGTH_OUT_OF_RANGE #/a~1b c/1/sku: the value at /a~1b c/1/sku has 1 character, and must have at least 2`,
		`order.json:6 NUMBER_OUT_OF_RANGE #/id: the value at /id is 9007199254740993, and must be at most 9007199254740992`,
		`order.json:4 PROPERTY_NOT_ALLOWED #/x: the document has the property "x", which is not declared, in an object that allows no others`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestValidate(t *testing.T) {
	for _, c := range []struct {
		name, schema, document, findings string
		assertFormat                     bool
	}{
		{"broken JSON", `{}`, `{"a":`, "INVALID_DOCUMENT #", false},
		{"two documents", `{}`, `1 2`, "INVALID_DOCUMENT #", false},
		{"a huge exponent", `{"minimum":0}`, `1e999999999`, "INVALID_DOCUMENT #", false},
		{"deep nesting", `{}`, nest(257, "[", "", "]"), "INVALID_DOCUMENT #", false},
		{"a byte order mark", str, "\uFEFF\"a\"\r\n", "", false},
		{"exact decimals", `{"multipleOf":0.01}`, `19.99`, "", false},
		{"a limit past 64 bits", `{"maxLength":18446744073709551615}`, `"a"`, "", false},
		{"format as an annotation", `{"format":"email"}`, `"nope"`, "", false},
		{"format asserted", `{"format":"email"}`, `"nope"`, "FORMAT_MISMATCH #", true},
		{"format asserted in 2020-12", `{` + d2020 + `"format":"date"}`, `"nope"`, "FORMAT_MISMATCH #", true},
		{"regular expressions as values", `{"items":{"format":"regex"}}`, `["(?=a)","(",1]`, "FORMAT_MISMATCH #/1", true},
		{"JavaScript's escapes", `{"items":{"pattern":"^[\\u00e0-\\u00ff]\\\\u0041$"}}`, `["é\\u0041","éA"]`, "PATTERN_MISMATCH #/1", false},
		{"JavaScript's spaces", `{"items":{"pattern":"^[a\\s-]\\s$"}}`, `["\u00a0\ufeff","-\u000b","b "]`, "PATTERN_MISMATCH #/2", false},
		{"and what is no space", `{"items":{"pattern":"^\\S[^\\S]$"}}`, `["\u200b\u2028","\u00a0 "]`, "PATTERN_MISMATCH #/1", false},
		{"JavaScript's dot", `{"items":{"pattern":"^.[.]\\.$"}}`, `["\u0085..","\r.."]`, "PATTERN_MISMATCH #/1", false},
		{"a lookahead that is not needed", `{"properties":{"a":{"pattern":"(?=a)"}}}`, `{"b":""}`, "", false},
		{"a lookahead that is needed", `{"not":{"pattern":"(?=a)"}}`, `"b"`, "", false},
		{"a lookbehind and a backreference", `{"items":{"pattern":"(?<!x)(.)\\1"}}`, `["aa","xaa"]`, "PATTERN_MISMATCH #/1", false},
		{"more repeats than Go's regexp takes", `{"items":{"pattern":"^.{1,2048}$"}}`, `["a",""]`, "PATTERN_MISMATCH #/1", false},
		{"a pattern that is not valid", `{"not":{"pattern":"("}}`, `"b"`, "UNSUPPORTED_PATTERN #", false},
		{"keywords beside $ref in draft-07", `{"$ref":"#/definitions/a","const":1,"definitions":{"a":{}}}`, `2`, "", false},
		{"no branch stands out", `{"anyOf":[{"minimum":5},{"maximum":0}]}`, `1`, "NO_BRANCH_MATCHES #", false},
		{"a dynamic reference", `{` + d2020 + `"$ref":"urn:l","$defs":{"i t":{"$dynamicAnchor":"i","enum":[1]},` +
			`"l":{"$id":"urn:l","items":{"$dynamicRef":"#i"},"$defs":{"i":{"$dynamicAnchor":"i"}}}}}`, `[1,2]`, "VALUE_NOT_LISTED #/1", false},
		{"a built-in metaschema", `{"$ref":"http://json-schema.org/draft-07/schema#"}`, `{"title":1}`, "WRONG_TYPE #/title", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			expect(t, parseWith(t, c.schema, Options{AssertFormat: c.assertFormat}).Validate([]byte(c.document)), split(c.findings)...)
		})
	}
}

func TestValidateListsTheFirstFailures(t *testing.T) {
	got := parse(t, `{"items":`+str+`}`).Validate([]byte("[" + join(500, "1") + "]"))
	if len(got) != verdict.MaxFindings || got[2].Path != "#/2" || got[99].Path != "#/99" {
		t.Errorf("got %q", summary(got))
	}
}
