package serve_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
)

func TestRebuiltRegistryMakesAnIDAmbiguous(t *testing.T) {
	registry := startOrders(t)
	keys := harness.Keys(t)
	file := harness.Pull(t, registry.URL, keys, "--pin")
	flags := with("--bundle", file, "--trust", keys.Public, "--cache-dir", t.TempDir(), "--revalidate", "200ms")
	sidecar := front(t, registry, flags)
	guid := sidecar.Get("/schemas/ids/3").From(t, "bundle").Version().GUID
	harness.Run(t, "bundle", "verify", file, "--trust", keys.Public, "--upstream", registry.URL).Exits(t, 0, "agrees")

	registry.Reset()
	registry.Register("orders-value", harness.Order(t, 1))
	registry.Register("orders-value", harness.Order(t, 2))
	other := registry.Register("other-value", harness.Record("Other"))
	harness.Run(t, "bundle", "verify", file, "--trust", keys.Public, "--upstream", registry.URL).Exits(t, 1, "drift: orders-value version 3 (id 3)")
	harness.Eventually(t, "drift is raised", func() bool { return sidecar.Metric("schemacar_drift") == 1 })
	expectAmbiguous := func() {
		for _, uri := range []string{"/schemas/ids/3", "/schemas/ids/3/schema", "/schemas/ids/3/versions", "/schemas/guids/" + guid, latest, "/subjects/other-value/versions/1"} {
			sidecar.Get(uri).Refused(t, unavailable)
		}
		sidecar.Get("/schemas/ids/3").Refused(t, unavailable, "ambiguous")
		sidecar.Post("/subjects/other-value", harness.Body(other.Definition)).Refused(t, unavailable)
		sidecar.Get("/schemas/ids/2").From(t, "bundle")
		harness.Expect(t, "the ID in /status", sidecar.Status().Drift[0].ID, "3")
	}
	expectAmbiguous()
	sidecar.Kill()
	registry.Stop()
	sidecar = front(t, registry, flags)
	expectAmbiguous()

	awaitRecovery(t, registry, sidecar)
	harness.WriteFile(t, file, harness.ReadFile(t, harness.Pull(t, registry.URL, keys)))
	sidecar.AwaitLog("rebinds id 3")
	sidecar.Get("/schemas/ids/3").Refused(t, unavailable)
	harness.WriteFile(t, file, harness.ReadFile(t, harness.Pull(t, registry.URL, keys, "--supersede")))
	harness.Eventually(t, "drift is cleared", func() bool { return sidecar.Metric("schemacar_drift") == 0 })
	harness.Expect(t, "the schema", sidecar.Get("/schemas/ids/3").From(t, "bundle").Version().Text, other.Text)
}

func TestDriftIsFoundWithNoRequestAndEndsWhenTheyAgree(t *testing.T) {
	registry := startOrders(t)
	bundle := bundled(t, registry)
	registry.Reset()
	for _, name := range []string{"A", "B", "C"} {
		registry.Register(name, harness.Record(name))
	}
	sidecar := front(t, registry, bundle, with("--revalidate", "500ms"))
	harness.Eventually(t, "drift is raised", func() bool { return sidecar.Metric("schemacar_drift") == 1 })
	registry.Reset()
	for version := 1; version <= 3; version++ {
		registry.Register("orders-value", harness.Order(t, version))
	}
	harness.Eventually(t, "drift is cleared", func() bool { return sidecar.Metric("schemacar_drift") == 0 })
}

func TestOnlyARealOutageIsFollowedByAComparison(t *testing.T) {
	for name, test := range map[string]struct {
		code     int
		compared bool
	}{"429": {42901, false}, "500": {50001, true}} {
		t.Run(name, func(t *testing.T) {
			registry := startOrders(t)
			sidecar := front(t, registry, with("--revalidate", "1000h"))
			sidecar.Get("/schemas/ids/1").From(t, "upstream")
			registry.Intercept(registrytest.Refuse(test.code))
			sidecar.Get("/schemas/ids/2").Refused(t, unavailable)
			registry.Intercept(nil)
			sidecar.AwaitLog("the registry answers again")
			compared := func() bool { return calls(registry, "GET /schemas/ids/1") > 1 }
			if test.compared {
				harness.Eventually(t, "the ID is compared", compared)
				return
			}
			time.Sleep(5 * time.Second) // the comparison would come within four
			harness.Expect(t, "a comparison", compared(), false)
		})
	}
}

