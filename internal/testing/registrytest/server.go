package registrytest

import (
	"testing"

	"github.com/schemacar/schemacar/internal/testing/servertest"
)

// A Server is a Registry that listens on loopback until its test ends.
type Server struct {
	*Registry
	*servertest.Listener
}

// Start returns an empty, running registry.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	r := New(options)
	r.fail = func(err error) { t.Fatalf("registrytest: %v", err) }
	return &Server{r, servertest.Listen(t, nil, r)}
}
