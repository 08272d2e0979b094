package harness

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/status"
	"github.com/schemacar/schemacar/schema"
)

// Expect fails the test unless a value is the wanted one. what names it, as in "the lock".
func Expect[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

// Must returns the value of a step that only prepares a test, and panics if that failed.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// From fails the test unless the answer is a 200 from that source, and returns it.
func (r Response) From(t testing.TB, source string) Response {
	t.Helper()
	if r.Status != http.StatusOK || r.Source != source {
		t.Fatalf("got %d from %q, want 200 from %q: %s", r.Status, r.Source, source, r.Body)
	}
	return r
}

// Refused fails the test unless the answer is the registry's shape with that
// error_code and its status, and has each text in it.
func (r Response) Refused(t testing.TB, code int, texts ...string) Response {
	t.Helper()
	if r.ErrorCode() != code || r.Status != (&schema.Error{Code: code}).Status() {
		t.Fatalf("got %d from %q, want error_code %d: %s", r.Status, r.Source, code, r.Body)
	}
	Contains(t, r.Body, texts...)
	return r
}

// Version decodes an answer that holds a schema.
func (r Response) Version() (v schema.Version) {
	_ = json.Unmarshal([]byte(r.Body), &v) // any other answer gives a zero one
	return v
}

// Exits fails the test unless the command had that exit status and printed each text.
func (r Result) Exits(t testing.TB, code int, texts ...string) Result {
	t.Helper()
	if r.Code != code {
		t.Fatalf("the exit status is %d, want %d\n%s%s", r.Code, code, r.Stdout, r.Stderr)
	}
	Contains(t, r.Stdout+r.Stderr, texts...)
	return r
}

// Contains fails the test unless each part is in the text.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// Status returns the sidecar's /status.
func (s *Sidecar) Status() (now status.Status) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.AdminGet("/status").Body), &now); err != nil {
		s.t.Fatal(err)
	}
	return now
}

// AwaitLog waits until the log holds a text.
func (s *Sidecar) AwaitLog(text string) {
	s.t.Helper()
	Eventually(s.t, "the log says "+text, func() bool { return strings.Contains(s.Log(), text) })
}
