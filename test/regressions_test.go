package test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// Each test here is the shortest story of something that the fault simulation found.

// An incident is a registry, a bundle's place, and sidecars that never trust an earlier "latest".
type incident struct {
	*registrytest.Server
	t        *testing.T
	keys     harness.KeyPair
	bundle   string
	sequence int
	pulled   func(path string) // if set, sees each release before a sidecar does
}

func newIncident(t *testing.T) *incident {
	t.Parallel()
	return &incident{Server: registrytest.Start(t, registrytest.Options{}), t: t}
}

func enumOf(symbol string) string { return `{"type":"enum","name":"E","symbols":["` + symbol + `"]}` }

// add registers a schema for each symbol.
func (s *incident) add(subject string, symbols ...string) {
	for _, symbol := range symbols {
		s.Register(subject, schema.Definition{Text: enumOf(symbol)})
	}
}

func (s *incident) serve(args ...string) *harness.Sidecar {
	if s.bundle != "" {
		args = append(args, "--bundle", s.bundle, "--trust", s.keys.Public)
	}
	return harness.Serve(s.t, append(args, "--upstream", s.URL, "--ttl", "0s", "--negative-ttl", "0s", "--timeout", "1m")...)
}

// release pulls a bundle, and waits until the sidecar, if there is one yet, serves it.
func (s *incident) release(sidecar *harness.Sidecar, args ...string) {
	s.t.Helper()
	if s.sequence++; sidecar == nil {
		s.keys = harness.Keys(s.t)
	}
	pulled := harness.Pull(s.t, s.URL, s.keys, append(args, "--rate", "10000", "--sequence", fmt.Sprint(s.sequence))...)
	if sidecar == nil {
		s.bundle = pulled
		return
	}
	if s.pulled != nil {
		s.pulled(pulled)
	}
	if err := os.Rename(pulled, s.bundle); err != nil {
		s.t.Fatal(err)
	}
	harness.Eventually(s.t, "the release is served", func() bool {
		status := sidecar.AdminGet("/status").Body
		if refusal := gjson.Get(status, "sources.0.error").Str; refusal != "" {
			s.t.Fatalf("release %d is refused: %s", s.sequence, refusal)
		}
		return gjson.Get(status, "bundles.0.sequence").Int() == int64(s.sequence)
	})
}

// expect takes a symbol, or a status such as "404".
func (s *incident) expect(response harness.Response, want ...string) {
	s.t.Helper()
	for _, one := range want {
		if one == fmt.Sprint(response.Status) || gjson.Get(response.Body, "schema").Str == enumOf(one) {
			return
		}
	}
	s.t.Fatalf("got %d from %s: %s; want one of %q", response.Status, response.Source, response.Body, want)
}

func lookupOf(symbol string) string { return fmt.Sprintf(`{"schema":%q}`, enumOf(symbol)) }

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

func TestNamesakeInAnotherContextIsNotTheSubjectsVersion(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Own", "Second")
	s.add(":.eu:s", "Foreign")
	s.release(nil, "--subject", "s")
	sidecar := s.serve()
	s.expect(sidecar.Do(http.MethodDelete, "/subjects/s/versions/1", ""), "200")
	s.expect(sidecar.Get("/subjects/s/versions/1"), "Foreign")
	s.expect(sidecar.Post("/subjects/s", lookupOf("Own")), "404")
	s.expect(sidecar.Post("/subjects/s/versions", lookupOf("Own")), "Own")

	unbundled := harness.Serve(t, "--upstream", s.URL)
	s.add(":.eu:s", "Foreign2")
	s.Delete("s", 2, false)
	s.expect(unbundled.Get("/subjects/s/versions/2"), "Foreign2")
	s.expect(unbundled.Get("/subjects/s/versions/2?deleted=true"), "Second")
}

func TestDeleteLeavesTheNamesakeAlone(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Own")
	s.add(":.eu:s", "Foreign1", "Foreign2")
	s.release(nil, "--subject", ":.eu:s")
	sidecar := s.serve()
	s.expect(sidecar.Get("/subjects/s/versions/2"), "Foreign2")
	s.expect(sidecar.Do(http.MethodDelete, "/subjects/s", ""), "200")
	s.Stop()
	s.expect(sidecar.Get("/subjects/:.eu:s/versions/1"), "Foreign1")
}

