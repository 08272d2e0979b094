package registry_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/test/harness"
)

// findings gathers differences from the registry, so that each kind is reported once.
type findings struct {
	ours   string // what differs from it
	byKind map[string]*finding
}

type finding struct {
	example       string
	count         int
	states, cases []string
}

// newFindings reports when the test ends. By then the sidecars are gone, so their logs do not bury the report.
func newFindings(t testing.TB, ours string) *findings {
	all := &findings{ours, map[string]*finding{}}
	t.Cleanup(func() {
		for _, kind := range slices.Sorted(maps.Keys(all.byKind)) {
			f := all.byKind[kind]
			t.Errorf("%s (%d times)\nstates:   %s\ncases:    %s\n%s", kind, f.count, some(f.states), some(f.cases), f.example)
		}
	})
	return all
}

func some(list []string) string {
	const most = 6
	if len(list) > most {
		return fmt.Sprintf("%s; and %d more", strings.Join(list[:most], "; "), len(list)-most)
	}
	return strings.Join(list, "; ")
}

func (all *findings) note(kind, state, example string) *finding {
	if all.byKind[kind] == nil {
		all.byKind[kind] = &finding{example: example}
	}
	f := all.byKind[kind]
	if f.count++; !slices.Contains(f.states, state) {
		f.states = append(f.states, state)
	}
	return f
}

func (all *findings) add(differs, state string, e exchange, ours harness.Response) {
	route, _, _ := strings.Cut(e.route, "?")
	caller := "without"
	if e.current {
		caller = "with"
	}
	f := all.note(route+": "+differs, state, fmt.Sprintf("request:  %s (%s %s)\nregistry: %s\n%-9s %s %s",
		e.request, caller, acceptUnknown, brief(e.theirs), all.ours+":", brief(ours), ours.Source))
	if !slices.Contains(f.cases, e.about) {
		f.cases = append(f.cases, e.about)
	}
}
