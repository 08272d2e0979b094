package serve_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// An incident is a registry, a bundle's place, and sidecars that never trust an earlier "latest".
type incident struct {
	*registrytest.Server
	t        *testing.T
	keys     harness.KeyPair
	bundle   string
	sequence int
	pulled   func(path string) // if set, sees each release before a sidecar does
}

func newIncident(t *testing.T) *incident { return newIncidentAt(t, registrytest.Confluent8) }

func newIncidentAt(t *testing.T, server registrytest.Make) *incident {
	t.Parallel()
	return &incident{Server: registrytest.Start(t, registrytest.Options{Make: server}), t: t}
}

func enumOf(symbol string) string { return `{"type":"enum","name":"E","symbols":["` + symbol + `"]}` }

// add registers a schema for each symbol.
func (s *incident) add(subject string, symbols ...string) {
	for _, symbol := range symbols {
		s.Register(subject, schema.Definition{Text: enumOf(symbol)})
	}
}

// serve starts a sidecar that waits for the registry's word however busy the machine is, unless args say otherwise.
func (s *incident) serve(args ...string) *harness.Sidecar {
	if s.bundle != "" {
		args = append(args, "--bundle", s.bundle, "--trust", s.keys.Public)
	}
	patient := harness.With{Env: []string{"SCHEMACAR_CONFIRM_WAIT=1m"}}
	return patient.Serve(s.t, append(args, "--upstream", s.URL, "--ttl", "0s", "--negative-ttl", "0s", "--timeout", "1m")...)
}

// release pulls a bundle, and waits until the sidecar, if there is one yet, serves it.
func (s *incident) release(sidecar *harness.Sidecar, args ...string) {
	s.t.Helper()
	if s.sequence++; sidecar == nil {
		s.keys = harness.Keys(s.t)
	}
	pulled := harness.Pull(s.t, s.URL, s.keys, append(args, "--rate", "10000", "--sequence", fmt.Sprint(s.sequence))...)
	if sidecar == nil {
		s.bundle = pulled
		return
	}
	if s.pulled != nil {
		s.pulled(pulled)
	}
	if err := os.Rename(pulled, s.bundle); err != nil {
		s.t.Fatal(err)
	}
	harness.Eventually(s.t, "the release is served", func() bool {
		status := sidecar.AdminGet("/status").Body
		if refusal := gjson.Get(status, "sources.0.error").Str; refusal != "" {
			s.t.Fatalf("release %d is refused: %s", s.sequence, refusal)
		}
		return gjson.Get(status, "bundles.0.sequence").Int() == int64(s.sequence)
	})
}

// expect takes a symbol, or a status such as "404".
func (s *incident) expect(response harness.Response, want ...string) {
	s.t.Helper()
	for _, one := range want {
		if one == fmt.Sprint(response.Status) || gjson.Get(response.Body, "schema").Str == enumOf(one) {
			return
		}
	}
	s.t.Fatalf("got %d from %s: %s; want one of %q", response.Status, response.Source, response.Body, want)
}

func lookupOf(symbol string) string { return fmt.Sprintf(`{"schema":%q}`, enumOf(symbol)) }
