package jsonschema

import (
	"encoding/json"
	"maps"
	"slices"

	"pgregory.net/rapid"
)

// The generators draw from a small world, so that schemas overlap and a fixed set of documents covers their edges.
var (
	someNames    = []string{"a", "b", "ab"}
	someNumbers  = []json.Number{"0", "1", "2", "3", "-1", "0.5", "1.5"}
	somePatterns = []string{"^a", "b$", "^[ab]*$", "^.?$", "a", `\ba\b`, "^(ab)+$", "[^a]", "(?i)^A$", `^\d`}
	someTypes    = []string{"string", "integer", "number", "boolean", "null", "object", "array"}
	someValues   = `["", "a", "b", "ab", 0, 1, 2.0, 0.5, true, false, null, [], [1], ["a", 1], {}, {"a": 1}]`

	keywordsByTheme = [][]string{
		{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"},
		{"minLength", "maxLength", "pattern", "pattern", "format"},
		{"properties", "properties", "required", "additionalProperties", "patternProperties", "propertyNames", "minProperties", "maxProperties",
			"dependencies", "dependentRequired", "dependentSchemas", "unevaluatedProperties"},
		{"items", "prefixItems", "additionalItems", "contains", "minContains", "maxContains", "minItems", "maxItems", "uniqueItems", "unevaluatedItems"},
	}
	typesByTheme    = []string{"number", "string", "object", "array"}
	generalKeywords = []string{"type", "enum", "const", "allOf", "anyOf", "oneOf", "not", "if", "$ref"}
)

type generator struct {
	*rapid.T
	dialect string
}

func pick[T any](g generator, from []T) T { return rapid.SampledFrom(from).Draw(g.T, "pick") }

func (g generator) upTo(n int) int { return rapid.IntRange(0, n).Draw(g.T, "count") }

func several[T any](g generator, from []T) []T {
	return rapid.Permutation(from).Draw(g.T, "order")[:1+g.upTo(2)]
}

// schema returns a subschema whose keywords are about one theme: numbers, strings, objects or arrays.
// References appear only below a member, where they cannot loop.
func (g generator) schema(depth, theme int, inMember bool) any {
	if g.dialect != "draft-04" && g.upTo(11) == 5 {
		return g.upTo(1) == 0
	}
	s := map[string]any{}
	if g.upTo(2) == 1 {
		s["type"] = typesByTheme[theme]
	}
	for range 1 + g.upTo(min(depth, 2)) {
		g.addKeyword(s, depth, theme, inMember)
	}
	return s
}

func (g generator) addKeyword(s map[string]any, depth, theme int, inMember bool) {
	keyword := pick(g, keywordsByTheme[theme])
	if g.upTo(2) == 1 {
		keyword = pick(g, generalKeywords)
	}
	below := func(theme int, inMember bool) any {
		if depth <= 0 {
			return map[string]any{"type": pick(g, someTypes)}
		}
		return g.schema(depth-1, theme, inMember)
	}
	same := func() any { return below(theme, inMember) }
	member := func() any { return below(g.upTo(3), true) }
	list := func(of func() any) (all []any) {
		for range 1 + g.upTo(2) {
			all = append(all, of())
		}
		return all
	}
	named := func(names []string, of func() any) map[string]any {
		all := map[string]any{}
		for _, name := range several(g, names) {
			all[name] = of()
		}
		return all
	}
	required := func() any { return several(g, someNames) }
	switch keyword {
	case "type":
		s[keyword] = several(g, someTypes)
	case "enum", "const":
		d, _ := decode([]byte(someValues))
		values := several(g, d.value.([]any))
		if s[keyword] = values; keyword == "const" {
			s[keyword] = json.RawMessage(brief(values[0]))
		}
	case "allOf", "anyOf", "oneOf":
		s[keyword] = list(same)
	case "not":
		s[keyword] = same()
	case "if":
		s["if"], s[pick(g, []string{"then", "else"})], s["then"] = same(), same(), same()
	case "$ref":
		if inMember {
			s["allOf"] = []any{map[string]any{"$ref": pick(g, []string{"#", "#/definitions/d"})}}
		}
	case "exclusiveMinimum", "exclusiveMaximum":
		if s[keyword] = pick(g, someNumbers); g.dialect == "draft-04" {
			s["m"+keyword[len("exclusiveM"):]], s[keyword] = s[keyword], true
		}
	case "minimum", "maximum":
		s[keyword] = pick(g, someNumbers)
	case "multipleOf":
		s[keyword] = pick(g, []json.Number{"1", "2", "3", "0.5", "1.5", "0.25"})
	case "pattern":
		s[keyword] = pick(g, somePatterns)
	case "format":
		s[keyword] = pick(g, []string{"date", "email"})
	case "properties":
		s[keyword] = named(someNames, member)
	case "patternProperties":
		s[keyword] = named(somePatterns, member)
	case "propertyNames":
		s[keyword] = below(1, true)
	case "required":
		s[keyword] = required()
	case "dependentRequired":
		s[keyword] = named(someNames, required)
	case "dependentSchemas":
		s[keyword] = named(someNames, same)
	case "dependencies":
		s[keyword] = named(someNames, pick(g, []func() any{required, same}))
	case "prefixItems":
		if g.dialect != "2020-12" {
			keyword = "items"
		}
		s[keyword] = list(member)
	case "additionalProperties", "additionalItems", "unevaluatedProperties", "unevaluatedItems":
		if s[keyword] = false; g.upTo(1) == 1 {
			s[keyword] = member()
		}
	case "items", "contains":
		s[keyword] = member()
	case "minContains", "maxContains":
		s[keyword], s["contains"] = g.upTo(2), member()
	case "uniqueItems":
		s[keyword] = true
	default:
		s[keyword] = g.upTo(3)
	}
}

// mutate changes, adds or removes one keyword somewhere in a schema.
func (g generator) mutate(s map[string]any, theme int) {
	var subschemas []map[string]any
	var gather func(value any, names bool)
	gather = func(value any, names bool) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				gather(item, false)
			}
		case map[string]any:
			if !names && value["$ref"] == nil {
				subschemas = append(subschemas, value)
			}
			for _, key := range slices.Sorted(maps.Keys(value)) {
				if key != "enum" {
					gather(value[key], !names && (slices.Contains(nameKeywords, key) || key == "dependentRequired"))
				}
			}
		}
	}
	gather(s, false)
	target := pick(g, subschemas)
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(target)), func(key string) bool {
		return key == "definitions" || g.dialect == "draft-04" && (key == "minimum" || key == "maximum")
	})
	if len(keys) > 0 && g.upTo(2) > 0 {
		delete(target, pick(g, keys))
		return
	}
	g.addKeyword(target, 1, pick(g, []int{theme, theme, g.upTo(3)}), false)
}

