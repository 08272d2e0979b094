//go:build external

package clients

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
)

// outages is how many scenarios of each client passed in each kind of outage.
type outages struct{ noBundle, down, hanging map[string]int }

// throughSidecars runs the scenarios through new sidecars, with the registry up, down and hanging.
// The pulls get registryFlags, and so do the sidecars that have only a cache.
func (s suite) throughSidecars(t *testing.T, registry *registry, registryFlags ...string) (passed outages) {
	keys, topics := harness.Keys(t), slices.Concat(s.topics(), registryFlags, []string{"--registry", "main"})
	pinned := []string{"--trust", keys.Public, "--bundle", registry.pull(keys, append(topics, "--pin")...)}
	unpinned := []string{"--trust", keys.Public, "--bundle", registry.pull(keys, topics...)}
	serve := func(t *testing.T, cache string, args ...string) *harness.Sidecar {
		return harness.Serve(t, append([]string{"--upstream", registry.URL, "--registry", "main", "--cache-dir", cache}, args...)...)
	}
	// A cache holds only what its pod has asked for. Were one shared, a normalizing
	// producer would get the ID of another's unnormalized copy of the same schema.
	warm := map[string]suite{}
	for _, pod := range s.clients {
		for _, normalizes := range []bool{false, true} {
			warm[t.TempDir()] = s.where(func(c scenario) bool { return c.client.name == pod.name && (c.job.Mode == normalize) == normalizes })
		}
	}
	withCache := func(t *testing.T) {
		for cache, s := range warm {
			sidecar := serve(t, cache, registryFlags...)
			s.mustPass(t, sidecar.URL)
			sidecar.Stop()
		}
	}

	t.Run("registry up, no bundle", withCache)
	t.Run("registry up, pinned bundle", func(t *testing.T) { s.mustPass(t, serve(t, t.TempDir(), pinned...).URL) })
	registry.Stop()
	t.Run("registry down, pinned bundle", func(t *testing.T) { passed.down = s.mustPass(t, serve(t, t.TempDir(), pinned...).URL) })
	t.Run("registry down, bundle without pins", func(t *testing.T) { s.mustPass(t, serve(t, t.TempDir(), unpinned...).URL) })
	t.Run("registry down, no bundle, restarted on its cache", withCache)
	t.Run("no registry, bundle without pins", func(t *testing.T) { s.mustPass(t, harness.Serve(t, unpinned...).URL) })
	t.Run("registry down, no bundle", func(t *testing.T) { passed.noBundle, _ = s.run(t, serve(t, t.TempDir()).URL) })
	if t.Failed() { // the same failure would now be a long wait
		return passed
	}
	registry.Resume()
	t.Run("registry hanging, pinned bundle", func(t *testing.T) {
		registry.Intercept(registrytest.Hang)
		// A call that waited would not end in time, and nothing could fall back after it.
		sidecar := serve(t, t.TempDir(), append(pinned, "--timeout", "1h")...)
		passed.hanging = s.mustPass(t, sidecar.URL)
		const requests = "schemacar_requests_total"
		bundled := sidecar.Metric(requests, "source", "bundle") + sidecar.Metric(requests, "source", "stale") // the cache is empty
		if all := sidecar.Metric(requests); bundled != all || int(all) < len(s.scenarios) {
			t.Errorf("the bundle answered %v of %v requests", bundled, all)
		}
	})
	return passed
}

// missesItsID is true where Python caches an answer by ID that names its subject, and then misses the ID in it.
func (c scenario) missesItsID(r *registry) bool {
	return !r.relayed && c.client.name == "python" && c.job.Mode == useID && c.job.fixture.context == ""
}

func TestColdStarts(t *testing.T) {
	registry := startRegistry(t)
	s := seedFixtures(registry, startClients(t)).where(func(c scenario) bool { return !c.missesItsID(registry) }).learn(registry)
	passed := s.throughSidecars(t, registry)
	if registry.relayed || *chosen != "" || passed.noBundle == nil || passed.down == nil || passed.hanging == nil { // not the table's run
		return
	}
	var table strings.Builder
	var sums [4]int
	for _, c := range s.clients {
		if c.title == "" {
			continue
		}
		fmt.Fprintf(&table, "| %s |", c.title)
		for i, column := range []map[string]int{s.count(), passed.noBundle, passed.down, passed.hanging} {
			fmt.Fprintf(&table, " %d |", column[c.name])
			sums[i] += column[c.name]
		}
		table.WriteString("\n")
	}
	fmt.Fprintf(&table, "| All | %d | %d | %d | %d |\n", sums[0], sums[1], sums[2], sums[3])
	if !strings.Contains(readFile(t, harness.Root(), "docs", "clients.md"), table.String()) {
		t.Errorf("docs/clients.md should have these rows:\n%s", &table)
	}
}

// Each make has answers of its own shape, and lacks some of what the scenarios need.
func TestColdStartsWithOtherMakes(t *testing.T) {
	clients, keys := startClients(t), harness.Keys(t)
	for _, brand := range registrytest.Makes() {
		if brand == registrytest.Confluent8 {
			continue
		}
		t.Run(brand.String(), func(t *testing.T) {
			registry := startModel(t, registrytest.Options{Make: brand})
			registry.mayLack = true
			s := seedFixtures(registry, slices.DeleteFunc(slices.Clone(clients), func(c client) bool {
				// The slow drivers get only the commonest one.
				return *chosen == "" && brand != registrytest.Confluent7 && slices.Contains([]string{"python", "js", "kafkajs"}, c.name)
			})).learn(registry)
			bundle := registry.pull(keys, append(s.topics(), "--pin")...)
			registry.Stop()
			sidecar := harness.Serve(t, "--upstream", registry.URL, "--bundle", bundle, "--trust", keys.Public)
			if brand == registrytest.Karapace { // normalizing has given these a twin, and only Karapace knows which it would take
				s.scenarios = slices.DeleteFunc(s.scenarios, func(c scenario) bool {
					hasTwin := strings.HasSuffix(c.name, "/protobuf/normalize") || strings.HasSuffix(c.name, "/protobuf-built-in-imports/normalize")
					if hasTwin {
						_, err := c.run(sidecar.URL)
						harness.Contains(t, fmt.Sprint(err), "registry is unavailable")
					}
					return hasTwin
				})
			}
			s.mustPass(t, sidecar.URL)
		})
	}
}
