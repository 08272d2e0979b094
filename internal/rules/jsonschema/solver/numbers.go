package solver

import (
	"math/big"
	"slices"
)

// An edge is one end of an interval. A nil number is no end.
type edge struct {
	number *big.Rat
	open   bool
}

// tighten moves an edge inward, which is up for a direction of 1 and down for -1.
func (e *edge) tighten(to edge, direction int) {
	if e.number == nil {
		*e = to
	} else if order := to.number.Cmp(e.number) * direction; order > 0 || order == 0 && to.open {
		*e = to
	}
}

// nearest returns the first k, going inward from the edge, for which k steps are inside it.
func (e edge) nearest(step *big.Rat, direction int64) *big.Int {
	if e.number == nil {
		return nil
	}
	ratio := new(big.Rat).Quo(e.number, step)
	k := new(big.Int).Div(ratio.Num(), ratio.Denom()) // rounds down
	if ratio.IsInt() && e.open || !ratio.IsInt() && direction > 0 {
		k.Add(k, big.NewInt(direction))
	}
	return k
}

type numberPlan struct {
	*Solver
	low, high edge
	step      *big.Rat   // the number is a multiple of it, if it is set
	avoid     []*big.Rat // and of none of these
	atoms     []Term
	tries     int
}

func (s *Solver) buildNumber(kind Kinds, atoms []Term) answer {
	p := numberPlan{Solver: s, atoms: atoms, tries: 64}
	if one := big.NewRat(1, 1); kind == Integer {
		p.step = one
	} else {
		p.avoid = append(p.avoid, one)
	}
	for _, t := range atoms {
		if t.number != nil && !s.budget.Spend(arithmetic(t.number)) {
			return impossible
		}
		switch {
		case t.op == opListed:
			p.tries += len(t.values)
		case t.op == opMultiple && t.negated:
			p.avoid = append(p.avoid, t.number)
		case t.op == opMultiple:
			p.step = commonMultiple(p.step, t.number)
			s.budget.Spend(arithmetic(p.step))
		case t.op == opAbove && !t.negated, t.op == opBelow && t.negated:
			p.low.tighten(edge{t.number, !t.negated}, 1)
		case t.op == opAbove, t.op == opBelow:
			p.high.tighten(edge{t.number, !t.negated}, -1)
		}
	}
	if p.step != nil {
		return p.onGrid(p.step)
	}
	if p.low.number != nil && p.high.number != nil {
		if order := p.low.number.Cmp(p.high.number); order > 0 || order == 0 && (p.low.open || p.high.open) {
			return impossible
		} else if order == 0 {
			return p.try(p.low.number)
		}
	}
	// The interval has room, so a fine enough grid has a point in it.
	step := big.NewRat(1, 2)
	for places := int64(1); places < 4096; places += 1 + places/16*places {
		if found := p.onGrid(step); found.value != nil {
			return found
		}
		step = new(big.Rat).SetFrac(big.NewInt(1), new(big.Int).Exp(big.NewInt(10), big.NewInt(places), nil))
	}
	return undecided
}

func commonMultiple(a, b *big.Rat) *big.Rat {
	if a == nil {
		return b
	}
	// If a/b is n/d in lowest terms, the least common multiple is a·d.
	ratio := new(big.Rat).Quo(a, b)
	return new(big.Rat).Mul(a, new(big.Rat).SetInt(ratio.Denom()))
}

// onGrid looks among the multiples of step, from the one nearest to zero.
func (p *numberPlan) onGrid(step *big.Rat) answer {
	if p.avoids(step) || !p.budget.Spend(2*arithmetic(step)) {
		return impossible
	}
	low, high := p.low.nearest(step, 1), p.high.nearest(step, -1)
	start := new(big.Int)
	if low != nil && low.Sign() > 0 {
		start = low
	} else if high != nil && high.Sign() < 0 {
		start = high
	}
	result := impossible
	for _, direction := range []int64{1, -1} {
		k := new(big.Int).Set(start)
		for tries := 0; (low == nil || k.Cmp(low) >= 0) && (high == nil || k.Cmp(high) <= 0); tries++ {
			if tries == p.tries || p.budget.Spent() {
				result = undecided
				break
			}
			if found := p.try(new(big.Rat).Mul(step, new(big.Rat).SetInt(k))); found.possible {
				return found
			}
			k.Add(k, big.NewInt(direction))
		}
	}
	return result
}

func (p *numberPlan) avoids(number *big.Rat) bool {
	return slices.ContainsFunc(p.avoid, func(step *big.Rat) bool { return p.divides(step, number) })
}

func (p *numberPlan) try(number *big.Rat) answer {
	if !p.budget.Spend(3*arithmetic(number)) || p.avoids(number) {
		return impossible
	}
	v := numberValue(number)
	if p.evaluateAll(p.atoms, v) == no {
		return impossible
	}
	return attempt(v, false)
}
