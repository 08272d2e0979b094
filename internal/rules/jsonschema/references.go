package jsonschema

import "slices"

// bindReferences sets the targets of every node. A dynamic reference is bound
// where it has the same target on every way to it.
func (s *Schema) bindReferences() {
	anchors := map[string]int{}
	rootInScope := true
	for _, n := range s.ordered {
		anchors[n.DynamicAnchor]++
		// The validator judges a property's name in a scope of its own.
		if names := n.sub(n.PropertyNames); names != nil && len(names.references())+len(names.applied()) > 0 {
			rootInScope = false
		}
	}
	for _, n := range s.ordered {
		bind := func(target *node, dynamic, rootHasAnchor bool) {
			if dynamic && rootHasAnchor && rootInScope {
				target = s.root
			} else if dynamic {
				n.unbound = true
			}
			n.targets = append(n.targets, target)
		}
		if n.Ref != nil {
			n.targets = append(n.targets, n.sub(n.Ref))
		}
		if ref := n.RecursiveRef; ref != nil {
			bind(n.sub(ref), ref.RecursiveAnchor, s.root.RecursiveAnchor)
		}
		if ref := n.DynamicRef; ref != nil {
			dynamic := ref.Anchor != "" && ref.Anchor == ref.Ref.DynamicAnchor && anchors[ref.Anchor] > 1
			bind(n.sub(ref.Ref), dynamic, s.root.DynamicAnchor == ref.Anchor)
		}
	}
}

// findLoop returns a node from which more than maxNesting subschemas in a row
// judge the same value, as they do without end in a cycle of references.
// An unbound reference is taken to lead to every anchor that fits.
func (s *Schema) findLoop() *node {
	anchored := map[string][]*node{} // a $recursiveAnchor has no name
	for _, n := range s.ordered {
		if n.DynamicAnchor != "" || n.RecursiveAnchor {
			anchored[n.DynamicAnchor] = append(anchored[n.DynamicAnchor], n)
		}
	}
	heights := map[*node]int{}
	var height func(n *node) int
	height = func(n *node) int {
		if h, ok := heights[n]; ok {
			return h
		}
		heights[n] = maxNesting // for whoever comes back to n
		next := slices.Clone(n.targets)
		if n.unbound {
			next = append(next, anchored[""]...)
			if n.DynamicRef != nil {
				next = append(next, anchored[n.DynamicRef.Anchor]...)
			}
		}
		for _, applied := range n.applied() {
			next = append(next, n.sub(applied))
		}
		h := 0
		for _, m := range next {
			h = max(h, height(m))
		}
		heights[n] = h + 1
		return h + 1
	}
	for _, n := range s.ordered {
		if height(n) > maxNesting {
			return n
		}
	}
	return nil
}
