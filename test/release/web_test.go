package release_test

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
)

// A bucket serves one file over TLS, to a caller with the password and a presigned query.
type bucket struct {
	*httptest.Server
	flags            []string
	file             atomic.Pointer[string]
	fault            atomic.Pointer[http.HandlerFunc]
	noETag           bool
	polls, downloads atomic.Int32
}

func startBucket(t *testing.T, keys harness.KeyPair, noETag bool) *bucket {
	b := &bucket{noETag: noETag}
	b.Server = httptest.NewTLSServer(b)
	t.Cleanup(b.Close)
	authority := filepath.Join(t.TempDir(), "ca.pem")
	harness.WriteFile(t, authority, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: b.Certificate().Raw})))
	b.flags = []string{"--trust", keys.Public, "--bundle-ca-file", authority}
	return b
}

func (b *bucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.polls.Add(1)
	_, password, _ := r.BasicAuth()
	switch file, fault := b.file.Load(), b.fault.Load(); {
	case fault != nil:
		(*fault)(w, r)
	case password != "hunter2" || !strings.HasPrefix(r.URL.Query().Get("sig"), "hunter") || r.Method != http.MethodGet:
		http.Error(w, "no access to "+r.URL.String(), http.StatusForbidden)
	case file == nil:
		http.NotFound(w, r)
	default:
		etag := fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(*file)))
		if !b.noETag {
			w.Header().Set("ETag", etag)
		}
		if r.Header.Get("If-None-Match") != etag {
			b.downloads.Add(1)
		}
		w.Header().Set("Content-Encoding", "gzip") // as some servers label a .gz
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(*file))
	}
}

func (b *bucket) put(file string) { b.file.Store(&file) }

func (b *bucket) fail(fault http.HandlerFunc) { b.fault.Store(&fault) }

func (b *bucket) url(signature string) string {
	return strings.Replace(b.URL, "://", "://ci:hunter2@", 1) + "/orders.tar.gz?sig=" + signature
}

func (b *bucket) serve(args ...string) []string {
	return append(append(args, "--poll", "20ms", "--registry", "production"), b.flags...)
}

func (b *bucket) awaitPolls(t *testing.T) {
	before := b.polls.Load()
	harness.Eventually(t, "the sidecar has polled", func() bool { return b.polls.Load() > before+3 })
}

func wantNoSecret(t *testing.T, texts ...string) {
	t.Helper()
	if text := strings.Join(texts, "\n"); strings.Contains(text, "hunter") {
		t.Errorf("a secret is in:\n%s", text)
	}
}

func TestURLIsFollowed(t *testing.T) {
	t.Parallel()
	for _, noETag := range []bool{false, true} {
		keys := harness.Keys(t)
		b := startBucket(t, keys, noETag)
		b.put(release(1, 1).file(t, keys))
		sidecar := harness.Serve(t, b.serve("--bundle", b.url("hunter3"))...)
		sidecar.Get("/schemas/ids/1").From(t, "bundle")
		b.awaitPolls(t)
		harness.Expect(t, "loads", sidecar.Metric("schemacar_bundle_loads_total"), 1)
		harness.Expect(t, "one download", b.downloads.Load() == 1, !noETag)

		next := release(2, 1, 2).file(t, keys)
		for why, file := range map[string]string{"no trusted key": release(2, 1).file(t, harness.Keys(t)), "cut off": next[:len(next)-9], "is no .tar.gz": "<html>Sign in</html>"} {
			b.put(file)
			awaitRefusal(t, sidecar, why)
		}
		b.put(next)
		awaitSequence(t, sidecar, 2)
		harness.Expect(t, "the source", sidecar.Status().Sources[0].Source, b.URL+"/orders.tar.gz")
	}
}

func TestFailuresOfAURLKeepTheBundleAndShowNoSecret(t *testing.T) {
	t.Parallel()
	keys, cache := harness.Keys(t), t.TempDir()
	b, next := startBucket(t, keys, false), release(2, 1, 2).file(t, keys)
	b.put(release(1, 1).file(t, keys))
	sidecar := harness.Serve(t, b.serve("--bundle", b.url("hunter3"), "--cache-dir", cache)...)
	redirect := func(to string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			wantNoSecret(t, r.Referer())
			w.Header().Set("Location", to)
			w.WriteHeader(http.StatusFound)
		}
	}
	for why, fault := range map[string]http.HandlerFunc{
		"answered 403": func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.String(), http.StatusForbidden) },
		"answered 503": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"no answer in": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"plain HTTP":   redirect(strings.Replace(b.url("hunter4"), "https", "http", 1)),
		"without end":  redirect("/again?sig=hunter4"),
		"is no URL":    redirect("/%zz?sig=hunter4"),
		"unreachable: unexpected EOF": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(next)))) // which must not count as seen
			w.Header().Set("Content-Length", fmt.Sprint(len(next)))
			fmt.Fprint(w, next[:len(next)-9])
		},
	} {
		b.fail(fault)
		awaitRefusal(t, sidecar, why)
		sidecar.Get("/schemas/ids/1").From(t, "bundle")
		wantNoSecret(t, sidecar.AdminGet("/status").Body)
	}
	b.put(next)
	b.fault.Store(nil)
	awaitSequence(t, sidecar, 2)
	b.Close()
	awaitRefusal(t, sidecar, "unreachable")
	wantNoSecret(t, sidecar.AdminGet("/status").Body, sidecar.Metrics(), sidecar.Log())
	sidecar.Kill()

	renewed := harness.Serve(t, b.serve("--bundle", b.url("hunter5"), "--cache-dir", cache)...)
	renewed.Get("/schemas/ids/2").From(t, "bundle")
	renewed.Kill()
	harness.Must(0, filepath.WalkDir(cache, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			wantNoSecret(t, path, harness.ReadFile(t, path))
		}
		return err
	}))
}

