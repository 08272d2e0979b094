package serve_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

const (
	keks      = "/dek-registry/v1/keks"
	dataKey   = keks + "/k/deks/s"
	algorithm = "?algorithm=AES256_GCM&deleted="
)

// keyReads are those of a producer, of one that rotates its keys, and of their consumers.
var keyReads = []string{
	keks + "/k?deleted=false", dataKey + algorithm + "false", dataKey + "/versions/-1" + algorithm + "false",
	keks + "/k?deleted=true", dataKey + algorithm + "True", dataKey + "/versions/1" + algorithm + "true",
}

// encrypt gives subject s a rule with key k. makeKeys then does what its first producer does.
func (s *incident) encrypt() {
	s.Register("s", schema.Definition{
		Text: enumOf("A"), RuleSet: []byte(`{"domainRules":[{"name":"e","kind":"TRANSFORM","mode":"WRITEREAD","type":"ENCRYPT","params":{"encrypt.kek.name":"k"}}]}`),
	})
}

func (s *incident) makeKeys(c harness.Client, kek, dek string) {
	s.expect(c.Get(keyReads[0]), "404")
	s.expect(c.Post(keks, `{"name":"k","kmsType":"local-kms","kmsKeyId":"id",`+kek+`}`), "200")
	s.expect(c.Get(keyReads[1]), "404")
	s.expect(c.Post(dataKey, `{"subject":"s"`+dek+`}`), "200")
}

const wrapped = `,"encryptedKeyMaterial":"d3JhcHBlZA=="`

func TestEncryptionStartsInAnOutage(t *testing.T) {
	for _, holding := range []string{"bundle", "cache"} {
		t.Run(holding, func(t *testing.T) {
			s := newIncident(t)
			s.encrypt()
			direct, folder := harness.NewClient(t, s.URL), t.TempDir()
			if holding == "bundle" {
				s.makeKeys(direct, `"shared":false`, wrapped)
				s.release(nil)
			} else {
				maker := front(t, s.Server, with("--cache-dir", folder))
				s.makeKeys(maker.Client, `"shared":false`, wrapped)
				maker.Stop()
			}
			want := map[string]string{}
			for _, uri := range keyReads {
				want[uri] = direct.Get(uri).Body
			}
			s.Stop()
			sidecar := s.serve("--cache-dir", folder)
			for _, uri := range keyReads {
				harness.Expect(t, uri, sidecar.Get(uri).Body, want[uri])
			}
			for _, uri := range []string{keks + "/other", keks + "/k/deks/other", dataKey + "/versions/2", dataKey + "?algorithm=AES256_SIV", keks} {
				sidecar.Get(uri).Refused(t, unavailable)
			}
		})
	}
}

func TestKeyThatAnotherHasJustMadeIsFound(t *testing.T) {
	s := newIncident(t)
	sidecar := front(t, s.Server, with("--negative-ttl", "1h"))
	s.expect(sidecar.Get(keyReads[1]), "404")
	s.makeKeys(harness.NewClient(t, s.URL), `"shared":false`, wrapped)
	sidecar.Get(keyReads[1]).From(t, "upstream")
}

func TestPlainKeyIsNeverKept(t *testing.T) {
	s := newIncident(t)
	s.encrypt()
	direct, folder := harness.NewClient(t, s.URL), t.TempDir()
	s.makeKeys(direct, `"shared":true`, "")
	plain := gjson.Get(direct.Get(keyReads[1]).Body, "keyMaterial").Str
	cached := front(t, s.Server, with("--cache-dir", folder))
	s.release(nil, "--allow-sensitive")
	harness.Expect(t, "the key in the bundle", strings.Contains(payloadOf(t, s.bundle), plain), false)
	sidecars := []*harness.Sidecar{cached, front(t, s.Server, with("--bundle", s.bundle, "--trust", s.keys.Public))}
	for _, sidecar := range append(sidecars, sidecars...) {
		harness.Contains(t, sidecar.Get(keyReads[1]).From(t, "upstream").Body, plain)
	}
	s.Stop()
	for _, sidecar := range sidecars {
		key := gjson.Parse(sidecar.Get(keyReads[1]).Body)
		harness.Expect(t, "the plain key", key.Get("keyMaterial").Raw, "null")
		harness.Expect(t, "the wrapped key is there", key.Get("encryptedKeyMaterial").Str != "", true)
	}
	cached.Stop()
	expectNoTrace(t, cached, folder, plain)
}

func TestSecretOfAKeyServiceIsNotStored(t *testing.T) {
	s := newIncident(t)
	s.encrypt()
	s.makeKeys(harness.NewClient(t, s.URL), `"kmsProps":{"secret":"s3cr3t"}`, wrapped)
	s.release(nil)
	harness.Expect(t, "the secret in the bundle", strings.Contains(payloadOf(t, s.bundle), "s3cr3t"), false)
	folder := t.TempDir()
	sidecar := s.serve("--cache-dir", folder)
	harness.Contains(t, sidecar.Get(keyReads[0]).Body, "s3cr3t")
	sidecar.Stop()
	expectNoTrace(t, sidecar, folder, "s3cr3t")
}

