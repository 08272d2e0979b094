package jsonschema

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/schema"
)

// join formats each number below n, as %[1]d, and the one after it, as %[2]d.
func join(n int, format string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(strings.ReplaceAll(format, "%[1]d", strconv.Itoa(i)), "%[2]d", strconv.Itoa(i+1))
	}
	return strings.Join(parts, ",")
}

// chain returns n definitions, each of which refers to the NEXT, and a last one.
func chain(n int, link, last string) string {
	link = strings.ReplaceAll(link, "NEXT", `{"$ref":"#/definitions/d%[2]d"}`)
	return fmt.Sprintf(`{"$ref":"#/definitions/d0","definitions":{%s,"d%d":%s}}`, join(n, `"d%[1]d":`+link), n, last)
}

func nest(n int, before, middle, after string) string {
	return strings.Repeat(before, n) + middle + strings.Repeat(after, n)
}

// pigeons says that n+1 properties have different values out of n, which takes any search exponentially long to refute.
func pigeons(n int) string {
	var apart []string
	for i := range n + 1 {
		for j := range i {
			apart = append(apart, join(n, fmt.Sprintf(`{"not":{"properties":{"p%d":{"const":%%[1]d},"p%d":{"const":%%[1]d}}}}`, i, j)))
		}
	}
	return fmt.Sprintf(`{"type":"object","required":[%s],"additionalProperties":{"enum":[%s]},"allOf":[%s],"propertyNames":LEAF}`,
		join(n+1, `"p%[1]d"`), join(n, `%[1]d`), strings.Join(apart, ","))
}

// An explosive schema has a LEAF, which the reader narrows. Want is the data verdict, or the words of Parse's refusal.
type explosive struct{ name, text, document, want string }

