//go:build external

package clients

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
)

// A suite is every scenario, and what it gave against the registry itself.
type suite struct {
	clients   []client
	scenarios []scenario
	want      map[string]string
}

// summary is what has to be equal between two runs of a scenario.
func summary(s scenario, out outcome) string {
	if s.job.Mode.consumes() {
		return fmt.Sprintf("%+v", out.Order)
	}
	id, guid := out.Message.schemaID()
	return fmt.Sprintf("ID %d, GUID %q", id, guid)
}

// unrunSuite registers the fixtures, and leaves want empty.
func unrunSuite(t *testing.T, registry *registrytest.Server) suite {
	s := suite{clients: []client{franz, confluentGo, python(t), confluentJS(t), kafkaJS(t), java}, want: map[string]string{}}
	for _, c := range s.clients {
		for _, f := range fixtures {
			s.scenarios = append(s.scenarios, f.scenarios(t, registry, c)...)
		}
	}
	return s
}

// newSuite runs the scenarios that are possible with the registry against it.
func newSuite(t *testing.T, registry *registrytest.Server, possible func(scenario) bool) suite {
	s := unrunSuite(t, registry).where(possible)
	// The applications have run before: the registry holds whatever they register.
	for _, c := range s.scenarios {
		if !c.job.Mode.registers() {
			continue
		}
		if _, err := c.run(registry.URL); err != nil {
			t.Errorf("%s, at its first start: %v", c.name, err)
		}
	}
	for _, c := range s.scenarios {
		out, err := c.run(registry.URL)
		id, guid := out.Message.schemaID()
		switch {
		case err != nil:
			t.Errorf("%s, against the registry: %v", c.name, err)
		case c.job.Mode.consumes() && out.Order != c.job.Order,
			!c.job.Mode.consumes() && (c.job.Mode.usesGUID() && guid == "" || !c.job.Mode.usesGUID() && id == 0),
			c.job.Mode == useID && id != c.job.ID:
			t.Errorf("%s, against the registry: got %s", c.name, summary(c, out))
		}
		s.want[c.name] = summary(c, out)
	}
	if t.Failed() {
		t.FailNow()
	}
	return s
}

func (s suite) where(keep func(scenario) bool) suite {
	s.scenarios = slices.DeleteFunc(slices.Clone(s.scenarios), func(c scenario) bool { return !keep(c) })
	return s
}

// run returns how many scenarios of each client give what they gave against the
// registry, and why the others failed. Any other result than that one fails the test.
func (s suite) run(t *testing.T, url string) (passed map[string]int, failures []error) {
	passed = map[string]int{}
	for _, c := range s.scenarios {
		switch out, err := c.run(url); {
		case errors.Is(err, errDriver):
			t.Fatalf("%s: %v", c.name, err)
		case err != nil:
			failures = append(failures, fmt.Errorf("%s: %w", c.name, err))
		case summary(c, out) != s.want[c.name]:
			t.Errorf("%s: got %s; the registry gave %s", c.name, summary(c, out), s.want[c.name])
		default:
			passed[c.client.name]++
		}
	}
	return passed, failures
}

func (s suite) mustPass(t *testing.T, url string) map[string]int {
	t.Helper()
	passed, failures := s.run(t, url)
	if len(failures) > 0 {
		t.Errorf("%d scenarios failed:\n%v", len(failures), errors.Join(failures...))
	}
	return passed
}
