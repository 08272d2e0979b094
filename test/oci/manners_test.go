package oci_test

import (
	"compress/gzip"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/signintest"
	"github.com/schemacar/schemacar/test/harness"
)

// A gateway stands in front of a registry, to give it the manner of some other.
type gateway func(w http.ResponseWriter, req *http.Request, registry http.Handler)

// behind returns the same registry, at the address of a gateway.
func (r *ociRegistry) behind(t *testing.T, config *tls.Config, g gateway) *ociRegistry {
	server := signintest.Serve(t, config, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { g(w, req, r.handler) }))
	return &ociRegistry{host: server.Listener.Addr().String()}
}

func wantNoRefusal(t *testing.T, sidecar *harness.Sidecar) {
	t.Helper()
	if strings.Contains(sidecar.Log(), "bundle refused") {
		t.Errorf("a poll failed:\n%s", sidecar.Log())
	}
}

// helper puts docker-credential-test on the PATH. It gives the password that is in a file.
func helper(t *testing.T, dir string) harness.With {
	program := filepath.Join(dir, "docker-credential-test")
	script := fmt.Sprintf("#!/bin/sh\necho \"{\\\"Username\\\":\\\"ci\\\",\\\"Secret\\\":\\\"$(cat %q)\\\"}\"\n", filepath.Join(dir, "password"))
	if err := os.WriteFile(program, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	harness.WriteFile(t, filepath.Join(dir, "config.json"), `{"credsStore":"test"}`)
	return harness.With{Env: []string{"DOCKER_CONFIG=" + dir, "PATH=" + dir + ":" + os.Getenv("PATH")}}
}

// ECR challenges only a caller that has no token, and answers an expired one with 403.
func TestAnExpiredTokenIsRenewed(t *testing.T) {
	for _, expired := range []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusBadRequest} {
		t.Run(fmt.Sprint(expired), func(t *testing.T) {
			r, keys, dir := startOCI(t), harness.Keys(t), t.TempDir()
			var oldest atomic.Int32
			ecr := r.behind(t, nil, func(w http.ResponseWriter, req *http.Request, registry http.Handler) {
				w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
				if _, password, given := req.BasicAuth(); !given {
					w.WriteHeader(http.StatusUnauthorized)
				} else if password < fmt.Sprint(oldest.Load()) {
					w.WriteHeader(expired)
				} else {
					registry.ServeHTTP(w, req)
				}
			})
			docker := helper(t, dir)
			signintest.Mount(t, dir, map[string]string{"password": "1"})
			ecr.push(t, docker, keys, 1)
			sidecar := docker.Serve(t, "--bundle", ecr.tag(), "--trust", keys.Public, "--poll", "20ms")
			signintest.Mount(t, dir, map[string]string{"password": "2"})
			oldest.Store(2)
			r.push(t, harness.With{}, keys, 2)
			awaitSequence(t, sidecar, 2)
			wantNoRefusal(t, sidecar)
		})
	}
}

