package release_test

import (
	"path/filepath"
	"strings"
	"testing"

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

func TestURLOfABundleIsRefusedUnseen(t *testing.T) {
	t.Parallel()
	const url = "https://ci:secret@127.0.0.1:1/orders.tar.gz"
	for _, call := range [][]string{{"serve", "--bundle", url}, {"bundle", "verify", url}} {
		refused := harness.Run(t, append(call, "--trust", harness.Keys(t).Public)...).Exits(t, 2, "oci://HOST")
		harness.Expect(t, "a password in the message", strings.Contains(refused.Stderr, "secret"), false)
	}
}
