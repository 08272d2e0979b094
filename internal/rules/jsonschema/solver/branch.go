package solver

import (
	"math"
	"slices"
)

// A branch is the search for a value of one kind.
type branch struct {
	*Solver
	goal    []Term
	kind    Kinds
	assumed map[Term]bool
	trail   []Term // what is assumed, in order
	atoms   []Term
	choices []Term // assumed terms of the form "or"
}

// with explores the branch with more terms assumed, and then takes them back.
func (b *branch) with(terms ...Term) answer {
	trail, atoms, choices := len(b.trail), len(b.atoms), len(b.choices)
	result := impossible
	if b.assume(terms...) {
		result = b.explore()
	}
	for _, t := range b.trail[trail:] {
		delete(b.assumed, t)
	}
	b.trail, b.atoms, b.choices = b.trail[:trail], b.atoms[:atoms], b.choices[:choices]
	return result
}

// known returns what the kind and the assumptions say of a term, if they say anything.
func (b *branch) known(t Term) (holds, known bool) {
	may, must := t.kinds()
	if !b.budget.Spend(1) || may&b.kind == 0 || b.assumed[t.Not()] {
		return false, true
	}
	holds = must&b.kind != 0 || b.assumed[t]
	return holds, holds
}

// assume reports false on a plain contradiction.
func (b *branch) assume(terms ...Term) bool {
	for _, t := range terms {
		t = t.resolved()
		if holds, known := b.known(t); known && !holds {
			return false
		} else if known {
			continue
		}
		b.assumed[t], b.trail = true, append(b.trail, t)
		switch {
		case t.op != opAnd:
			b.atoms = append(b.atoms, t)
		case !t.negated:
			if !b.assume(t.args...) {
				return false
			}
		default:
			switch options, met := b.options(t); {
			case met:
			case len(options) > 1:
				b.choices = append(b.choices, t)
			case len(options) == 0 || !b.assume(options[0]):
				return false
			}
		}
	}
	return true
}

// options returns the ways that remain to meet a choice, unless one of them is assumed already.
func (b *branch) options(choice Term) (options []Term, met bool) {
	for _, arg := range choice.args {
		option := arg.Not().resolved()
		holds, known := b.known(option)
		if holds {
			return nil, true
		} else if !known {
			options = append(options, option)
		}
	}
	return options, false
}

func (b *branch) explore() answer {
	built, final := b.build()
	if !built.possible || final || b.budget.Spent() {
		return built
	}
	if built.sure = built.value != nil && b.evaluateAll(b.goal, built.value) == yes; built.sure {
		return built
	}
	options, ok := b.narrowestFailing(built.value)
	if !ok {
		return built
	}
	return b.anyOf(options)
}

func (b *branch) anyOf(options []Term) answer {
	best := impossible
	for i := 0; i < len(options) && !best.sure && !b.budget.Spent(); i++ {
		if option := options[i]; option.op == opAnd && option.negated {
			// An "or" within an "or" needs no value built in between. If it is met, so is the outer one.
			if inner, met := b.options(option); !met {
				best = best.or(b.within(option, inner))
				continue
			}
		}
		best = best.or(b.with(options[i]))
	}
	return best
}

// within tries the options of a choice that is thereby met.
func (b *branch) within(choice Term, options []Term) answer {
	b.assumed[choice] = true
	defer delete(b.assumed, choice)
	return b.anyOf(options)
}

// narrowestFailing returns the options of the open choice that has fewest, among
// those that v fails, or else among those that it is not known to meet.
func (b *branch) narrowestFailing(v *Value) (narrowest []Term, found bool) {
	least := math.MaxInt
	for _, choice := range b.choices {
		result := truth{doubt: choice.node}
		if v != nil {
			result = b.evaluate(choice, v)
		}
		if result == yes {
			continue
		}
		options, met := b.options(choice)
		rank := len(options)
		if result != no && rank > 1 {
			rank += math.MaxInt / 2
		}
		if !met && rank < least {
			narrowest, found, least = options, true, rank
		}
	}
	return narrowest, found
}

// build makes a value from the atoms. The answer is final where there are few enough values to try them all.
func (b *branch) build() (built answer, final bool) {
	b.budget.Spend(4 + len(b.atoms))
	switch b.kind {
	case Null:
		return b.firstOf([]*Value{literal(Null, "null")}), true
	case Boolean:
		return b.firstOf([]*Value{literal(Boolean, "true"), literal(Boolean, "false")}), true
	case Object:
		return b.buildObject(b.atoms), false
	case Array:
		return b.buildArray(b.atoms), false
	}
	if i := slices.IndexFunc(b.atoms, func(t Term) bool { return t.op == opListed && !t.negated }); i >= 0 {
		built = b.firstOf(b.atoms[i].values)
		return built, built.sure // one in doubt may yet be ruled out by a choice
	}
	if b.kind == String {
		return b.buildString(b.atoms), false
	}
	return b.buildNumber(b.kind, b.atoms), false
}

func (b *branch) firstOf(values []*Value) answer {
	best := impossible
	for i := 0; i < len(values) && !best.sure && b.budget.Spend(1); i++ {
		if v := values[i]; v.kind == b.kind {
			if result := b.evaluateAll(b.goal, v); result != no {
				best = best.or(attempt(v, result == yes))
			}
		}
	}
	return best
}

// A span is the lengths that a string, an array or an object may have.
type span struct{ min, max int }

func spanOf(atoms []Term) span {
	s := span{0, math.MaxInt}
	for _, t := range atoms {
		if t.op == opAtLeast && t.negated {
			s.max = min(s.max, t.n-1)
		} else if t.op == opAtLeast {
			s.min = max(s.min, t.n)
		}
	}
	return s
}
