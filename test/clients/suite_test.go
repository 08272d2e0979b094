//go:build external

package clients

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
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
	return fmt.Sprintf("ID %d, GUID %q, encrypted %t", id, guid, s.job.Secret != "" && !out.Message.shows(s.job.Order))
}

var chosen = flag.String("clients", "", "run only these clients, such as python,go")

func startClients(t *testing.T) []client {
	all := []client{franz, confluentGo, python(t), confluentJS(t), kafkaJS(t), flink(t), replayedJava, replayedDotnet}
	if *javaClasspath != "" {
		all = append(all, confluentJava(t))
	}
	if *chosen == "" {
		return all
	}
	var clients []client
	for name := range strings.SplitSeq(*chosen, ",") {
		i := slices.IndexFunc(all, func(c client) bool { return c.name == name })
		if i < 0 {
			t.Fatalf("there is no client %q", name)
		}
		clients = append(clients, all[i])
	}
	return clients
}

// seedFixtures registers the fixtures, and leaves want empty.
func seedFixtures(r *registry, clients []client) suite {
	s := suite{clients: clients, want: map[string]string{}}
	for _, c := range s.clients {
		for _, f := range fixtures {
			s.scenarios = append(s.scenarios, f.scenarios(r, c)...)
		}
	}
	return s
}

// runDirectly returns what the scenario gives with no sidecar, if that is right.
func (c scenario) runDirectly(r *registry) (string, error) {
	if c.refused != nil {
		return "", c.refused
	}
	if c.job.Mode.usesGUID() && c.job.guid == "" {
		return "", errors.New("the registry gives no GUIDs")
	}
	out, err := c.run(r.URL)
	id, guid := out.Message.schemaID()
	right := id == c.job.ID
	switch {
	case err != nil:
		return "", err
	case c.job.Mode.consumes():
		right = out.Order == c.job.Order
	case c.job.Mode.posts():
		right = id != 0
	case c.job.Mode == useLatest: // the client may have registered a spelling of its own since
		right = id >= c.job.ID
	case c.job.Mode == guidHeader:
		right = guid != ""
	}
	if !right {
		return "", errors.New("got " + summary(c, out))
	}
	return summary(c, out), nil
}

// learn runs the scenarios with no sidecar. It keeps those that work, and notes what they give.
func (s suite) learn(r *registry) suite {
	// The applications have run before: the registry holds whatever they register.
	for i, c := range s.scenarios {
		if c.job.Mode.registers() {
			_, s.scenarios[i].refused = c.runDirectly(r)
		}
	}
	report := r.t.Errorf
	if r.mayLack {
		report = r.t.Logf
	}
	all, lacking := s.count(), map[string][]string{} // modes, by their fixture and failure
	s = s.where(func(c scenario) bool {
		want, err := c.runDirectly(r)
		if errors.Is(err, errDriver) {
			r.t.Fatalf("%s: %v", c.name, err)
		} else if err != nil {
			why := fmt.Sprintf("%s: %.400s", path.Dir(c.name), strings.Join(strings.Fields(err.Error()), " "))
			lacking[why] = append(lacking[why], path.Base(c.name))
		}
		s.want[c.name] = want
		return err == nil
	})
	for _, why := range slices.Sorted(maps.Keys(lacking)) {
		report("fails with no sidecar %v: %s", lacking[why], why)
	}
	working := s.count()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		r.t.Logf("%s: %d of %d scenarios work with no sidecar", name, working[name], all[name])
		if working[name] == 0 {
			r.t.Errorf("%s does not work with this registry at all", name)
		}
	}
	if len(s.scenarios) == 0 || r.t.Failed() {
		r.t.Fatal("too little works with no sidecar")
	}
	return s
}

// count returns how many scenarios each client has.
func (s suite) count() map[string]int {
	counts := map[string]int{}
	for _, c := range s.scenarios {
		counts[c.client.name]++
	}
	return counts
}

// topics returns the flags that make a pull record the associations of topics that no subject is named after.
func (s suite) topics() (flags []string) {
	for _, c := range s.scenarios {
		if c.job.Subject != c.job.Topic+"-value" && !slices.Contains(flags, c.job.Topic) {
			flags = append(flags, "--topic", c.job.Topic)
		}
	}
	return flags
}

func (s suite) where(keep func(scenario) bool) suite {
	s.scenarios = slices.DeleteFunc(slices.Clone(s.scenarios), func(c scenario) bool { return !keep(c) })
	return s
}

// run returns how many scenarios of each client give what they gave against the
// registry, and why the others failed, by name. Any other result than that one fails the test.
func (s suite) run(t *testing.T, url string) (passed map[string]int, failures map[string]error) {
	passed, failures = map[string]int{}, map[string]error{}
	for _, c := range s.scenarios {
		switch out, err := c.run(url); {
		case errors.Is(err, errDriver):
			t.Fatalf("%s: %v", c.name, err)
		case err != nil:
			failures[c.name] = err
		case summary(c, out) != s.want[c.name]:
			t.Errorf("%s: got %s; the registry gave %s. A second try:%s", c.name, summary(c, out), s.want[c.name], c.trace(url))
		default:
			passed[c.client.name]++
		}
	}
	return passed, failures
}

func (s suite) mustPass(t *testing.T, url string) map[string]int {
	t.Helper()
	passed, failures := s.run(t, url)
	for _, c := range s.scenarios {
		if err := failures[c.name]; err != nil {
			t.Errorf("%s: %v. A second try:%s", c.name, err, c.trace(url))
		}
	}
	return passed
}
