//go:build external

package clients

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
	"github.com/schemacar/schemacar/test/internal/partial"
)

var readySeeds = flag.Uint64("ready-seeds", 5, "how many applications the test of readiness tries")

// failureOf returns why some scenarios do not give what they gave against the registry, or nil.
func (s suite) failureOf(t *testing.T, scenarios []scenario, url string) error {
	for _, c := range scenarios {
		switch out, err := c.run(url); {
		case errors.Is(err, errDriver):
			t.Fatalf("%s: %v", c.name, err)
		case err != nil:
			return fmt.Errorf("%s: %w", c.name, err)
		case summary(c, out) != s.want[c.name]:
			return fmt.Errorf("%s: got %s, not %s", c.name, summary(c, out), s.want[c.name])
		}
	}
	return nil
}

func TestCheckPassesExactlyWhenRealClientsStart(t *testing.T) {
	registry, keys := startRegistry(t), harness.Keys(t)
	s := seedFixtures(registry, startClients(t)).where(func(c scenario) bool { return !c.missesItsID(registry) }).learn(registry)
	whole := partial.Open(t, registry.pull(keys, append(s.topics(), "--registry", "main")...), keys)
	gone := registrytest.Start(t, registrytest.Options{})
	gone.Stop()
	started := 0
	for seed := range *readySeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, path := rand.New(rand.NewPCG(seed, 17)), filepath.Join(t.TempDir(), "bundle.tar.gz")
			application := []scenario{s.scenarios[random.IntN(len(s.scenarios))], s.scenarios[random.IntN(len(s.scenarios))]}
			serve := func(upstream string) *harness.Sidecar {
				return harness.Serve(t, "--upstream", upstream, "--registry", "main", "--bundle", path, "--trust", keys.Public, "--timeout", "1m", "--confirm-wait", "1m")
			}
			whole.Write(t, path, 1, random)
			pod := serve(registry.URL)
			harness.Expect(t, "the start with the registry up", s.failureOf(t, application, pod.URL), nil)
			compare := func() error {
				check, failure := harness.Run(t, "status", pod.Admin, "--check"), s.failureOf(t, application, serve(gone.URL).URL)
				if (failure == nil) != (check.Code == 0) {
					t.Errorf("%s and %s in a new pod fail with: %v\nBut the check says:\n%s", application[0].name, application[1].name, failure, check.Stdout)
				}
				return failure
			}
			if compare() == nil {
				started++
				return
			}
			pulled := harness.Pull(t, registry.URL, keys, "--registry", "main", "--used-by", pod.Admin, "--sequence", "2", "--rate", "10000")
			harness.Expect(t, "renaming", os.Rename(pulled, path), nil)
			harness.Eventually(t, "the release is served", func() bool { return pod.Status().Bundles[0].Sequence == 2 })
			harness.Expect(t, "the start after the pull", compare(), nil)
		})
	}
	t.Logf("before the pull, %d of %d new pods started", started, *readySeeds)
}
