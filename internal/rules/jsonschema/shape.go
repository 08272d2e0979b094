package jsonschema

import (
	"slices"

	lib "github.com/santhosh-tekuri/jsonschema/v6"
)

// A shape is a subschema as the registry sees it. It splits a subschema into
// one part for each family of keywords, joins the parts with allOf, and never
// compares parts of different families.
type shape struct {
	*node
	family family
	parts  []*shape // of allOf, anyOf and oneOf
	whole  bool     // a number that must be an integer
	// branches holds, for each part, the subschema that it came from, before references
	// are followed. It is nil for a combination that the text does not spell as one.
	branches []*node
	distinct []*shape // the parts without repeats, once they are known
}

// A family is one of those below, or the type null or boolean.
type family string

const (
	anything    family = "any value"
	nothing     family = "no value"
	number      family = "number"
	text        family = "string"
	array       family = "array"
	object      family = "object"
	enum        family = "enum"
	constant    family = "const"
	negation    family = "not"
	conditional family = "if"
	allOf       family = "allOf"
	anyOf       family = "anyOf"
	oneOf       family = "oneOf"
)

func (s *shape) combined() bool { return s.family == allOf || s.sum() }
func (s *shape) sum() bool      { return s.family == anyOf || s.family == oneOf }

func (s *shape) String() string {
	switch {
	case s.whole:
		return "integer"
	case s.combined() && !s.has(string(s.family)):
		return s.written()
	}
	return string(s.family)
}

// written names a combination that the text does not spell as one.
func (s *shape) written() string {
	joint := " with "
	if s.sum() {
		joint = " or "
	}
	name := ""
	for i, part := range s.parts {
		if i > 0 {
			name += joint
		}
		if part.node == s.node {
			name += part.String()
		} else {
			name += "$ref"
		}
	}
	return name
}

// implied holds the keywords that bring in a family which `type` does not name.
var implied = []struct {
	family   family
	keywords []string
}{
	{array, []string{"items", "prefixItems", "additionalItems", "unevaluatedItems", "minItems", "maxItems", "uniqueItems", "contains"}},
	{object, []string{"properties", "required", "minProperties", "maxProperties", "dependencies", "dependentRequired", "dependentSchemas",
		"patternProperties", "additionalProperties", "unevaluatedProperties", "propertyNames"}},
	{number, []string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}},
	{text, []string{"minLength", "maxLength", "pattern", "format"}},
	{conditional, []string{"if", "then", "else"}},
}

var laterKeywords = map[string]int{
	"contains": 6, "propertyNames": 6, "if": 7, "then": 7, "else": 7, "prefixItems": 2020,
	"unevaluatedItems": 2019, "unevaluatedProperties": 2019, "dependentRequired": 2019, "dependentSchemas": 2019,
}

type shapes map[*node]*shape

// of returns the shape of n, with references followed, or nil for nil.
func (all shapes) of(n *node) *shape {
	if s, ok := all[n]; ok || n == nil {
		return s
	}
	s := &shape{node: n, family: anything}
	all[n] = s // for whoever comes back to n
	switch parts := all.split(n); {
	case n.Bool != nil && !*n.Bool:
		s.family = nothing
	case len(parts) == 1:
		all[n] = parts[0]
	case len(parts) > 1:
		s.family, s.parts = allOf, parts
	}
	return all[n]
}

func (all shapes) split(n *node) []*shape {
	var parts []*shape
	for _, target := range n.targets {
		parts = append(parts, all.of(target))
	}
	if n.Ref != nil && n.DraftVersion < 2019 {
		return parts
	}
	add := func(f family, stated bool, branches ...*lib.Schema) {
		if stated {
			part := &shape{node: n, family: f}
			for _, branch := range branches {
				all.addBranch(part, n.sub(branch))
			}
			parts = append(parts, part)
		}
	}
	add(enum, n.Enum != nil)
	add(constant, n.Const != nil)
	add(negation, n.Not != nil)
	add(allOf, n.AllOf != nil, n.AllOf...)
	add(anyOf, n.AnyOf != nil, n.AnyOf...)
	add(oneOf, n.OneOf != nil, n.OneOf...)
	types := typeShapes(n)
	if _, listed := n.keywords["type"].([]any); listed || len(types) > 1 {
		parts = append(parts, &shape{node: n, family: anyOf, parts: types})
	} else {
		parts = append(parts, types...)
	}
	for _, i := range implied {
		typed := slices.ContainsFunc(types, func(t *shape) bool { return t.family == i.family })
		add(i.family, !typed && slices.ContainsFunc(i.keywords, n.implies))
	}
	return parts
}

// addBranch adds a branch to a combination. From draft 2019-09 on, a branch that is
// split into parts, such as a type beside an enum, counts as one branch for each.
func (all shapes) addBranch(combination *shape, branch *node) {
	parts := []*shape{all.of(branch)}
	if s := parts[0]; branch.DraftVersion >= 2019 && s.node == branch && s.family == allOf && s.branches == nil {
		parts = s.parts
	}
	for _, part := range parts {
		combination.parts = append(combination.parts, part)
		combination.branches = append(combination.branches, branch)
	}
}

func typeShapes(n *node) []*shape {
	if n.Types == nil {
		return nil
	}
	var types []*shape
	for _, name := range n.Types.ToStrings() {
		if name == "integer" {
			types = append(types, &shape{node: n, family: number, whole: true})
		} else {
			types = append(types, &shape{node: n, family: family(name)})
		}
	}
	return types
}
