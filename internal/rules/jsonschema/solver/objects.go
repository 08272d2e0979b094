package solver

import (
	"maps"
	"slices"
)

// maxMembers bounds the properties or items that the solver adds to reach a minimum.
const maxMembers = 20_000

// An objectPlan is an object in the making. What a property may hold depends on its name alone.
type objectPlan struct {
	*Solver
	length  span
	present map[string][]Term // what is asked of each property that the object has
	order   []string          // the names in present, in the order of their adding
	rules   map[string][]Term // what holds of a property if the object has it
	known   []string          // the names in rules
	blanket []Term            // each negates an opSome
}

func (s *Solver) buildObject(atoms []Term) answer {
	p := objectPlan{Solver: s, length: spanOf(atoms), present: map[string][]Term{}, rules: map[string][]Term{}}
	var demands []Term
	for _, t := range atoms {
		switch {
		case t.op == opProperty && t.negated:
			if p.rules[t.text] == nil {
				p.known = append(p.known, t.text)
			}
			p.rules[t.text] = append(p.rules[t.text], t.args[0].Not())
		case t.op == opProperty:
			p.add(t.text, t.args[0])
		case t.op == opSome && t.negated:
			p.blanket = append(p.blanket, t)
		case t.op == opSome:
			demands = append(demands, t)
		}
	}
	if p.length.min > p.length.max {
		return impossible
	}
	// The latest assumptions are the likeliest to fail.
	for _, name := range slices.Backward(p.order) {
		if !p.member(name).possible {
			return impossible
		}
	}
	// Demands together can leave a doubt where one alone is plainly impossible.
	for i := 0; i < len(demands) && len(demands) > 1; i++ {
		if !p.meet(demands[i : i+1]).possible {
			return impossible
		}
	}
	return p.meet(demands)
}

// add asks something of a property, and returns the function that takes it back.
func (p *objectPlan) add(name string, value Term) (undo func()) {
	before, had := p.present[name]
	p.present[name] = append(slices.Clip(before), value)
	if had {
		return func() { p.present[name] = before }
	}
	p.order = append(p.order, name)
	return func() {
		delete(p.present, name)
		p.order = p.order[:len(p.order)-1]
	}
}

// member solves for the value of a property.
func (p *objectPlan) member(name string) answer {
	goal := slices.Concat(p.rules[name], p.present[name])
	for _, t := range p.blanket {
		if p.evaluate(t.args[1], p.name(name)) == yes {
			goal = append(goal, t.args[0].Not())
		}
	}
	return p.solve(goal...)
}

// named returns the names that the plan speaks of, those of present properties first.
func (p *objectPlan) named() []string {
	p.budget.Spend(len(p.order) + len(p.known))
	return append(slices.Clone(p.order), slices.DeleteFunc(slices.Clone(p.known), func(name string) bool { return p.present[name] != nil })...)
}

// meet finds a property for each demand, which is an opSome.
func (p *objectPlan) meet(demands []Term) answer {
	if len(p.order) > p.length.max || p.budget.Spent() {
		return impossible
	}
	if len(demands) == 0 {
		return p.fill()
	}
	value, key := demands[0].args[0], demands[0].args[1]
	try := func(name string) answer {
		defer p.add(name, value)()
		if !p.member(name).possible {
			return impossible
		}
		return p.meet(demands[1:])
	}
	best := impossible
	for _, name := range p.named() {
		if p.evaluate(key, p.name(name)) != no {
			if best = best.or(try(name)); best.sure {
				return best
			}
		}
	}
	if len(p.order) == p.length.max {
		return best
	}
	fresh := p.freshName(key, value)
	if fresh.value == nil {
		return best.or(fresh)
	}
	if best = best.or(try(fresh.value.text)); len(demands) > 1 || !fresh.sure {
		return best.or(undecided) // another name might have done better
	}
	return best
}

// freshName solves for a name that the plan does not speak of, under which a value can stand.
func (p *objectPlan) freshName(key, value Term) answer {
	var taken []*Value
	for _, name := range p.named() {
		taken = append(taken, p.name(name))
	}
	var split func(blanket, names, values []Term) answer
	split = func(blanket, names, values []Term) answer {
		if !p.solve(values...).possible {
			return impossible
		}
		if name := p.solve(names...); !name.possible || len(blanket) == 0 {
			return name
		}
		names, covered := slices.Clip(names), blanket[0].args[1]
		outside := split(blanket[1:], append(names, covered.Not()), values)
		if outside.sure {
			return outside
		}
		return outside.or(split(blanket[1:], append(names, covered), append(slices.Clip(values), blanket[0].args[0].Not())))
	}
	return split(p.blanket, []Term{p.Is(String), key, p.among(taken...).Not()}, []Term{value})
}

// fill adds properties up to the least length, and makes the value.
func (p *objectPlan) fill() answer {
	present, order := p.present, p.order
	defer func() { p.present, p.order = present, order }()
	p.present, p.order = maps.Clone(present), slices.Clip(order)
	offer := func(name string) bool {
		usable := len(p.order) < p.length.min && p.present[name] == nil && p.member(name).possible
		if usable {
			p.add(name, p.True)
		}
		return usable
	}
	for i := 0; i < len(p.known) && len(p.order) < p.length.min; i++ {
		offer(p.known[i])
	}
	for i := 0; len(p.order) < p.length.min; i++ {
		if p.length.min > maxMembers && i > 0 || !p.budget.Spend(8) {
			return undecided
		}
		if offer(word(i)) {
			continue
		}
		fresh := p.freshName(p.True, p.True)
		if fresh.value == nil {
			return fresh
		}
		if !offer(fresh.value.text) {
			return undecided
		}
	}
	members, sure := map[string]*Value{}, true
	for _, name := range p.order {
		member := p.member(name)
		if member.value == nil {
			return undecided
		}
		members[name], sure = member.value, sure && member.sure
	}
	p.budget.Spend(8 + 2*len(members))
	return attempt(objectValue(members), sure)
}
