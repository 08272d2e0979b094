package upstream

import (
	"crypto/tls"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/schemacar/schemacar/internal/testing/signintest"
	"github.com/schemacar/schemacar/internal/upstream/credentials"
)

func TestAPrivateCARotates(t *testing.T) {
	old, next := signintest.NewCA(t), signintest.NewCA(t)
	url := signintest.Serve(t, next.Config(tls.NoClientCert), answer(200, `["orders"]`, "Connection", "close")).URL
	failedGet(t, connect(t, Config{}, url), "--ca-file")

	path := file(t, old.PEM)
	client := connect(t, Config{Credentials: credentials.Config{CAFile: path}}, url)
	failedGet(t, client, "unknown authority")
	write(t, path, old.PEM+next.PEM)
	mustGet(t, client)
	write(t, path, old.PEM+next.PEM[:200])
	mustGet(t, client)
}

func TestAClientCertificateRotates(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		t.Run(tls.VersionName(version), func(t *testing.T) {
			ca, registry := signintest.NewCA(t), &script{handlers: []http.HandlerFunc{fine}}
			config := ca.Config(tls.RequireAndVerifyClientCert)
			config.MaxVersion = version
			url := signintest.Serve(t, config, registry).URL
			given := credentials.Config{CAFile: file(t, ca.PEM)}
			failedGet(t, connect(t, Config{Credentials: given}, url), "--client-cert-file")

			cert, key := ca.Issue("first")
			given.CertFile, given.KeyFile = file(t, cert), file(t, key)
			client := connect(t, Config{Credentials: given, LendToWrites: true}, url)
			shows := func(want string) {
				t.Helper()
				for _, method := range []string{http.MethodGet, http.MethodPut} {
					wantStatus(t, client, Request{Method: method, Body: make([]byte, 256<<10)}, 200)
					equal(t, "certificate", registry.last().TLS.PeerCertificates[0].Subject.CommonName, want)
				}
			}
			shows("first")
			cert, key = ca.Issue("second")
			write(t, given.CertFile, cert)
			shows("first") // the key has yet to follow
			write(t, given.KeyFile, key)
			shows("second")
			cert, key = signintest.NewCA(t).Issue("not yet trusted")
			write(t, given.CertFile, cert)
			write(t, given.KeyFile, key)
			shows("second")

			refusal := wantStatus(t, connect(t, Config{Credentials: given}, url), Request{Method: http.MethodDelete}, 403).Err()
			equal(t, "the refusal says why", strings.Contains(refusal.Error(), "never lends"), true)
		})
	}
}

func proxied(url string) string { return strings.Replace(url, "127.0.0.1", signintest.ProxiedHost, 1) }

func setProxy(t *testing.T, name, value string) {
	for _, other := range []string{"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"} {
		t.Setenv(other, "")
		t.Setenv(strings.ToLower(other), "")
	}
	t.Setenv(name, value)
}

func TestProxies(t *testing.T) {
	ca := signintest.NewCA(t)
	secure := ca.Config(tls.NoClientCert)
	for name, c := range map[string]struct {
		variable        string
		registry, proxy *tls.Config
	}{
		"a tunnel":          {"HTTPS_PROXY", secure, nil},
		"a tunnel over TLS": {"https_proxy", secure, secure},
		"plain HTTP":        {"HTTP_PROXY", nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			provider := signintest.NewProvider("secret")
			registry := &script{handlers: []http.HandlerFunc{guard(provider.Admits)}}
			url := proxied(signintest.Serve(t, c.registry, registry).URL)
			given := credentials.Config{CAFile: file(t, ca.PEM), OAuth: oauthAt(proxied(signintest.Serve(t, c.registry, provider).URL))}
			proxy := signintest.Serve(t, c.proxy, signintest.Proxy(c.registry != nil)).URL

			setProxy(t, c.variable, strings.Replace(proxy, "//", "//"+signintest.ProxyUser+"@", 1))
			wantStatus(t, connect(t, Config{Credentials: given}, url+"/v7"), Request{URI: "/subjects/..%2Fa%20b/versions?deleted=true"}, 200)
			equal(t, "URI", registry.last().RequestURI, "/v7/subjects/..%2Fa%20b/versions?deleted=true")
			equal(t, "the proxy's password at the registry", registry.last().Header.Get("Proxy-Authorization"), "")

			setProxy(t, c.variable, strings.Replace(proxy, "//", "//u:hunter2@", 1))
			for _, given := range []credentials.Config{given, {CAFile: given.CAFile}} {
				if c.registry == nil && given.OAuth.TokenURL == "" {
					given.CAFile = ""
				}
				outage := failedGet(t, connect(t, Config{Credentials: given}, url), "Proxy Authentication Required")
				equal(t, "a password in the error", strings.Contains(outage.Cause, "hunter2"), false)
			}
		})
	}
}

func TestAProxyThatHangsIsAnOutage(t *testing.T) {
	var asked atomic.Bool
	setProxy(t, "HTTPS_PROXY", play(t, func(w http.ResponseWriter, r *http.Request) { asked.Store(true); hang(w, r) }).url)
	failedGet(t, connect(t, Config{Timeout: time.Second}, "https://"+signintest.ProxiedHost), "through the proxy")
	equal(t, "the proxy was asked", asked.Load(), true)
}

func TestWhichURLsUseAProxy(t *testing.T) {
	setProxy(t, "HTTPS_PROXY", "proxy.test:3128")
	t.Setenv("NO_PROXY", ".internal.test")
	for url, want := range map[string]bool{"https://a.test": true, "http://a.test": false, "https://a.internal.test": false, "https://localhost": false} {
		equal(t, url, connect(t, Config{}, url).nodes[0].pools.Proxy != nil, want)
	}
	for _, bad := range []string{"socks5://u:hunter2@proxy.test", "http://u:hunter2/x@proxy.test"} {
		t.Setenv("HTTPS_PROXY", bad)
		if _, err := New(Config{URLs: []string{"https://a.test"}}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", bad, err)
		}
	}
}
