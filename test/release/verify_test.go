package release_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
)

// badBundles returns spoiled forms of a bundle, by the words that must refuse each.
func badBundles(t *testing.T, s spec, keys harness.KeyPair) map[string]string {
	good := s.file(t, keys)
	edit := func(index int, old, replacement string) string {
		return repack(good, func(m []member) []member {
			m[index].content = strings.Replace(m[index].content, old, replacement, 1)
			return m
		})
	}
	return map[string]string{
		"not the signed digest":        edit(1, "int", "Int"),
		"the signed size":              edit(1, "int", "long"),
		"matches no trusted key":       s.file(t, harness.Keys(t)),
		"it has no signature; sign":    s.file(t),
		"the first member must be":     repack(good, func(m []member) []member { return m[1:] }),
		"cut off":                      good[:len(good)-4],
		`extra member "extra.txt"`:     repack(good, func(m []member) []member { return append(m, member{"extra.txt", "x"}) }),
		`extra member "schemas.jsonl"`: repack(good, func(m []member) []member { return append(m, m[1]) }),
		"lacks the member":             repack(good, func(m []member) []member { return m[:1] }),
		"is no .tar.gz":                "<html>not found</html>",
		`made for registry "staging"`:  s.with(func(s *spec) { s.registry = "staging" }).file(t, keys),
	}
}

func TestBadBundleIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	keys, path := harness.Keys(t), filepath.Join(t.TempDir(), "b.tar.gz")
	flags := []string{path, "--trust", keys.Public, "--registry", "production"}
	harness.Run(t, append([]string{"serve", "--bundle"}, flags...)...).Exits(t, 1, "no such file")
	harness.Run(t, append([]string{"bundle", "verify"}, flags...)...).Exits(t, 2, "no such file")
	for why, file := range badBundles(t, release(1, 1), keys) {
		harness.WriteFile(t, path, file)
		harness.Run(t, append([]string{"bundle", "verify"}, flags...)...).Exits(t, 1, why)
		harness.Run(t, append([]string{"serve", "--bundle"}, flags...)...).Exits(t, 1, why)
	}
}

func TestVerifyNamesWhatARegistryHasLost(t *testing.T) {
	t.Parallel()
	registry, p := registrytest.Start(t, registrytest.Options{}), newProject(t)
	steps := []struct {
		do   func()
		says string
	}{
		{func() { registry.Delete("orders-value", 1, false) }, "undeleted: orders-value version 1 (id 1): this version was deleted"},
		{func() { registry.Delete("orders-value", 2, true) }, "undeleted: /subjects/orders-value/versions: the versions [2] were deleted"},
		{func() { registry.SetConfig("", `{"compatibility": "NONE"}`) }, "config: /config: the bundle and the registry differ in compatibilityLevel"},
		{func() { registry.SetConfig("orders-value", `{"normalize": true, "compatibility": "FULL"}`) }, "config: /config/orders-value: the bundle and the registry differ in compatibilityLevel, normalize"},
		{func() { registry.SetConfig(":.eu:", `{"compatibility": "FORWARD"}`) }, "config: /config/:.eu:: "},
		{func() { registry.SetConfig("old-orders", `{"alias": "orders-value", "compatibility": "FULL"}`) }, `alias: /config/old-orders: the alias is "orders-value" in the bundle, and "" in the registry`},
		{func() { registry.Associate("orders", "key", "orders-value") }, `are ["orders-value"] in the bundle, and [] in the registry`},
	}
	restore := func(lost int) {
		registry.Reset()
		for _, name := range []string{"A", "B", "C"} {
			registry.Register("orders-value", harness.Record(name))
		}
		registry.Register(":.eu:stock", harness.Record("Stock"))
		for i, step := range steps {
			if i != lost {
				step.do()
			}
		}
	}
	verify := func(flags ...string) harness.Result {
		return harness.Run(t, append([]string{"bundle", "verify", p.out, "--trust", p.keys.Public, "--upstream", registry.URL, "--rate", "10000"}, flags...)...)
	}
	restore(-1)
	p.pull(registry, "--rate", "10000").Exits(t, 0)
	restore(-1)
	registry.Register("orders-value", harness.Record("Newer"))
	verify().Exits(t, 0, "The registry agrees")
	for lost, step := range steps {
		restore(lost)
		harness.Expect(t, "the number of lines", strings.Count(verify().Exits(t, 1, step.says).Stdout, "\n"), 2)
	}
	verify("--json").Exits(t, 1, `"kind": "association"`, `"route": "/associations/resources/-/orders?`)

	restore(-1)
	registry.Delete("orders-value", 3, false)
	verify().Exits(t, 1, "deleted: orders-value version 3")
	registry.Reset()
	registry.Register("orders-value", harness.Record("C"))
	verify().Exits(t, 1, "drift: orders-value version 1 (id 1): the registry binds id 1", "missing: orders-value version 3")

	restore(-1)
	registry.Intercept(registrytest.RefuseIf(40301, func(req *http.Request) bool {
		return req.URL.Path == "/config/orders-value"
	}))
	verify().Exits(t, 1, "/config/orders-value", "40301")
}

func TestInspectSaysWhetherItVerified(t *testing.T) {
	t.Parallel()
	keys, path := harness.Keys(t), filepath.Join(t.TempDir(), "b.tar.gz")
	harness.WriteFile(t, path, release(7, 1, 2).with(func(s *spec) { s.name = "a\x1b[2Jb" }).file(t, keys))
	shown := harness.Run(t, "bundle", "inspect", path).Exits(t, 0, "UNVERIFIED", "sequence 7", "active")
	if strings.Contains(shown.Stdout, "\x1b") {
		t.Errorf("an escape reached the terminal: %q", shown.Stdout)
	}
	harness.Run(t, "bundle", "inspect", path, "--trust", keys.Public, "--json").Exits(t, 0, `"verified": true`, `"schemaType": "AVRO"`)
	harness.Run(t, "bundle", "inspect", path, "--trust", harness.Keys(t).Public).Exits(t, 1, "no trusted key")
}

func TestKeyFiles(t *testing.T) {
	t.Parallel()
	keys, dir := harness.Keys(t), t.TempDir()
	path, saved := filepath.Join(dir, "b.tar.gz"), filepath.Join(dir, "keys", "RELEASE.PUB")
	harness.WriteFile(t, path, release(1, 1).file(t, keys))
	public := harness.ReadFile(t, keys.Public)
	harness.WriteFile(t, saved, "\ufeff\r\n"+strings.ReplaceAll(harness.ReadFile(t, harness.Keys(t).Public)+"\n"+public, "\n", "\r\n"))
	harness.Run(t, "bundle", "verify", path, "--trust", filepath.Dir(saved)).Exits(t, 0, "Verified")

	refused := harness.Run(t, "bundle", "verify", path, "--trust", keys.Private).Exits(t, 2, "PRIVATE KEY")
	if secret := strings.Split(harness.ReadFile(t, keys.Private), "\n")[2]; strings.Contains(refused.Stderr, secret) {
		t.Errorf("the private key was printed")
	}
	harness.Run(t, "bundle", "sign", path, "--key", keys.Public).Exits(t, 2, "PUBLIC KEY")
	harness.Run(t, "keygen", "--out", strings.TrimSuffix(keys.Public, ".pub")).Exits(t, 1, "never overwritten")
	harness.Expect(t, "the public key", harness.ReadFile(t, keys.Public), public)
}
