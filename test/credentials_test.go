package test

import (
	"compress/gzip"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/internal/testing/signintest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// A guardedRegistry speaks TLS below a path prefix, and lets in what admits passes.
type guardedRegistry struct {
	*registrytest.Registry
	ca    *signintest.CA
	url   string
	flags []string // --upstream and --ca-file
}

func startGuarded(t *testing.T, clients tls.ClientAuthType, admits func(*http.Request) bool) guardedRegistry {
	g := guardedRegistry{Registry: registrytest.New(registrytest.Options{}), ca: signintest.NewCA(t)}
	g.Register("orders-value", schema.Definition{Text: `"string"`})
	g.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if admits(r) {
			next.ServeHTTP(w, r)
			return
		}
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error_code":401,"message":"who is %s %s?"}`, r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"))
	})
	server := signintest.Serve(t, g.ca.Config(clients), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.RequestURI = strings.TrimPrefix(r.RequestURI, "/apis/v7")
		http.StripPrefix("/apis/v7", g).ServeHTTP(w, r)
	}))
	dir := t.TempDir()
	signintest.Mount(t, dir, map[string]string{"ca.pem": g.ca.PEM})
	g.url = server.URL + "/apis/v7"
	g.flags = []string{"--upstream", g.url, "--ca-file", dir + "/ca.pem"}
	return g
}

// secretMark is in every secret. Basic encodes it, and basicMark is how that begins.
const secretMark = "do-not-show-this"

var basicMark = base64.StdEncoding.EncodeToString([]byte("key:" + secretMark + "-"))

func wantNoSecret(t *testing.T, where, text string) {
	t.Helper()
	for _, mark := range []string{secretMark, basicMark, signintest.TokenPrefix, "PRIVATE KEY", "proxy-password"} {
		if strings.Contains(text, mark) {
			t.Errorf("%s holds a secret (%s):\n%s", where, mark, text)
		}
	}
}

func wantNoSecretBelow(t *testing.T, dir string) {
	t.Helper()
	var all strings.Builder
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := os.ReadFile(path)
		if unpacked, notGzip := gzip.NewReader(strings.NewReader(string(text))); notGzip == nil {
			text, err = io.ReadAll(unpacked)
		}
		all.WriteString(path + string(text))
		return err
	})
	if err != nil || !strings.Contains(all.String(), "orders-value") {
		t.Fatalf("%s does not hold what it should: %v", dir, err)
	}
	wantNoSecret(t, dir, all.String())
}

// keepCallingUpstream sends requests that only the registry can answer, and fails the
// test if one is not. It returns a function that waits until each caller has made some more.
func keepCallingUpstream(t *testing.T, sidecar *harness.Sidecar) (more, stop func()) {
	var callers sync.WaitGroup
	var stopped atomic.Bool
	counts := make([]atomic.Int64, 4)
	for i := range counts {
		callers.Go(func() {
			for ; !stopped.Load(); counts[i].Add(1) {
				method, body := http.MethodGet, ""
				if i == 0 {
					method, body = http.MethodPut, `{"compatibility":"FULL"}`
				}
				if got, err := sidecar.Try(method, fmt.Sprint([]string{"/config/other", "/mode"}[min(i, 1)], "?caller=", i), body); err != nil || got.Status != http.StatusOK || got.Source != "upstream" {
					t.Errorf("%s: got %+v, %v", method, got, err)
					return
				}
			}
		})
	}
	stop = func() { stopped.Store(true); callers.Wait() }
	t.Cleanup(stop)
	return func() {
		for i := range counts {
			from := counts[i].Load()
			harness.Eventually(t, "more requests are answered", func() bool { return counts[i].Load() > from+3 || t.Failed() })
		}
	}, stop
}

