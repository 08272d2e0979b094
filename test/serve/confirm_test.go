package serve_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

const unconfirmed = "schemacar_unconfirmed_total"

// admitting refuses every request but those with one token.
func admitting(token string) registrytest.Interceptor {
	return registrytest.RefuseIf(http.StatusUnauthorized, func(r *http.Request) bool { return r.Header.Get("Authorization") != token })
}

func TestSwappedIDsAreNeverServed(t *testing.T) {
	const token = "Bearer forwarded"
	for name, ask := range map[string]question{
		"by id":        {http.MethodGet, "/schemas/ids/1", ""},
		"with subject": {http.MethodGet, "/schemas/ids/1?subject=a", ""},
		"serialized":   {http.MethodGet, "/schemas/ids/1?format=serialized", ""},
		"by number":    {http.MethodGet, "/subjects/a/versions/1", ""},
		"pinned":       {http.MethodGet, "/subjects/a/versions/latest", ""},
		"lookup":       {http.MethodPost, "/subjects/a", lookupOf("A")},
		"registration": {http.MethodPost, "/subjects/a/versions", lookupOf("A")},
	} {
		t.Run(name, func(t *testing.T) {
			s := newIncident(t)
			s.add("a", "A")
			s.add("b", "B")
			s.release(nil, "--pin")
			s.Reset()
			s.add("b", "B")
			s.add("a", "A")
			s.Intercept(admitting(token))
			sidecar := front(t, s.Server, with("--bundle", s.bundle, "--trust", s.keys.Public))
			sidecar.Do(ask.method, ask.uri, ask.body, "Authorization", token).Refused(t, unavailable, "ambiguous")
			harness.Expect(t, "drift", sidecar.Metric("schemacar_drift") > 0, true)
		})
	}
}

