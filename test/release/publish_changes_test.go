package release_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

func (m *mirrored) refer(subject string) {
	m.Import(schema.Version{Subject: subject, Definition: schema.Definition{Text: `["null","Part"]`, References: schema.References{{Name: "Part", Subject: "part", Version: 1}}}})
}

// sameOrRefused wants the registry's schema from a pod, or 503.
func (m *mirrored) sameOrRefused(pod *harness.Sidecar, uri string) {
	m.t.Helper()
	want, got := harness.NewClient(m.t, m.URL).Get(uri), pod.Get(uri)
	if got.Status != http.StatusServiceUnavailable && (got.Status != want.Status || got.Version().Text != want.Version().Text) {
		m.t.Errorf("%s: the pod says %d from %s: %s\nthe registry says %d: %s", uri, got.Status, got.Source, got.Body, want.Status, want.Body)
	}
}

func TestNewerCopyIsNotOverwritten(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	copied := filepath.Join(t.TempDir(), "copy.tar.gz")
	m.add("s", "A")
	m.round("--to", copied).Exits(t, 0)
	backup := harness.ReadFile(t, m.path)
	m.add("s", "B", "C")
	m.reissue("--active", "s:1")
	m.round("--to", copied).Exits(t, 0)
	m.purge("s", 2)
	m.round("--to", copied).Exits(t, 0)
	harness.WriteFile(t, m.path, backup)
	m.round("--to", copied)
	_, set := openBundle(t, copied, m.keys)
	if len(set.Holders(".", 2)) != 1 || set.Subject("s").Active != 1 {
		t.Errorf("the copy has %d holders of the purged id, and the pin %d", len(set.Holders(".", 2)), set.Subject("s").Active)
	}
}

func TestSupersedeTakesPinsFromACopy(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	copied := filepath.Join(t.TempDir(), "copy.tar.gz")
	m.add("s", "A", "B")
	m.round().Exits(t, 0)
	m.reissue("--active", "s:1")
	m.round("--to", copied).Exits(t, 0)
	harness.Must(0, os.Remove(m.path))
	m.round("--to", copied, "--supersede").Exits(t, 0)
	_, set := openBundle(t, copied, m.keys)
	harness.Expect(t, "the pin", set.Subject("s").Active, 1)
}

func TestSupersedeKeepsWhatAPinMeans(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("s", "Good", "Bad")
	m.round().Exits(t, 0)
	m.reissue("--active", "s:1", "--retire", "s:2")
	m.Reset()
	m.add("s", "Bad", "Good")
	m.round("--supersede")
	harness.Expect(t, "the pinned schema", m.newPod().Get("/subjects/s/versions/latest").Version().Text, harness.Record("Good").Text)
}

func TestStateOfAReplacedVersionCanBeLifted(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("s", "A", "Bad")
	m.round().Exits(t, 0)
	m.reissue("--retire", "s:2")
	m.purge("s", 2)
	m.add("s", "Mended")
	m.round().Exits(t, 0)
	m.Reset()
	m.add("s", "Mended")
	m.reissue("--allow", "s:2")
	m.round("--supersede").Exits(t, 0)
}

func TestReplacedVersionKeepsItsReferences(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("part", "Part")
	m.refer("s")
	m.add("other", "Other")
	m.round().Exits(t, 0)
	m.purge("s", 0)
	m.purge("part", 0)
	m.add("s", "Another")
	m.round().Exits(t, 0)
	pod := m.newPod()
	pod.Get("/schemas/ids/2").From(t, "bundle")
	pod.Get("/subjects/part/versions/1?deleted=true").From(t, "bundle")
}

func TestPurgedSchemaOfTheNewReferenceStaysReadable(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("other", "Other")
	m.add("part", "Mistake")
	m.round().Exits(t, 0)
	m.purge("part", 0)
	m.add("part", "Part")
	m.round().Exits(t, 0)
	m.refer("s")
	m.round().Exits(t, 0)
	m.newPod().Get("/schemas/ids/4").From(t, "bundle")
	m.purge("s", 0)
	m.round().Exits(t, 0)
	m.newPod().Get("/schemas/ids/4").From(t, "bundle")
}