func TestEachCredentialRotatesUnderLoad(t *testing.T) {
	for name, kind := range map[string]struct {
		flag   string
		format string // of the file
		shown  func(*http.Request) string
	}{
		"Basic":  {"--basic-auth-file", "key:%s\r\n", func(r *http.Request) string { _, password, _ := r.BasicAuth(); return password }},
		"header": {"--header-file", "X-Api-Key: %s\n", func(r *http.Request) string { return r.Header.Get("X-Api-Key") }},
		"bearer": {"--bearer-token-file", "\uFEFF%s\n", func(r *http.Request) string { return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") }},
		"mTLS":   {"--client-cert-file", "", func(r *http.Request) string { return r.TLS.PeerCertificates[0].Subject.CommonName }},
		"OAuth":  {"--oauth-client-secret-file", "%s\n", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var valid atomic.Value
			provider, clients := signintest.NewProvider(""), tls.NoClientCert
			if name == "mTLS" {
				clients = tls.RequireAndVerifyClientCert
			}
			registry := startGuarded(t, clients, func(r *http.Request) bool {
				if r.Header.Get("Target-Sr-Cluster") != "lsrc-1" || r.Header.Get("Confluent-Identity-Pool-Id") != "pool-1" || r.Header.Get("X-Tenant") != "blue, green" {
					return false
				}
				return kind.shown == nil && provider.Admits(r) || kind.shown != nil && kind.shown(r) == valid.Load()
			})
			dir := t.TempDir()
			flags := append([]string{kind.flag, dir + "/secret", "--target-sr-cluster=lsrc-1", "--identity-pool-id=pool-1", "--header=X-Tenant: blue, green"}, registry.flags...)
			if name == "OAuth" {
				flags = append(flags, "--oauth-client-id=sidecar", "--oauth-token-url", signintest.Serve(t, registry.ca.Config(tls.NoClientCert), provider).URL)
			}
			secret := func(n int) string { return fmt.Sprintf("%s-%d-and-its-tail", secretMark, n) }
			text := func(n int) string {
				if name == "mTLS" {
					cert, key := registry.ca.Issue(secret(n))
					return cert + key
				}
				return fmt.Sprintf(kind.format, secret(n))
			}
			mount := func(text string) { signintest.Mount(t, dir, map[string]string{"secret": text}) }
			acceptOnly := func(n int) { valid.Store(secret(n)); provider.SetSecret(secret(n)); provider.Revoke() }
			mount(text(1))
			acceptOnly(1)

			keys, out, cache := harness.Keys(t), t.TempDir(), t.TempDir()
			pulled := harness.MustRun(t, append([]string{"bundle", "pull", "--key", keys.Private, "--out", out + "/b.tar.gz"}, flags...)...)
			registry.Register("later-value", schema.Definition{Text: `"int"`})
			sidecar := harness.Serve(t, append(flags, "--bundle", out, "--trust", keys.Public, "--cache-dir", cache, "--log-level=debug", "--timeout=30s", "--lend-credentials")...)
			if got := sidecar.Get("/subjects/later-value/versions/1", "Authorization", "Bearer the-caller's"); got.Status != http.StatusOK {
				t.Fatalf("got %+v", got)
			}

			more, stop := keepCallingUpstream(t, sidecar)
			whole := text(3)
			for _, step := range []func(){
				func() { mount(text(2)); acceptOnly(2) },
				func() { mount(""); provider.Revoke() },
				func() { mount(whole[:len(whole)-12]); provider.Revoke() },
				func() { mount(whole) }, // the registry lags
				func() { acceptOnly(3) },
			} {
				more()
				step()
			}
			more()
			stop()

			keeping := harness.Serve(t, append(flags, "--timeout=30s")...)
			for method, uri := range map[string]string{http.MethodDelete: "/subjects/later-value", http.MethodPut: "/mode?force=true"} {
				if got := keeping.Do(method, uri, `{"mode":"IMPORT"}`); got.Status != http.StatusUnauthorized && got.Status != http.StatusForbidden {
					t.Errorf("without --lend-credentials, a %s with no credentials of the caller's got %+v", method, got)
				}
			}
			if got := keeping.Do(http.MethodPost, "/subjects/new-value/versions", `{"schema":"\"long\""}`); got.Status != http.StatusOK {
				t.Errorf("a registration got %+v", got)
			}
			acceptOnly(4)
			refused := sidecar.Get("/subjects/new-value/versions/1")
			failed := harness.Run(t, append([]string{"bundle", "pull", "--timeout=1s", "--key", keys.Private, "--out", out + "/b.tar.gz"}, flags...)...)
			if refused.Status == http.StatusOK || failed.Code != 1 {
				t.Errorf("with revoked credentials: %+v and %+v", refused, failed)
			}
			wantNoSecret(t, "what was printed", fmt.Sprint(pulled, refused, failed))
			wantNoSecret(t, "the admin listener", sidecar.AdminGet("/status").Body+sidecar.Metrics())
			sidecar.Stop()
			if !strings.Contains(sidecar.Log(), "last good value") {
				t.Error("the log does not tell of the empty file")
			}
			wantNoSecret(t, "the log", sidecar.Log())
			wantNoSecretBelow(t, cache)
			wantNoSecretBelow(t, out)
		})
	}
}

func TestAPrivateCARotatesUnderLoad(t *testing.T) {
	t.Parallel()
	old, next := signintest.NewCA(t), signintest.NewCA(t)
	var current atomic.Pointer[tls.Config]
	current.Store(old.Config(tls.NoClientCert))
	registry := signintest.Serve(t, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return current.Load(), nil }},
		registrytest.New(registrytest.Options{}))
	dir := t.TempDir()
	trust := func(text string) { signintest.Mount(t, dir, map[string]string{"ca.pem": text}) }
	trust(old.PEM)
	more, _ := keepCallingUpstream(t, harness.Serve(t, "--upstream", registry.URL, "--ca-file", dir+"/ca.pem", "--timeout=30s"))
	for _, step := range []func(){
		func() { trust(old.PEM + next.PEM) },
		func() { current.Store(next.Config(tls.NoClientCert)) }, // each write opens a connection
		func() { trust(next.PEM[:300]) },
		func() { trust(next.PEM) },
	} {
		more()
		step()
	}
	more()
}