func TestOneCallConfirmsAnAnswerForTheTTL(t *testing.T) {
	registry := startOrders(t)
	bundle := bundled(t, registry)
	registry.ForgetRequests()
	hold, release := held(t)
	registry.Intercept(only("/schemas/ids/1", hold))
	sidecar := front(t, registry, bundle, with("--ttl", "1h", "--confirm-wait", "5m", "--timeout", "5m"))
	var callers sync.WaitGroup
	for range 100 {
		callers.Go(func() {
			if got, err := sidecar.Try(http.MethodGet, "/schemas/ids/1", ""); err != nil || got.Source != "bundle" {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
	harness.Eventually(t, "all are waiting", func() bool { return sidecar.Metric("go_goroutines") > 100 })
	release()
	callers.Wait()
	sidecar.Get("/schemas/ids/1/schema").From(t, "bundle")
	harness.Expect(t, "calls", calls(registry, "GET /schemas/ids/1"), 1)
	harness.Expect(t, "unconfirmed answers", sidecar.Metric(unconfirmed), 0)
}

func TestNewProcessHasConfirmedNothing(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Old")
	flags := with("--cache-dir", t.TempDir(), "--ttl", "1h")
	first := front(t, s.Server, flags)
	s.expect(first.Get("/schemas/ids/1"), "Old")
	s.expect(first.Get("/subjects/s/versions/latest"), "Old")
	first.Stop()
	s.Reset()
	s.add("s", "New")
	second := front(t, s.Server, flags)
	s.expect(second.Get("/schemas/ids/1"), "New")
	s.expect(second.Get("/subjects/s/versions/latest"), "New")
}

func TestOutageEndsEveryConfirmation(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Old")
	sidecar := front(t, s.Server, with("--ttl", "1h"))
	for range 3 {
		s.expect(sidecar.Get("/schemas/ids/1"), "Old")
	}
	s.Stop()
	s.expect(sidecar.Get("/schemas/ids/2"), "503")
	s.expect(sidecar.Get("/schemas/ids/1"), "Old")
	s.expect(sidecar.Get("/schemas/ids/1"), "Old")
	harness.Expect(t, "unconfirmed answers", sidecar.Metric(unconfirmed, "reason", "down"), 2)
	s.Reset()
	s.add("s", "New")
	awaitRecovery(t, s.Server, sidecar)
	s.expect(sidecar.Get("/schemas/ids/1"), "New")
}

func TestOutageIsKnownBeforeTheApplicationAsks(t *testing.T) {
	registry := startOrders(t)
	bundle := bundled(t, registry)
	registry.Stop()
	sidecar := front(t, registry, bundle)
	harness.Eventually(t, "the outage is known", func() bool { return sidecar.Metric("schemacar_upstream_up") == 0 })
	harness.Expect(t, "readiness", sidecar.AdminGet("/readyz").Status, http.StatusOK)
}

// Any wait for the registry would outlast the test, but for the one that --confirm-wait ends.
func TestHangingRegistryCostsOneWait(t *testing.T) {
	registry := startOrders(t)
	bundle := bundled(t, registry)
	registry.Intercept(registrytest.Hang)
	sidecar := front(t, registry, bundle, with("--timeout", "1h", "--confirm-wait", "2s"))
	uris := []string{"/schemas/ids/1", "/schemas/ids/2", orders + "/versions/3", association, latest, "/subjects"}
	for _, uri := range uris {
		harness.Expect(t, uri, sidecar.Get(uri).Status, http.StatusOK)
	}
	sidecar.Post(orders+"/versions", harness.Body(harness.Order(t, 1))).From(t, "bundle")
	harness.Expect(t, "unconfirmed answers", sidecar.Metric(unconfirmed), float64(len(uris)+1))
	const took = "schemacar_request_duration_seconds"
	if slow := sidecar.Metric(took+"_count") - sidecar.Metric(took+"_bucket", "le", "1"); slow > 1 {
		t.Errorf("%v requests waited", slow)
	}
}

func TestConfirmationsYieldToAQuota(t *testing.T) {
	registry := startOrders(t)
	bundle := bundled(t, registry)
	registry.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		w.Header().Set("Retry-After", "600")
		registrytest.Refuse(42901)(w, r, next)
	})
	registry.ForgetRequests()
	sidecar := front(t, registry, bundle)
	for id := 1; id <= 3; id++ {
		sidecar.Get(fmt.Sprint("/schemas/ids/", id)).From(t, "bundle")
	}
	harness.Expect(t, "unconfirmed answers", sidecar.Metric(unconfirmed, "reason", "throttled"), 3)
	// The first request may be under way together with the check at the start, which asks for ID 3.
	for id, most := range map[int]int{1: 1, 2: 0, 3: 1} {
		if asked := registry.Count(fmt.Sprint("GET /schemas/ids/", id)); asked > most {
			t.Errorf("the registry was asked %d times for ID %d", asked, id)
		}
	}
}

func TestRefusalConcernsOneCallersCredentials(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Old")
	s.release(nil)
	s.Reset()
	s.add("s", "New")
	s.Intercept(admitting("Bearer good"))
	sidecar := front(t, s.Server, with("--bundle", s.bundle, "--trust", s.keys.Public))
	s.expect(sidecar.Get("/schemas/ids/1", "Authorization", "Bearer bad"), "Old")
	harness.Expect(t, "unconfirmed answers", sidecar.Metric(unconfirmed, "reason", "refused"), 1)
	harness.Expect(t, "the alarm", sidecar.Metric("schemacar_upstream_refusing"), 1)
	s.expect(sidecar.Get("/schemas/ids/1", "Authorization", "Bearer good"), "503")
	harness.Expect(t, "the alarm", sidecar.Metric("schemacar_upstream_refusing"), 0)
}

func TestNoWaitAnswersFirstAndConfirmsBehind(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Old", "Other")
	s.release(nil)
	s.Reset()
	s.add("s", "New", "Other")
	hold, release := held(t)
	s.Intercept(hold)
	sidecar := s.serve("--confirm-wait", "0")
	s.expect(sidecar.Get("/schemas/ids/1"), "Old")
	harness.Expect(t, "unconfirmed answers", sidecar.Metric(unconfirmed, "reason", "not_awaited"), 1)
	release()
	harness.Eventually(t, "drift is raised", func() bool { return sidecar.Metric("schemacar_drift") == 1 })
}

func TestAfterARebindOnlyWhatWasConfirmedSinceOutlastsAnOutage(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A", "B", "Lost")
	s.release(nil)
	s.Reset()
	s.add("s", "A", "B", "Reused")
	folder := t.TempDir()
	sidecar := s.serve("--cache-dir", folder)
	s.expect(sidecar.Get("/schemas/ids/3"), "503")
	s.expect(sidecar.Get("/schemas/ids/1"), "A")
	s.Stop()
	sidecar.Stop()
	sidecar = s.serve("--cache-dir", folder)
	s.expect(sidecar.Get("/schemas/ids/1"), "A")
	s.expect(sidecar.Post("/subjects/s", lookupOf("A")), "503") // the ID may now be another version's
	sidecar.Get("/schemas/ids/2").Refused(t, unavailable, "rebuilt")
}

func TestRestartPutsOffNoCheck(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Old", "Kept")
	s.release(nil)
	folder := t.TempDir()
	first := s.serve("--cache-dir", folder)
	s.expect(first.Get("/schemas/ids/1"), "Old")
	first.Stop()
	s.Reset()
	s.add("s", "New", "Kept")
	second := s.serve("--cache-dir", folder, "--revalidate", "1000h")
	harness.Eventually(t, "drift is raised with no request", func() bool { return second.Metric("schemacar_drift") == 1 })
}

func TestAliasThatOthersMove(t *testing.T) {
	for name, bundle := range map[string][]string{"cached": nil, "bundled": {}, "pinned": {"--pin", "--subject", "alias", "--subject", "a"}} {
		t.Run(name, func(t *testing.T) {
			s := newIncident(t)
			s.add("a", "A")
			s.add("b", "B")
			s.SetConfig("alias", `{"alias":"a"}`)
			if bundle != nil {
				s.release(nil, bundle...)
			}
			sidecar := s.serve()
			const one, newest = "/subjects/alias/versions/1", "/subjects/alias/versions/latest"
			s.expect(sidecar.Get(one), "A")
			s.expect(sidecar.Get(newest), "A")
			s.SetConfig("alias", `{"alias":"b"}`)
			s.expect(sidecar.Get(newest), "B")
			s.Stop()
			s.expect(sidecar.Get(one), "B", "503")
			s.expect(sidecar.Post("/subjects/alias", lookupOf("A")), "503")
			s.expect(sidecar.Get("/subjects/a/versions/1"), "A")
			awaitRecovery(t, s.Server, sidecar)
			s.expect(sidecar.Get(one), "B")
		})
	}
}

func TestRulesThatOthersAddReachTheFirstRegistration(t *testing.T) {
	registry := startOrders(t)
	bundle := bundled(t, registry)
	registry.SetConfig("orders-value", `{"overrideRuleSet":{"domainRules":[{"name":"pii","kind":"TRANSFORM","type":"ENCRYPT"}]}}`)
	got := front(t, registry, bundle).Post(orders+"/versions", harness.Body(harness.Order(t, 3))).From(t, "upstream")
	harness.Expect(t, "the ID", got.Version().ID, 4)
}

func TestConfirmingARegistrationWritesNothing(t *testing.T) {
	registry := startOrders(t)
	sidecar := front(t, registry, bundled(t, registry))
	sidecar.Post(orders+"/versions", harness.Body(harness.Order(t, 2))).From(t, "bundle")
	harness.Expect(t, "lookups", calls(registry, "POST "+orders), 1)
	harness.Expect(t, "registrations", registry.Count("POST "+orders+"/versions"), 0)
}

func TestIDThatMovesToAnotherContext(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Kept", "Own")
	s.add("other", "Last")
	s.add(":.eu:s", "First", "Foreign")
	s.release(nil)
	sidecar := s.serve()
	const uri = "/schemas/ids/2?subject=s"
	s.expect(sidecar.Get(uri), "Own")
	s.Delete("s", 2, true)
	s.expect(sidecar.Get(uri), "Foreign")
	s.expect(sidecar.Get("/schemas/ids/2"), "Own")
	s.Stop()
	s.expect(sidecar.Get(uri), "Foreign")
}

func TestLaggingNodeIsNotBelievedUnderAnotherName(t *testing.T) {
	s := newIncident(t)
	lagging := registrytest.Start(t, registrytest.Options{})
	s.add("s", "Old", "New")
	lagging.Register("s", schema.Definition{Text: enumOf("Old")})
	for _, node := range []*registrytest.Server{s.Server, lagging} {
		node.SetConfig("alias", `{"alias":"s"}`)
	}
	s.release(nil, "--registry", "r", "--subject", "s")
	sidecar := harness.Serve(t, "--upstream", lagging.URL+","+s.URL, "--registry", "r", "--bundle", s.bundle, "--trust", s.keys.Public)
	s.expect(sidecar.Get("/subjects/alias/versions/latest"), "New")
}

func TestLaggingNodeIsNotBelieved(t *testing.T) {
	s := newIncident(t)
	lagging := registrytest.Start(t, registrytest.Options{})
	s.add("s", "Old", "New")
	lagging.Register("s", schema.Definition{Text: enumOf("Old")})
	s.release(nil, "--registry", "r")
	sidecar := harness.Serve(t, "--upstream", s.URL+","+lagging.URL, "--registry", "r", "--bundle", s.bundle, "--trust", s.keys.Public, "--ttl", "0s")
	var once sync.Once
	s.Intercept(only("/schemas/ids/1", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		once.Do(func() {
			next = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { registrytest.Refuse(503)(w, r, nil) })
		})
		next.ServeHTTP(w, r)
	}))
	s.expect(sidecar.Get("/schemas/ids/1"), "Old")
	s.expect(sidecar.Get("/subjects/s/versions/latest"), "New")
	s.expect(sidecar.Get("/subjects/s/versions/2"), "New")
	s.Stop()
	lagging.Stop()
	s.expect(sidecar.Get("/subjects/s/versions/2"), "New")
}

