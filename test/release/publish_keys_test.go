package release_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

const (
	reviewKEKs = "/dek-registry/v1/keks"
	reviewDEK  = reviewKEKs + "/k/deks/s"
	oldKey     = "b2xkIGtleQ=="
)

func (m *mirrored) do(method, uri, body string) {
	m.t.Helper()
	if r := harness.NewClient(m.t, m.URL).Do(method, uri, body); r.Status >= 300 {
		m.t.Fatalf("setting up: %s %s: %d %s", method, uri, r.Status, r.Body)
	}
}

func (m *mirrored) encrypted() {
	m.Register("s", schema.Definition{
		Text: `"string"`, RuleSet: []byte(`{"domainRules":[{"name":"e","kind":"TRANSFORM","mode":"WRITEREAD","type":"ENCRYPT","params":{"encrypt.kek.name":"k"}}]}`),
	})
	m.do("POST", reviewKEKs, `{"name":"k","kmsType":"local-kms","kmsKeyId":"id"}`)
}

func (m *mirrored) makeKey(wrapped string) {
	m.do("POST", reviewDEK, `{"subject":"s","encryptedKeyMaterial":"`+wrapped+`"}`)
}

func (m *mirrored) hasOldKey() bool {
	b, _ := openBundle(m.t, m.path, m.keys)
	return slices.ContainsFunc(b.Snapshots, func(s bundle.Snapshot) bool { return strings.Contains(s.Body, oldKey) })
}

func (m *mirrored) sweep(more ...string) { m.round(append(more, "--sweep", "1ms")...).Exits(m.t, 0) }

func TestKeyThatIsMadeAgainKeepsTheOldOne(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.encrypted()
	m.makeKey(oldKey)
	m.round().Exits(t, 0)
	harness.Expect(t, "the key at first", m.hasOldKey(), true)
	m.do("DELETE", reviewDEK, "")
	m.do("DELETE", reviewDEK+"?permanent=true", "")
	m.makeKey("bmV3IGtleQ==")
	m.round("--sweep", "1ms")
	harness.Expect(t, "the old wrapped key is in the mirror", m.hasOldKey(), true)
}

func TestDeletedKeyIsNotGivenToProducers(t *testing.T) {
	for _, how := range []string{"soft", "hard"} {
		t.Run(how, func(t *testing.T) {
			m := newMirror(t, registrytest.Options{})
			m.encrypted()
			m.makeKey(oldKey)
			m.round().Exits(t, 0)
			m.do("DELETE", reviewDEK, "")
			if how == "hard" {
				m.do("DELETE", reviewDEK+"?permanent=true", "")
			}
			m.sweep()
			pod := m.newPod()
			for _, uri := range []string{reviewDEK, reviewDEK + "/versions/-1"} {
				m.sameOrRefused(pod, uri+"?algorithm=AES256_GCM&deleted=false")
			}
		})
	}
}

func TestSupersedeKeepsWrappedKeys(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.encrypted()
	m.makeKey(oldKey)
	m.round().Exits(t, 0)
	m.Reset()
	m.add("other", "Other")
	m.encrypted()
	m.round("--supersede").Exits(t, 0)
	harness.Expect(t, "the wrapped key is in the mirror", m.hasOldKey(), true)
}

func TestReissueOfAnOlderReleaseLosesNoKey(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.encrypted()
	m.round().Exits(t, 0)
	older := filepath.Join(t.TempDir(), "older.tar.gz")
	harness.WriteFile(t, older, harness.ReadFile(t, m.path))
	m.makeKey(oldKey)
	m.sweep()
	publisher := m.keepFresh()
	awaitRounds(t, publisher)
	harness.Expect(t, "the key at first", m.hasOldKey(), true)
	harness.MustRun(t, "bundle", "reissue", older, "--trust", m.keys.Public, "--key", m.keys.Private, "--out", m.path, "--active", "s:1")
	awaitRounds(t, publisher)
	harness.Expect(t, "the wrapped key is in the mirror", m.hasOldKey(), true)
}

func TestKeyThatABackupLacksIsNotOverwritten(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.encrypted()
	m.makeKey(oldKey)
	m.round().Exits(t, 0)
	m.Reset()
	m.encrypted()
	m.makeKey("bmV3IGtleQ==")
	t.Log(m.round("--sweep", "1ms"))
	harness.Expect(t, "the old wrapped key is in the mirror", m.hasOldKey(), true)
}
