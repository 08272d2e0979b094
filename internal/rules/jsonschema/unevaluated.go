package jsonschema

import (
	"maps"
	"slices"

	"github.com/schemacar/schemacar/internal/rules/jsonschema/solver"
)

// maxCases bounds the conditions that unevaluated members depend on, since each doubles the size of the rule.
const maxCases = 6

const tooManyCases = "unevaluatedProperties or unevaluatedItems depends on too many branches"

// An evaluator is a subschema whose members count as evaluated if a condition holds.
type evaluator struct {
	*node
	when term
}

// evaluators returns n, and after it all subschemas that judge the same value and can pass on what they evaluated.
func (t *translation) evaluators(n *node) []evaluator {
	all := []evaluator{{n, t.True}}
	for i := 0; i < len(all) && t.budget.Spend(16); i++ {
		e := all[i]
		add := func(m *node, when term) {
			if m != nil && t.budget.Spend(4) {
				all = append(all, evaluator{m, t.And(e.when, when)})
			}
		}
		for _, target := range e.targets {
			add(target, t.True)
		}
		for _, s := range e.AllOf {
			add(e.sub(s), t.True)
		}
		for _, s := range slices.Concat(e.AnyOf, e.OneOf, present(e.If)) {
			add(e.sub(s), t.sub(n, s))
		}
		add(e.sub(e.Then), t.sub(n, e.If))
		add(e.sub(e.Else), t.sub(n, e.If).Not())
		for _, d := range e.dependencies() {
			add(e.sub(d.schema), t.Property(d.property, t.True))
		}
	}
	return all
}

// unevaluated returns rules that are right wherever the other rules of n hold.
func (t *translation) unevaluated(n *node) (rules []term) {
	properties, items := t.sub(n, n.UnevaluatedProperties), t.sub(n, n.UnevaluatedItems)
	if properties == t.True && items == t.True {
		return nil
	}
	all := t.evaluators(n)
	if properties != t.True {
		rules = append(rules, t.unevaluatedProperties(all, properties))
	}
	if items != t.True {
		rules = append(rules, t.unevaluatedItems(all, items))
	}
	return rules
}

// A cover is the members that count as evaluated when a condition holds: by name in an object, by value in an array.
type cover struct{ when, members term }

// cases returns the rule for the members that are left, in each case of which covers apply.
func (t *translation) cases(kind solver.Kinds, covers []cover, left term, rule func(left term) term) term {
	if len(covers) > maxCases {
		inputs := []term{rule(left)}
		for _, c := range covers {
			inputs = append(inputs, c.when, c.members)
		}
		// If no member is left even without them, the covers do not matter.
		return t.Or(inputs[0], t.Opaque(kind, tooManyCases, "", inputs...))
	}
	if len(covers) == 0 || t.budget.Spent() {
		return rule(left)
	}
	return t.And(
		t.cases(kind, covers[1:], t.And(left, covers[0].members.Not()), rule),
		t.Or(covers[0].when, t.cases(kind, covers[1:], left, rule)))
}

func (t *translation) unevaluatedProperties(all []evaluator, value term) term {
	var always []term
	var covers []cover
	listedWhen := map[string][]term{}
	for i, e := range all {
		if !t.budget.Spend(1 + len(e.Properties)) {
			break
		}
		wide := t.patterned(e.node)
		if e.AdditionalProperties != nil || i > 0 && e.UnevaluatedProperties != nil {
			wide = t.True
		}
		if e.when == t.True {
			always = append(always, wide, t.declared(e.node))
			continue
		}
		if wide != t.True.Not() {
			covers = append(covers, cover{e.when, wide})
		}
		for name := range e.Properties {
			listedWhen[name] = append(listedWhen[name], e.when)
		}
	}
	rule := func(names term) term { return t.Some(names, value.Not()).Not() }
	left := t.Or(always...).Not()
	var rules []term
	var listed []any
	for _, name := range slices.Sorted(maps.Keys(listedWhen)) {
		listed = append(listed, name)
		rules = append(rules, t.Or(t.Or(listedWhen[name]...), t.cases(solver.Object, covers, t.And(left, t.In(name)), rule)))
	}
	return t.And(append(rules, t.cases(solver.Object, covers, t.And(left, t.In(listed...).Not()), rule))...)
}

func (t *translation) unevaluatedItems(all []evaluator, value term) term {
	left := value.Not()
	var covers []cover
	for _, e := range all {
		switch {
		case e.Contains == nil || e.DraftVersion < 2020:
		case e.when == t.True:
			left = t.And(left, t.sub(e.node, e.Contains).Not())
		default:
			covers = append(covers, cover{e.when, t.sub(e.node, e.Contains)})
		}
	}
	return t.cases(solver.Array, covers, left, func(left term) term {
		// The longest tuple that applies decides, and asks least.
		var ways []term
		for i := 0; i < len(all) && !t.budget.Spent(); i++ {
			if tuple, rest := all[i].items(); rest.stated || i > 0 && all[i].UnevaluatedItems != nil {
				ways = append(ways, all[i].when)
			} else if i == 0 || tuple != nil {
				ways = append(ways, t.And(all[i].when, t.Count(len(tuple), 1, left).Not()))
			}
		}
		return t.Or(ways...)
	})
}
