package solver

import "math/big"

// A truth is yes, no, or in doubt because of an opaque term.
type truth struct {
	holds bool
	doubt *node
}

var yes, no = truth{holds: true}, truth{}

func (t truth) not() truth { return truth{holds: t == no, doubt: t.doubt} }

func (t truth) and(u truth) truth {
	if t == yes || u == no {
		return u
	}
	return t
}

// evaluate says whether a term holds of a value.
func (s *Solver) evaluate(t Term, v *Value) truth {
	if t.negated {
		return s.evaluate(t.Not(), v).not()
	}
	if may, must := t.kinds(); !s.budget.Spend(1) || may&v.kind == 0 || must&v.kind != 0 {
		return truth{holds: must&v.kind != 0}
	}
	switch t.op {
	case opListed:
		s.budget.Spend(len(v.text) / 512)
		return truth{holds: v.kind&(Array|Object) == 0 && t.listed[v.scalar]}
	case opAtLeast:
		return truth{holds: v.length >= t.n}
	case opOpaque:
		return truth{doubt: t.node}
	case opRef:
		return s.evaluate(t.args[0], v)
	case opProperty:
		if member := v.members[t.text]; member != nil {
			return s.evaluate(t.args[0], member)
		}
		return no
	case opItem:
		if t.index < len(v.items) {
			return s.evaluate(t.args[0], v.items[t.index])
		}
		return no
	}
	result, known := v.truths[t.node]
	if !known {
		s.budget.Spend(2)
		result = s.evaluateCostly(t, v)
		if v.truths == nil {
			v.truths = map[*node]truth{}
		}
		v.truths[t.node] = result
	}
	return result
}

func (s *Solver) evaluateAll(terms []Term, v *Value) truth {
	result := yes
	for _, t := range terms {
		if result = result.and(s.evaluate(t, v)); result == no {
			break
		}
	}
	return result
}

func (s *Solver) evaluateCostly(t Term, v *Value) truth {
	switch t.op {
	case opBelow:
		return truth{holds: s.budget.Spend(arithmetic(v.number, t.number)) && v.number.Cmp(t.number) < 0}
	case opAbove:
		return truth{holds: s.budget.Spend(arithmetic(v.number, t.number)) && v.number.Cmp(t.number) > 0}
	case opMultiple:
		return truth{holds: s.divides(t.number, v.number)}
	case opMatches:
		return truth{holds: s.finds(t.program(), v.text)}
	case opFormat:
		return truth{holds: s.budget.Spend(8+len(v.text)) && t.check(v.text)}
	case opSome:
		none := yes
		for i := 0; i < len(v.names) && none != no && !s.budget.Spent(); i++ {
			if named := s.evaluate(t.args[1], s.name(v.names[i])); named != no {
				none = none.and(named.and(s.evaluate(t.args[0], v.members[v.names[i]])).not())
			}
		}
		return none.not()
	case opCount:
		return s.count(t, v.items[min(t.index, len(v.items)):])
	case opDuplicates:
		seen := map[string]bool{}
		for i := 0; i < len(v.items) && s.budget.Spend(2+v.items[i].size); i++ {
			seen[v.items[i].JSON()] = true
		}
		return truth{holds: len(seen) < len(v.items)}
	}
	return s.evaluateAll(t.args, v)
}

func (s *Solver) count(t Term, items []*Value) truth {
	sure, possible, open := 0, 0, no
	for i := 0; i < len(items) && !s.budget.Spent(); i++ {
		switch result := s.evaluate(t.args[0], items[i]); {
		case result == yes:
			sure++
		case result != no:
			possible, open = possible+1, result
		}
	}
	if sure < t.n && sure+possible >= t.n {
		return open
	}
	return truth{holds: sure >= t.n}
}

func (s *Solver) divides(step, number *big.Rat) bool {
	return s.budget.Spend(arithmetic(step, number)) && new(big.Rat).Quo(number, step).IsInt()
}

// name returns a property's name as a value, which keeps what is known of it.
func (s *Solver) name(name string) *Value {
	if s.names[name] == nil {
		s.names[name] = literal(String, name)
	}
	return s.names[name]
}
