package jsonschema

import (
	"cmp"
	"maps"
	"slices"

	lib "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/schemacar/schemacar/internal/rules/jsonschema/regex"
	"github.com/schemacar/schemacar/internal/rules/jsonschema/solver"
	"github.com/schemacar/schemacar/internal/syntax/work"
)

type term = solver.Term

// A translation turns one side's subschemas into terms, each of which holds of just the values that are valid under it.
type translation struct {
	*solver.Terms
	budget  *work.Budget
	side    string
	apart   map[string]bool // the names of the subschemas that mean something else on the other side
	formats bool            // assert every format that a validator might
	done    map[*node]term
	queued  map[*node]bool
	queue   []*node // targets of references
}

// A question holds the terms of two schemas, which share a term wherever they agree.
type question struct {
	*solver.Terms
	reader, writer term
	mark           solver.Mark // between the writer's terms and the reader's
}

// translate gives a subschema that is referred to the same name on both sides.
// If that turns out wrong for some names, it starts again with those kept apart.
func translate(reader, writer *Schema, formats bool, budget *work.Budget) question {
	var apart map[string]bool
	for {
		q := question{Terms: solver.NewTerms(budget)}
		whole := func(s *Schema, side string) term {
			t := translation{Terms: q.Terms, budget: budget, side: side, apart: apart, formats: formats, done: map[*node]term{}, queued: map[*node]bool{}}
			root := t.of(s.root)
			for ; len(t.queue) > 0; t.queue = t.queue[1:] {
				t.Define(t.nameOf(t.queue[0]), t.of(t.queue[0]))
			}
			return root
		}
		q.writer = whole(writer, "writer")
		q.mark = q.Mark()
		q.reader = whole(reader, "reader")
		contested := q.Contested()
		if len(contested) == 0 || budget.Spent() {
			return q
		}
		if apart != nil {
			budget.Abandon() // one side has two subschemas of one name
		}
		apart = contested
	}
}

func (t *translation) nameOf(n *node) string {
	if t.apart[n.name()] {
		return t.side + " " + n.name()
	}
	return n.name()
}

func (t *translation) of(n *node) term {
	if done, ok := t.done[n]; ok {
		return done
	}
	if n.Bool != nil && !*n.Bool || t.budget.Spent() {
		return t.True.Not()
	}
	t.done[n] = t.And(slices.Concat(t.values(n), t.numbers(n), t.strings(n), t.objects(n), t.arrays(n), t.logic(n), t.unevaluated(n))...)
	return t.done[n]
}

// sub returns the term of a subschema of n. One that is absent allows everything.
func (t *translation) sub(n *node, s *lib.Schema) term {
	if s == nil {
		return t.True
	}
	return t.of(n.sub(s))
}

func (t *translation) subs(n *node, schemas []*lib.Schema) []term {
	terms := make([]term, len(schemas))
	for i, s := range schemas {
		terms[i] = t.sub(n, s)
	}
	return terms
}

func (t *translation) extra(n *node, e extra) term {
	if e.forbidden {
		return t.True.Not()
	}
	return t.sub(n, e.schema)
}

// only limits a rule to the kinds that it is about.
func (t *translation) only(kinds solver.Kinds, rule term) term { return t.Or(t.Is(kinds).Not(), rule) }

var kindsOf = map[string]solver.Kinds{
	"null": solver.Null, "boolean": solver.Boolean, "integer": solver.Integer, "number": solver.Number,
	"string": solver.String, "array": solver.Array, "object": solver.Object,
}

func (t *translation) values(n *node) (rules []term) {
	if n.Types != nil {
		var kinds solver.Kinds
		for _, name := range n.Types.ToStrings() {
			kinds |= kindsOf[name]
		}
		rules = append(rules, t.Is(kinds))
	}
	if n.Const != nil {
		rules = append(rules, t.In(*n.Const))
	}
	if n.Enum != nil {
		rules = append(rules, t.In(n.Enum.Values...))
	}
	return rules
}

func (t *translation) numbers(n *node) (rules []term) {
	if n.Minimum != nil {
		rules = append(rules, t.Below(n.Minimum).Not())
	}
	if n.Maximum != nil {
		rules = append(rules, t.Above(n.Maximum).Not())
	}
	if n.ExclusiveMinimum != nil {
		rules = append(rules, t.only(solver.Number, t.Above(n.ExclusiveMinimum)))
	}
	if n.ExclusiveMaximum != nil {
		rules = append(rules, t.only(solver.Number, t.Below(n.ExclusiveMaximum)))
	}
	if n.MultipleOf != nil {
		rules = append(rules, t.only(solver.Number, t.Multiple(n.MultipleOf)))
	}
	return rules
}

