package solver

import (
	"math/big"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/schemacar/schemacar/internal/syntax/work"
)

// A Term is a statement about a JSON value. Terms that are built alike are equal.
type Term struct {
	*node
	negated bool
}

// Not returns the opposite statement.
func (t Term) Not() Term { return Term{t.node, !t.negated} }

func (t Term) code() int {
	if t.negated {
		return 2*t.id + 1
	}
	return 2 * t.id
}

type op byte

// All but opAnd and opRef are atoms. An atom is false of the kinds that it does not speak of.
const (
	opAnd op = iota
	opRef
	opIs
	opListed
	opOpaque
	opAtLeast
	opBelow
	opAbove
	opMultiple
	opMatches
	opFormat
	opProperty
	opSome
	opItem
	opCount
	opDuplicates
)

type node struct {
	id    int
	op    op
	args  []Term
	text  string
	n     int
	index int

	number  *big.Rat
	values  []*Value
	listed  map[scalar]bool
	program func() *syntax.Prog
	check   func(string) bool

	// may holds the kinds of which the node can be true, and must those of which it always is.
	may, must Kinds
	settled   bool // may and must are set
	contested bool // an opRef that was given two meanings
}

// Terms builds terms, and charges a budget for them.
type Terms struct {
	budget *work.Budget
	byKey  map[string]*node
	nodes  []*node
	// True holds of every value.
	True Term
}

// NewTerms returns an empty set of terms.
func NewTerms(budget *work.Budget) *Terms {
	ts := &Terms{budget: budget, byKey: map[string]*node{}}
	ts.True = ts.Is(allKinds)
	return ts
}

// intern returns the one node that is like n. Detail is whatever sets it apart that its plain fields do not hold.
func (ts *Terms) intern(n node, detail string) Term {
	codes := make([]int, len(n.args), len(n.args)+3)
	for i, arg := range n.args {
		codes[i] = arg.code()
	}
	if n.op == opAnd {
		slices.Sort(codes)
	}
	key := string(rune(n.op)) + keyOf(append(codes, n.n, n.index, int(n.may))) + strconv.Quote(n.text) + detail
	ts.budget.Spend(4 + len(n.args) + len(key)/32)
	if ts.byKey[key] == nil {
		ts.budget.Spend(8)
		n.id, n.settled = len(ts.nodes), n.op != opAnd && n.op != opRef
		ts.byKey[key] = &n
		ts.nodes = append(ts.nodes, &n)
	}
	return Term{node: ts.byKey[key]}
}

func keyOf(codes []int) string {
	key := make([]byte, 0, 4*len(codes))
	for _, code := range codes {
		key = append(strconv.AppendInt(key, int64(code), 36), ',')
	}
	return string(key)
}

// And holds if all terms do.
func (ts *Terms) And(terms ...Term) Term {
	if slices.Contains(terms, ts.True.Not()) {
		return ts.True.Not()
	}
	terms = slices.DeleteFunc(slices.Clone(terms), func(t Term) bool { return t == ts.True })
	switch len(terms) {
	case 0:
		return ts.True
	case 1:
		return terms[0]
	}
	return ts.intern(node{op: opAnd, args: terms}, "")
}

// Or holds if any term does.
func (ts *Terms) Or(terms ...Term) Term {
	opposites := make([]Term, len(terms))
	for i, t := range terms {
		opposites[i] = t.Not()
	}
	return ts.And(opposites...).Not()
}

// One holds if exactly one term does. Its size is in step with their number.
func (ts *Terms) One(terms ...Term) Term {
	later := ts.True.Not()
	var pairs []Term
	for _, t := range slices.Backward(terms) {
		pairs = append(pairs, ts.And(t, later))
		later = ts.Or(t, later)
	}
	slices.Reverse(pairs)
	return ts.And(ts.Or(terms...), ts.Or(pairs...).Not())
}

// Is holds of the values of some kinds.
func (ts *Terms) Is(kinds Kinds) Term { return ts.intern(node{op: opIs, may: kinds, must: kinds}, "") }

// In holds of the given values, which are as encoding/json decodes them with UseNumber.
func (ts *Terms) In(decoded ...any) Term {
	values := make([]*Value, 0, len(decoded))
	for _, d := range decoded {
		if ts.budget.Spent() {
			break
		}
		v := valueOf(d)
		ts.budget.Spend(4 + v.size/8)
		values = append(values, v)
	}
	return ts.among(values...)
}

