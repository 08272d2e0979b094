// Package work keeps walks over recursive schemas finite and cheap.
package work

// A Budget is the number of steps that a walk may still take. It counts work
// and not time, so a verdict is the same on every machine.
type Budget int

// Spend takes steps from the budget and reports whether it had them.
func (b *Budget) Spend(steps int) bool {
	if *b >= 0 {
		*b -= Budget(steps)
	}
	return *b >= 0
}

// Spent reports whether the budget has run out.
func (b *Budget) Spent() bool { return *b < 0 }

// Abandon ends the walk as if the budget had run out.
func (b *Budget) Abandon() { *b = -1 }

// A Memo remembers the answers of a recursive function. A question that comes
// up again while it is being answered is presumed to have the zero answer.
// The zero Memo is ready for use.
type Memo[K comparable, V any] struct {
	entries map[K]*entry[V]
	trail   []K // the zero answers, which may rest on a presumption, in order
	depth   int
}

type entry[V any] struct {
	answer   V
	presumed bool // it was asked for before it was known
}

// Depth returns the number of questions that are being answered.
func (m *Memo[K, V]) Depth() int { return m.depth }

// Answer returns the answer to a question. If the question is new it calls
// compute, which also says whether its answer is the zero one. When a
// presumption proves wrong, the zero answers found since are forgotten.
func (m *Memo[K, V]) Answer(question K, compute func() (answer V, zero bool)) V {
	if e, ok := m.entries[question]; ok {
		e.presumed = true
		return e.answer
	}
	if m.entries == nil {
		m.entries = map[K]*entry[V]{}
	}
	e, mark := &entry[V]{}, len(m.trail)
	m.entries[question] = e
	m.depth++
	answer, zero := compute()
	m.depth--
	e.answer = answer
	switch {
	case zero:
		m.trail = append(m.trail, question)
	case e.presumed:
		for _, doubtful := range m.trail[mark:] {
			delete(m.entries, doubtful)
		}
		m.trail = m.trail[:mark]
	}
	return answer
}