// rebuilt returns a registry in which the bundled ID 1 has become another schema, of some size.
func rebuilt(t *testing.T, size int) *incident {
	s := newIncident(t)
	for _, symbol := range []string{"Old", "New"} {
		s.Reset()
		s.Register("s", padded(symbol, size))
		s.add("other", "Kept")
		if symbol == "Old" {
			s.release(nil)
		}
	}
	return s
}

func padded(symbol string, size int) schema.Definition {
	return schema.Definition{Text: strings.Replace(enumOf(symbol), "{", `{"doc":"`+strings.Repeat("x", size)+`",`, 1)}
}

func TestAnswerIsConfirmedOnceItsRouteWorksAgain(t *testing.T) {
	s := rebuilt(t, 1)
	s.Intercept(only("/schemas/ids/1", registrytest.Refuse(50001)))
	sidecar := front(t, s.Server, with("--bundle", s.bundle, "--trust", s.keys.Public, "--confirm-wait", "1m", "--timeout", "1m"))
	sidecar.Get("/schemas/ids/1").From(t, "bundle")
	s.Intercept(nil)
	s.expect(sidecar.Get("/schemas/ids/1"), "503")
}

func TestConfirmingResumesBehindAGatewayThatLetsNoProbeThrough(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A")
	s.release(nil)
	s.Intercept(lacking(http.StatusNotFound, "/schemas/types", "/subjects"))
	s.Stop()
	sidecar := s.serve()
	s.expect(sidecar.Get("/schemas/ids/2"), "503")
	s.Resume()
	harness.Eventually(t, "the recovery is found", func() bool {
		s.expect(sidecar.Get("/schemas/ids/1"), "A")
		return sidecar.Metric("schemacar_upstream_up") == 1
	})
}

