package solver

import "iter"

// A Mark tells the terms that were built before it from those built since.
type Mark int

// Mark returns a mark for the present.
func (ts *Terms) Mark() Mark { return Mark(len(ts.nodes)) }

// Ways splits a goal into narrower ones, each of which implies it, so that each
// can get a value of its own. It leaves out what is asked of a member in terms
// from before the mark, so the ways together may be narrower than the goal.
// Where any property would do, it offers each of the names that fits.
func (s *Solver) Ways(goal Term, mark Mark, names []string) iter.Seq[Term] {
	return func(yield func(Term) bool) {
		w := ways{Solver: s, mark: mark, offered: names, seen: map[Term]bool{}}
		w.split(goal, yield)
	}
}

type ways struct {
	*Solver
	mark    Mark
	seen    map[Term]bool // each reference is split once
	offered []string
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
		for _, name := range w.offered {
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
