package serve_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// held is an interceptor that keeps requests waiting until it is released.
func held(t *testing.T) (hold registrytest.Interceptor, release func()) {
	gate := make(chan struct{})
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	return func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		<-gate
		next.ServeHTTP(w, req)
	}, release
}

func TestThousandMissesMakeOneCall(t *testing.T) {
	registry := startOrders(t)
	hold, release := held(t)
	registry.Intercept(hold)
	sidecar := front(t, registry, with("--timeout", "5m"))
	var callers sync.WaitGroup
	for range 1000 {
		callers.Go(func() {
			if got, err := sidecar.Try(http.MethodGet, "/schemas/ids/2", ""); err != nil || !strings.Contains(got.Body, "currency") {
				t.Errorf("got %q, %v", got.Body, err)
			}
		})
	}
	harness.Eventually(t, "as many are waiting as are served at a time", func() bool { return sidecar.Metric("go_goroutines") > 512 })
	release()
	callers.Wait()
	harness.Expect(t, "the number of calls", calls(registry, "GET /schemas/ids/2"), 1)
}

func TestTwoFailuresAreRetried(t *testing.T) {
	registry := startOrders(t)
	var seen atomic.Int32
	registry.Intercept(only("/schemas/ids/1", func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if seen.Add(1) <= 2 {
			http.Error(w, "<html>busy</html>", http.StatusServiceUnavailable)
		} else {
			next.ServeHTTP(w, req)
		}
	}))
	sidecar := front(t, registry, with("--timeout", "1m"))
	sidecar.Get("/schemas/ids/1").From(t, "upstream")
	harness.Expect(t, "retries", sidecar.Metric("schemacar_upstream_retries_total"), 2)
}

func TestSilentRegistry(t *testing.T) {
	registry := startOrders(t)
	bundle := bundled(t, registry, "--pin")
	registry.Intercept(registrytest.Hang)
	front(t, registry, bundle, with("--timeout", "200ms")).Get("/schemas/ids/9").Refused(t, unavailable, "no answer in time")

	// This miss outlasts the test, so whatever waited for it would never answer.
	patient := front(t, registry, bundle, with("--timeout", "1h"))
	go func() { _, _ = patient.Try(http.MethodGet, "/schemas/ids/10", "") }()
	harness.Eventually(t, "the miss is upstream", func() bool { return registry.Count("GET /schemas/ids/10") > 0 })
	for _, uri := range []string{"/schemas/ids/1", orders + "/versions/2", orders + "/versions/latest", association, "/schemas/ids/1/versions"} {
		patient.Get(uri).From(t, "bundle")
	}
	patient.Post(orders+"/versions", harness.Body(harness.Order(t, 3))).From(t, "bundle")
}

func TestNonsenseIsAnOutage(t *testing.T) {
	registry := startOrders(t)
	for name, answer := range map[string]struct {
		status int
		body   string
	}{
		"HTML":            {200, "<html>sign in</html>"},
		"cut-off JSON":    {200, `{"subject":"orders-value","version":2,"id":2,"schema":"syn`},
		"no schema":       {200, `{"subject":"orders-value","version":2,"id":2}`},
		"another version": {200, `{"subject":"orders-value","version":3,"id":3,"schema":"\"int\""}`},
		"a gateway's 404": {404, "default backend - 404"},
		"no such route":   {404, `{"error_code":404,"message":"HTTP 404 Not Found"}`},
		"429":             {429, `{"error_code":42901,"message":"slow down"}`},
	} {
		t.Run(name, func(t *testing.T) {
			registry.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
				w.WriteHeader(answer.status)
				fmt.Fprint(w, answer.body)
			})
			sidecar := front(t, registry, with("--timeout", "500ms"))
			sidecar.Get(orders+"/versions/2").Refused(t, unavailable)
			registry.Intercept(nil)
			harness.Eventually(t, "the right answer comes", func() bool { return sidecar.Get(orders+"/versions/2").Version().ID == 2 })
		})
	}
}

func TestRefusalsAreNeitherRetriedNorCached(t *testing.T) {
	registry := startOrders(t)
	sidecar := front(t, registry)
	codes := []int{401, 40301, 40901, 42201}
	for _, code := range codes {
		registry.Intercept(registrytest.Refuse(code))
		sidecar.Get("/schemas/ids/1").Refused(t, code)
	}
	harness.Expect(t, "the number of calls", calls(registry, "GET /schemas/ids/1"), len(codes))
	registry.Intercept(nil)
	sidecar.Get("/schemas/ids/1").From(t, "upstream")
}

