package solver

import (
	"iter"
	"maps"
	"slices"
)

// A Mark tells the terms that were built before it from those built since.
type Mark int

// Mark returns a mark for the present.
func (ts *Terms) Mark() Mark { return Mark(len(ts.nodes)) }

// Ways splits a goal into narrower ones, each of which implies it, so that each
// can get a value of its own. It leaves out what is asked of a member in terms
// from before the mark, so the ways together may be narrower than the goal.
func (s *Solver) Ways(goal Term, mark Mark) iter.Seq[Term] {
	return func(yield func(Term) bool) {
		w := ways{Solver: s, mark: mark, seen: map[Term]bool{}}
		names := map[string]bool{}
		for _, n := range s.nodes[:mark] {
			if n.op == opProperty {
				names[n.text] = true
			}
		}
		w.declared = slices.Sorted(maps.Keys(names))
		w.split(goal, yield)
	}
}

type ways struct {
	*Solver
	mark     Mark
	seen     map[Term]bool // each reference is split once
	declared []string      // the names of properties from before the mark
}

func (w *ways) split(t Term, yield func(Term) bool) bool {
	old := t.id < int(w.mark)
	switch member := t.op == opProperty || t.op == opSome || t.op == opItem || t.op == opCount && t.n == 1; {
	case !w.budget.Spend(1):
		return false
	case old && member && !t.negated && t.args[0] != w.True:
		return true
	case t.op == opRef && !old && !w.seen[t]:
		w.seen[t] = true
		return w.split(t.resolved(), yield)
	case t.op == opAnd && t.negated && !old:
		for _, arg := range t.args {
			if !w.split(arg.Not(), yield) {
				return false
			}
		}
		return true
	case t.op == opSome && !t.negated && t.args[0] == w.True:
		for _, name := range w.declared {
			if w.evaluate(t.args[1], w.name(name)) == yes && !yield(w.Property(name, w.True)) {
				return false
			}
		}
	case member && !t.negated:
		return w.split(t.args[0], func(inner Term) bool {
			narrower := *t.node
			narrower.args = append([]Term{inner}, t.args[1:]...)
			return yield(w.exists(narrower))
		})
	}
	return yield(t)
}
