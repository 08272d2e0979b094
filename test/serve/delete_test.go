package serve_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/testing/registrytest"

	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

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
	s.Stop()
	sidecar := s.serve("--cache-dir", folder)
	s.expect(sidecar.Post("/subjects/s", lookupOf("Doomed")), "Doomed")
	awaitRecovery(t, s.Server, sidecar)
	s.expect(sidecar.Post("/subjects/s", lookupOf("Doomed")), "404")
	s.Stop()
	s.expect(sidecar.Post("/subjects/s", lookupOf("Doomed")), "503")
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

func TestAnotherPodsHardDeleteIsSeenAtOnce(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Kept", "Doomed")
	s.release(nil)
	s.Delete("s", 2, true)
	sidecar := s.serve()
	s.expect(sidecar.Post("/subjects/s", lookupOf("Doomed")), "404")
	s.Stop()
	s.expect(sidecar.Get("/subjects/s/versions/2"), "503")
	s.expect(sidecar.Post("/subjects/s/versions", lookupOf("Doomed")), "503")
	s.expect(sidecar.Get("/schemas/ids/2"), "Doomed")
}

// skew signs the release again, as made by a clock that is off.
func (s *incident) skew(path string, by time.Duration) {
	b := harness.Must(bundle.Open(strings.NewReader(harness.ReadFile(s.t, path)), bundle.Policy{Trust: harness.Must(bundle.ReadTrust(s.keys.Public)), MaxSize: 1 << 20}))
	b.Observed = b.Observed.Add(by)
	b = harness.Must(bundle.New(b.Header, b.Content))
	if err := errors.Join(b.Sign(harness.Must(bundle.ReadSigner(s.keys.Private))), b.WriteFile(path)); err != nil {
		s.t.Fatal(err)
	}
}

func TestBundleFromAFastClockOverrulesNoDelete(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Kept", "Doomed")
	s.release(nil)
	s.skew(s.bundle, 5*time.Minute)
	late := harness.Pull(t, s.URL, s.keys, "--sequence", "2")
	s.skew(late, 5*time.Minute)
	folder := t.TempDir()
	sidecar := s.serve("--cache-dir", folder)
	s.expect(sidecar.Do(http.MethodDelete, "/subjects/s/versions/2", ""), "200")
	s.Stop()
	s.expect(sidecar.Get("/subjects/s/versions/2"), "503")
	sidecar.Kill()
	s.bundle = late // it was made before the delete, and arrives after
	sidecar = s.serve("--cache-dir", folder)
	s.expect(sidecar.Get("/subjects/s/versions/2"), "503")
	s.expect(sidecar.Get("/subjects/s/versions/latest"), "503")
}

func TestDeleteWhoseAnswerIsLostCountsUntilTheRegistrySaysOtherwise(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Kept", "Doomed")
	s.release(nil)
	sidecar := s.serve()
	s.Intercept(registrytest.RefuseIf(http.StatusGatewayTimeout, func(r *http.Request) bool { return r.Method == http.MethodDelete }))
	s.expect(sidecar.Do(http.MethodDelete, "/subjects/s/versions/2", ""), "503")
	s.Stop()
	s.expect(sidecar.Get("/subjects/s/versions/2"), "503")
	s.expect(sidecar.Do(http.MethodDelete, "/subjects/s/versions/1", ""), "503") // which never left
	s.expect(sidecar.Get("/subjects/s/versions/1"), "Kept")
	awaitRecovery(t, s.Server, sidecar)
	s.expect(sidecar.Get("/subjects/s/versions/2"), "Doomed")
	s.Stop()
	s.expect(sidecar.Get("/subjects/s/versions/2").From(t, "bundle"), "Doomed")
}

func TestThousandsOfDeletesReviveNothing(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Kept", "Doomed")
	s.release(nil)
	sidecar := s.serve()
	s.expect(sidecar.Do(http.MethodDelete, "/subjects/s/versions/2", ""), "200")
	s.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, "[1]") })
	for i := range 2500 {
		sidecar.Do(http.MethodDelete, fmt.Sprint("/subjects/other-", i, "?permanent=true"), "").From(t, "upstream")
	}
	s.Stop()
	s.expect(sidecar.Get("/subjects/s/versions/2"), "503")
	s.expect(sidecar.Get("/subjects/s/versions/1"), "Kept")
}

func TestSoftDeletedVersionStaysReadableFromTheBundle(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Kept", "Doomed")
	s.release(nil)
	s.Delete("s", 2, false)
	sidecar := s.serve()
	const uri = "/subjects/s/versions/2?deleted=true"
	harness.Expect(t, "the registry's mark", sidecar.Get(uri).Version().Deleted, true)
	s.Stop()
	s.expect(sidecar.Get(uri).From(t, "bundle"), "Doomed")
}

func TestOwnDeleteHoldsAgainstABundleThatCameLate(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A", "B")
	s.release(nil)
	late := filepath.Join(t.TempDir(), "late.tar.gz")
	sidecar := front(t, s.Server, with("--optional-bundle", late, "--trust", s.keys.Public))
	s.expect(sidecar.Do(http.MethodDelete, "/subjects/s/versions/2", ""), "200")
	s.Stop()
	harness.Must(0, os.Rename(s.bundle, late))
	harness.Eventually(t, "the bundle is served", func() bool { return len(sidecar.Status().Bundles) == 1 })
	s.expect(sidecar.Get("/subjects/s/versions/1"), "A")
	s.expect(sidecar.Get("/subjects/s/versions/2"), "503")
}

func TestSupersededLatestDecidesNoLookup(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A", "B", "C")
	s.release(nil)
	sidecar := s.serve()
	s.expect(sidecar.Get("/subjects/s/versions/latest"), "C")
	s.Reset()
	s.Register("s", schema.Definition{Text: enumOf("D"), Metadata: []byte(`{"properties":{"owner":"a"}}`)})
	s.release(sidecar, "--supersede")
	s.Stop()
	s.expect(sidecar.Post("/subjects/s", lookupOf("D")), "D") // by the metadata that it inherits from the latest
}

func TestMatchByInheritanceEndsWithTheVersionThatItInheritsFrom(t *testing.T) {
	s := newIncident(t)
	s.addMajors("1")
	s.SetConfig("nickname", `{"alias":"s"}`)
	const lookup = "/subjects/nickname?deleted=true"
	sidecar := s.serve()
	s.expect(sidecar.Post(lookup, lookupOf("V1")), "V1")
	sidecar.Do(http.MethodDelete, "/subjects/s", "").From(t, "upstream")
	s.expect(harness.NewClient(t, s.URL).Post(lookup, lookupOf("V1")), "404")
	s.Stop()
	s.expect(sidecar.Post(lookup, lookupOf("V1")), "503")
}
