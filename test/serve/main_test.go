// Package serve_test drives `schemacar serve` over HTTP, beside a model of the registry.
package serve_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	orders      = "/subjects/orders-value"
	unavailable = 50301
	association = "/associations/resources/-/orders?resourceType=topic&associationType=value"
)

// startOrders returns a registry that has versions 1 to 3 of orders-value, under IDs 1 to 3.
func startOrders(t *testing.T) *registrytest.Server {
	t.Helper()
	t.Parallel()
	registry := registrytest.Start(t, registrytest.Options{})
	for version := 1; version <= 3; version++ {
		registry.Register("orders-value", harness.Order(t, version))
	}
	return registry
}

// bundled pulls a bundle, and returns the flags that serve it.
func bundled(t *testing.T, registry *registrytest.Server, pullFlags ...string) []string {
	t.Helper()
	keys := harness.Keys(t)
	return []string{"--bundle", harness.Pull(t, registry.URL, keys, append(pullFlags, "--rate", "10000")...), "--trust", keys.Public}
}

// front starts a sidecar in front of a registry.
func front(t *testing.T, registry *registrytest.Server, flags ...[]string) *harness.Sidecar {
	t.Helper()
	return harness.Serve(t, append(slices.Concat(flags...), "--upstream", registry.URL)...)
}

func with(flags ...string) []string { return flags }

// only applies an interceptor to one path.
func only(path string, f registrytest.Interceptor) registrytest.Interceptor {
	return func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.URL.Path == path {
			f(w, req, next)
		} else {
			next.ServeHTTP(w, req)
		}
	}
}

// calls counts the requests that are exactly this one.
func calls(registry *registrytest.Server, request string) int {
	return len(slices.DeleteFunc(registry.Requests(), func(other string) bool { return other != request }))
}

func awaitRecovery(t *testing.T, registry *registrytest.Server, sidecar *harness.Sidecar) {
	t.Helper()
	registry.Resume()
	harness.Eventually(t, "the sidecar finds the recovery", func() bool { return sidecar.Metric("schemacar_upstream_up") == 1 })
}
