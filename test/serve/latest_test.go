package serve_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
)

const latest = orders + "/versions/latest"

func TestPinIsLatestWhateverIsRegistered(t *testing.T) {
	registry := startOrders(t)
	sidecar := front(t, registry, bundled(t, registry, "--pin"))
	harness.Expect(t, "the new version", sidecar.Post(orders+"/versions", harness.Body(harness.Order(t, 4))).From(t, "upstream").Version().ID, 4)
	for _, uri := range []string{latest, orders + "/versions/-1", orders + "/versions/LATEST?format=serialized"} {
		harness.Expect(t, uri, sidecar.Get(uri).From(t, "bundle").Version().Version, 3)
	}
	for _, uri := range []string{latest + "?referenceFormat=qualified", "/contexts/." + latest + "/?future=1"} {
		harness.Expect(t, uri, sidecar.Get(uri).From(t, "upstream").Version().Version, 3)
	}
	registry.SetConfig("legacy", `{"alias": "orders-value"}`)
	harness.Expect(t, "latest by an alias that is not bundled", sidecar.Get("/subjects/legacy/versions/latest").Version().Version, 3)
	harness.Expect(t, "the text", sidecar.Get(latest+"/schema?future=2").Body, sidecar.Get(orders+"/versions/3/schema").Body)
	harness.Expect(t, "calls that kept the parameter", calls(registry, "GET "+orders+"/versions/3?referenceFormat=qualified"), 1)
}

func TestLatestIsFreshAndThenStale(t *testing.T) {
	registry := startOrders(t)
	cached, uncached := front(t, registry, with("--ttl", "1h")), front(t, registry, with("--ttl", "0"))
	strict := front(t, registry, with("--ttl", "0", "--max-stale", "1ns"))
	for _, sidecar := range []*harness.Sidecar{cached, uncached, strict} {
		sidecar.Get(latest).From(t, "upstream")
		sidecar.Get("/subjects").From(t, "upstream")
	}
	registry.Register("orders-value", harness.Order(t, 4))
	harness.Expect(t, "latest within the TTL", cached.Get(latest).From(t, "memory").Version().Version, 3)
	harness.Expect(t, "latest past the TTL", uncached.Get(latest).From(t, "upstream").Version().Version, 4)

	registry.Stop()
	stale := uncached.Get(latest).From(t, "stale")
	if stale.Version().Version != 4 || stale.Header.Get("Age") == "" {
		t.Errorf("the stale answer has Age %q: %s", stale.Header.Get("Age"), stale.Body)
	}
	harness.Expect(t, "the stale list", uncached.Get("/subjects").From(t, "stale").Body, `["orders-value"]`)
	uncached.Get(orders+"/versions").Refused(t, unavailable) // never made up from the versions held
	strict.Get(latest).Refused(t, unavailable)
}

func TestLatestNeverMovesBack(t *testing.T) {
	registry := startOrders(t)
	bundle := bundled(t, registry)
	registry.Register("orders-value", harness.Order(t, 4))
	untaught := front(t, registry, bundle)
	var taught [][]string
	for _, uri := range []string{orders + "/versions/4", "/schemas/ids/4?subject=orders-value", orders + "/versions"} {
		cache := with("--cache-dir", t.TempDir())
		sidecar := front(t, registry, bundle, cache)
		sidecar.Get(uri).From(t, "upstream")
		sidecar.Kill()
		taught = append(taught, cache)
	}
	registry.Stop()
	harness.Expect(t, "the bundle's latest", untaught.Get(latest).From(t, "stale").Version().Version, 3)
	harness.Expect(t, "the bundle's list", untaught.Get(orders+"/versions").From(t, "stale").Body, "[1,2,3]")
	for _, cache := range taught {
		front(t, registry, bundle, cache).Get(latest).Refused(t, unavailable)
	}
}

func TestSnapshotServesUntilTheRegistryDiffers(t *testing.T) {
	registry := startOrders(t)
	sidecar := front(t, registry, bundled(t, registry), with("--revalidate", "200ms"))
	harness.Expect(t, "the associations", sidecar.Get(association).From(t, "bundle").Body, "[]")
	registry.Associate("orders", "value", "orders-value")
	harness.Eventually(t, "the association shows", func() bool { return sidecar.Get(association).Body != "[]" })
	registry.Stop()
	harness.Contains(t, sidecar.Get(association).Body, "orders-value")
	// An invented empty list would send the topic to the wrong subject.
	sidecar.Get("/associations/resources/-/other?resourceType=topic&associationType=value").Refused(t, unavailable)
}

func TestServerWithNoRoutesIsAnOutage(t *testing.T) {
	registry := startOrders(t)
	sidecar := front(t, registry, bundled(t, registry), with("--ttl", "0", "--timeout", "500ms"))
	sidecar.Get(latest).From(t, "upstream")
	registry.Intercept(registrytest.Refuse(404))
	sidecar.Get("/associations/resources/-/other?resourceType=topic").Refused(t, unavailable)
	harness.Expect(t, "latest", sidecar.Get(latest).From(t, "stale").Version().Version, 3)
	harness.Expect(t, "schemacar_upstream_up", sidecar.Metric("schemacar_upstream_up"), 0)
}

func TestLatestDoesNotMoveBackWhenAnswersCross(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Old")
	sidecar := s.serve()
	// The first request waits before the registry sees it, and the second after.
	var calls atomic.Int32
	arrived, proceed := make(chan bool), []chan bool{make(chan bool), make(chan bool)}
	s.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		answer, n := httptest.NewRecorder(), int32(0)
		if strings.HasSuffix(r.URL.Path, "latest") {
			n = calls.Add(1)
		}
		if n == 1 {
			arrived <- true
			<-proceed[0]
		}
		if next.ServeHTTP(answer, r); n == 2 {
			arrived <- true
			<-proceed[1]
		}
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	})
	answers := make(chan harness.Response)
	for _, caller := range []string{"first", "second"} {
		go func() {
			response, _ := sidecar.Try(http.MethodGet, "/subjects/s/versions/latest", "", "Authorization", "Bearer "+caller)
			answers <- response
		}()
		<-arrived
	}
	s.add("s", "New")
	close(proceed[0])
	first := <-answers
	close(proceed[1])
	second := <-answers
	s.expect(first, "New")
	s.expect(second, "New")
	s.Stop()
	s.expect(sidecar.Get("/subjects/s/versions/latest"), "New")
}

func TestLatestDoesNotMoveBackInASharedFolder(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Old")
	folder := t.TempDir()
	one, other := s.serve("--cache-dir", folder), s.serve("--cache-dir", folder)
	const latest = "/subjects/s/versions/latest"
	s.expect(one.Get(latest+"?format=resolved"), "Old")
	s.add("s", "New")
	s.expect(other.Get(latest), "New")
	s.Stop()
	s.expect(one.Get(latest), "New")
	s.expect(one.Get(latest+"?format=resolved"), "New", "503")
}
