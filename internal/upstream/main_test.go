package upstream

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/schemacar/schemacar/internal/testing/signintest"
)

// The two calls that show whether a Confluent registry is alive.
const healthURI, otherHealthURI = "/schemas/types", "/subjects?limit=1"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patient is a timeout that no test should reach.
const patient = 30 * time.Second

// A script is a server that answers with its handlers in turn, and repeats the last.
type script struct {
	url      string
	mu       sync.Mutex
	handlers []http.HandlerFunc
	seen     []*http.Request
}

func play(t *testing.T, handlers ...http.HandlerFunc) *script {
	s := &script{handlers: handlers}
	s.url = signintest.Serve(t, nil, s).URL
	return s
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	s.mu.Lock()
	handler := s.handlers[min(len(s.seen), len(s.handlers)-1)]
	s.seen = append(s.seen, r)
	s.mu.Unlock()
	handler(w, r)
}

func (s *script) switchTo(handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers = []http.HandlerFunc{handler}
}

func (s *script) requests() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen)
}

func (s *script) last() *http.Request { return s.requests()[len(s.requests())-1] }

// answer takes headers as names and values in turn.
func answer(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

var (
	fine         = answer(200, `["orders"]`)
	unavailable  = answer(503, "<html>down</html>", "Content-Type", "text/html")
	unauthorized = answer(401, `{"error_code":401,"message":"Unauthorized"}`)
)

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// raw writes bytes in place of a response, and hangs up.
func raw(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, text)
			conn.Close()
		}
	}
}

// guard lets in the requests that pass.
func guard(passes func(*http.Request) bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if passes(r) {
			fine(w, r)
		} else {
			unauthorized(w, r)
		}
	}
}

func connect(t *testing.T, config Config, urls ...string) *Client {
	t.Helper()
	config.URLs, config.Timeout, config.Attempts = urls, cmp.Or(config.Timeout, patient), cmp.Or(config.Attempts, 1)
	client, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func mustGet(t *testing.T, c *Client) {
	t.Helper()
	if body, err := c.Get(t.Context(), "/subjects"); err != nil || string(body) != `["orders"]` {
		t.Fatalf("got %q, %v", body, err)
	}
}

func wantStatus(t *testing.T, c *Client, r Request, status int) Response {
	t.Helper()
	r.URI = cmp.Or(r.URI, "/subjects")
	response, err := c.Do(t.Context(), r)
	if err != nil || response.Status != status {
		t.Fatalf("got %d %s, %v; want %d", response.Status, response.Body, err, status)
	}
	return response
}

func wantOutage(t *testing.T, err error, cause string) Outage {
	t.Helper()
	outage, ok := errors.AsType[*Outage](err)
	if !ok || !strings.Contains(outage.Cause, cause) {
		t.Fatalf("got %v, want an outage about %q", err, cause)
	}
	return *outage
}

func failedGet(t *testing.T, c *Client, cause string) Outage {
	t.Helper()
	_, err := c.Get(t.Context(), "/subjects")
	return wantOutage(t, err, cause)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func file(t *testing.T, text string) string {
	t.Helper()
	return write(t, filepath.Join(t.TempDir(), "file"), text)
}

// logTo returns a logger for calls that are made one at a time.
func logTo() (*slog.Logger, *bytes.Buffer) {
	var text bytes.Buffer
	return slog.New(slog.NewTextHandler(&text, nil)), &text
}
