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
	if err := r.own.SignIn(t.Context(), func(Signature) (int, error) { return http.StatusOK, nil }); !errors.Is(err, ErrNoToken) {
		t.Errorf("with an expired token: %v", err)
	}
	r.Override(nil)
	r.uses(second)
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
