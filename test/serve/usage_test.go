package serve_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
)

const inUse = "schemacar_schema_in_use"

func TestIDIsCreditedToItsHolders(t *testing.T) {
	registry := startOrders(t)
	copied := registry.Register("copy-value", harness.Order(t, 2))
	for name, flags := range map[string][]string{"from the bundle": bundled(t, registry), "from the registry": nil} {
		for uri, want := range map[string]float64{"/schemas/ids/2": 2, "/schemas/guids/" + copied.GUID: 2, "/schemas/ids/2?subject=copy-value": 1} {
			t.Run(name+uri, func(t *testing.T) {
				sidecar := front(t, registry, flags)
				sidecar.Get(uri)
				harness.Eventually(t, "the holders are credited, and nothing else", func() bool {
					return sidecar.Metric(inUse, "subject", "copy-value", "version", "1", "id", "2", "via", "id") == 1 &&
						sidecar.Metric(inUse, "subject", "orders-value", "version", "2") == want-1 && sidecar.Metric(inUse) == want
				})
				sidecar.Get(uri)
				sidecar.Get(uri)
				harness.Expect(t, "lookups", sidecar.Metric("schemacar_schema_lookups_total", "subject", "copy-value"), 3)
			})
		}
	}
}

func TestCreditingWaitsAfterA429(t *testing.T) {
	registry := startOrders(t)
	throttledAt, askedAt := make(chan time.Time, 1), make(chan time.Time, 1)
	registry.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		switch {
		case len(throttledAt) == 0:
			throttledAt <- time.Now()
			registrytest.Refuse(42901)(w, req, next)
			return
		case req.URL.Path == "/schemas/ids/2/versions" && len(askedAt) == 0:
			askedAt <- time.Now()
		}
		next.ServeHTTP(w, req)
	})
	sidecar := front(t, registry, with("--revalidate", "2s", "--timeout", "1m"))
	sidecar.Get("/schemas/ids/2").From(t, "upstream")
	harness.Eventually(t, "the holder is credited", func() bool { return sidecar.Metric(inUse, "subject", "orders-value", "version", "2") == 1 })
	if waited := (<-askedAt).Sub(<-throttledAt); waited < 2*time.Second {
		t.Errorf("the sidecar asked for the ID's versions %v after a 429", waited)
	}
}

func TestBackgroundWorkUsesTheCallersCredentials(t *testing.T) {
	registry := startOrders(t)
	registry.Register("copy-value", harness.Order(t, 2))
	registry.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.Header.Get("Authorization") == "Bearer right" {
			next.ServeHTTP(w, req)
		} else {
			registrytest.Refuse(401)(w, req, next)
		}
	})
	sidecar := front(t, registry, with("--log-level", "debug"))
	sidecar.Get("/schemas/ids/2", "Authorization", "Bearer right").From(t, "upstream")
	sidecar.Get("/schemas/ids/3", "Authorization", "Bearer wrong").Refused(t, 401)
	harness.Eventually(t, "both holders are credited", func() bool { return sidecar.Metric(inUse, "id", "2") == 2 })
	if strings.Contains(sidecar.Log(), "Bearer") {
		t.Errorf("a token is in the log")
	}
}

func TestUsageOutlivesTheSidecar(t *testing.T) {
	registry := startOrders(t)
	cache := with("--cache-dir", t.TempDir())
	sidecar := front(t, registry, cache)
	sidecar.Get(latest)
	sidecar.Post(orders, harness.Body(harness.Order(t, 1)))
	sidecar.Stop()
	sidecar = front(t, registry, cache)
	harness.Expect(t, "latest in use", sidecar.Metric(inUse, "version", "3", "via", "latest"), 1)
	harness.Expect(t, "the lookup in use", sidecar.Metric(inUse, "version", "1", "via", "lookup"), 1)
	harness.Expect(t, "unbundled versions", sidecar.Metric("schemacar_unbundled_in_use", "subject", "orders-value"), 2)
}