func (ts *Terms) among(values ...*Value) Term {
	scalars := node{op: opListed, listed: map[scalar]bool{}}
	var keys []string
	var choices []Term
	for _, v := range values {
		if !ts.budget.Spend(2) {
			break
		}
		if v.kind&(Array|Object) == 0 {
			scalars.values, scalars.listed[v.scalar], scalars.may = append(scalars.values, v), true, scalars.may|v.kind
			keys = append(keys, string(rune(v.kind))+strconv.Itoa(len(v.text))+":"+v.text)
			continue
		}
		parts := []Term{ts.Is(v.kind), ts.AtLeast(v.kind, v.length+1).Not()}
		for i, item := range v.items {
			parts = append(parts, ts.Item(i, ts.among(item)))
		}
		for _, name := range v.names {
			parts = append(parts, ts.Property(name, ts.among(v.members[name])))
		}
		choices = append(choices, ts.And(parts...))
	}
	if len(keys) > 0 {
		slices.Sort(keys)
		choices = slices.Insert(choices, 0, ts.intern(scalars, strings.Join(keys, "")))
	}
	return ts.Or(choices...)
}

// Opaque is a statement that cannot be decided, for a reason. It is equal to
// another only if that has the same reason, name and inputs.
func (ts *Terms) Opaque(kinds Kinds, reason, name string, inputs ...Term) Term {
	return ts.intern(node{op: opOpaque, may: kinds, text: reason, args: inputs}, name)
}

// AtLeast holds of a String, an Array or an Object that has n or more characters, items or properties.
func (ts *Terms) AtLeast(kind Kinds, n int) Term {
	if n <= 0 {
		return ts.Is(kind)
	}
	return ts.intern(node{op: opAtLeast, may: kind, n: n}, "")
}

// Below holds of a number less than limit.
func (ts *Terms) Below(limit *big.Rat) Term { return ts.numeric(opBelow, limit) }

// Above holds of a number greater than limit.
func (ts *Terms) Above(limit *big.Rat) Term { return ts.numeric(opAbove, limit) }

// Multiple holds of a multiple of step, which is positive.
func (ts *Terms) Multiple(step *big.Rat) Term { return ts.numeric(opMultiple, step) }

func (ts *Terms) numeric(o op, number *big.Rat) Term {
	ts.budget.Spend(arithmetic(number))
	return ts.intern(node{op: o, may: Number, number: number}, number.String())
}

// Matches holds of a string in which a program finds a match. One text always goes with the same program.
func (ts *Terms) Matches(text string, compile func() *syntax.Prog) Term {
	program := sync.OnceValue(func() *syntax.Prog {
		program := compile()
		ts.budget.Spend(len(program.Inst))
		return program
	})
	return ts.intern(node{op: opMatches, may: String, text: text, program: program}, "")
}

// Format holds of a string that passes a check. One name always goes with the same check.
func (ts *Terms) Format(name string, check func(string) bool) Term {
	return ts.intern(node{op: opFormat, may: String, text: name, check: check}, "")
}

// Property holds of an object that has the named property, with a value of which a term holds.
func (ts *Terms) Property(name string, value Term) Term {
	return ts.exists(node{op: opProperty, may: Object, text: name, args: []Term{value}})
}

// Some holds of an object with any property of whose name and value the terms hold.
func (ts *Terms) Some(name, value Term) Term {
	return ts.exists(node{op: opSome, may: Object, args: []Term{value, name}})
}

// Item holds of an array that has an item at index, of which a term holds.
func (ts *Terms) Item(index int, value Term) Term {
	return ts.exists(node{op: opItem, may: Array, index: index, args: []Term{value}})
}

// Count holds of an array if a term holds of n or more of its items from index on.
func (ts *Terms) Count(index, n int, value Term) Term {
	if n <= 0 {
		return ts.Is(Array)
	}
	return ts.exists(node{op: opCount, may: Array, index: index, n: n, args: []Term{value}})
}

// exists interns an atom about members. Its first argument is about their values.
func (ts *Terms) exists(n node) Term {
	if slices.Contains(n.args, ts.True.Not()) {
		return ts.True.Not()
	}
	return ts.intern(n, "")
}

// Duplicates holds of an array with two equal items.
func (ts *Terms) Duplicates() Term { return ts.intern(node{op: opDuplicates, may: Array}, "") }

// kinds returns the kinds of which t can be true, and those of which it always is.
func (t Term) kinds() (may, must Kinds) {
	if !t.settled {
		t.may, t.must, t.settled = allKinds, allKinds, true
		for _, arg := range t.args {
			may, must := arg.kinds()
			t.may, t.must = t.may&may, t.must&must
		}
	}
	if t.negated {
		return allKinds &^ t.must, allKinds &^ t.may
	}
	return t.may, t.must
}