// pair returns two schemas that are near each other, or now and then unrelated.
func (g generator) pair() (string, string) {
	theme := pick(g, []int{2, 3, 2, 3, 0, 1})
	root := func() map[string]any {
		s := map[string]any{"definitions": map[string]any{"d": g.schema(1, g.upTo(3), false)}}
		if g.upTo(3) > 0 {
			s["type"] = typesByTheme[theme]
		}
		for range 1 + g.upTo(3) {
			g.addKeyword(s, 2, theme, false)
		}
		return s
	}
	text := func(s map[string]any) string {
		encoded, err := json.Marshal(s)
		if err != nil {
			g.Fatal(err)
		}
		return string(encoded)
	}
	s := root()
	first := text(s)
	if g.upTo(5) == 3 {
		return first, text(root())
	}
	for range 1 + g.upTo(2) {
		g.mutate(s, theme)
	}
	return first, text(s)
}

// smallDocuments returns the scalars at the edges of the small world, and the short arrays and objects of them.
func smallDocuments() []string {
	all := []string{`""`, `"b"`, `"c"`, `"A"`, `"1"`, `"aa"`, `"ba"`, `"a b"`, `"abab"`, `"\n"`, `"éééé"`, `"2020-01-01"`, `"a@example.com"`,
		`-2`, `-1.5`, `-1`, `-0.5`, `0.1`, `0.25`, `0.75`, `1.0`, `1.25`, `1.5`, `2.5`, `3`, `3.5`, `4`, `4.5`, `6`, `false`,
		`["a",1]`, `[[]]`, `[1,1]`, `{"b":"a"}`, `{"a":{}}`}
	members := []string{`1`, `"a"`, `null`, `{}`, `[]`, `0.5`, `true`, `0`, `2`, `"ab"`, `[1]`, `{"a":1}`}
	all = append(all, members...)
	names := []string{`"a":`, `"b":`, `"ab":`, `"c":`, `"":`, `"aaaa":`}
	for _, m := range slices.Clone(all) {
		all = append(all, "["+m+"]")
		for _, name := range names {
			all = append(all, "{"+name+m+"}")
		}
	}
	for i, m := range members {
		for j, n := range members {
			all = append(all, "["+m+","+n+"]")
			for k := 0; k < 4 && max(i, j) < 7; k++ {
				for _, other := range names[k+1 : 5] {
					all = append(all, "{"+names[k]+m+","+other+n+"}")
				}
			}
			if max(i, j) >= 5 {
				continue
			}
			for _, o := range members[:5] {
				all = append(all, "["+m+","+n+","+o+"]", "["+m+","+n+","+o+",2]",
					`{"a":`+m+`,"b":`+n+`,"ab":`+o+"}", `{"a":`+m+`,"b":`+n+`,"ab":`+o+`,"c":1}`)
			}
		}
	}
	return all
}

// document returns a random one, deeper than the small ones.
func (g generator) document(small []string, depth int) string {
	if depth == 0 {
		return pick(g, small)
	}
	object, parts := g.upTo(1) == 0, ""
	for i, name := range several(g, someNames) {
		if i > 0 {
			parts += ","
		}
		if object {
			parts += `"` + name + `":`
		}
		parts += g.document(small, g.upTo(depth-1))
	}
	if object {
		return "{" + parts + "}"
	}
	return "[" + parts + "]"
}