func TestUnknownNamesAddNoSeries(t *testing.T) {
	t.Parallel()
	sidecar := serveExample(t)
	series := func() int { return strings.Count(sidecar.Metrics(), "\nschemacar_") }
	before := series()
	for i := 100; i < 400; i++ {
		sidecar.Get(fmt.Sprintf("/schemas/ids/%d", i))
		sidecar.Get(fmt.Sprintf("/subjects/s%d/versions/%d", i, i))
		sidecar.Get(fmt.Sprintf("/route%d", i))
	}
	harness.Expect(t, "the number of series", series(), before)
	harness.Expect(t, "rejections", sidecar.Metric("schemacar_rejections_total", "reason", "unknown_schema"), 300)
}

func TestPullWhatTheApplicationUsed(t *testing.T) {
	registry := startOrders(t)
	byID, byGUID := registry.Register("by-id", harness.Record("A")), registry.Register("by-guid", harness.Record("B"))
	registry.Register("by-name", harness.Record("C"))
	registry.Register("unused", harness.Record("D"))
	sidecar := front(t, registry, bundled(t, registry, "--subject", "orders-*"))
	uris := []string{
		"/schemas/ids/1", fmt.Sprint("/schemas/ids/", byID.ID), "/schemas/guids/" + byGUID.GUID, "/subjects/by-name/versions/latest",
		association, "/associations/resources/-/payments?resourceType=topic&associationType=value",
	}
	for _, uri := range append(uris, "/subjects/mistyped/versions/1") {
		sidecar.Get(uri)
	}
	want := fmt.Sprintf("{[by-guid by-id by-name] [{. 4}] [%s] [payments] false}", byGUID.GUID)
	harness.Eventually(t, "/status lists "+want, func() bool { return fmt.Sprint(sidecar.Status().Unbundled) == want })

	exact := bundled(t, registry, "--used-by", sidecar.Admin, "--pin")
	harness.Run(t, "bundle", "pull", "--upstream", registry.URL, "--registry", "other", "--used-by", sidecar.Admin, "--unsigned", "--out", t.TempDir()+"/b").Exits(t, 1, "--registry")
	registry.Stop()
	sidecar = front(t, registry, exact)
	for _, uri := range uris {
		sidecar.Get(uri).From(t, "bundle")
	}
	harness.Expect(t, "what is unbundled", fmt.Sprint(sidecar.Status().Unbundled), "{[] [] [] [] false}")
	harness.Expect(t, "the subjects", harness.Serve(t, exact...).Get("/subjects").Body, `["by-guid","by-id","by-name","orders-value"]`)
}

func TestNoReaderIsOverlookedWhenRetiring(t *testing.T) {
	for name, read := range map[string]func(*testing.T, *harness.Sidecar, []string){
		"another logical registry": func(t *testing.T, s *harness.Sidecar, _ []string) {
			s.Get("/schemas/ids/1", "Target-Sr-Cluster", "lsrc-1").From(t, "upstream")
		},
		"the list of schemas": func(t *testing.T, s *harness.Sidecar, _ []string) { s.Get("/schemas").From(t, "upstream") },
		"a shared folder": func(t *testing.T, s *harness.Sidecar, flags []string) {
			other := harness.Serve(t, flags...)
			s.Get(orders + "/versions/1")
			s.Stop()
			other.Get(latest)
			other.Stop()
		},
		"nobody": func(*testing.T, *harness.Sidecar, []string) {},
	} {
		t.Run(name, func(t *testing.T) {
			registry := startOrders(t)
			flags := with("--upstream", registry.URL, "--cache-dir", t.TempDir())
			first := harness.Serve(t, flags...)
			first.Get(latest)
			read(t, first, flags)
			first.Stop()
			want := map[bool]int{false: 1}[name == "nobody"]
			harness.Run(t, "usage", "--sidecar", harness.Serve(t, flags...).Admin, "--upstream", registry.URL, "--retire", "orders-value:1").Exits(t, want)
		})
	}
}
