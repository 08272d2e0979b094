package serve_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/testing/azuretest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

func verdictOf(sidecar *harness.Sidecar) string {
	now := sidecar.Status().Readiness
	words := []string{string(now.Verdict)}
	for _, gap := range now.Gaps {
		words = append(words, gap.Cause)
	}
	return strings.Join(words, " ")
}

func TestSpellingIsClosedOverASocket(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A")
	s.Intercept(ignoreDocs)
	s.release(nil)
	admin := "unix:" + filepath.Join(harness.Must(os.MkdirTemp("", "admin")), "sock") // the path of a test's folder may be too long
	defer os.RemoveAll(filepath.Dir(admin[len("unix:"):]))
	pod, inPod := s.serve("--admin-listen", admin), harness.With{Env: []string{"SCHEMACAR_ADMIN_LISTEN=" + admin}}
	inPod.Run(t, "status", "--check").Exits(t, 1, "Unknown", "asked for nothing")

	s.expect(pod.Post("/subjects/s", respelled), "A")
	inPod.Run(t, "status").Exits(t, 0, "Not ready", "POST /subjects/s (version 1)", "only the registry matches", "--used-by")
	page := harness.MustRun(t, "status", admin, "--json").Stdout
	harness.Expect(t, "the unbundled subjects", gjson.Get(page, "unbundled.subjects|@ugly").Raw, `["s"]`)
	harness.Expect(t, "a schema's text in the status", strings.Contains(page, "private words") || strings.Contains(page, "symbols"), false)

	s.release(nil, "--used-by", admin)
	s.Stop()
	fresh := s.serve()
	s.expect(fresh.Post("/subjects/s", respelled).From(t, "bundle"), "A")
	harness.Expect(t, "the registration's ID", fresh.Post("/subjects/s/versions", respelled).From(t, "bundle").Version().ID, 1)
	harness.Run(t, "status", strings.TrimPrefix(fresh.Admin, "http://127.0.0.1"), "--check").Exits(t, 0, "Ready")
	fresh.Post("/subjects/s", strings.Replace(respelled, "private", "other", 1)).Refused(t, unavailable)

	// A rebuilt registry has another schema under the same number and ID.
	s.Resume()
	s.Reset()
	s.add("s", "B")
	harness.Run(t, "bundle", "pull", "--upstream", s.URL, "--used-by", admin, "--key", s.keys.Private, "--out", s.bundle+".new").Exits(t, 0, "no longer the schema")
	s.bundle += ".new"
	s.Stop()
	s.serve().Post("/subjects/s", respelled).Refused(t, unavailable)
}

func TestSecretsStayOutOfTheRecord(t *testing.T) {
	s := newIncident(t)
	secret := schema.Definition{Text: enumOf("A"), Metadata: []byte(`{"properties":{"password":"hunter2"},"sensitive":["password"]}`)}
	s.Register("s", secret)
	s.release(nil, "--allow-sensitive")
	folder := t.TempDir()
	pod := s.serve("--cache-dir", folder)
	s.expect(pod.Post("/subjects/s", harness.Body(secret)), "A")
	harness.Expect(t, "the verdict", verdictOf(pod), "ready")
	s.expect(pod.Do(http.MethodPut, "/config/other?token=hunter2", registryjson.With(`{"compatibility":"NONE"}`, "note", `"hunter2"`)), "200")
	s.Stop()
	s.expect(pod.Get("/unknown;session=hunter2"), "503")
	pod.Stop()
	s.Resume()

	pod = s.serve("--cache-dir", folder)
	harness.Expect(t, "the verdict after a restart", verdictOf(pod), "not_ready passes_through not_kept")
	shown := pod.AdminGet("/status").Body + pod.Metrics() + contentsOf(t, folder)
	harness.Expect(t, "the secret on the admin port or in the folder", strings.Contains(shown, "hunter2"), false)

	harness.Run(t, "bundle", "pull", "--upstream", s.URL, "--used-by", pod.Admin, "--allow-sensitive", "--key", s.keys.Private, "--out", s.bundle).
		Exits(t, 0, "does not close", "PUT /config/other", "release pipeline")
	harness.Eventually(t, "the pull has settled the posted schema", func() bool { return verdictOf(pod) == "not_ready passes_through" })
}

