package registry_test

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// A forwarder stands between schemacar and the registry, on loopback. It signs in, so
// schemacar needs no credentials, and it passes on no write outside the prefix.
type forwarder struct {
	URL  string
	down atomic.Bool
}

// forward returns a forwarder that lasts as long as the test.
func (r *scratch) forward(t testing.TB) *forwarder {
	f := &forwarder{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		body, err := io.ReadAll(in.Body)
		if err != nil || f.down.Load() || r.stop.Err() != nil {
			panic(http.ErrAbortHandler)
		}
		answer, err := r.send(request{in.Method, in.RequestURI, string(body)}, in.Header)
		if err != nil {
			t.Errorf("forwarding %s %s: %v", in.Method, in.RequestURI, err)
			panic(http.ErrAbortHandler)
		}
		maps.Copy(w.Header(), answer.Header)
		w.Header().Del("Content-Length") // concealing a secret changes it
		w.WriteHeader(answer.Status)
		_, _ = io.WriteString(w, answer.Body) // the caller may have gone
	}))
	t.Cleanup(server.Close)
	f.URL = server.URL
	return f
}

// cut makes every later call lose its connection.
func (f *forwarder) cut() { f.down.Store(true) }
