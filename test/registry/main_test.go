// Package registry_test compares the built sidecar with a registry: with the model of
// each make, and under the tag external with the one that `make test-registry` names.
package registry_test

import (
	"context"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A target is a registry, and how to reach it.
type target struct {
	url    string
	getenv func(string) string // gives the SCHEMACAR_ variables that say how to sign in
	// stop ends a run early, between two calls, so that no write is under way during the clean-up.
	stop context.Context
}

// model starts a model of a registry.
func model(t testing.TB, options registrytest.Options) target {
	return targetOf(registrytest.Start(t, options))
}

func targetOf(server *registrytest.Server) target {
	return target{server.URL, func(string) string { return "" }, context.Background()}
}