func TestUnmarkedSecretsStayOutOfTheFolder(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A")
	s.release(nil)
	folder := t.TempDir()
	pod := s.serveDown("--cache-dir", folder)
	for _, body := range []string{
		harness.Body(schema.Definition{Text: enumOf("A"), Metadata: []byte(`{"properties":{"password":"hunter2"}}`)}),
		`{"schema":"\"int\"","Metadata":{"properties":{"password":"hunter2"},"sensitive":["password"]}}`,
		"password=hunter2", lookupOf("Public"),
	} {
		pod.Post("/subjects/s", body).Refused(t, unavailable)
	}
	pod.Stop()
	harness.Contains(t, contentsOf(t, folder), "Public")
	harness.Expect(t, "the secret in the folder", strings.Contains(contentsOf(t, folder), "hunter2"), false)
}

func contentsOf(t *testing.T, folder string) (all string) {
	harness.Expect(t, "the walk", filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path) // a folder has none
		all += string(content)
		return nil
	}), nil)
	return all
}

func TestWhatTheRegistryLacksStopsCountingAfterTheOutage(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A")
	s.release(nil)
	s.add("later", "B")
	s.add(":.eu:far", "C", "D", "E")
	pod := s.serveDown("--revalidate", "400ms")
	lacked := []string{"/schemas/ids/99", "/subjects/typo/versions/latest", "/subjects/s/versions/9", "/subjects/typo/versions"}
	for _, path := range append(lacked, "/schemas/ids/2", "/contexts/.eu/schemas/ids/3", "/subjects/later/versions/1") {
		pod.Get(path).Refused(t, unavailable)
	}
	harness.Expect(t, "the gaps in the outage", pod.Status().Readiness.Gaps[0].Count, 7)
	harness.Run(t, "status", pod.Admin).Exits(t, 0, "A pull needs the registry")
	s.Resume()
	harness.Eventually(t, "only what exists is a gap", func() bool { return pod.Status().Readiness.Gaps[0].Count == 3 })
	s.release(pod, "--used-by", pod.Admin)
	harness.Expect(t, "the verdict", verdictOf(pod), "ready")
	harness.Expect(t, "the requests that count", pod.Status().Readiness.Requests, 3)
}

func TestThatASubjectHasNoModeCounts(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A")
	s.add("other", "B")
	s.release(nil, "--subject", "s")
	pod := s.serve()
	s.expect(pod.Get("/mode/other"), "404")
	harness.Expect(t, "the verdict", verdictOf(pod), "not_ready missing")
	s.release(pod, "--used-by", pod.Admin)
	harness.Expect(t, "the verdict after a pull", verdictOf(pod), "ready")
	s.expect(s.serveDown().Get("/mode/other"), "404")
}

func TestNewPodHasNoLastGoodCopy(t *testing.T) {
	for flag, want := range map[string]string{"--bundle": "not_ready bad_source missing", "--optional-bundle": "not_ready missing"} {
		t.Run(flag, func(t *testing.T) {
			registry := startOrders(t)
			flags := bundled(t, registry)
			flags[0] = flag
			pod := front(t, registry, flags)
			pod.Get("/schemas/ids/1").From(t, "bundle")
			harness.Expect(t, "the verdict", verdictOf(pod), "ready")
			harness.Expect(t, "damaging the bundle", os.WriteFile(flags[1], []byte("damaged"), 0o600), nil)
			harness.Eventually(t, "the verdict is "+want, func() bool { return verdictOf(pod) == want })
			pod.Get("/schemas/ids/1").From(t, "bundle")
			harness.Expect(t, "the metric", pod.Metric("schemacar_unbundled_in_use", "subject", "orders-value"), 1)
		})
	}
}