func TestNamesakeDoesNotHideThatAVersionWasDeleted(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Own")
	s.add(":.eu:s", "Foreign")
	s.release(nil, "--subject", "s")
	sidecar := s.serve("--revalidate", "100ms")
	s.expect(sidecar.Post("/subjects/s", lookupOf("Own")), "Own")
	s.Delete("s", 1, false)
	harness.Eventually(t, "the delete is noticed", func() bool { return sidecar.Post("/subjects/s", lookupOf("Own")).Status == http.StatusNotFound })
}

func TestNamesakeKeepsNoDeletedVersionOutOfABundle(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Deleted", "Live")
	s.add(":.eu:s", "Foreign")
	s.Delete("s", 1, false)
	s.release(nil, "--subject", "s")
	s.Stop()
	sidecar := s.serve()
	s.expect(sidecar.Get("/schemas/ids/1?subject=s"), "Deleted")
	s.expect(sidecar.Get("/subjects/s/versions/1"), "503")
}

func TestHardDeleteIsNoticedAfterASoftOne(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Kept", "Doomed")
	s.release(nil)
	sidecar := s.serve("--revalidate", "100ms")
	s.expect(sidecar.Do(http.MethodDelete, "/subjects/s/versions/2", ""), "200")
	lookup := func() harness.Response { return sidecar.Post("/subjects/s?deleted=true", lookupOf("Doomed")) }
	s.expect(lookup(), "Doomed")
	s.Delete("s", 2, true)
	harness.Eventually(t, "the hard delete is noticed", func() bool { return lookup().Status == http.StatusNotFound })
}

func TestDeleteIsNoticedWhenOnlyALookupIsCached(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Kept", "Doomed")
	folder := t.TempDir()
	first := s.serve("--cache-dir", folder)
	s.expect(first.Post("/subjects/s", lookupOf("Doomed")), "Doomed")
	first.Stop()
	entries, _ := filepath.Glob(filepath.Join(folder, "entries", "*"))
	for _, path := range entries {
		if entry, _ := os.ReadFile(path); !strings.Contains(string(entry), "POST ") {
			os.Remove(path) // as eviction might
		}
	}
	s.Delete("s", 2, false)
	sidecar := s.serve("--cache-dir", folder, "--revalidate", "100ms")
	s.expect(sidecar.Post("/subjects/s", lookupOf("Doomed")), "Doomed")
	harness.Eventually(t, "the delete is noticed", func() bool { return sidecar.Post("/subjects/s", lookupOf("Doomed")).Status == http.StatusNotFound })
}

func TestOldListOfHoldersVouchesForNoNewSchema(t *testing.T) {
	s := newIncident(t)
	s.add(":.eu:before", "Old")
	sidecar := s.serve()
	s.expect(sidecar.Get("/schemas/ids/1/versions?subject=:.eu:"), "200")
	s.Reset()
	s.add(":.eu:after", "New")
	s.expect(sidecar.Get("/schemas/ids/1?subject=:.eu:"), "New")
	s.expect(sidecar.Get("/schemas/ids/1?subject=:.eu:before"), "404")
}

func TestDeleteHidesNoVersionThatIsBundledLater(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A")
	s.release(nil)
	sidecar := s.serve()
	s.expect(sidecar.Do(http.MethodDelete, "/subjects/s", ""), "200")
	s.add("s", "B")
	s.release(sidecar)
	s.Stop()
	s.expect(sidecar.Get("/subjects/s/versions/2"), "B")
	s.expect(sidecar.Get("/subjects/s/versions/1"), "503")
}

func TestSoftDeleteRevivesNothingThatWasPurged(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A", "Purged")
	sidecar := s.serve()
	s.expect(sidecar.Get("/subjects/s/versions/2"), "Purged")
	s.Delete("s", 2, false)
	s.expect(sidecar.Do(http.MethodDelete, "/subjects/s/versions/2?permanent=true", ""), "200")
	s.add("s", "Next")
	s.expect(sidecar.Do(http.MethodDelete, "/subjects/s/versions/2", ""), "200")
	s.expect(sidecar.Get("/subjects/s/versions/2?deleted=true"), "Next")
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