func TestDeletedKeyIsNotGivenAgain(t *testing.T) {
	for _, deleter := range []string{"the application", "another"} {
		t.Run(deleter, func(t *testing.T) {
			s := newIncident(t)
			s.encrypt()
			direct := harness.NewClient(t, s.URL)
			s.makeKeys(direct, `"shared":false`, wrapped)
			s.release(nil)
			sidecar := s.serve()
			sidecar.Get(keyReads[1]).From(t, "bundle")
			if deleter == "another" {
				direct.Do(http.MethodDelete, dataKey, "")
				s.expect(sidecar.Get(keyReads[1]), "404")
			} else {
				sidecar.Do(http.MethodDelete, dataKey, "")
			}
			s.Stop()
			sidecar.Get(keyReads[1]).Refused(t, unavailable)
		})
	}
}

func TestLostKeyIsNotMadeAnew(t *testing.T) {
	s := newIncident(t)
	s.encrypt()
	s.makeKeys(harness.NewClient(t, s.URL), `"shared":false`, wrapped)
	s.release(nil)
	s.Reset()
	sidecar := s.serve()
	sidecar.Get(keyReads[1]).From(t, "bundle")
	sidecar.Get(keks+"/other").Refused(t, unavailable, "lost data")
	sidecar.Post(keks, `{"name":"k","kmsType":"local-kms","kmsKeyId":"id"}`).Refused(t, unavailable, "lost data")
}

func TestNoKeyIsMissingWithoutARegistry(t *testing.T) {
	s := newIncident(t)
	s.encrypt()
	s.makeKeys(harness.NewClient(t, s.URL), `"shared":false`, wrapped)
	sidecar := harness.Serve(t, bundled(t, s.Server)...)
	for _, uri := range keyReads {
		sidecar.Get(uri).From(t, "bundle")
	}
	for _, uri := range []string{keks + "/other", keks + "/k/deks/other", keks, dataKey + "/versions", "/dek-registry/v2/anything"} {
		sidecar.Get(uri).Refused(t, unavailable)
	}
}

func TestDeletedKeyIsNotGivenInAnotherSpelling(t *testing.T) {
	s := newIncident(t)
	s.encrypt()
	direct := harness.NewClient(t, s.URL)
	s.makeKeys(direct, `"shared":false`, wrapped)
	s.release(nil)
	sidecar := s.serve()
	direct.Do(http.MethodDelete, dataKey, "")
	s.expect(sidecar.Get(keyReads[1]), "404")
	s.Stop()
	for _, uri := range []string{keyReads[2], dataKey + "/versions/1" + algorithm + "false"} {
		if got := sidecar.Get(uri); got.Status == http.StatusOK {
			t.Errorf("%s: %s from %s", uri, got.Body, got.Source)
		}
	}
}

func TestDeleteOfOneKeyLeavesTheOthers(t *testing.T) {
	for _, deleter := range []string{"the application", "another"} {
		t.Run(deleter, func(t *testing.T) {
			s := newIncident(t)
			s.encrypt()
			direct := harness.NewClient(t, s.URL)
			s.makeKeys(direct, `"shared":false`, wrapped)
			s.expect(direct.Post(keks+"/k/deks/other", `{"subject":"other"`+wrapped+`}`), "200")
			s.release(nil)
			sidecar := s.serve()
			if deleter == "another" {
				direct.Do(http.MethodDelete, keks+"/k/deks/other", "")
			} else {
				sidecar.Do(http.MethodDelete, keks+"/k/deks/other", "")
			}
			s.Stop()
			s.expect(sidecar.Get(keyReads[5]), "200")
		})
	}
}

func TestLatestKeyDoesNotMoveBack(t *testing.T) {
	s := newIncident(t)
	s.encrypt()
	direct := harness.NewClient(t, s.URL)
	s.makeKeys(direct, `"shared":false`, wrapped)
	s.release(nil)
	sidecar := s.serve()
	s.expect(direct.Post(dataKey, `{"subject":"s","version":2,"encryptedKeyMaterial":"bmV3"}`), "200")
	s.expect(sidecar.Get(dataKey+"/versions/2"+algorithm+"true"), "200")
	s.Stop()
	if got := sidecar.Get(keyReads[2]); gjson.Get(got.Body, "version").Int() == 1 {
		t.Errorf("%s from %s", got.Body, got.Source)
	}
}

func TestKeyThatWasMadeAgainIsNotGivenInItsOldForm(t *testing.T) {
	s := newIncident(t)
	s.encrypt()
	direct := harness.NewClient(t, s.URL)
	s.makeKeys(direct, `"shared":false`, wrapped)
	s.release(nil)
	sidecar := s.serve()
	direct.Do(http.MethodDelete, dataKey, "")
	direct.Do(http.MethodDelete, dataKey+"?permanent=true", "")
	s.expect(direct.Post(dataKey, `{"subject":"s","encryptedKeyMaterial":"bmV3"}`), "200")
	harness.Contains(t, sidecar.Get(keyReads[5]).Body, "bmV3")
	s.Stop()
	if got := sidecar.Get(keyReads[1]); got.Status == http.StatusOK && !strings.Contains(got.Body, "bmV3") {
		t.Errorf("%s from %s", got.Body, got.Source)
	}
}
