package build

import (
	"slices"
	"strings"
)

// measure gives each version its height, and refuses the cycles, which no registry can hold.
func (p *project) measure() {
	var path []*version
	const open, done = 1, 2
	state := map[*version]int{}
	var visit func(v *version)
	visit = func(v *version) {
		if state[v] == open {
			refuseCycle(path[slices.Index(path, v):])
		}
		if state[v] != 0 {
			return
		}
		state[v], path = open, append(path, v)
		for _, imported := range v.imports {
			visit(imported)
			v.height, v.complete = max(v.height, imported.height+1), v.complete && imported.complete
			v.failWith(imported)
		}
		state[v], path = done, path[:len(path)-1]
	}
	for v := range p.all {
		visit(v)
	}
}

func refuseCycle(cycle []*version) {
	var files []string
	for _, v := range cycle {
		files = append(files, v.path)
	}
	for _, v := range cycle {
		if !v.failed() {
			v.fail(Invalid, "%v is part of a cycle of references, which no registry can hold: %s -> %s; put what they share in one file", v, strings.Join(files, " -> "), files[0])
		}
	}
}

// order puts the versions in the order in which they get their IDs.
func (p *project) order() {
	entered := map[*version]bool{}
	var visit func(v *version)
	visit = func(v *version) {
		if entered[v] {
			return
		}
		entered[v] = true
		if at, _ := v.subject.search(v.number()); at > 0 {
			visit(v.subject.versions[at-1])
		}
		for _, imported := range v.imports {
			visit(imported)
		}
		p.ordered = append(p.ordered, v)
	}
	for v := range p.all {
		visit(v)
	}
}

// byHeight returns the versions in rows. Whatever a version imports is in an earlier row.
func (p *project) byHeight() (rows [][]*version) {
	for v := range p.all {
		for len(rows) <= v.height {
			rows = append(rows, nil)
		}
		rows[v.height] = append(rows[v.height], v)
	}
	return rows
}
