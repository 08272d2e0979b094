package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/schemacar/schemacar/internal/command/usage"
)

// A workload is the report seen from the side of one user.
type workload struct {
	Name  string
	Roles [3][]holding // writer, reader, unknown
}

type holding struct {
	Subject  string
	Versions []int
}

func (r *Report) workloads() []*workload {
	byName := map[string]*workload{}
	for _, c := range r.Contracts {
		for _, v := range c.Versions {
			for _, u := range v.Users {
				byName[u.Workload] = cmp.Or(byName[u.Workload], &workload{Name: u.Workload})
				held := &byName[u.Workload].Roles[slices.Index([]usage.Role{usage.Writer, usage.Reader, usage.Either}, u.Role)]
				if len(*held) == 0 || (*held)[len(*held)-1].Subject != c.Name {
					*held = append(*held, holding{Subject: c.Name})
				}
				last := &(*held)[len(*held)-1]
				last.Versions = append(last.Versions, v.Number)
			}
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *workload) int { return cmp.Compare(a.Name, b.Name) })
}