func TestEmptyRegistryCostsNoCachedSchema(t *testing.T) {
	registry := startOrders(t)
	sidecar := front(t, registry, with("--revalidate", "100ms"))
	uris := []string{"/schemas/ids/1", orders + "/versions/2"}
	for _, uri := range uris {
		sidecar.Get(uri).From(t, "upstream")
	}
	registry.Reset()
	registry.ForgetRequests()
	harness.Eventually(t, "both were revalidated twice", func() bool { return calls(registry, "GET "+uris[0]) > 1 && calls(registry, "GET "+uris[1]) > 1 })
	for _, uri := range append(uris, "/schemas/ids/2") {
		harness.Expect(t, uri, sidecar.Get(uri).Status, http.StatusOK)
	}

	other := registry.Register("other-value", harness.Record("Other"))
	harness.Eventually(t, "the entry gives way to other content", func() bool { return sidecar.Get(uris[0]).Version().Text == other.Text })
}

// The registry gives a schema a new ID when it comes back after a hard delete.
func TestBundledSchemaIsFoundBesideItsCachedPast(t *testing.T) {
	registry := startOrders(t)
	cache, order := with("--cache-dir", t.TempDir()), harness.Order(t, 2)
	before := front(t, registry, cache)
	before.Get(orders+"/versions/2").From(t, "upstream")
	before.Stop()

	registry.Delete("orders-value", 2, false)
	registry.Delete("orders-value", 2, true)
	harness.Expect(t, "the new ID", registry.Register("orders-value", order).ID, 4)
	bundle := bundled(t, registry)
	registry.Stop()
	order.Text += "// respelled"
	harness.Expect(t, "the ID found", front(t, registry, cache, bundle).Post(orders, harness.Body(order)).From(t, "bundle").Version().ID, 4)
}

func TestBundleThatHasAReusedNumberIsNotOverruledByIt(t *testing.T) {
	registry, dir := startOrders(t), t.TempDir()
	before := front(t, registry, with("--cache-dir", dir))
	before.Get(orders+"/versions/3").From(t, "upstream")
	old := bundled(t, registry)
	registry.Delete("orders-value", 3, false)
	registry.Delete("orders-value", 3, true)
	harness.Expect(t, "the number", registry.Register("orders-value", harness.Order(t, 4)).Version, 3)
	current := bundled(t, registry)
	harness.Expect(t, "the ID that is seen after the pull", before.Get(latest).Version().ID, 4)
	before.Stop()

	registry.Stop()
	if err := os.RemoveAll(filepath.Join(dir, "entries")); err != nil {
		t.Fatal(err)
	}
	front(t, registry, old, with("--cache-dir", dir)).Get(orders+"/versions/3").Refused(t, unavailable)
	harness.Expect(t, "the ID", front(t, registry, current, with("--cache-dir", dir)).Get(orders+"/versions/3").From(t, "bundle").Version().ID, 4)
}

func TestSupersedingReleaseEndsEarlierDrift(t *testing.T) {
	s := newIncident(t)
	s.add("s", "First")
	s.release(nil)
	sidecar := s.serve("--header", "From: sidecar")
	s.Reset()
	s.add("s", "Second")
	s.expect(sidecar.Get("/subjects/s/versions/latest"), "503")
	s.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("From") == "sidecar" { // so that only the release can end the drift
			registrytest.Hang(w, r, next)
			return
		}
		next.ServeHTTP(w, r)
	})
	s.Reset()
	s.add("s", "Third")
	s.release(sidecar, "--supersede")
	s.Stop()
	s.expect(sidecar.Get("/schemas/ids/1"), "Third")
}