func TestCredentialsFromVariablesThroughAProxy(t *testing.T) {
	t.Parallel()
	const secret = secretMark + "-variable"
	provider := signintest.NewProvider(secret)
	registry := startGuarded(t, tls.NoClientCert, func(r *http.Request) bool {
		_, password, _ := r.BasicAuth()
		return password == secret || r.Header.Get("Authorization") == "Bearer "+secret || provider.Admits(r) || r.Header.Get("X-A")+r.Header.Get("X-B") == "1,2"+secret
	})
	far := strings.NewReplacer("127.0.0.1", signintest.ProxiedHost).Replace
	proxy := strings.Replace(signintest.Serve(t, nil, signintest.Proxy(true)).URL, "//", "//"+signintest.ProxyUser+"@", 1)
	common := []string{"HTTPS_PROXY=" + proxy, "NO_PROXY=other.test", "SCHEMACAR_UPSTREAM=" + far(registry.url), "SCHEMACAR_CA_FILE=" + registry.flags[3]}
	for _, variables := range [][]string{
		{"SCHEMACAR_BASIC_AUTH=key:" + secret + "\n", "SCHEMACAR_BEARER_TOKEN=", "SCHEMACAR_OAUTH_SCOPE=", "SCHEMACAR_HEADER="},
		{"SCHEMACAR_BEARER_TOKEN=" + secret},
		{"SCHEMACAR_HEADER=X-A: 1,2\nX-B: " + secret},
		{"SCHEMACAR_UPSTREAM=" + strings.Replace(far(registry.url), "//", "//key:"+secret+"@", 1)},
		{
			"SCHEMACAR_OAUTH_CLIENT_ID=sidecar", "SCHEMACAR_OAUTH_CLIENT_SECRET=" + secret,
			"SCHEMACAR_OAUTH_TOKEN_URL=" + far(signintest.Serve(t, registry.ca.Config(tls.NoClientCert), provider).URL),
		},
	} {
		with, cache := harness.With{Env: append(common, variables...)}, t.TempDir()
		sidecar := with.Serve(t, "--cache-dir", cache, "--log-level=debug", "--timeout=30s")
		if got := sidecar.Get("/subjects/orders-value/versions/1"); got.Status != http.StatusOK {
			t.Errorf("%s: got %+v", variables[0], got)
		}
		status := sidecar.AdminGet("/status").Body + sidecar.Metrics()
		sidecar.Stop()
		wantNoSecret(t, "what was printed", status+sidecar.Log()+with.MustRun(t, "serve", "--help").Stdout)
		wantNoSecretBelow(t, cache)
	}
}