func TestAMissingHelperLeavesTheFileAndPublicRepositories(t *testing.T) {
	r, keys, dir := startOCI(t), harness.Keys(t), t.TempDir()
	r.push(t, harness.With{}, keys, 1)
	// As on Docker Hub and GHCR, a public repository needs a token too, which anybody gets.
	public := r.behind(t, nil, func(w http.ResponseWriter, req *http.Request, registry http.Handler) {
		switch {
		case req.URL.Path == "/token":
			fmt.Fprint(w, `{"token":"anybody"}`)
		case req.Header.Get("Authorization") == "Bearer anybody":
			registry.ServeHTTP(w, req)
		default:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="http://%s/token"`, req.Host))
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	r.password.Store(new("secret"))
	docker, entry := harness.With{Env: []string{"DOCKER_CONFIG=" + dir}}, base64.StdEncoding.EncodeToString([]byte("ci:secret"))
	for _, named := range []string{
		`"credsStore":"absent"`, `"credsStore":"desktop.exe"`, fmt.Sprintf(`"credHelpers":{%q:"absent",%q:"absent"}`, r.host, public.host),
	} {
		harness.WriteFile(t, filepath.Join(dir, "config.json"), "{"+named+"}")
		awaitSequence(t, docker.Serve(t, "--bundle", public.tag(), "--trust", keys.Public), 1)
		docker.Run(t, "bundle", "inspect", r.tag()).Exits(t, 2, "names the helper docker-credential-", "not on the PATH")
		harness.WriteFile(t, filepath.Join(dir, "config.json"), fmt.Sprintf(`{%s,"auths":{%q:{"auth":%q}}}`, named, r.host, entry))
		docker.Run(t, "bundle", "inspect", r.tag()).Exits(t, 0, "local:example")
	}
	harness.With{Env: []string{"DOCKER_CONFIG=", "HOME="}}.Run(t, "bundle", "inspect", public.tag()).Exits(t, 0, "local:example")
}

func TestAHeadThatSaysTooLittle(t *testing.T) {
	for name, c := range map[string]struct {
		drops      []string
		compresses bool
	}{
		"no digest":  {drops: []string{"Docker-Content-Digest"}},
		"compressed": {drops: []string{"Content-Length"}, compresses: true},
		"both":       {drops: []string{"Docker-Content-Digest", "Content-Length"}, compresses: true},
	} {
		t.Run(name, func(t *testing.T) {
			r, keys := startOCI(t), harness.Keys(t)
			terse := r.behind(t, nil, func(w http.ResponseWriter, req *http.Request, registry http.Handler) {
				answer := httptest.NewRecorder()
				registry.ServeHTTP(answer, req)
				maps.Copy(w.Header(), answer.Header())
				body := answer.Body.Bytes()
				if answer.Code == http.StatusOK && strings.Contains(req.URL.Path, "/manifests/") {
					for _, header := range c.drops {
						w.Header().Del(header)
					}
					if c.compresses {
						w.Header().Set("Content-Encoding", "gzip")
						packer := gzip.NewWriter(w)
						defer packer.Close()
						_, _ = packer.Write(body)
						return
					}
				}
				w.WriteHeader(answer.Code)
				_, _ = w.Write(body)
			})
			digest := terse.push(t, harness.With{}, keys, 1)
			sidecar := harness.Serve(t, "--bundle", terse.tag(), "--trust", keys.Public, "--poll", "20ms")
			terse.push(t, harness.With{}, keys, 2)
			awaitSequence(t, sidecar, 2)
			wantNoRefusal(t, sidecar)
			harness.Run(t, "bundle", "diff", digest, terse.tag(), "--trust", keys.Public).Exits(t, 0, "sequence 1", "sequence 2")
		})
	}
}

func TestACommandWaitsOutABusyRegistry(t *testing.T) {
	for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			r, keys := startOCI(t), harness.Keys(t)
			var refused sync.Map
			busy := r.behind(t, nil, func(w http.ResponseWriter, req *http.Request, registry http.Handler) {
				if _, again := refused.LoadAndDelete(req.Method + req.RequestURI); again {
					registry.ServeHTTP(w, req)
					return
				}
				refused.Store(req.Method+req.RequestURI, true)
				w.WriteHeader(status)
			})
			harness.Run(t, "bundle", "verify", busy.push(t, harness.With{}, keys, 1), "--trust", keys.Public).Exits(t, 0)
			awaitSequence(t, harness.Serve(t, "--bundle", r.tag(), "--trust", keys.Public), 1)
		})
	}
}

func TestAPushGivesUpOnARegistryThatStaysBusy(t *testing.T) {
	r, keys, file := startOCI(t), harness.Keys(t), filepath.Join(t.TempDir(), "b.tar.gz")
	var calls atomic.Int32
	busy := r.behind(t, nil, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		calls.Add(1)
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	harness.MustRun(t, "bundle", "build", harness.Example(t), "--key", keys.Private, "--out", file)
	harness.Run(t, "bundle", "push", file, busy.tag()).Exits(t, 1, "429 Too Many Requests")
	harness.Expect(t, "the number of calls", calls.Load(), 6)
}

// A registry on loopback is called over plain HTTP, so this one has a name that only a proxy knows.
func TestAPrivateCAIsTrustedAndRotates(t *testing.T) {
	r, keys, dir := startOCI(t), harness.Keys(t), t.TempDir()
	old, next, caFile := signintest.NewCA(t), signintest.NewCA(t), filepath.Join(dir, "ca.pem")
	var current atomic.Pointer[tls.Config]
	current.Store(old.Config(tls.NoClientCert))
	private := r.behind(t, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return current.Load(), nil }},
		func(w http.ResponseWriter, req *http.Request, registry http.Handler) {
			w.Header().Set("Connection", "close")
			registry.ServeHTTP(w, req)
		})
	private.host = strings.Replace(private.host, "127.0.0.1", signintest.ProxiedHost, 1)
	proxy := strings.Replace(signintest.Serve(t, nil, signintest.Proxy(true)).URL, "//", "//"+signintest.ProxyUser+"@", 1)
	far := harness.With{Env: []string{"HTTPS_PROXY=" + proxy, "NO_PROXY=other.test"}}

	far.Run(t, "bundle", "inspect", private.tag()).Exits(t, 2, "unknown authority", "--bundle-ca-file")
	far.Run(t, "serve", "--bundle", private.tag(), "--trust", keys.Public, "--bundle-ca-file", keys.Public).Exits(t, 2, "--bundle-ca-file", "no PEM certificate")
	signintest.Mount(t, dir, map[string]string{"ca.pem": old.PEM})
	private.push(t, harness.With{Env: append(far.Env, "SCHEMACAR_BUNDLE_CA_FILE="+caFile)}, keys, 1)
	far.Run(t, "bundle", "inspect", private.tag(), "--bundle-ca-file", caFile).Exits(t, 0, "local:example")
	sidecar := far.Serve(t, "--bundle", private.tag(), "--trust", keys.Public, "--poll", "20ms", "--bundle-ca-file", caFile)

	current.Store(next.Config(tls.NoClientCert))
	awaitError(t, sidecar, "unknown authority")
	signintest.Mount(t, dir, map[string]string{"ca.pem": ""})
	awaitError(t, sidecar, "no PEM certificate")
	signintest.Mount(t, dir, map[string]string{"ca.pem": next.PEM})
	r.push(t, harness.With{}, keys, 2)
	awaitSequence(t, sidecar, 2)
}
