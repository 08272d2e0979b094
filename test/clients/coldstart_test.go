//go:build external

package clients

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
)

func TestColdStarts(t *testing.T) {
	registry := registrytest.Start(t, registrytest.Options{})
	s := newSuite(t, registry, func(c scenario) bool {
		// Python caches an answer by ID that names its subject, and then misses the ID in it.
		return c.client.name != "python" || c.job.Mode != useID || c.fixture.context != ""
	})
	total := map[string]int{}
	keys, topics := harness.Keys(t), []string{"--registry", "main", "--rate", "10000"}
	for _, c := range s.scenarios {
		total[c.client.name]++
		if c.fixture.associated && !slices.Contains(topics, c.job.Topic) {
			topics = append(topics, "--topic", c.job.Topic)
		}
	}
	pinned := []string{"--trust", keys.Public, "--bundle", harness.Pull(t, registry.URL, keys, append(topics, "--pin")...)}
	unpinned := []string{"--trust", keys.Public, "--bundle", harness.Pull(t, registry.URL, keys, topics...)}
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
			sidecar := serve(t, cache)
			s.mustPass(t, sidecar.URL)
			sidecar.Stop()
		}
	}
	var noBundle, down, hanging map[string]int

	t.Run("registry up, no bundle", withCache)
	t.Run("registry hanging, pinned bundle", func(t *testing.T) {
		registry.Intercept(registrytest.Hang)
		// A call that waited would not end in time, and nothing could fall back after it.
		sidecar := serve(t, t.TempDir(), append(pinned, "--timeout", "1h")...)
		hanging = s.mustPass(t, sidecar.URL)
		const requests = "schemacar_requests_total"
		if all, bundled := sidecar.Metric(requests), sidecar.Metric(requests, "source", "bundle"); bundled != all || int(all) < len(s.scenarios) {
			t.Errorf("the bundle answered %v of %v requests", bundled, all)
		}
	})
	registry.Stop()
	t.Run("registry down, pinned bundle", func(t *testing.T) { down = s.mustPass(t, serve(t, t.TempDir(), pinned...).URL) })
	t.Run("registry down, bundle without pins", func(t *testing.T) { s.mustPass(t, serve(t, t.TempDir(), unpinned...).URL) })
	t.Run("registry down, no bundle, restarted on its cache", withCache)
	t.Run("no registry, bundle without pins", func(t *testing.T) { s.mustPass(t, harness.Serve(t, unpinned...).URL) })
	t.Run("registry down, no bundle", func(t *testing.T) { noBundle, _ = s.run(t, serve(t, t.TempDir()).URL) })

	if noBundle == nil || down == nil || hanging == nil { // -run has left them out
		return
	}
	var table strings.Builder
	var sums [4]int
	for _, c := range s.clients {
		fmt.Fprintf(&table, "| %s |", c.title)
		for i, column := range []map[string]int{total, noBundle, down, hanging} {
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

// Older registries have no GUIDs or associations, and name no subject in an answer by ID.
func TestColdStartsWithAnOlderRegistry(t *testing.T) {
	registry := registrytest.Start(t, registrytest.Options{NoGUIDs: true, NoAssociations: true})
	registry.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		body := answer.Body.String()
		if strings.Contains(r.URL.Path, "/schemas/ids/") && strings.HasPrefix(body, "{") {
			body = registryjson.Without(body, "subject", "version", "ts")
		}
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		w.WriteHeader(answer.Code)
		_, _ = io.WriteString(w, body)
	})
	s := newSuite(t, registry, func(c scenario) bool { return !c.job.Mode.usesGUID() && !c.fixture.associated })
	keys := harness.Keys(t)
	bundle := harness.Pull(t, registry.URL, keys, "--pin", "--rate", "10000")
	registry.Stop()
	s.mustPass(t, harness.Serve(t, "--upstream", registry.URL, "--bundle", bundle, "--trust", keys.Public).URL)
}