func TestAnIdentityProviderThatIsDownIsAnOutage(t *testing.T) {
	t.Parallel()
	provider := signintest.NewProvider(secretMark)
	registry := startGuarded(t, tls.NoClientCert, provider.Admits)
	sidecar := harness.With{Env: []string{"SCHEMACAR_OAUTH_CLIENT_SECRET=" + secretMark}}.Serve(t,
		append(registry.flags, "--oauth-client-id=sidecar", "--oauth-token-url", signintest.Serve(t, nil, provider).URL)...)
	want := func(uri string, status int) harness.Response {
		t.Helper()
		got := sidecar.Get(uri)
		if got.Status != status {
			t.Fatalf("%s: got %+v, want %d", uri, got, status)
		}
		return got
	}
	want("/subjects/orders-value/versions/1", http.StatusOK)
	provider.Override(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	want("/schemas/ids/98", http.StatusNotFound) // the token is still good
	provider.Revoke()
	if got := want("/schemas/ids/99", http.StatusServiceUnavailable); got.ErrorCode() != 50301 || !strings.Contains(got.Body, "identity provider") {
		t.Errorf("got %+v", got)
	}
	want("/subjects/orders-value/versions/1", http.StatusOK)
	provider.Override(nil)
	harness.Eventually(t, "the sidecar signs in again", func() bool { return sidecar.Get("/schemas/ids/99").Status == http.StatusNotFound })
}

// The provider takes the secret only in the header, so a second try with it in the body would get invalid_client.
func TestTheProvidersOwnRefusalIsShown(t *testing.T) {
	t.Parallel()
	for says, refusal := range map[string]struct {
		status int
		code   string
	}{
		"400 invalid_scope; check --oauth-scope": {http.StatusBadRequest, "invalid_scope"},
		"429 Too Many Requests":                  {http.StatusTooManyRequests, "slow_down"},
		"503 temporarily_unavailable":            {http.StatusServiceUnavailable, "temporarily_unavailable"},
	} {
		provider := signintest.Serve(t, nil, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			status, code := refusal.status, refusal.code
			if r.PostFormValue("client_secret") != "" {
				t.Errorf("after %s the secret was sent in the body", says)
				status, code = http.StatusUnauthorized, "invalid_client"
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			fmt.Fprintf(w, `{"error":%q}`, code)
		}))
		sidecar := harness.With{Env: []string{"SCHEMACAR_OAUTH_CLIENT_SECRET=" + secretMark}}.Serve(t,
			"--upstream", registrytest.Start(t, registrytest.Options{}).URL, "--oauth-client-id=sidecar", "--oauth-token-url", provider.URL)
		sidecar.Get("/schemas/ids/1").Refused(t, 50301, says)
	}
}

func TestContradictoryCredentialsAreAWrongCall(t *testing.T) {
	t.Parallel()
	registry, keys := registrytest.Start(t, registrytest.Options{}), harness.Keys(t)
	with := harness.With{Dir: t.TempDir(), Env: []string{"SCHEMACAR_BASIC_AUTH=key:" + secretMark}}
	for _, command := range [][]string{{"serve", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"}, {"bundle", "pull", "--key", keys.Private, "--out=b.tar.gz"}} {
		for flag, want := range map[string]string{
			"--basic-auth-file=f": "choose one", "--oauth-client-id=id": "choose one", "--header=Authorization: " + secretMark: "choose one",
			"--client-key-file=k": "needs --client-cert-file", "--bearer-token=" + secretMark: "--bearer-token-file",
		} {
			got := with.Run(t, append(command, "--upstream", registry.URL, flag)...)
			if got.Code != 2 || !strings.Contains(got.Stderr, want) {
				t.Errorf("%s %s: got %+v, want status 2 and %q", command[0], flag, got, want)
			}
			wantNoSecret(t, "the error", got.Stderr)
		}
	}
	if asked := registry.Requests(); len(asked) > 0 {
		t.Errorf("the registry was asked %v", asked)
	}
}
