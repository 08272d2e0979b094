// Package oci_test delivers bundles through a real OCI registry. It is a module of
// its own, so that the product does not depend on that registry.
package oci_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type ociRegistry struct {
	host      string
	handler   http.Handler // with none of the faults below
	down      atomic.Bool
	throttles atomic.Bool
	password  atomic.Pointer[string]
	blobs     atomic.Int32 // downloads
}

func startOCI(t *testing.T) *ociRegistry {
	t.Parallel()
	r, handler := new(ociRegistry), registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, given, _ := req.BasicAuth()
		switch password := r.password.Load(); {
		case r.down.Load():
			panic(http.ErrAbortHandler)
		case r.throttles.Load():
			w.WriteHeader(http.StatusTooManyRequests)
		case password != nil && given != *password:
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			if req.Method == http.MethodGet && strings.Contains(req.URL.Path, "/blobs/") {
				r.blobs.Add(1)
			}
			handler.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(server.Close)
	r.host, r.handler = strings.TrimPrefix(server.URL, "http://"), handler
	return r
}

func (r *ociRegistry) tag() string { return "oci://" + r.host + "/schemas/example:live" }

// push builds the example under a sequence, uploads it, and returns its reference by digest.
func (r *ociRegistry) push(t *testing.T, with harness.With, keys harness.KeyPair, sequence int) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "b.tar.gz")
	with.MustRun(t, "bundle", "build", harness.Example(t), "--key", keys.Private, "--out", file, "--sequence", fmt.Sprint(sequence))
	return strings.TrimSpace(with.MustRun(t, "bundle", "push", file, r.tag()).Stdout)
}

func awaitSequence(t *testing.T, sidecar *harness.Sidecar, sequence int) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint("sequence ", sequence, " is served"), func() bool {
		return sidecar.Metric("schemacar_bundle_info", "sequence", fmt.Sprint(sequence)) == 1
	})
}

func awaitError(t *testing.T, sidecar *harness.Sidecar, text string) {
	t.Helper()
	harness.Eventually(t, "/status says "+text, func() bool { return strings.Contains(sidecar.Status().Sources[0].Error, text) })
}

func TestTagIsFollowedAndDigestIsNot(t *testing.T) {
	r, keys := startOCI(t), harness.Keys(t)
	digest := r.push(t, harness.With{}, keys, 1)
	harness.Contains(t, digest, "/schemas/example@sha256:")
	byTag := harness.Serve(t, "--bundle", r.tag(), "--trust", keys.Public, "--poll", "20ms")
	byDigest := harness.Serve(t, "--bundle", digest, "--trust", keys.Public, "--poll", "20ms")

	r.push(t, harness.With{}, harness.Keys(t), 2)
	awaitError(t, byTag, "no trusted key")
	byTag.Get("/schemas/ids/1").From(t, "bundle")
	r.push(t, harness.With{}, keys, 3)
	awaitSequence(t, byTag, 3)
	awaitSequence(t, byDigest, 1)
	if got := r.blobs.Load(); got != 6 {
		t.Errorf("the bundles were downloaded %d times, want once for each start and each change, and by each push that replaces one", got)
	}
	harness.Run(t, "bundle", "diff", digest, r.tag(), "--trust", keys.Public).Exits(t, 0, "sequence 1", "sequence 3")
}

func TestPodStartsWhileTheOCIRegistryIsDown(t *testing.T) {
	r, keys, cache := startOCI(t), harness.Keys(t), t.TempDir()
	flags := []string{"--bundle", r.tag(), "--trust", keys.Public, "--poll", "50ms", "--registry", "local:example"}
	upstream := []string{"--upstream", registrytest.Start(t, registrytest.Options{}).URL}
	harness.Run(t, append([]string{"serve"}, flags...)...).Exits(t, 1, "no such repository, tag or digest")
	r.push(t, harness.With{}, keys, 1)
	harness.Serve(t, append(flags, "--cache-dir", cache)...).Kill()

	r.down.Store(true)
	harness.Run(t, append([]string{"serve"}, flags...)...).Exits(t, 1, "unreachable")
	restarted, fresh := harness.Serve(t, append(flags, "--cache-dir", cache)...), harness.Serve(t, append(flags, upstream...)...)
	restarted.Get("/schemas/ids/1").From(t, "bundle")
	fresh.Get("/subjects").From(t, "upstream")
	if fresh.Metric("schemacar_bundle_failing_sources") != 1 || fresh.AdminGet("/readyz").Status != http.StatusOK {
		t.Errorf("the pod is not ready, or its metric is not raised")
	}

	r.down.Store(false)
	awaitSequence(t, fresh, 1)
	harness.Eventually(t, "the source is well again", func() bool { return restarted.Metric("schemacar_bundle_failing_sources") == 0 })
}

func TestDockerCredentialsRotate(t *testing.T) {
	r, keys, dir := startOCI(t), harness.Keys(t), t.TempDir()
	docker := harness.With{Env: []string{"DOCKER_CONFIG=" + dir}}
	signIn := func(password string) {
		harness.WriteFile(t, filepath.Join(dir, "config.json"), fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, r.host, base64.StdEncoding.EncodeToString([]byte("ci:"+password))))
	}
	r.password.Store(new("first-secret"))
	signIn("first-secret")
	r.push(t, docker, keys, 1)
	sidecar := docker.Serve(t, "--bundle", r.tag(), "--trust", keys.Public, "--poll", "20ms")

	r.password.Store(new("second-secret"))
	awaitError(t, sidecar, "401")
	signIn("second-secret")
	r.push(t, docker, keys, 2)
	awaitSequence(t, sidecar, 2)
	refused := harness.Run(t, "serve", "--bundle", "oci://ci:third-secret@"+r.host+"/a:b", "--trust", keys.Public).Exits(t, 2, "config.json")
	if strings.Contains(sidecar.Log()+refused.Stderr, "-secret") {
		t.Errorf("a password was printed")
	}
}