func TestNotFoundIsRememberedForAWhile(t *testing.T) {
	registry := startOrders(t)
	long, short := front(t, registry, with("--negative-ttl", "1h")), front(t, registry, with("--negative-ttl", "50ms"))
	for range 3 {
		long.Get("/schemas/ids/4").Refused(t, schema.CodeSchemaNotFound)
	}
	harness.Expect(t, "the number of calls", calls(registry, "GET /schemas/ids/4"), 1)
	short.Get("/schemas/ids/4").Refused(t, schema.CodeSchemaNotFound)

	long.Post("/subjects/new-value/versions", harness.Body(harness.Record("New"))).From(t, "upstream")
	harness.Expect(t, "the status after a write", long.Get("/schemas/ids/4").Status, http.StatusOK)
	harness.Eventually(t, "the 404 is forgotten", func() bool { return short.Get("/schemas/ids/4").Status == http.StatusOK })
}

func TestSecondURLTakesOver(t *testing.T) {
	registry := startOrders(t)
	dead := registrytest.Start(t, registrytest.Options{})
	dead.Stop()
	harness.Serve(t, "--upstream", dead.URL, "--upstream", registry.URL).Get("/schemas/ids/1").From(t, "upstream")
}

func TestUnknownRoutesPassThrough(t *testing.T) {
	registry := startOrders(t)
	registry.Intercept(func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
		body, _ := io.ReadAll(req.Body)
		w.Header().Set("X-Answer", "kept")
		w.WriteHeader(http.StatusAccepted)
		fmt.Fprintf(w, "%q", strings.Join([]string{req.Method, req.RequestURI, req.Header.Get("X-Question"), req.Header.Get("Authorization"), string(body)}, " "))
	})
	sidecar := front(t, registry)
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete, http.MethodPatch} {
		got := sidecar.Do(method, "/dek-registry/v1/a%2Fb?x=1&x=%20", "[1]", "X-Question", "kept", "Authorization", "Bearer t")
		harness.Expect(t, "the echo", got.Body, `"`+method+` /dek-registry/v1/a%2Fb?x=1&x=%20 kept Bearer t [1]"`)
		harness.Expect(t, "the status and header", fmt.Sprint(got.Status, got.Header.Get("X-Answer")), "202kept")
	}
}

func TestAnotherLogicalRegistrySharesNothing(t *testing.T) {
	registry := startOrders(t)
	sidecar := front(t, registry, bundled(t, registry))
	registry.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.Header.Get("Target-Sr-Cluster") == "" {
			next.ServeHTTP(w, req)
		} else {
			fmt.Fprint(w, `{"schema":"\"int\""}`)
		}
	})
	for range 2 {
		sidecar.Get("/schemas/ids/1").From(t, "bundle")
		for _, uri := range []string{"/schemas/ids/1", "/schemas/ids/9"} {
			harness.Expect(t, uri, sidecar.Get(uri, "Target-Sr-Cluster", "lsrc-2").From(t, "upstream").Version().Text, `"int"`)
		}
		sidecar.Get("/schemas/ids/9").Refused(t, schema.CodeSchemaNotFound)
	}
}

func TestShutdownFinishesRequestsInFlight(t *testing.T) {
	registry := startOrders(t)
	hold, release := held(t)
	registry.Intercept(hold)
	sidecar := front(t, registry, with("--timeout", "5m"))
	answered := make(chan harness.Response)
	go func() {
		got, _ := sidecar.Try(http.MethodGet, "/schemas/ids/1", "")
		answered <- got
	}()
	harness.Eventually(t, "the miss is upstream", func() bool { return registry.Count("GET /schemas/ids/1") > 0 })
	sidecar.Signal(syscall.SIGTERM)
	sidecar.AwaitLog("stopping")
	harness.Expect(t, "readiness", sidecar.AdminGet("/readyz").Status, http.StatusServiceUnavailable)
	release()
	(<-answered).From(t, "upstream")
	harness.Expect(t, "the exit status", sidecar.Wait(), 0)
}