func explosives() []explosive {
	return []explosive{
		{"nesting past the limit", nest(257, `{"items":`, "LEAF", "}"), "", "limit of 256 levels"},
		{"nesting at the limit", nest(255, `{"items":`, "LEAF", "}"), nest(255, "[", "1", "]"), "breaks"},
		{"nested choices", nest(120, `{"oneOf":[{"type":"null"},`, "LEAF", "]}"), "1", "breaks"},
		{"huge exponent", `{"maximum":1e999999999}`, "", "limit of 1000"},
		{"huge negative exponent", `{"enum":[1e-99999999999999999999]}`, "", "limit of 1000"},
		{"many large exponents", `{"enum":[` + join(3000, "%[1]de999") + `]}`, "", "exponents together"},
		{"subschemas in an example", `{"$ref":"#/default","default":{"anyOf":[` + join(9000, "{}") + `]}}`, "", "number of subschemas"},
		{"a long identifier in an example", `{"$ref":"#/default","default":{"$id":"http://a/` + strings.Repeat("n", 100_000) + `/","anyOf":[` + join(300, `{"$id":"d%[1]d"}`) + `]}}`, "", "number of subschemas"},
		{"a long identifier", `{"not":{"$id":"http://a/` + strings.Repeat("n", 1024) + `"}}`, "", "limit of 1024 bytes"},
		{"many failures of a large value", `{"allOf":[LEAF,` + join(200, `{"not":{"const":%[1]d},"type":["string","null"]}`) + `]}`, `[` + join(20_000, "%[1]d") + `]`, "breaks"},
		{"many digits", `{"maximum":` + strings.Repeat("9", 1001) + `}`, "", "limit of 1000"},
		{"many subschemas", `{"anyOf":[` + join(9000, "{}") + `]}`, "", "number of subschemas"},
		{"many references to odd places", `{"anyOf":[` + join(3000, `{"$ref":"#/x/d%[1]d"}`) + `],"x":{` + join(3000, `"d%[1]d":{}`) + `}}`, "", "number of subschemas"},
		{"many identifiers", `{"anyOf":[` + join(6000, `{"$id":"d%[1]d"}`) + `]}`, "", "number of subschemas"},
		{"long names above many subschemas", `{"properties":{"` + strings.Repeat("n", 100_000) + `":{"anyOf":[` + join(5000, "{}") + `]}}}`, "", "number of subschemas"},
		{"large patterns", `{"anyOf":[` + join(100, `{"pattern":"%[1]d`+strings.Repeat("a{1000}b", 10)+`"}`) + `]}`, "", "patterns together"},
		{"groups in groups", `{"pattern":"` + nest(3000, "(", "a", ")+") + `"}`, "", "patterns together"},
		{"negated classes that fold case", `{"pattern":"(?i)` + strings.Repeat(`[^a]`, 2000) + `"}`, "", "patterns together"},
		{"patterns that fold case", `{"pattern":"(?i)` + strings.Repeat(`[B-\\x{1E942}]`, 2000) + `"}`, "", "patterns together"},
		{"reference to itself", `{"anyOf":[{"$ref":"#"},LEAF]}`, "1", "unknown"},
		{"circle of references", chain(50, "NEXT", `{"allOf":[{"$ref":"#/definitions/d0"},LEAF]}`), "1", "unknown"},
		{"circle through a dynamic reference", `{"$schema":"2020-12","allOf":[LEAF],"$ref":"#/$defs/a","$defs":{"a":{"$dynamicAnchor":"x","$ref":"urn:b"},` +
			`"b":{"$id":"urn:b","$dynamicRef":"#x","$defs":{"x":{"$dynamicAnchor":"x"}}}}}`, "1", "unknown"},
		{"long chain of references", chain(1000, "NEXT", "LEAF"), "1", "unknown"},
		{"long chain of properties", chain(1200, `{"properties":{"a":NEXT}}`, "LEAF"), "{}", "unknown"},
		{"fan-out in place", chain(60, `{"allOf":[NEXT,NEXT]}`, "LEAF"), "1", "unknown"},
		{"fan-out of failures", chain(60, `{"anyOf":[NEXT,NEXT]}`, "LEAF"), "1", "unknown"},
		{"fan-out through items", chain(200, `{"allOf":[{"items":NEXT},{"items":NEXT}]}`, "LEAF"), nest(200, "[", "1", "]"), "unknown"},
		{"fan-out of required properties", chain(60, `{"type":"object","required":["a","b"],"properties":{"a":NEXT,"b":NEXT}}`, "LEAF"), "{}", "unknown"},
		{"fan-out to a large enum", chain(30, `{"anyOf":[NEXT,NEXT]}`, `{"allOf":[LEAF],"enum":["ab",`+join(5000, "%[1]d")+`]}`), "-1", "unknown"},
		{"fan-out under unevaluatedProperties", `{"$schema":"2020-12","unevaluatedProperties":false,` + chain(60, `{"anyOf":[NEXT,NEXT]}`, "LEAF")[1:], `{"a":1}`, "unknown"},
		{"wide oneOf", `{"oneOf":[` + join(1500, `{"required":["p%[1]d"],"additionalProperties":LEAF}`) + `]}`, `{` + join(300, `"q%[1]d":1`) + `}`, "unknown"},
		{"wide oneOf of items", `{"items":{"oneOf":[LEAF,` + join(2000, `{"const":%[1]d}`) + `]}}`, `[` + join(1000, "-1") + `]`, "breaks"},
		{"pigeonholes", pigeons(9), "{}", "unknown"},
		{"huge minItems", `{"type":"array","minItems":1000000000,"items":LEAF}`, "[]", "unknown"},
		{"nested minItems", nest(20, `{"type":"array","minItems":1000,"items":`, "LEAF", "}"), "[]", "unknown"},
		{"many unique items", `{"type":"array","minItems":10000,"uniqueItems":true,"items":LEAF}`, "[]", "unknown"},
		{"huge minContains", `{"$schema":"2019-09","type":"array","minContains":1e30,"contains":LEAF}`, "[]", "unknown"},
		{"huge minProperties", `{"type":"object","minProperties":1e18,"additionalProperties":LEAF}`, "{}", "unknown"},
		{"huge minLength", `{"allOf":[LEAF],"minLength":1e100,"pattern":"^a*$"}`, `"a"`, "unknown"},
		{"pattern with many states", `{"allOf":[LEAF],"pattern":"^[ab]*a[ab]{40}$","not":{"pattern":"^[ba]*a[ba]{39}(a|b$)$"}}`, `"a"`, "unknown"},
		{"large pattern on a long string", `{"allOf":[LEAF],"pattern":"` + strings.Repeat("[ab]{1000}", 50) + `c"}`, `"` + strings.Repeat("a", 200_000) + `"`, "unknown"},
		{"many long multiples", `{"type":"array","minItems":1,"items":[{"type":"number","allOf":[` + join(900, `{"multipleOf":%[2]d`+strings.Repeat("7", 900)+`e-999}`) + `],"exclusiveMinimum":0},LEAF]}`, "[1e999]", "unknown"},
		{"many patterns for names", `{"type":"object","patternProperties":{` + join(60, `"%[1]d":{"minLength":%[1]d}`) + `},"additionalProperties":LEAF}`, "{}", "breaks"},
	}
}

// run returns what becomes of an explosive schema, having put it through all that the package does.
func (e explosive) run(b budgets) string {
	var sides []*Schema
	for _, leaf := range []string{`{"type":"string","maxLength":1}`, `{"type":"string"}`} {
		s, err := Parse(schema.Source{Text: strings.ReplaceAll(e.text, "LEAF", leaf)}, Options{})
		if err != nil {
			return err.Error()
		}
		s.budgets, sides = b, append(sides, s)
	}
	Registry(sides[0], sides[1], false)
	sides[0].Validate([]byte(e.document))
	return string(Data(sides[0], sides[1]).Outcome)
}

