package upstream

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/schemacar/schemacar/internal/testing/signintest"
	"github.com/schemacar/schemacar/internal/upstream/credentials"
)

func oauthAt(url string) credentials.OAuth {
	return credentials.OAuth{TokenURL: url, ClientID: "sidecar", ClientSecret: credentials.Secret{Value: "secret"}}
}

// A realm is a provider, a registry that trusts it, and a client.
type realm struct {
	*signintest.Provider
	t        *testing.T
	registry *script
	client   *Client
}

func newRealm(t *testing.T, change func(*Config)) *realm {
	r := &realm{Provider: signintest.NewProvider("secret"), t: t}
	r.registry = play(t, guard(r.Admits))
	config := Config{Credentials: credentials.Config{OAuth: oauthAt(signintest.Serve(t, nil, r).URL)}}
	if change != nil {
		change(&config)
	}
	r.client = connect(t, config, r.registry.url)
	return r
}

func (r *realm) uses(token int) {
	r.t.Helper()
	mustGet(r.t, r.client)
	equal(r.t, "token", r.registry.last().Header.Get("Authorization"), fmt.Sprint("Bearer ", signintest.TokenPrefix, token))
}

func (r *realm) issued() int { count, _ := r.Issued(); return count }

func TestCallsShareOneToken(t *testing.T) {
	r := newRealm(t, func(c *Config) {
		c.Credentials.OAuth.Scopes, c.Credentials.OAuth.Params = []string{"read", "write"}, []string{"audience=https://sr?a=b"}
	})
	wantStatus(t, r.client, Request{Method: http.MethodDelete}, 401)
	equal(t, "tokens before one is needed", r.issued(), 0)
	for round := 1; round <= 2; round++ {
		var calls sync.WaitGroup
		for range 20 {
			calls.Go(func() {
				if _, err := r.client.Get(t.Context(), "/subjects"); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
		equal(t, "tokens", r.issued(), round)
		r.Revoke()
	}
	_, form := r.Issued()
	equal(t, "form", form.Get("scope")+"|"+form.Get("audience"), "read write|https://sr?a=b")
}

func TestAProviderThatGivesNoTokenIsAnOutage(t *testing.T) {
	elsewhere := play(t, fine)
	for cause, handler := range map[string]http.HandlerFunc{
		"503":               unavailable,
		"no answer in time": func(w http.ResponseWriter, r *http.Request) { _ = r.ParseForm(); hang(w, r) },
		"never followed":    answer(307, "", "Location", elsewhere.url),
		"invalid_client":    nil,
		"400 Bad Request":   answer(400, `{"error":"hunter2"}`),
		"holds no token":    answer(200, `<html>hunter2</html>`),
		"no token":          answer(200, `{"access_token":"a\r\nhunter2: b"}`),
	} {
		t.Run(cause, func(t *testing.T) {
			r := newRealm(t, func(c *Config) {
				c.LendToWrites = true
				if c.Credentials.OAuth.ClientSecret.Value = "hunter2"; cause == "no answer in time" {
					c.Timeout = 100 * time.Millisecond
				}
			})
			r.Override(handler)
			_, err := r.client.Do(t.Context(), Request{Method: http.MethodPut, URI: "/config"})
			if text := wantOutage(t, err, cause).Cause; strings.Contains(text, "hunter2") || strings.Contains(text, "may or may not") {
				t.Errorf("got %s", text)
			}
			equal(t, "calls", len(r.registry.requests())+len(elsewhere.requests()), 0)
		})
	}
}

func TestARevokedTokenWithNoProviderIsAnOutage(t *testing.T) {
	r := newRealm(t, nil)
	r.uses(1)
	r.Revoke()
	r.Override(unavailable)
	for range 10 {
		failedGet(t, r.client, "identity provider")
	}
}

func TestARegistryThatRefusesEveryTokenDoesNotFloodTheProvider(t *testing.T) {
	r := newRealm(t, nil)
	r.registry.switchTo(unauthorized)
	for range 50 {
		wantStatus(t, r.client, Request{}, 401)
	}
	if r.issued() > 15 {
		t.Errorf("%d tokens for 50 calls", r.issued())
	}
}

func TestAClientSecretRotatesInEitherOrder(t *testing.T) {
	path := file(t, "secret\n")
	r := newRealm(t, func(c *Config) { c.Credentials.OAuth.ClientSecret = credentials.Secret{File: path} })
	r.uses(1)
	write(t, path, "n+w/s=cret\n")
	r.Revoke()
	r.uses(2)
	r.SetSecret("n+w/s=cret")
	r.Revoke()
	r.uses(3)
}

func TestAMendedSecretEndsThePause(t *testing.T) {
	path := file(t, "wrong")
	r := newRealm(t, func(c *Config) { c.Credentials.OAuth.ClientSecret = credentials.Secret{File: path} })
	r.Override(answer(401, `{"error":"invalid_client"}`, "Retry-After", "300"))
	failedGet(t, r.client, "invalid_client")
	r.Override(nil)
	failedGet(t, r.client, "invalid_client")
	write(t, path, "secret")
	r.uses(1)
}

func TestTheSecretGoesWhereTheProviderTakesIt(t *testing.T) {
	provider := signintest.NewProvider("secret")
	var wantsHeader atomic.Bool
	var refused atomic.Int32
	picky := signintest.Serve(t, nil, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _, inHeader := r.BasicAuth(); inHeader == wantsHeader.Load() {
			provider.ServeHTTP(w, r)
			return
		}
		refused.Add(1)
		answer(400, `{"error":"invalid_request"}`)(w, r)
	}))
	client := connect(t, Config{Credentials: credentials.Config{OAuth: oauthAt(picky.URL)}}, play(t, guard(provider.Admits)).url)
	for i, header := range []bool{false, false, true, true} {
		wantsHeader.Store(header)
		provider.Revoke()
		mustGet(t, client)
		equal(t, "calls with the secret in the wrong place", int(refused.Load()), 1+i/2)
	}
}