func TestPodStartsBeforeItsBundleCanBeFetched(t *testing.T) {
	for cause, spoil := range map[string]func(r *ociRegistry, config string){
		"no such repository": func(*ociRegistry, string) {},
		"429":                func(r *ociRegistry, _ string) { r.throttles.Store(true) },
		"401": func(r *ociRegistry, config string) {
			r.password.Store(new("renewed"))
			harness.WriteFile(t, config, fmt.Sprintf(`{"auths":{%q:{"username":"ci","password":"expired"}}}`, r.host))
		},
		"docker-credential-absent": func(r *ociRegistry, config string) {
			r.password.Store(new("secret"))
			harness.WriteFile(t, config, `{"credsStore":"absent"}`)
		},
	} {
		t.Run(cause, func(t *testing.T) {
			r, keys, dir := startOCI(t), harness.Keys(t), t.TempDir()
			spoil(r, filepath.Join(dir, "config.json"))
			sidecar := harness.With{Env: []string{"DOCKER_CONFIG=" + dir}}.Serve(t, "--bundle", r.tag(), "--trust", keys.Public, "--poll", "1h",
				"--registry", "local:example", "--upstream", registrytest.Start(t, registrytest.Options{}).URL)
			awaitError(t, sidecar, cause)
			r.throttles.Store(false)
			r.password.Store(nil)
			r.push(t, harness.With{}, keys, 1)
			awaitSequence(t, sidecar, 1)
		})
	}
}

func TestPushReplacesATagOnlyWithItsNextRelease(t *testing.T) {
	r, keys := startOCI(t), harness.Keys(t)
	source := registrytest.Start(t, registrytest.Options{})
	source.Register("orders-value", harness.Record("Order"))
	pull := func(name, registry, sequence string) string {
		return harness.Pull(t, source.URL, keys, "--name", name, "--registry", registry, "--sequence", sequence)
	}
	present, unsigned := pull("orders", "production", "5"), filepath.Join(t.TempDir(), "b.tar.gz")
	harness.MustRun(t, "bundle", "pull", "--upstream", source.URL, "--name=orders", "--registry=production", "--sequence=6", "--unsigned", "--out", unsigned)
	source.Register("orders-key", harness.Record("Key"))
	harness.Run(t, "bundle", "push", unsigned, r.tag()).Exits(t, 1, "no signature")
	harness.MustRun(t, "bundle", "push", present, r.tag())
	for why, file := range map[string]string{
		"4 is below 5":         pull("orders", "production", "4"),
		"other content":        pull("orders", "production", "5"),
		`is bundle "payments"`: pull("payments", "production", "6"),
		`registry "staging"`:   pull("orders", "staging", "6"),
		"no signature":         unsigned,
	} {
		harness.Run(t, "bundle", "push", file, r.tag()).Exits(t, 1, why, "--force")
		harness.MustRun(t, "bundle", "push", present, r.tag()) // it is still there, and may be pushed twice
		harness.MustRun(t, "bundle", "push", file, r.tag(), "--force")
		harness.MustRun(t, "bundle", "push", present, r.tag(), "--force")
	}
	harness.MustRun(t, "bundle", "push", pull("orders", "production", "6"), r.tag())
}

func TestReleasesPage(t *testing.T) {
	r, dir := startOCI(t), t.TempDir()
	staging, production := registrytest.Start(t, registrytest.Options{}), registrytest.Start(t, registrytest.Options{})
	production.Register("payments-value", harness.Record("Payment")) // so that the two give different IDs
	production.Register("payments-value", harness.Record("Refund"))
	harness.With{Dir: dir}.RunDoc(t, "docs/releases.md", "deploy/example", filepath.Join(harness.Root(), "deploy/example"),
		"https://registry.staging.example.com", staging.URL, "https://registry.example.com", production.URL, "oci.example.com", r.host)

	production.Stop()
	sidecar := harness.Serve(t, "--upstream", production.URL, "--registry", "production", "--trust", filepath.Join(dir, "release.pub"),
		"--bundle", "oci://"+r.host+"/schemas/orders:production", "--bundle", "oci://"+r.host+"/schemas/payments:production")
	if latest := sidecar.Get("/subjects/orders-value/versions/latest").From(t, "bundle").Version(); latest.Version != 2 || latest.ID != 4 {
		t.Errorf("after the rollback, latest is %+v", latest)
	}
	sidecar.Get("/schemas/ids/5").From(t, "bundle")
	sidecar.Post("/subjects/orders-value", harness.Body(harness.Order(t, 1))).Refused(t, 42205, "retired")
	sidecar.Get("/subjects/payments-value/versions/2").From(t, "bundle")
	harness.Expect(t, "latest after the refresh", sidecar.Get("/subjects/payments-value/versions/latest").From(t, "bundle").Version().Version, 1)
}