// Without the limits, these take hours or all memory. A smaller budget shows as well
// that each walk heeds it; the benchmark has what the full one costs.
func TestExplosiveSchemasEnd(t *testing.T) {
	small := budgets{fullBudgets.registry / 10, fullBudgets.solver / 10, fullBudgets.validation / 10}
	for _, e := range explosives() {
		t.Run(e.name, func(t *testing.T) {
			if got := e.run(small); !strings.Contains(got, e.want) {
				t.Errorf("got %s, want %s", shorten(got), e.want)
			}
		})
	}
}

func BenchmarkExplosiveSchemas(b *testing.B) {
	largest := explosive{"subschemas up to the limit", `{"properties":{"a":LEAF,` + join(7900, `"p%[1]d":{}`) + `}}`, "{}", "breaks"}
	for _, e := range append(explosives(), largest) {
		b.Run(e.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				e.run(fullBudgets)
			}
		})
	}
}

func TestWorkPastTheBudgetIsARefusal(t *testing.T) {
	fanOut := parse(t, chain(60, `{"allOf":[NEXT,NEXT]}`, "true"))
	fanOut.budgets.validation /= 10
	expect(t, fanOut.Validate([]byte("1")), "TOO_COMPLEX #")
	expect(t, parse(t, `{"$ref":"#"}`).Validate([]byte("1")), "REFERENCE_LOOP #")
	long := parse(t, chain(2100, `{"items":NEXT}`, "true"))
	expect(t, Registry(long, long, false), "TOO_COMPLEX #/")
}

func TestAPatternThatRunsOutOfTimeFails(t *testing.T) {
	t.Parallel()
	const slow = `{"pattern":"^(a|aa)+(?<=b)\\1$"}`
	letters := `"` + strings.Repeat("a", 100) + `"`
	// Under `not`, a match that is cut short must not count as none.
	if found := parse(t, `{"not":`+slow+`}`).Validate([]byte(letters)); len(found) != 1 || !strings.Contains(found[0].Message, "takes more time") {
		t.Errorf("got %+v", found)
	}
	expect(t, Data(parse(t, `{"not":`+slow+`}`), parse(t, `{"const":`+letters+`}`)).Findings, "TOO_COMPLEX #/")
}

func TestLargeOrdinarySchemasAreDecided(t *testing.T) {
	event := `{"type":"object","additionalProperties":false,"required":["kind","id"],"properties":{"kind":{"const":"k%[1]d"},"id":{"type":"TYPE"},"next":{"$ref":"#"}}}`
	for name, text := range map[string]string{
		"100 kinds of event": `{"oneOf":[` + join(100, event) + `]}`,
		"500 properties":     `{"type":"object","properties":{` + join(500, `"p%[1]d":{"type":["TYPE","null"]}`) + `}}`,
		"100 linked types":   chain(100, `{"type":"object","properties":{"a":NEXT,"b":{"items":NEXT},"c":{"$ref":"#/definitions/d0"}}}`, `{"type":"TYPE"}`),
		"50 conditions":      `{"properties":{"n":{"type":"TYPE"}},"allOf":[` + join(50, `{"if":{"required":["a%[1]d"]},"then":{"required":["b%[1]d"]}}`) + `]}`,
	} {
		t.Run(name, func(t *testing.T) {
			narrow, wide := parse(t, strings.ReplaceAll(text, "TYPE", "integer")), parse(t, strings.ReplaceAll(text, "TYPE", "number"))
			expect(t, Registry(wide, narrow, false))
			expect(t, Data(wide, narrow).Findings)
			if got := Data(narrow, wide); got.Outcome != verdict.Breaks {
				t.Errorf("narrowing: %+v", got)
			}
		})
	}
}

func TestLargeOrdinaryDocumentsAreJudged(t *testing.T) {
	for _, c := range []struct{ items, item string }{
		{`{"pattern":"^[a-z]{1,64}@[a-z]{1,255}$"}`, `"` + strings.Repeat("a", 40) + `@example"`},
		{`{"enum":[` + join(60, "%[1]d") + `]}`, "1"},
		{`{"oneOf":[` + join(30, `{"properties":{"kind":{"const":"k%[1]d"}}}`) + `]}`, `{"kind":"k1","id":"%[1]d"}`},
	} {
		expect(t, parse(t, `{"items":`+c.items+`}`).Validate([]byte("["+join(8000, c.item)+"]")))
	}
}
