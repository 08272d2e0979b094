// Package solver finds a JSON value of which a statement holds, or proves that there is none.
//
// It takes one kind of value at a time, and gathers the atoms that must hold.
// From those alone it builds a value, solving for each member in turn. If that
// is impossible, the branch is closed. If the value fails an "or", the search
// branches on that one, so choices that do not matter are never expanded.
//
// Two rules keep it sound. A builder may overlook an atom, but may call a branch
// impossible only when it is. And a value counts only once the whole statement
// has been evaluated on it. A goal that comes up again inside its own value is
// presumed impossible: values are finite, so a smallest one has no need of it.
package solver

import (
	"slices"

	"github.com/schemacar/schemacar/internal/syntax/work"
)

// maxDescent bounds how deep a proof goes into a value, and with it the stack.
const maxDescent = 1000

// A Solver answers questions about one set of terms, until their budget is spent.
type Solver struct {
	*Terms
	hints []string
	memo  work.Memo[string, answer]
	names map[string]*Value

	visited  []int // for each instruction of a pattern, the closure that last saw it
	closures int
}

// New returns a solver. Hints are strings to try where a format must hold.
func New(terms *Terms, hints []string) *Solver {
	return &Solver{Terms: terms, hints: hints, names: map[string]*Value{}}
}

// A Result is a value, a proof that there is none, or neither.
type Result struct {
	Value      *Value
	Impossible bool
	// Reason is that of the Opaque term that stood in the way, if one did.
	Reason string
}

// Solve looks for a value of which all terms hold.
func (s *Solver) Solve(goal ...Term) Result {
	switch a := s.solve(goal...); {
	case s.budget.Spent():
		return Result{}
	case a.sure:
		return Result{Value: a.value}
	case a.value != nil:
		if doubt := s.evaluateAll(goal, a.value).doubt; doubt != nil {
			return Result{Reason: doubt.text}
		}
		return Result{}
	default:
		return Result{Impossible: !a.possible}
	}
}

// An answer is what is known of a goal. The zero answer says that it is
// impossible. Once the budget is spent, no answer means anything.
type answer struct {
	possible bool
	value    *Value // the best attempt, if there is one
	sure     bool   // the goal holds of value
}

var impossible, undecided = answer{}, answer{possible: true}

// or returns the better of two answers for alternatives.
func (a answer) or(b answer) answer {
	if !a.possible || !a.sure && (b.sure || a.value == nil && b.possible) {
		return b
	}
	return a
}

func attempt(v *Value, sure bool) answer {
	if v.size > MaxSize {
		return undecided
	}
	return answer{true, v, sure}
}

func (s *Solver) solve(terms ...Term) answer {
	if s.memo.Depth() > maxDescent {
		s.budget.Abandon()
	}
	if !s.budget.Spend(2 + len(terms)) {
		return impossible
	}
	goal, codes, kinds := make([]Term, len(terms)), make([]int, len(terms)), allKinds
	for i, t := range terms {
		goal[i] = t.resolved()
		may, _ := t.kinds()
		codes[i], kinds = goal[i].code(), kinds&may
	}
	slices.Sort(codes)
	return s.memo.Answer(keyOf(slices.Compact(codes)), func() (answer, bool) {
		best := impossible
		for kind := String; kind <= Null && !best.sure; kind <<= 1 {
			if kinds&kind != 0 && s.budget.Spend(10) {
				b := branch{Solver: s, goal: goal, kind: kind, assumed: map[Term]bool{}}
				best = best.or(b.with(goal...))
			}
		}
		return best, !best.possible
	})
}
