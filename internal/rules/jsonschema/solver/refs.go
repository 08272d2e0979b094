package solver

// Ref stands for the term that Define gives to a name, before anything is solved.
// A way from a definition back to itself must lead through a member of the value.
func (ts *Terms) Ref(name string) Term { return ts.intern(node{op: opRef, text: name}, "") }

// Define gives a name its meaning.
func (ts *Terms) Define(name string, meaning Term) {
	ref := ts.Ref(name)
	if len(ref.args) == 0 {
		ref.args = []Term{meaning}
	}
	ref.contested = ref.contested || ref.args[0] != meaning
}

// Contested returns the names that were given two meanings, or that lead to one that was.
// Terms must not be solved unless there are none.
func (ts *Terms) Contested() map[string]bool {
	users := make([][]*node, len(ts.nodes))
	var queue []*node
	for _, n := range ts.nodes {
		for _, arg := range n.args {
			users[arg.id] = append(users[arg.id], n)
		}
		if n.contested {
			queue = append(queue, n)
		}
	}
	names := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		if n.op == opRef {
			names[n.text] = true
		}
		queue, users[n.id] = append(queue, users[n.id]...), nil
	}
	return names
}

// resolved returns the term that t stands for.
func (t Term) resolved() Term {
	for t.op == opRef {
		t = Term{t.args[0].node, t.negated != t.args[0].negated}
	}
	return t
}
