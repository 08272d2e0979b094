package jsonschema

import (
	"cmp"
	"slices"
	"strings"

	lib "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/internal/syntax/work"
)

// DropUndeclared removes from a document the properties that a type generated
// from the schema would have no field for, and calls dropped with the path of
// each. A property stays if any subschema that may apply declares it, or if none
// lists properties at all. It returns false if that takes too many steps.
func (s *Schema) DropUndeclared(document *jsontree.Value, dropped func(path string)) bool {
	p := pruner{schema: s, dropped: dropped, budget: 32 * jsontree.MaxValues}
	p.prune(document, []*lib.Schema{s.compiled}, []string{"#"})
	return !p.budget.Spent()
}

type pruner struct {
	schema  *Schema
	dropped func(path string)
	budget  work.Budget
}

func (p *pruner) prune(v *jsontree.Value, schemas []*lib.Schema, path []string) {
	if len(v.Items) == 0 || p.budget.Spent() {
		return
	}
	nodes := p.expand(schemas)
	if v.Shape == jsontree.Array {
		for i := 0; i < len(v.Items) && p.budget.Spend(len(nodes)); i++ {
			p.prune(v.Items[i], forItem(nodes, i), append(path, "*"))
		}
		return
	}
	listed := slices.ContainsFunc(nodes, func(n *node) bool { return n.Properties != nil })
	v.Items = slices.DeleteFunc(v.Items, func(member *jsontree.Value) bool {
		inner, at := p.forProperty(nodes, member.Key), append(slices.Clip(path), jsontree.EscapeToken(member.Key[:min(len(member.Key), 100)]))
		if p.budget.Spend(len(path)) && listed && len(inner) == 0 {
			p.dropped(strings.Join(at, "/"))
			return true
		}
		p.prune(member, inner, at)
		return false
	})
}

// expand adds all that may apply to the same value.
func (p *pruner) expand(queue []*lib.Schema) (all []*node) {
	seen := map[*node]bool{}
	for queue = slices.Clone(queue); len(queue) > 0 && p.budget.Spend(1); queue = queue[1:] {
		if n := p.schema.nodes[queue[0]]; !seen[n] {
			seen[n], all = true, append(all, n)
			queue = append(queue, n.references()...)
			queue = append(queue, slices.DeleteFunc(n.applied(), func(s *lib.Schema) bool { return s == n.Not || s == n.If })...)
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

func (p *pruner) forProperty(nodes []*node, name string) (inner []*lib.Schema) {
	for i := 0; i < len(nodes) && p.budget.Spend(1); i++ {
		n := nodes[i]
		declared := present(n.Properties[name])
		for _, rule := range n.patterns() {
			if !p.budget.Spend(rule.cost(name)) || rule.compiled == nil || rule.compiled.MatchString(name) {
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
