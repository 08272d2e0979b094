package jsonschema

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	lib "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

// A node is a subschema: the validator's reading of it, and its text.
type node struct {
	lib.Schema // a copy, which the meter leaves alone

	owner    *Schema
	number   int // its index in owner.ordered
	file     *file
	at       *jsontree.Value
	keywords map[string]any // as written; nil in a boolean schema or a built-in metaschema
	targets  []*node        // of $ref, $recursiveRef and $dynamicRef
	unbound  bool           // one of targets depends on the way by which the node was reached
	// idleItems is an additionalItems that has no tuple to follow. Only the registry looks at it.
	idleItems *lib.Schema
}

// adopt makes nodes of a compiled schema and of all that it leads to.
func (s *Schema) adopt(start *lib.Schema) *node {
	for queue := []*lib.Schema{start}; len(queue) > 0; queue = queue[1:] {
		compiled := queue[0]
		if s.nodes[compiled] != nil {
			continue
		}
		if compiled.Ref != nil && compiled.DraftVersion < 2019 {
			// These drafts ignore all that stands beside $ref. The compiler keeps some of it.
			compiled.Const, compiled.Contains, compiled.PropertyNames = nil, nil, nil
			compiled.If, compiled.Then, compiled.Else = nil, nil, nil
		}
		n := &node{Schema: *compiled, owner: s, number: len(s.ordered), file: s.files.root, at: &jsontree.Value{}}
		if f, tokens := s.files.locate(compiled.Location); f != nil {
			if at, whole := nearest(f.tree, tokens); whole {
				n.file, n.at, s.nodeAt[at] = f, at, n
				n.keywords, _ = f.find(tokens).(map[string]any)
			}
		}
		n.capCounts()
		s.nodes[compiled] = n
		s.ordered = append(s.ordered, n)
		queue = append(queue, slices.Concat(n.references(), n.applied(), n.inner())...)
	}
	return s.nodes[start]
}

// capCounts mends counts that overflowed an int. No document is that large, so the exact count does not matter.
func (n *node) capCounts() {
	const most = math.MaxInt / 4
	for keyword, count := range map[string]*int{
		"minLength": n.MinLength, "maxLength": n.MaxLength, "minItems": n.MinItems, "maxItems": n.MaxItems,
		"minProperties": n.MinProperties, "maxProperties": n.MaxProperties, "minContains": n.MinContains, "maxContains": n.MaxContains,
	} {
		if written, ok := n.keywords[keyword].(json.Number); ok && count != nil {
			if size, _ := written.Float64(); size > most {
				*count = most
			}
		}
	}
}

// sub returns the node of a subschema of n, or nil for nil.
func (n *node) sub(compiled *lib.Schema) *node { return n.owner.nodes[compiled] }

func (n *node) has(keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool {
		_, ok := n.keywords[keyword]
		return ok
	})
}

// place returns the line of a keyword of n, or the nearest one on the way to it.
func (n *node) place(tokens ...string) verdict.Place {
	return n.file.place(n.at, tokens)
}

// name identifies n across versions of a schema.
func (n *node) name() string {
	if n.owner.nodeAt[n.at] == nil {
		return n.Location
	}
	return n.file.name + n.Location[strings.IndexByte(n.Location, '#'):]
}

// references returns what n refers to, before any dynamic scope is applied.
func (n *node) references() []*lib.Schema {
	if n.DynamicRef != nil {
		return present(n.Ref, n.RecursiveRef, n.DynamicRef.Ref)
	}
	return present(n.Ref, n.RecursiveRef)
}

// applied returns the subschemas that judge the same value as n.
func (n *node) applied() []*lib.Schema {
	all := slices.Concat(n.AllOf, n.AnyOf, n.OneOf, present(n.Not, n.If, n.Then, n.Else))
	for _, d := range n.dependencies() {
		all = append(all, present(d.schema)...)
	}
	return all
}

// inner returns the subschemas that judge members and their names.
func (n *node) inner() []*lib.Schema {
	tuple, rest := n.items()
	all := slices.Concat(tuple, present(rest.schema, extraOf(n.AdditionalProperties).schema,
		n.Contains, n.PropertyNames, n.UnevaluatedItems, n.UnevaluatedProperties))
	for _, name := range slices.Sorted(maps.Keys(n.Properties)) {
		all = append(all, n.Properties[name])
	}
	for _, p := range n.patterns() {
		all = append(all, n.PatternProperties[p])
	}
	return all
}

func present(schemas ...*lib.Schema) []*lib.Schema {
	return slices.DeleteFunc(schemas, func(s *lib.Schema) bool { return s == nil })
}

// An extra is what a schema says of the properties or items that it does not list.
type extra struct {
	stated, forbidden bool
	schema            *lib.Schema
}

// extraOf takes the validator's nil, bool or *Schema.
func extraOf(keyword any) extra {
	switch keyword := keyword.(type) {
	case bool:
		return extra{stated: true, forbidden: !keyword}
	case *lib.Schema:
		return extra{stated: keyword != nil, schema: keyword}
	}
	return extra{}
}

// items returns the schemas of the first items and the rule for the rest, in any draft.
func (n *node) items() ([]*lib.Schema, extra) {
	if n.DraftVersion >= 2020 {
		return n.PrefixItems, extraOf(n.Items2020)
	}
	if tuple, ok := n.Items.([]*lib.Schema); ok {
		return tuple, extraOf(n.AdditionalItems)
	}
	return nil, extraOf(n.Items)
}

func (n *node) patterns() []*pattern {
	var all []*pattern
	for p := range n.PatternProperties {
		all = append(all, p.(*pattern))
	}
	slices.SortFunc(all, func(a, b *pattern) int { return cmp.Compare(a.text, b.text) })
	return all
}

// A dependency is what an object must satisfy once it has a property.
type dependency struct {
	property string
	required []string
	schema   *lib.Schema
	legacy   bool // it is under the keyword dependencies
}

func (n *node) dependencies() []dependency {
	var all []dependency
	for property, needs := range n.Dependencies {
		required, _ := needs.([]string)
		all = append(all, dependency{property, required, extraOf(needs).schema, true})
	}
	for property, required := range n.DependentRequired {
		all = append(all, dependency{property: property, required: required})
	}
	for property, s := range n.DependentSchemas {
		all = append(all, dependency{property: property, schema: s})
	}
	slices.SortStableFunc(all, func(a, b dependency) int { return cmp.Compare(a.property, b.property) })
	return all
}