func (t *translation) lengths(kind solver.Kinds, least, most *int) (rules []term) {
	if least != nil {
		rules = append(rules, t.only(kind, t.AtLeast(kind, *least)))
	}
	if most != nil {
		rules = append(rules, t.AtLeast(kind, *most+1).Not())
	}
	return rules
}

func (t *translation) strings(n *node) []term {
	rules := t.lengths(solver.String, n.MinLength, n.MaxLength)
	if n.Pattern != nil {
		rules = append(rules, t.only(solver.String, t.matches(n.Pattern.(*pattern))))
	}
	if n.assertsFormat() || t.formats && n.Format != nil {
		check := func(s string) bool {
			return (n.Format != regexFormat || t.budget.Spend(regex.ParseCost(s))) && n.Format.Validate(s) == nil
		}
		rules = append(rules, t.only(solver.String, t.Format(n.Format.Name, check)))
	}
	return rules
}

func (t *translation) matches(p *pattern) term {
	if p.compiled == nil {
		return t.Opaque(solver.String, p.reason(), p.text)
	}
	var rules []term
	for _, a := range p.compiled.Needs {
		rules = append(rules, t.Matches(a.Text, a.Program))
	}
	for _, a := range p.compiled.Bans {
		rules = append(rules, t.Matches(a.Text, a.Program).Not())
	}
	if !p.compiled.Exact {
		rules = append(rules, t.Format("pattern "+p.text, func(s string) bool { return p.finds(s, t.budget) }))
	}
	return t.And(rules...)
}

// requires holds of an object with all the properties, and of anything that is no object.
func (t *translation) requires(names []string) term {
	rules := make([]term, len(names))
	for i, name := range names {
		rules[i] = t.only(solver.Object, t.Property(name, t.True))
	}
	return t.And(rules...)
}

// declared holds of the names that n lists or has a pattern for.
func (t *translation) declared(n *node) term {
	var listed []any
	for _, name := range slices.Sorted(maps.Keys(n.Properties)) {
		listed = append(listed, name)
	}
	return t.Or(t.In(listed...), t.patterned(n))
}

func (t *translation) patterned(n *node) term {
	var matches []term
	for _, p := range n.patterns() {
		matches = append(matches, t.matches(p))
	}
	return t.Or(matches...)
}

func (t *translation) objects(n *node) []term {
	rules := append(t.lengths(solver.Object, n.MinProperties, n.MaxProperties), t.requires(n.Required))
	for _, name := range slices.Sorted(maps.Keys(n.Properties)) {
		value := t.sub(n, n.Properties[name])
		rules = append(rules, t.Property(name, value.Not()).Not())
	}
	for _, p := range n.patterns() {
		rules = append(rules, t.Some(t.matches(p), t.sub(n, n.PatternProperties[p]).Not()).Not())
	}
	if others := t.extra(n, extraOf(n.AdditionalProperties)); others != t.True {
		rules = append(rules, t.Some(t.declared(n).Not(), others.Not()).Not())
	}
	for _, d := range n.dependencies() {
		rules = append(rules, t.Or(t.Property(d.property, t.True).Not(), t.And(t.requires(d.required), t.sub(n, d.schema))))
	}
	return append(rules, t.Some(t.sub(n, n.PropertyNames).Not(), t.True).Not())
}

func (t *translation) arrays(n *node) []term {
	rules := t.lengths(solver.Array, n.MinItems, n.MaxItems)
	tuple, rest := n.items()
	for i, item := range t.subs(n, tuple) {
		rules = append(rules, t.Item(i, item.Not()).Not())
	}
	rules = append(rules, t.Count(len(tuple), 1, t.extra(n, rest).Not()).Not())
	if n.UniqueItems {
		rules = append(rules, t.Duplicates().Not())
	}
	if n.Contains != nil {
		rules = append(rules, t.only(solver.Array, t.Count(0, *cmp.Or(n.MinContains, new(1)), t.sub(n, n.Contains))))
		if n.MaxContains != nil {
			rules = append(rules, t.Count(0, *n.MaxContains+1, t.sub(n, n.Contains)).Not())
		}
	}
	return rules
}

func (t *translation) logic(n *node) []term {
	rules := t.subs(n, n.AllOf)
	for _, target := range n.targets {
		if !t.queued[target] {
			t.queued[target], t.queue = true, append(t.queue, target)
		}
		rules = append(rules, t.Ref(t.nameOf(target)))
	}
	if n.AnyOf != nil {
		rules = append(rules, t.Or(t.subs(n, n.AnyOf)...))
	}
	if n.OneOf != nil {
		rules = append(rules, t.One(t.subs(n, n.OneOf)...))
	}
	if n.Not != nil {
		rules = append(rules, t.sub(n, n.Not).Not())
	}
	if n.If != nil {
		condition := t.sub(n, n.If)
		rules = append(rules, t.Or(condition.Not(), t.sub(n, n.Then)), t.Or(condition, t.sub(n, n.Else)))
	}
	return rules
}
