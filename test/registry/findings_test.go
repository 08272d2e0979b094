package registry_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/test/harness"
)

// findings gathers differences from the registry, so that each kind is reported once.
type findings struct {
	ours       string // what differs from it
	byKind     map[string]*finding
	departures map[string][]string // the routes of each
}

type finding struct {
	example       string
	count         int
	states, cases []string
}

// A gap is a difference that docs/servers.md admits, and that the sidecar should not have.
// It has a pattern for its kinds, and one for the states that it may show in.
type gap struct{ kinds, states string }

func (g gap) covers(kind string, f *finding) bool {
	matches := func(pattern, text string) bool { return regexp.MustCompile("^(" + pattern + ")$").MatchString(text) }
	return matches(g.kinds, kind) && !slices.ContainsFunc(f.states, func(state string) bool { return !matches(g.states, state) })
}

// newFindings reports when the test ends.
// It fails for each kind but the known ones.
func newFindings(t testing.TB, ours string, known []gap) *findings {
	all := &findings{ours, map[string]*finding{}, map[string][]string{}}
	t.Cleanup(func() {
		for _, kind := range slices.Sorted(maps.Keys(all.departures)) {
			t.Logf("As docs/servers.md says, schemacar gives %s: %s", kind, some(all.departures[kind]))
		}
		for _, kind := range slices.Sorted(maps.Keys(all.byKind)) {
			f := all.byKind[kind]
			report := t.Errorf
			if slices.ContainsFunc(known, func(g gap) bool { return g.covers(kind, f) }) {
				report, kind = t.Logf, "A known gap: "+kind
			}
			report("%s (%d times)\nstates:   %s\ncases:    %s\n%s", kind, f.count, some(f.states), some(f.cases), f.example)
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

func (all *findings) depart(kind string, e exchange) {
	if route, _, _ := strings.Cut(e.route, "?"); !slices.Contains(all.departures[kind], route) {
		all.departures[kind] = append(all.departures[kind], route)
	}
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
