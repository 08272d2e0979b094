package solver

import "slices"

// maxPlaced is the largest count of matching items that the solver finds places for.
const maxPlaced = 200

// An arrayPlan is an array in the making.
type arrayPlan struct {
	*Solver
	length  span
	asked   map[int][]Term // what is asked of an item, which the array thus has
	used    int            // the length that asked needs
	rules   map[int][]Term // what holds of an item if the array has it
	blanket []Term         // each negates an opCount of 1
	caps    []Term         // each negates a larger opCount
	alike   int            // the index from which rules, blankets and demands treat all items alike

	unique, duplicates bool
}

func (s *Solver) buildArray(atoms []Term) answer {
	p := arrayPlan{Solver: s, length: spanOf(atoms), asked: map[int][]Term{}, rules: map[int][]Term{}}
	var demands []Term
	for _, t := range atoms {
		p.alike = max(p.alike, t.index)
		switch {
		case t.op == opDuplicates:
			p.unique, p.duplicates = t.negated, !t.negated
		case t.op == opItem && t.negated:
			p.rules[t.index], p.alike = append(p.rules[t.index], t.args[0].Not()), max(p.alike, t.index+1)
		case t.op == opItem:
			p.ask(t.index, t.args[0])
		case t.op == opCount && !t.negated:
			demands, p.length.min = append(demands, t), max(p.length.min, t.index+t.n)
		case t.op == opCount && t.n == 1:
			p.blanket = append(p.blanket, t)
		case t.op == opCount:
			p.caps = append(p.caps, t)
		}
	}
	if p.length.min = max(p.length.min, p.used); p.length.min > p.length.max || p.exceedsCap(demands) {
		return impossible
	}
	for i := range min(p.length.min, max(p.used, p.alike)+1) {
		if !p.solve(p.goal(i)...).possible {
			return impossible
		}
	}
	return p.meet(demands, 0, 0)
}

// ask asks something of an item, and returns the function that takes it back.
func (p *arrayPlan) ask(index int, terms ...Term) (undo func()) {
	before, used := p.asked[index], p.used
	p.asked[index], p.used = append(slices.Clip(before), terms...), max(used, index+1)
	return func() { p.asked[index], p.used = before, used }
}

func (p *arrayPlan) goal(index int) []Term {
	p.budget.Spend(1 + len(p.blanket))
	goal := slices.Concat(p.rules[index], p.asked[index])
	for _, t := range p.blanket {
		if index >= t.index {
			goal = append(goal, t.args[0].Not())
		}
	}
	return goal
}

// exceedsCap reports whether a demand, or the length itself, brings more matching items than a cap allows.
func (p *arrayPlan) exceedsCap(demands []Term) bool {
	var everywhere []Term
	for _, t := range p.blanket {
		if t.index == 0 {
			everywhere = append(everywhere, t.args[0].Not())
		}
	}
	for _, limit := range p.caps {
		exceeds := func(n int, value Term) bool {
			return p.budget.Spend(1) && limit.index == 0 && n >= limit.n && !p.solve(append(slices.Clip(everywhere), value, limit.args[0].Not())...).possible
		}
		if exceeds(p.length.min, p.True) || slices.ContainsFunc(demands, func(t Term) bool { return exceeds(t.n, t.args[0]) }) {
			return true
		}
	}
	return false
}

// meet finds items for each demand, which is an opCount. The first has some placed already, all before from.
func (p *arrayPlan) meet(demands []Term, placed, from int) answer {
	switch {
	case len(demands) == 0 && p.duplicates:
		return p.repeat()
	case len(demands) == 0:
		return p.fill()
	case placed == min(demands[0].n, maxPlaced):
		return p.meet(demands[1:], 0, 0)
	}
	best := impossible
	// Of the unused items that are all alike, the first stands for the rest.
	for i := max(from, demands[0].index); i <= max(p.used, p.alike) && i < p.length.max && !best.sure && !p.budget.Spent(); i++ {
		undo := p.ask(i, demands[0].args[0])
		if p.solve(p.goal(i)...).possible {
			best = best.or(p.meet(demands, placed+1, i+1))
		}
		undo()
	}
	return best
}

// repeat finds two items that can be equal. With the same goal they get the same value.
func (p *arrayPlan) repeat() answer {
	best := impossible
	for j := 1; j <= max(p.used, p.alike)+1 && j < p.length.max; j++ {
		for i := 0; i < j && !best.sure && !p.budget.Spent(); i++ {
			if both := append(p.goal(i), p.goal(j)...); p.solve(both...).possible {
				undoFirst, undoSecond := p.ask(i, both...), p.ask(j, both...)
				best = best.or(p.fill())
				undoSecond()
				undoFirst()
			}
		}
	}
	return best
}

// fill makes the shortest array that the plan allows. A longer one only has more to satisfy.
func (p *arrayPlan) fill() answer {
	length := max(p.used, p.length.min)
	goals := make([][]Term, min(length, maxMembers))
	for i := range goals {
		if goals[i] = p.goal(i); !p.solve(goals[i]...).possible {
			return impossible
		}
	}
	for _, limit := range p.caps {
		if p.budget.Spent() {
			return impossible
		}
		matching := 0
		for _, goal := range goals[min(limit.index, len(goals)):] {
			if !p.solve(append(slices.Clip(goal), limit.args[0].Not())...).possible {
				matching++
			}
		}
		if matching >= limit.n {
			return impossible
		}
	}
	if length > maxMembers {
		return undecided
	}
	items, sure := make([]*Value, 0, length), true
	for _, goal := range goals {
		if p.budget.Spent() {
			return impossible
		}
		if p.unique {
			goal = append(goal, p.among(items...).Not())
		}
		item := p.solve(goal...)
		if !item.possible && p.used == 0 && p.alike == 0 {
			return impossible // all items have one goal, and it has too few values
		}
		for _, limit := range p.caps {
			if spared := append(slices.Clip(goal), limit.args[0].Not()); p.solve(spared...).sure {
				goal, item = spared, p.solve(spared...)
			}
		}
		if item.value == nil {
			return undecided
		}
		items, sure = append(items, item.value), sure && item.sure
	}
	v := arrayValue(items)
	return attempt(v, sure && v.size <= MaxSize && p.evaluateAll(p.caps, v) == yes)
}
