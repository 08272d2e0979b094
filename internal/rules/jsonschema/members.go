package jsonschema

import (
	"cmp"
	"slices"

	lib "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/schemacar/schemacar/internal/syntax/work"
)

// This file finds the subschemas that may judge a value, or a member of it.

// expand adds all that may judge the same value, through references and the subschemas that applied gives.
func (s *Schema) expand(queue []*lib.Schema, applied func(*node) []*lib.Schema, budget *work.Budget) (all []*node) {
	seen := map[*node]bool{}
	for queue = slices.Clone(queue); len(queue) > 0 && budget.Spend(1); queue = queue[1:] {
		if n := s.nodes[queue[0]]; !seen[n] {
			seen[n], all = true, append(all, n)
			queue = append(queue, n.references()...)
			queue = append(queue, applied(n)...)
		}
	}
	return all
}

func forItem(nodes []*node, i int) (inner []*lib.Schema) {
	for _, n := range nodes {
		if tuple, rest := n.items(); i < len(tuple) {
			inner = append(inner, tuple[i])
		} else {
			inner = append(inner, present(cmp.Or(rest.schema, n.UnevaluatedItems))...)
		}
	}
	return inner
}

func forProperty(nodes []*node, name string, budget *work.Budget) (inner []*lib.Schema) {
	for i := 0; i < len(nodes) && budget.Spend(1); i++ {
		n := nodes[i]
		declared := present(n.Properties[name])
		for _, rule := range n.patterns() {
			if rule.compiled == nil || rule.finds(name, budget) || budget.Spent() {
				declared = append(declared, n.PatternProperties[rule])
			}
		}
		// A schema for all other properties makes the object a map. A bare true only tolerates them.
		for _, rest := range present(extraOf(n.AdditionalProperties).schema, n.UnevaluatedProperties) {
			if len(declared) == 0 && len(n.sub(rest).keywords) > 0 {
				declared = append(declared, rest)
			}
		}
		inner = append(inner, declared...)
	}
	return inner
}