func TestAnAnswerDoesNotOutliveItsRelease(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Old")
	s.release(nil, "--pin")
	sidecar := s.serve("--header", "From: application", "--confirm-wait", "1m", "--timeout", "1m")
	s.Reset()
	s.add("s", "New")
	var hold sync.Once
	asked, released := make(chan struct{}), make(chan struct{})
	s.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("From") == "application" && r.URL.Path == "/schemas/ids/1" {
			hold.Do(func() { close(asked) })
			select {
			case <-released:
			case <-r.Context().Done():
			}
		}
		next.ServeHTTP(w, r)
	})
	answer := make(chan harness.Response, 1)
	go func() { answer <- sidecar.Get("/subjects/s/versions/latest") }()
	<-asked
	s.release(sidecar, "--pin", "--supersede")
	close(released)
	s.expect(<-answer, "New")
}

func TestIDThatASupersedingReleaseDropsMayBeUsedAgain(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A", "B")
	s.release(nil)
	sidecar := s.serve()
	s.Reset()
	s.add("s", "C")
	s.release(sidecar, "--supersede")
	s.add("s", "D")
	s.release(sidecar)
	s.expect(sidecar.Get("/schemas/ids/2"), "D")
}

func TestSupersededCopyIsNotRestoredAfterAFullDisk(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Old")
	s.release(nil)
	folder := t.TempDir()
	sidecar := s.serve("--cache-dir", folder)
	s.pulled = func(path string) { // a folder in the copy's place makes its write fail
		file, _ := os.ReadFile(path)
		copies, _ := filepath.Glob(filepath.Join(folder, "bundles", "*"))
		if err := os.Mkdir(filepath.Join(copies[0], fmt.Sprintf("%x.tar.gz", sha256.Sum256(file))), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	s.Reset()
	s.add("s", "New")
	s.release(sidecar, "--supersede")
	s.release(sidecar)
	sidecar.Kill()
	s.Stop()
	s.expect(s.serve("--cache-dir", folder).Get("/schemas/ids/1"), "New")
}

func TestIntrudersSchemaDoesNotOutlastTheDrift(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Released")
	s.release(nil)
	s.Reset()
	s.add("s", "Intruder")
	sidecar := front(t, s.Server, with("--bundle", s.bundle, "--trust", s.keys.Public))
	const hinted = "/schemas/ids/1?subject=s"
	s.expect(sidecar.Get(hinted), "503")
	s.Reset()
	s.add("s", "Released")
	s.expect(sidecar.Get(hinted), "Released")
	harness.Expect(t, "drift", sidecar.Metric("schemacar_drift"), 0)
	s.Stop()
	s.expect(sidecar.Get("/schemas/ids/2"), "503")
	s.expect(sidecar.Get(hinted), "Released")
}

func TestAGUIDVouchesForNoIDAfterARebuild(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A", "B", "C")
	s.release(nil)
	sidecar := s.serve()
	guid := sidecar.Get("/schemas/ids/1").Version().GUID
	s.Reset()
	s.add("s", "B", "A", "C")
	s.expect(sidecar.Get("/schemas/ids/2"), "503")
	s.expect(sidecar.Get("/schemas/guids/"+guid), "A", "503")
	s.Stop()
	s.expect(sidecar.Get("/schemas/ids/1"), "503")
}

func TestAnIDVouchesForNoSubjectThatMayLeadElsewhereAfterARebuild(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Kept", "Old")
	s.add(":.eu:other", "Other")
	s.release(nil)
	sidecar := s.serve()
	s.Reset()
	s.add("moved", "Kept", "New")
	s.add(":.eu:s", "European")
	s.expect(sidecar.Get("/schemas/ids/2"), "503")
	s.expect(sidecar.Get("/schemas/ids/1"), "Kept")
	s.Stop()
	s.expect(sidecar.Get("/schemas/ids/1"), "Kept")
	s.expect(sidecar.Get("/schemas/ids/1?subject=s"), "503")
}
