//go:build external

package clients

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// Nobody releases a bundle here: a version that is registered while the mirror runs is enough.
func TestColdStartsFromAMirror(t *testing.T) {
	registry := startRegistry(t)
	s := suite{clients: startClients(t), want: map[string]string{}}
	each := func(do func(client, fixture)) {
		for _, c := range s.clients {
			for _, f := range fixtures {
				if f.name == strings.ToLower(string(f.language())) && !c.cannot(f, consumeID) {
					do(c, f)
				}
			}
		}
	}
	each(func(c client, f fixture) {
		old := schema.Definition{Type: f.language(), Text: strings.ReplaceAll(readFile(t, "testdata", f.file), "total", "sum")}
		must(registry.register(registry.prefix+c.name+"-"+f.name+"-value", old))
	})

	keys, mirror := harness.Keys(t), filepath.Join(t.TempDir(), "mirror.tar.gz")
	publisher := harness.With{}.Publish(t, append(registry.readFlags(), "--upstream", registry.URL, "--key", keys.Private, "--to", mirror, "--every", "200ms")...)
	awaitRound := func() {
		const rounds = "schemacar_publish_rounds_total"
		before := publisher.Metric(rounds)
		harness.Eventually(t, "a round has begun and ended", func() bool { return publisher.Metric(rounds) >= before+2 })
	}
	awaitRound()
	each(func(c client, f fixture) { s.scenarios = append(s.scenarios, f.scenarios(registry, c)...) })
	s = s.where(func(c scenario) bool {
		return c.job.Mode == autoRegister || c.job.Mode == useLatest || c.job.Mode.consumes()
	}).learn(registry)
	awaitRound()

	registry.Stop()
	s.mustPass(t, harness.Serve(t, "--upstream", registry.URL, "--optional-bundle", mirror, "--trust", keys.Public, "--cache-dir", t.TempDir()).URL)
}
