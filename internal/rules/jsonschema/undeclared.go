package jsonschema

import (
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
	nodes := p.schema.expand(schemas, func(n *node) []*lib.Schema {
		return slices.DeleteFunc(n.applied(), func(s *lib.Schema) bool { return s == n.Not || s == n.If })
	}, &p.budget)
	if v.Shape == jsontree.Array {
		for i := 0; i < len(v.Items) && p.budget.Spend(len(nodes)); i++ {
			p.prune(v.Items[i], forItem(nodes, i), append(path, "*"))
		}
		return
	}
	listed := slices.ContainsFunc(nodes, func(n *node) bool { return n.Properties != nil })
	v.Items = slices.DeleteFunc(v.Items, func(member *jsontree.Value) bool {
		inner, at := forProperty(nodes, member.Key, &p.budget), append(slices.Clip(path), jsontree.EscapeToken(member.Key[:min(len(member.Key), 100)]))
		if p.budget.Spend(len(path)) && listed && len(inner) == 0 {
			p.dropped(strings.Join(at, "/"))
			return true
		}
		p.prune(member, inner, at)
		return false
	})
}
