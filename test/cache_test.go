package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

func TestAFullCacheWithNoFolderHasTheNewestAnswersInAnOutage(t *testing.T) {
	t.Parallel()
	const old, newest = 150, 30
	registry := registrytest.Start(t, registrytest.Options{})
	for id := 1; id <= old+newest; id++ {
		text := fmt.Sprintf(`{"type":"record","name":"R%d","doc":%q,"fields":[]}`, id, strings.Repeat("x", 4000))
		registry.Register(fmt.Sprint("subject-", id), schema.Definition{Text: text})
	}
	sidecar := harness.Serve(t, "--upstream", registry.URL, "--cache-memory", "1MiB")
	for id := 1; id <= old; id++ {
		for caller := range 12 {
			sidecar.Get(fmt.Sprint("/schemas/ids/", id), "Authorization", fmt.Sprint("Bearer ", caller))
		}
	}
	for id := old + 1; id <= old+newest; id++ {
		sidecar.Get(fmt.Sprint("/schemas/ids/", id)).From(t, "upstream")
	}
	registry.Stop()
	for id := old + 1; id <= old+newest; id++ {
		harness.Contains(t, sidecar.Get(fmt.Sprint("/schemas/ids/", id)).Body, fmt.Sprint("R", id))
	}
}