func TestOurOwnWaitForMemoryIsNoSlowRegistry(t *testing.T) {
	s := rebuilt(t, 100_000)
	s.Import(schema.Version{Subject: "huge", Definition: padded("Huge", 12<<20)})
	sidecar := s.serve("--confirm-wait", "200ms")
	for _, uri := range []string{"/schemas/ids/3", "/subjects/huge/versions/1"} { // two answers that nobody reads to the end
		conn := harness.Must(net.Dial("tcp", strings.TrimPrefix(sidecar.URL, "http://")))
		fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", uri)
		harness.Must(conn.Read(make([]byte, 1)))
		defer time.AfterFunc(3*time.Second, func() { conn.Close() }).Stop()
	}
	s.expect(sidecar.Get("/schemas/ids/1"), "503")
}

func TestAnswerThatCameInTimeIsNotOverruledByWhatItRaises(t *testing.T) {
	s := newIncident(t)
	fillThree(s, 3)
	s.release(nil)
	s.Delete("C", 0, true)
	s.Intercept(only("/subjects", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		time.Sleep(3 * time.Second)
		next.ServeHTTP(w, r)
	}))
	s.expect(s.serve("--confirm-wait", "2s").Get("/subjects/C/versions/1"), "404")
}

// With this --timeout, a call that kept its memory would keep the later requests out.
func TestLongSchemasCostNoMoreWaitsForAHangingRegistry(t *testing.T) {
	s := newIncident(t)
	flags := with("--cache-dir", t.TempDir(), "--timeout", "1h")
	first := front(t, s.Server, flags)
	for id := 1; id <= 4; id++ {
		s.Register(fmt.Sprint(id), padded(fmt.Sprint("S", id), 100_000))
		first.Get(fmt.Sprint("/subjects/", id, "/versions/1")).From(t, "upstream")
	}
	first.Stop()
	s.Intercept(registrytest.Hang)
	second := front(t, s.Server, flags)
	for id := 1; id <= 4; id++ {
		second.Get(fmt.Sprint("/subjects/", id, "/versions/1")).From(t, "disk")
		chunked := io.MultiReader(strings.NewReader(harness.Body(padded(fmt.Sprint("S", id), 100_000))))
		response, err := http.Post(fmt.Sprint(second.URL, "/subjects/", id), "application/json", chunked)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		harness.Expect(t, "the lookup's status", response.StatusCode, http.StatusOK)
	}
}
