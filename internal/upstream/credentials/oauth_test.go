package credentials

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/schemacar/schemacar/internal/testing/signintest"
)

// A realm is a provider whose tokens last an hour, and credentials whose clock can be set forward.
type realm struct {
	*signintest.Provider
	t     *testing.T
	own   *Credentials
	log   bytes.Buffer
	ahead atomic.Int64
}

func newRealm(t *testing.T) *realm {
	r := &realm{Provider: signintest.NewProvider("secret"), t: t}
	given := OAuth{TokenURL: signintest.Serve(t, nil, r).URL, ClientID: "sidecar", ClientSecret: Secret{Value: "secret"}}
	var err error
	if r.own, err = Open(t.Context(), Config{OAuth: given}, nil, time.Minute, slog.New(slog.NewTextHandler(&r.log, nil))); err != nil {
		t.Fatal(err)
	}
	r.own.tokens.now = func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) }
	return r
}

// pass waits for a refresh in the background, and then sets the clock forward.
func (r *realm) pass(d time.Duration) {
	r.own.tokens.mu.Lock()
	f := r.own.tokens.flight
	r.own.tokens.mu.Unlock()
	if f != nil {
		<-f.done
	}
	r.ahead.Add(int64(d))
}

func (r *realm) uses(token string) {
	r.t.Helper()
	header := http.Header{}
	err := r.own.SignIn(r.t.Context(), func(s Signature) (int, error) { s.Sign(header); return http.StatusOK, nil })
	if got := header.Get("Authorization"); err != nil || got != "Bearer "+token {
		r.t.Fatalf("got %q, %v; want token %s", got, err, token)
	}
}

const first, second, third = signintest.TokenPrefix + "1", signintest.TokenPrefix + "2", signintest.TokenPrefix + "3"

func down(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }

func TestATokenIsRefreshedEarly(t *testing.T) {
	r := newRealm(t)
	r.uses(first)
	r.pass(25 * time.Minute)
	r.uses(first)
	r.pass(21 * time.Minute)
	r.uses(first) // so the call before began no refresh
	r.pass(0)
	r.uses(second)
	r.pass(2 * time.Hour)
	r.uses(third)
}

func TestAValidTokenOutlivesItsProvider(t *testing.T) {
	r := newRealm(t)
	r.uses(first)
	release := make(chan struct{})
	r.Override(func(w http.ResponseWriter, request *http.Request) { <-release; down(w, request) })
	r.pass(50 * time.Minute)
	r.uses(first) // while the provider hangs
	close(release)
	for range 3 {
		r.pass(time.Minute)
		r.uses(first)
	}
	r.pass(10 * time.Minute)
	if warnings := strings.Count(r.log.String(), "not refreshed"); warnings != 1 {
		t.Errorf("got %d warnings, want one", warnings)
	}
	if err := r.own.SignIn(t.Context(), func(Signature) (int, error) { return http.StatusOK, nil }); !errors.As(err, new(*NoToken)) {
		t.Errorf("with an expired token: %v", err)
	}
	r.Override(nil)
	r.pass(time.Minute)
	r.uses(second)
}

// failures makes a call twice a second, and returns how many of them reached the provider.
func (r *realm) failures(answer http.HandlerFunc, period time.Duration) int {
	r.t.Helper()
	var asked atomic.Int32
	r.Override(func(w http.ResponseWriter, request *http.Request) { asked.Add(1); answer(w, request) })
	for ; period > 0; period -= time.Second / 2 {
		if _, err := r.own.tokens.get(r.t.Context(), nil); !errors.As(err, new(*NoToken)) {
			r.t.Fatalf("got %v, want no token", err)
		}
		r.pass(time.Second / 2)
	}
	r.Override(nil)
	return int(asked.Load())
}

func TestAFailingProviderIsAskedLessAndLess(t *testing.T) {
	r := newRealm(t)
	if asked := r.failures(down, 10*time.Minute); asked < 20 || asked > 35 {
		t.Errorf("the provider was asked %d times in ten minutes, want about twice a minute", asked)
	}
	r.pass(40 * time.Second)
	r.uses(first)
}

func TestAProviderIsLeftAloneForAsLongAsItAsks(t *testing.T) {
	for seconds, want := range map[string]int{"130": 5, "86400": 2} {
		r := newRealm(t)
		asked := r.failures(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", seconds)
			w.WriteHeader(http.StatusTooManyRequests)
		}, 9*time.Minute)
		if asked != want {
			t.Errorf("with Retry-After: %s it was asked %d times in nine minutes, want %d", seconds, asked, want)
		}
		r.pass(maxRetryAfter)
		r.uses(first)
	}
}

func TestATokenWithNoExpiryServesUntilItIsRefused(t *testing.T) {
	r := newRealm(t)
	r.Override(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token":"forever"}`)
	})
	r.uses("forever")
	r.Override(down)
	r.pass(1000 * time.Hour)
	r.uses("forever")
}
