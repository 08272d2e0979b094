package serve_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// lacking answers in plain text, with a status, for the paths that have one of the parts.
func lacking(status int, parts ...string) registrytest.Interceptor {
	return func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		for _, part := range parts {
			if strings.Contains(req.URL.Path, part) {
				http.Error(w, http.StatusText(status), status)
				return
			}
		}
		next.ServeHTTP(w, req)
	}
}

func TestOneFailingRouteIsNoOutage(t *testing.T) {
	registry := startOrders(t)
	registry.Intercept(lacking(http.StatusInternalServerError, "/mode", "/schemas/ids/1/versions"))
	sidecar := front(t, registry, with("--timeout", "1m"))
	sidecar.Get("/schemas/ids/1").From(t, "upstream") // whose versions are then asked for in the background
	for range 4 {
		sidecar.Get("/mode").Refused(t, unavailable, "500")
		harness.Expect(t, "up", sidecar.Metric("schemacar_upstream_up"), 1)
	}
	sidecar.Get("/schemas/ids/2").From(t, "upstream")
	harness.Expect(t, "an outage in the log", strings.Contains(sidecar.Log(), "the registry is down"), false)
}

func TestRecoveryOfARegistryThatCannotListItsTypes(t *testing.T) {
	registry := startOrders(t)
	registry.Intercept(lacking(http.StatusNotImplemented, "/schemas/types"))
	sidecar := front(t, registry, with("--timeout", "1s"))
	registry.Stop()
	for range 3 {
		sidecar.Get("/schemas/ids/1").Refused(t, unavailable)
	}
	awaitRecovery(t, registry, sidecar)
	harness.Eventually(t, "a miss is answered", func() bool { return sidecar.Get("/schemas/ids/1").Status == http.StatusOK })
}

func TestAssociationsOfARegistryWithPlain404s(t *testing.T) {
	registry := startOrders(t)
	registry.Intercept(lacking(http.StatusNotFound, "/schemas/types", "/associations"))
	front(t, registry).Get(association).Refused(t, http.StatusNotFound)
}

func TestGatewaysNotFoundIsAnOutageWhileOtherNodesAnswer(t *testing.T) {
	s := newIncident(t)
	guid := s.Register("s", schema.Definition{Text: enumOf("A")}).GUID
	s.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == "/schemas/types" {
			next.ServeHTTP(w, r)
			return
		}
		http.NotFound(w, r)
	})
	sidecar := s.serve()
	s.expect(sidecar.Get("/schemas/guids/"+guid), "503")
	s.expect(sidecar.Get("/subjects"), "503")
}
