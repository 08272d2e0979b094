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
)

func oauthAt(url string) OAuth {
	return OAuth{TokenURL: url, ClientID: "sidecar", ClientSecret: Secret{Value: "secret"}}
}

// A realm is a provider, a registry that trusts it, and a client whose clock can be set forward.
type realm struct {
	*signintest.Provider
	t        *testing.T
	registry *script
	client   *Client
	ahead    atomic.Int64
}

func newRealm(t *testing.T, change func(*Config)) *realm {
	r := &realm{Provider: signintest.NewProvider("secret"), t: t}
	r.registry = play(t, guard(r.Admits))
	config := Config{Credentials: Credentials{OAuth: oauthAt(signintest.Serve(t, nil, r).URL)}}
	if change != nil {
		change(&config)
	}
	r.client = connect(t, config, r.registry.url)
	r.client.credentials.tokens.now = func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) }
	return r
}

func (r *realm) pass(d time.Duration) { r.ahead.Add(int64(d)) }

// settle waits for a refresh in the background.
func (r *realm) settle() {
	tokens := r.client.credentials.tokens
	tokens.mu.Lock()
	f := tokens.flight
	tokens.mu.Unlock()
	if f != nil {
		<-f.done
	}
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

func TestATokenIsRefreshedEarly(t *testing.T) {
	r := newRealm(t, nil)
	r.uses(1)
	r.pass(25 * time.Minute)
	r.uses(1)
	r.settle()
	equal(t, "tokens", r.issued(), 1)
	r.pass(21 * time.Minute)
	r.uses(1)
	r.settle()
	r.uses(2)
	r.pass(2 * time.Hour)
	r.uses(3)
	equal(t, "calls, none with an expired token", len(r.registry.requests()), 5)
}

func TestAValidTokenOutlivesItsProvider(t *testing.T) {
	log, logged := logTo()
	r := newRealm(t, func(c *Config) { c.Log = log })
	r.uses(1)
	release := make(chan struct{})
	r.Override(func(w http.ResponseWriter, request *http.Request) { <-release; unavailable(w, request) })
	r.pass(50 * time.Minute)
	r.uses(1) // while the provider hangs
	close(release)
	for range 3 {
		r.settle()
		r.pass(time.Minute)
		r.uses(1)
	}
	r.settle()
	equal(t, "warnings", strings.Count(logged.String(), "not refreshed"), 1)

	r.pass(10 * time.Minute)
	failedGet(t, r.client, "no token from the identity provider")
	r.Override(nil)
	r.uses(2)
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

func TestATokenWithNoExpiryServesUntilItIsRefused(t *testing.T) {
	r := newRealm(t, nil)
	r.Override(answer(200, `{"access_token":"forever"}`))
	r.registry.switchTo(wantsToken("forever"))
	mustGet(t, r.client)
	r.Override(unavailable)
	r.pass(1000 * time.Hour)
	mustGet(t, r.client)
}

func TestAClientSecretRotatesInEitherOrder(t *testing.T) {
	path := file(t, "secret\n")
	r := newRealm(t, func(c *Config) { c.Credentials.OAuth.ClientSecret = Secret{File: path} })
	r.uses(1)
	write(t, path, "n+w/s=cret\n")
	r.Revoke()
	r.uses(2)
	r.SetSecret("n+w/s=cret")
	r.Revoke()
	r.uses(3)
}
