package avrotest

import (
	"slices"

	"pgregory.net/rapid"
)

// slots returns every place below the root where a type is used, and the named types.
func slots(root **Type) (all []**Type, named []*Type) {
	var visit func(slot **Type)
	visit = func(slot **Type) {
		s := *slot
		if all = append(all, slot); slices.Contains(named, s) {
			return
		}
		if s.Name != "" {
			named = append(named, s)
		}
		if s.Items != nil {
			visit(&s.Items)
		}
		for i := range s.Branches {
			visit(&s.Branches[i])
		}
		for _, f := range s.Fields {
			visit(&f.Type)
		}
	}
	visit(root)
	return all, named
}

// change makes one edit, after which the schema may be invalid.
func change(t *rapid.T, root *Type) {
	all, named := slots(&root)
	slot := pick(t, all)
	s, g := *slot, generator{t, named}
	switch what := rapid.IntRange(0, 7).Draw(t, "change"); {
	case what == 7 && slot != &root:
		*slot = &Type{Kind: "union", Branches: []*Type{{Kind: "null"}, s}}
	case what == 6 && slot != &root:
		*slot = g.any(1)
	case s.Name != "" && what >= 3:
		if what == 3 {
			s.Aliases = append(s.Aliases, pick(t, typeNames))
			return
		}
		if coin(t) {
			s.Aliases = append(s.Aliases, s.Name)
		}
		s.Name = pick(t, typeNames)
	case s.Kind == "record":
		g.changeRecord(s)
	case s.Kind == "union":
		if s.Branches = rapid.Permutation(s.Branches).Draw(t, "branches"); what%3 == 0 {
			s.add(g.any(1))
		} else if what%3 == 1 && len(s.Branches) > 1 {
			s.Branches = s.Branches[1:]
		}
	case s.Name != "":
		s.Fallback = ""
		g.define(s, 0)
	case s.Items == nil:
		*s = pick(t, scalars[:pick(t, []int{8, len(scalars)})])
	}
}

func (g *generator) changeRecord(s *Type) {
	s.Fields = rapid.Permutation(s.Fields).Draw(g.t, "fields")
	f := s.Fields[0]
	switch pick(g.t, []string{"add", "drop", "rename", "alias", "default"}) {
	case "add":
		s.Fields = append(s.Fields, &Field{Name: pick(g.t, fieldNames), Type: g.any(1), Defaulted: true})
	case "drop":
		s.Fields = s.Fields[min(1, len(s.Fields)-1):]
	case "rename":
		if coin(g.t) {
			f.Aliases = append(f.Aliases, f.Name)
		}
		f.Name = pick(g.t, fieldNames)
	case "alias":
		f.Aliases = append(f.Aliases, pick(g.t, fieldNames))
	default:
		f.Defaulted = !f.Defaulted
	}
}