func TestSubjectIsFollowedAgainAfterOneFailure(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("part", "Part")
	m.refer("s")
	m.round("--subject", "s").Exits(t, 0)
	m.add("part", "Part2")
	m.Intercept(registrytest.RefuseIf(http.StatusInternalServerError, func(req *http.Request) bool { return req.URL.Path == "/subjects/part/versions/2" }))
	m.round("--subject", "s").Exits(t, 1, "part")
	m.Intercept(nil)
	m.sweep("--subject", "s")
	m.newPod().Get("/subjects/part/versions/latest").From(t, "stale")
}

func TestSkippedSubjectThatIsDeletedIsPurged(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("bad", "A")
	m.add("good", "B")
	m.round().Exits(t, 0)
	m.Import(schema.Version{Subject: "bad", Definition: schema.Definition{Text: `"long"`, Metadata: []byte(`{"properties":{"k":"s3cret"},"sensitive":["k"]}`)}})
	m.round().Exits(t, 1, "bad")
	m.purge("bad", 0)
	m.sweep()
	m.newPod().Post("/subjects/bad/versions", harness.Body(harness.Record("A"))).Refused(t, 50301)
}

func TestBadSubjectOfATopicDoesNotStopTheMirror(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("bad", "A")
	m.Associate("audit", "value", "bad")
	m.round("--topic", "audit").Exits(t, 0)
	m.Import(schema.Version{Subject: "bad", Definition: schema.Definition{Text: `"long"`, Metadata: []byte(`{"properties":{"k":"s3cret"},"sensitive":["k"]}`)}})
	m.round("--topic", "audit").Exits(t, 1, "bad")
	m.add("good", "B")
	t.Log(m.round("--topic", "audit").Stderr)
	harness.Expect(t, "the good subject is mirrored", m.set().Version("good", 1) != nil, true)
}

func TestTwinOutsideTheSelectionStaysRight(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("s", "A")
	m.add("twin", "A")
	m.round("--subject", "s").Exits(t, 0)
	m.purge("twin", 0)
	m.add("twin", "B")
	m.sweep("--subject", "s")
	m.sameOrRefused(m.newPod(), "/subjects/twin/versions/1")
}

func TestBareIDFollowsANewContext(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("other", "Other")
	m.add(":.prod:s", "Prod")
	m.round().Exits(t, 0)
	m.add(":.dev:s", "Dev")
	m.round().Exits(t, 0)
	m.sameOrRefused(m.newPod(), "/schemas/ids/1?subject=s")
}

func TestBareNameFollowsANewContext(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add(":.prod:part", "Part")
	m.refer(":.prod:s")
	m.round().Exits(t, 0)
	m.add(":.dev:part", "Dev")
	m.sweep()
	m.sameOrRefused(m.newPod(), "/subjects/part/versions/1?deleted=true")
}

func TestMirrorLoadsBesideAReleaseWithAReplacedVersion(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("s", "A", "B")
	team := harness.Keys(t)
	own := harness.Pull(t, m.URL, team)
	m.round().Exits(t, 0)
	m.purge("s", 2)
	m.add("s", "C")
	m.add("other", "D")
	m.round().Exits(t, 0)
	m.Stop()
	pod := harness.Serve(t, "--upstream", m.URL, "--bundle", own, "--trust", team.Public, "--optional-bundle", m.path, "--trust", m.keys.Public)
	t.Log(pod.Get("/subjects/s/versions/2").Body, pod.Log())
	pod.Get("/schemas/ids/4").From(t, "bundle")
}

func TestDecodeRefusesAReferenceThatMeansAnother(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	part := func(symbols string) {
		m.Import(schema.Version{Subject: "part", Definition: schema.Definition{Text: `{"type":"enum","name":"Part","symbols":[` + symbols + `]}`}})
	}
	part(`"PAID","REFUNDED"`)
	m.refer("s")
	m.add("other", "Other")
	m.round().Exits(t, 0)
	message := filepath.Join(t.TempDir(), "message")
	harness.WriteFile(t, message, "\x00\x00\x00\x00\x02\x02\x00")
	decode := []string{"decode", "--bundle", m.path, "--trust", m.keys.Public, message}
	harness.Contains(t, harness.MustRun(t, decode...).Stdout, "PAID")
	m.purge("s", 0)
	m.purge("part", 0)
	part(`"REFUNDED","PAID"`)
	m.round().Exits(t, 0)
	if got := harness.Run(t, decode...); strings.Contains(got.Stdout, "REFUNDED") {
		t.Errorf("a message that says PAID is shown as %s%s", got.Stdout, got.Stderr)
	}
}