func TestStartWithoutTheURL(t *testing.T) {
	t.Parallel()
	keys, registry := harness.Keys(t), registrytest.Start(t, registrytest.Options{})
	registry.Register("orders", harness.Record("R1"))
	b := startBucket(t, keys, false)
	alone := append([]string{"serve"}, b.serve("--bundle", b.url("hunter3"))...)
	wantNoSecret(t, harness.Run(t, alone...).Exits(t, 1, "answered 404").Stderr)

	needed := harness.Serve(t, b.serve("--bundle", b.url("hunter3"), "--upstream", registry.URL)...)
	optional := harness.Serve(t, b.serve("--optional-bundle", b.url("hunter3"), "--upstream", registry.URL)...)
	needed.Get("/schemas/ids/1").From(t, "upstream")
	harness.Expect(t, "latest while pins are unknown", needed.Get("/subjects/orders/versions/latest").Status, http.StatusServiceUnavailable)
	optional.Get("/subjects/orders/versions/latest").From(t, "upstream")

	b.put(release(1, 1).file(t, harness.Keys(t)))
	harness.Run(t, append(alone, "--upstream", registry.URL)...).Exits(t, 1, "no trusted key")
	b.put(release(1, 1).with(func(s *spec) { s.active = 0 }).file(t, keys))
	awaitSequence(t, needed, 1)
	awaitSequence(t, optional, 1)
}

func TestURLsThatDifferInTheirQueryAreTwoSources(t *testing.T) {
	t.Parallel()
	keys := harness.Keys(t)
	b := startBucket(t, keys, false)
	files := map[string]string{"sig=hunter3": release(1, 1).file(t, keys), "sig=hunter4": release(2, 2).with(func(s *spec) { s.name = "payments" }).file(t, keys)}
	b.fail(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, files[r.URL.RawQuery]) })
	flags := b.serve("--bundle", b.url("hunter3")+","+b.url("hunter4")+","+b.url("hunter3"), "--cache-dir", t.TempDir())
	sidecar := harness.Serve(t, flags...)
	awaitSequence(t, sidecar, 1, 2)
	sidecar.Kill()
	b.Close()
	awaitSequence(t, harness.Serve(t, flags...), 1, 2)
}

func TestCommandsReadAURL(t *testing.T) {
	t.Parallel()
	keys := harness.Keys(t)
	b, out := startBucket(t, keys, false), filepath.Join(t.TempDir(), "next.tar.gz")
	b.put(release(5, 1).file(t, keys))
	url := b.url("hunter3")
	run := func(code int, want string, args ...string) {
		t.Helper()
		result := harness.Run(t, append(args, b.flags...)...).Exits(t, code, want)
		wantNoSecret(t, result.Stdout, result.Stderr)
	}
	run(0, "sequence 5", "bundle", "verify", url)
	run(0, "sequence 6", "bundle", "reissue", url, "--key", keys.Private, "--out", out, "--sequence", "6")
	run(0, "sequence 6", "bundle", "diff", url, out)
	run(1, "/orders.tar.gz is refused", "bundle", "verify", url, "--registry", "staging")
	run(2, "must be above 5", "bundle", "reissue", url, "--key", keys.Private, "--out", out, "--sequence", "4")
	run(2, "give --out", "bundle", "sign", url, "--key", keys.Private)
	run(2, "unexpected argument", "bundle", "verify", out, url)
	run(2, "answered 403", "bundle", "inspect", b.url("x-hunter"))
	run(2, "%2C", "serve", "--bundle", url+"&protocols=a,b&more=hunter4")
	run(2, "mount it", "serve", "--optional-bundle", "configmap:a/b")
	for wrong, want := range map[string]string{
		"s3://ci:hunter2@bucket/key":           "https://HOST/PATH",
		"http://ci:hunter2@bucket.invalid/key": "only for loopback",
		"https://ci:hunter/2@bucket.invalid/k": "percent-encoded",
		"https://ci:1/hunter@bucket.invalid/k": "percent-encoded",
		"https://ci:1#hunter@bucket.invalid/k": "percent-encoded",
	} {
		run(2, want, "serve", "--bundle", wrong)
		run(2, want, "bundle", "verify", wrong)
	}
	harness.Run(t, "bundle", "inspect", url).Exits(t, 2, "--bundle-ca-file")
}

func TestABundlesAgeCountsFromItsObservation(t *testing.T) {
	t.Parallel()
	keys, registry := harness.Keys(t), registrytest.Start(t, registrytest.Options{})
	registry.Register("orders", harness.Record("R1"))
	sidecar := harness.Serve(t, "--bundle", harness.Pull(t, registry.URL, keys, "--name", "mirror"), "--trust", keys.Public)
	harness.Expect(t, "the metric", sidecar.Metric("schemacar_bundle_observed_timestamp_seconds", "name", "mirror"), float64(sidecar.Status().Bundles[0].Observed.Unix()))
}