func TestNewPodMustDownloadARemoteBundle(t *testing.T) {
	registry := startOrders(t)
	flags := bundled(t, registry, "--pin")
	web := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(flags[1]))))
	defer web.Close()
	flags[1] = web.URL + "/" + filepath.Base(flags[1])
	pod := front(t, registry, flags, with("--poll", "50ms"))
	pod.Get(latest)
	harness.Contains(t, verdictOf(pod)+fmt.Sprint(pod.Status().Readiness.Notes), "ready[A new pod must be able to download "+flags[1])
	web.Close()
	harness.Eventually(t, "the verdict follows", func() bool { return verdictOf(pod) == "not_ready not_loaded" })
}

func TestLaggingPinIsReported(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A")
	s.release(nil, "--pin")
	pod := s.serve("--revalidate", "200ms")
	s.expect(pod.Get("/subjects/s/versions/latest"), "A")
	harness.Expect(t, "the lagging pins", len(pod.Status().LaggingPins), 0)
	s.add("s", "B", "C")
	harness.Eventually(t, "the lag is 2", func() bool { return pod.Metric("schemacar_pin_lag_versions", "subject", "s") == 2 })
	harness.Run(t, "status", pod.Admin, "--check").Exits(t, 0, "s is pinned to version 1, and the latest is 3")
	harness.Expect(t, "the metric of readiness", pod.Metric("schemacar_outage_readiness", "verdict", "ready"), 1)
}

func TestStatusIsShortAndSafe(t *testing.T) {
	t.Parallel()
	pod := serveExample(t)
	for i := range 300 {
		pod.Get(fmt.Sprintf("/subjects/%%1B%%5B2J%%0A%d/versions/1", i))
	}
	text := harness.Run(t, "status", pod.Admin).Exits(t, 0, "and 295 more", "Recent refusals").Stdout
	if !strings.HasPrefix(text, "Not ready") || strings.Count(text, "\n") > 60 || strings.Contains(text, "\x1b") {
		t.Errorf("want the verdict first, at most 60 lines, and no escape:\n%s", text)
	}
	harness.Run(t, "status", pod.URL).Exits(t, 1, "is it the admin listener?")
	harness.Run(t, "status", "ftp://user:hunter2@127.0.0.1").Exits(t, 2, "unix:PATH")
	harness.Run(t, "status", "unix:"+filepath.Join(t.TempDir(), "none")).Exits(t, 1, "no sidecar answers")
}

func TestSharedKeyLeavesReadinessUnknown(t *testing.T) {
	s := newIncident(t)
	s.encrypt()
	s.makeKeys(harness.NewClient(t, s.URL), `"shared":true`, "")
	s.release(nil)
	pod := s.serve()
	harness.Contains(t, pod.Get(keyReads[1]).Body, registryjson.PlainKey)
	harness.Expect(t, "the verdict", verdictOf(pod), "unknown plain_key")
}

func TestReadinessWithAzure(t *testing.T) {
	t.Parallel()
	registry := azuretest.Start(t, azuretest.Options{})
	registry.Register("g/Other", azuretest.Avro, azureOrder2)
	v, flags := registry.Register("g/Order", azuretest.Avro, azureOrder), azureBundle(t, registry, "--subject", "g/Other")
	pod := serveAzure(t, registry, flags...)
	for _, call := range azureCalls(v, azureOrder) {
		call.gives(t, pod, v)
	}
	harness.Run(t, "status", pod.Admin, "--check").Exits(t, 1, "No bundle has the answer", v.ID)
	flags = azureBundle(t, registry, "--used-by", pod.Admin)
	registry.Stop()
	fresh := serveAzure(t, registry, flags...)
	for _, call := range azureCalls(v, azureOrder) {
		call.gives(t, fresh, v)
	}
	harness.Expect(t, "the verdict", verdictOf(fresh), "ready")
}
