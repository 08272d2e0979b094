package release_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// mirrored is a registry, and the file that it is published to.
type mirrored struct {
	*registrytest.Server
	t    *testing.T
	keys harness.KeyPair
	path string
}

func newMirror(t *testing.T, options registrytest.Options) *mirrored {
	t.Parallel()
	return &mirrored{registrytest.Start(t, options), t, harness.Keys(t), filepath.Join(t.TempDir(), "mirror.tar.gz")}
}

func (m *mirrored) add(subject string, names ...string) (last schema.Version) {
	for _, name := range names {
		last = m.Import(schema.Version{Subject: subject, Definition: harness.Record(name)})
	}
	return last
}

func (m *mirrored) purge(subject string, number int) {
	m.Delete(subject, number, false)
	m.Delete(subject, number, true)
}

func (m *mirrored) flags(more ...string) []string {
	return append([]string{"--upstream", m.URL, "--key", m.keys.Private, "--to", m.path, "--rate", "100000", "--timeout", "3s"}, more...)
}

func (m *mirrored) round(more ...string) harness.Result {
	m.t.Helper()
	return harness.Run(m.t, append([]string{"bundle", "publish"}, m.flags(more...)...)...)
}

func (m *mirrored) keepFresh() *harness.Sidecar {
	m.t.Helper()
	return harness.With{}.Publish(m.t, m.flags("--every", "30ms")...)
}

// awaitRounds waits until a round has both begun and ended.
func awaitRounds(t *testing.T, publisher *harness.Sidecar) {
	t.Helper()
	before := publisher.Metric("schemacar_publish_rounds_total")
	harness.Eventually(t, "a whole round has passed", func() bool { return publisher.Metric("schemacar_publish_rounds_total") >= before+2 })
}

func openBundle(t *testing.T, path string, keys harness.KeyPair) (*bundle.Bundle, *bundle.Set) {
	t.Helper()
	b := harness.Must(bundle.Open(strings.NewReader(harness.ReadFile(t, path)), bundle.Policy{Trust: harness.Must(bundle.ReadTrust(keys.Public))}))
	return b, harness.Must(bundle.NewSet(b))
}

func (m *mirrored) set() *bundle.Set {
	_, set := openBundle(m.t, m.path, m.keys)
	return set
}

// newPod starts a sidecar on the mirror, with a registry that is down.
func (m *mirrored) newPod(more ...string) *harness.Sidecar {
	b, _ := openBundle(m.t, m.path, m.keys)
	return harness.Serve(m.t, append(more, "--bundle", m.path, "--trust", m.keys.Public, "--registry", b.Registry, "--upstream", "http://127.0.0.1:"+harness.FreePorts(m.t, 1)[0])...)
}

func (m *mirrored) reissue(more ...string) {
	harness.MustRun(m.t, append([]string{"bundle", "reissue", m.path, "--trust", m.keys.Public, "--key", m.keys.Private, "--out", m.path}, more...)...)
}

func TestNewVersionIsInTheMirrorAfterOneRound(t *testing.T) {
	for _, server := range registrytest.Makes() {
		t.Run(server.String(), func(t *testing.T) {
			m := newMirror(t, registrytest.Options{Make: server})
			m.add("orders-value", "A")
			publisher := m.keepFresh()
			awaitRounds(t, publisher)
			m.add("orders-value", "B")
			m.add("audit-value", "A")
			awaitRounds(t, publisher)
			m.add("audit-value", "B")
			awaitRounds(t, publisher)
			harness.Expect(t, "failed rounds", publisher.Metric("schemacar_publish_rounds_total", "result", "failed"), 0)
			harness.Expect(t, "versions", publisher.Metric("schemacar_publish_versions"), 4)
			published := publisher.Metric("schemacar_publish_rounds_total", "result", "published")
			awaitRounds(t, publisher)
			harness.Expect(t, "releases with no change", publisher.Metric("schemacar_publish_rounds_total", "result", "published"), published)
			harness.Expect(t, "the probe", publisher.AdminGet("/readyz").Status, http.StatusOK)
			harness.Expect(t, "the exit status", publisher.Stop(), 0)

			pod := m.newPod()
			harness.Expect(t, "the latest", pod.Get("/subjects/orders-value/versions/latest").From(t, "stale").Version().ID, 2)
			harness.Expect(t, "the ID", pod.Post("/subjects/audit-value/versions", harness.Body(harness.Record("A"))).From(t, "bundle").Version().ID, 1)
		})
	}
}

func TestRoundAsksOnlyForWhatChanged(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	for i := range 200 {
		m.add(fmt.Sprint("t", i/4, "-value"), fmt.Sprint("R", i))
	}
	m.round().Exits(t, 0, "Published")
	calls := func(want string) int {
		m.ForgetRequests()
		m.round().Exits(t, 0, want)
		return len(m.Requests())
	}
	idle := calls("Nothing has changed")
	m.add("t3-value", "New")
	if busy := calls("Published"); idle > 25 || busy-idle > 15 {
		t.Errorf("a round takes %d calls, and %d with a new version: %q", idle, busy, m.Requests())
	}
}

func TestHardDeletedVersionStaysReadableByID(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("other", "Other")
	gone := m.add("s", "A", "B")
	m.round().Exits(t, 0)
	running := m.newPod()
	m.purge("s", 2)
	m.round().Exits(t, 0, "Published")
	pod := m.newPod()
	harness.Expect(t, "the latest", pod.Get("/subjects/s/versions/latest").Version().Version, 1)
	pod.Get("/subjects/s/versions/2?deleted=true").Refused(t, 50301)
	pod.Post("/subjects/s/versions", harness.Body(gone.Definition)).Refused(t, 50301)

	again := m.add("s", "C")
	harness.Expect(t, "the number that is used again", again.Version, 2)
	m.round().Exits(t, 0, "Published")
	last, _ := openBundle(t, m.path, m.keys)
	awaitSequence(t, running, last.Sequence)
	for _, pod := range []*harness.Sidecar{running, m.newPod()} {
		for _, uri := range []string{"/schemas/ids/3", "/schemas/ids/3?subject=s", "/schemas/guids/" + gone.GUID} {
			harness.Expect(t, uri, pod.Get(uri).From(t, "bundle").Version().Text, gone.Text)
		}
		harness.Expect(t, "version 2", pod.Get("/subjects/s/versions/2").Version().ID, again.ID)
	}
	harness.MustRun(t, "bundle", "verify", m.path, "--trust", m.keys.Public, "--upstream", m.URL)
}

func TestPurgedSchemaIsRefusedOnceItsReferenceMeansAnother(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("part", "Part")
	m.Import(schema.Version{Subject: "s", Definition: schema.Definition{Text: `["null","Part"]`, References: schema.References{{Name: "Part", Subject: "part", Version: 1}}}})
	m.add("other", "Other")
	m.round().Exits(t, 0)
	m.purge("s", 0)
	m.purge("part", 0)
	m.round().Exits(t, 0)
	pod := m.newPod()
	pod.Get("/schemas/ids/2").From(t, "bundle")
	harness.Expect(t, "its reference", pod.Get("/subjects/part/versions/1?deleted=true").Version().ID, 1)
	m.add("part", "Another")
	m.round().Exits(t, 0)
	m.newPod().Get("/schemas/ids/2").Refused(t, 50301, "another schema")
}

func TestBrokenRegistryLeavesTheLastRelease(t *testing.T) {
	for name, broken := range map[string]struct {
		reason string
		happen func(*mirrored)
	}{
		"down":    {"unavailable", func(m *mirrored) { m.Stop() }},
		"emptied": {"data_lost", func(m *mirrored) { m.Reset() }},
		"an old backup": {"data_lost", func(m *mirrored) {
			m.Reset()
			m.add("a", "A")
		}},
		"rebuilt": {"drift", func(m *mirrored) {
			m.Reset()
			m.add("b", "B")
			m.add("a", "A")
			m.add("c", "C")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMirror(t, registrytest.Options{})
			for _, name := range []string{"A", "B", "C"} {
				m.add(strings.ToLower(name), name)
			}
			m.round().Exits(t, 0)
			before := harness.ReadFile(t, m.path)
			broken.happen(m)
			m.round().Exits(t, 1)
			publisher := m.keepFresh()
			harness.Eventually(t, "the metric says "+broken.reason, func() bool { return publisher.Metric("schemacar_publish_failing", "reason", broken.reason) == 1 })
			harness.Expect(t, "the last success", publisher.Metric("schemacar_publish_last_success_timestamp_seconds"), 0)
			harness.Expect(t, "the release is the same", harness.ReadFile(t, m.path) == before, true)
			if name != "rebuilt" {
				return
			}
			running := m.newPod()
			m.round("--supersede", "--every", "1s").Exits(t, 2)
			m.round("--supersede").Exits(t, 0)
			m.add("d", "D")
			harness.Eventually(t, "a running pod has what came after", func() bool { return running.Get("/schemas/ids/4").Status == http.StatusOK })
			harness.Expect(t, "id 1", running.Get("/schemas/ids/1").Version().Text, harness.Record("B").Text)
		})
	}
}

func TestPinThatIsSetDuringARoundStays(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("s", "A", "B")
	m.round("--pin").Exits(t, 0)
	m.add("s", "C")
	var once sync.Once
	m.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		once.Do(func() { m.reissue("--active", "s:1", "--candidate", "s:2") })
		next.ServeHTTP(w, req)
	})
	m.round("--pin", "--timeout", "1m").Exits(t, 0, "Published")
	set := m.set()
	harness.Expect(t, "the pin", set.Subject("s").Active, 1)
	harness.Expect(t, "the state", set.Version("s", 2).State, bundle.Candidate)
	harness.Expect(t, "the latest", set.Subject("s").Latest, 3)

	m.reissue("--active", "s:3")
	m.add("s", "D")
	m.round("--pin").Exits(t, 0)
	harness.Expect(t, "a pin that was on the latest", m.set().Subject("s").Active, 4)
}

func TestPinNeverComesToMeanAnotherSchema(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("s", "A", "B")
	m.round().Exits(t, 0)
	m.reissue("--active", "s:2")
	m.purge("s", 2)
	m.add("s", "C")
	m.round().Exits(t, 1, "reissue")
	harness.Expect(t, "the pinned ID", m.newPod().Get("/subjects/s/versions/latest").Version().ID, 2)
}

func TestReissueOfAnOlderReleaseLosesNoID(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("s", "A")
	m.round().Exits(t, 0)
	older := filepath.Join(t.TempDir(), "older.tar.gz")
	harness.WriteFile(t, older, harness.ReadFile(t, m.path))
	publisher := m.keepFresh()
	m.add("s", "B", "C")
	awaitRounds(t, publisher)
	m.purge("s", 3)
	awaitRounds(t, publisher)
	harness.MustRun(t, "bundle", "reissue", older, "--trust", m.keys.Public, "--key", m.keys.Private, "--out", m.path, "--retire", "s:1")
	awaitRounds(t, publisher)
	set := m.set()
	harness.Expect(t, "the holders of the purged ID", len(set.Holders(".", 3)), 1)
	harness.Expect(t, "the state", set.Version("s", 1).State, bundle.Retired)
	harness.Expect(t, "the latest", set.Subject("s").Latest, 2)
}

func TestTwoReplicasDoNoHarm(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("s", "R0")
	m.round().Exits(t, 0)
	pod, replicas := m.newPod(), []*harness.Sidecar{m.keepFresh(), m.keepFresh()}
	for i := 1; i <= 10; i++ {
		m.add(fmt.Sprint("s", i%3), fmt.Sprint("R", i))
		awaitRounds(t, replicas[i%2])
	}
	for _, replica := range append(replicas, replicas...) {
		awaitRounds(t, replica)
	}
	settled, _ := openBundle(t, m.path, m.keys)
	for _, replica := range replicas {
		awaitRounds(t, replica)
		harness.Expect(t, "what fails", replica.Metric("schemacar_publish_failing"), 0)
	}
	last, _ := openBundle(t, m.path, m.keys)
	harness.Expect(t, "the sequence, once nothing changes", last.Sequence, settled.Sequence)
	harness.Expect(t, "the versions", len(last.Versions), 11)
	awaitSequence(t, pod, last.Sequence)
	harness.Expect(t, "a release that the pod refused", strings.Contains(pod.Log(), "bundle refused"), false)
}

func TestOneBadSubjectDoesNotStopTheMirror(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("bad", "A")
	m.round().Exits(t, 0)
	m.Import(schema.Version{Subject: "bad", Definition: schema.Definition{Text: `"long"`, Metadata: []byte(`{"properties":{"k":"s3cret"},"sensitive":["k"]}`)}})
	m.add("good", "B")
	m.add("fine", "C")
	failed := m.round().Exits(t, 1, "bad", "--allow-sensitive")
	harness.Expect(t, "the secret in the log", strings.Contains(failed.Stderr, "s3cret"), false)
	pod := m.newPod()
	for _, id := range []int{1, 3, 4} {
		pod.Get(fmt.Sprint("/schemas/ids/", id)).From(t, "bundle")
	}
	pod.Get("/subjects/bad/versions/latest").Refused(t, 50301)
	m.round("--exclude", "bad").Exits(t, 0)
}

func TestExcludedSubjectsAreLeftOut(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("tmp-part", "Part")
	m.add("tmp-twin", "Own")
	m.add("tmp-other", "Other")
	m.add("s", "Own")
	m.Import(schema.Version{Subject: "s", Definition: schema.Definition{Text: `["null","Part"]`, References: schema.References{{Name: "Part", Subject: "tmp-part", Version: 1}}}})
	m.round("--exclude", "tmp-*").Exits(t, 0)
	for _, path := range []string{m.path, harness.Pull(t, m.URL, m.keys, "--exclude", "tmp-*")} {
		_, set := openBundle(t, path, m.keys)
		harness.Expect(t, "the subjects", fmt.Sprint(set.Subjects()), "[s tmp-part]")
		harness.Expect(t, "the list of all subjects is there", set.Snapshot("/subjects") != nil, false)
	}
}

func TestTargetOfAnotherIsLeftAlone(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("s", "A")
	m.round("--subject", "typo-*").Exits(t, 1, "typo-*")
	other := harness.Keys(t)
	for why, file := range map[string]string{
		"trusted": harness.ReadFile(t, harness.Pull(t, m.URL, other, "--name", "mirror")), "--name": harness.ReadFile(t, harness.Pull(t, m.URL, m.keys)), "tar.gz": "some notes that are no bundle",
	} {
		harness.WriteFile(t, m.path, file)
		m.round().Exits(t, 1, "left as it is", why)
		harness.Expect(t, "the file is the same", harness.ReadFile(t, m.path) == file, true)
	}
}

func TestCopyStandsInForALostTarget(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	copied := filepath.Join(t.TempDir(), "copy.tar.gz")
	m.add("s", "A", "B")
	m.round("--to", copied).Exits(t, 0)
	harness.Expect(t, "the copy is the same", harness.ReadFile(t, copied) == harness.ReadFile(t, m.path), true)
	m.purge("s", 2)
	harness.Must(0, os.Remove(m.path))
	m.round("--to", copied).Exits(t, 0)
	harness.Expect(t, "the purged ID is there", m.set().Version("s", 2).Purged, true)
}

func TestOldReleaseIsRenewedThoughNothingChanged(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("s", "A")
	m.round().Exits(t, 0)
	b, _ := openBundle(t, m.path, m.keys)
	b.Observed = b.Observed.AddDate(0, 0, -1)
	aged := harness.Must(bundle.New(b.Header, b.Content))
	harness.Must(0, aged.Sign(harness.Must(bundle.ReadSigner(m.keys.Private))))
	harness.Must(0, aged.WriteFile(m.path))
	m.round().Exits(t, 0, "Published")
	m.newPod("--max-stale", "1h").Get("/subjects/s/versions/latest").From(t, "stale")
}

func TestTeamsReleaseWorksBesideTheMirror(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("s", "A")
	team := harness.Keys(t)
	own := harness.Pull(t, m.URL, team, "--pin")
	m.add("s", "B")
	m.add("other", "C")
	m.round().Exits(t, 0)
	m.Stop()
	pod := harness.Serve(t, slices.Concat([]string{"--upstream", m.URL, "--bundle", own, "--trust", team.Public}, []string{"--optional-bundle", m.path, "--trust", m.keys.Public})...)
	harness.Expect(t, "the pin", pod.Get("/subjects/s/versions/latest").From(t, "bundle").Version().Version, 1)
	pod.Get("/schemas/ids/2").From(t, "bundle")
	pod.Get("/subjects/other/versions/latest").From(t, "stale")
}

func TestAliasThatIsNotListedIsMirroredByName(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("s", "A")
	m.SetConfig("shortcut", `{"alias":"s"}`)
	m.Intercept(registrytest.RefuseIf(http.StatusNotFound, func(req *http.Request) bool { return req.URL.Path == "/schemas" }))
	m.round("--subject", "*", "--subject", "shortcut").Exits(t, 0)
	harness.Expect(t, "the alias", m.set().Subject("shortcut").Alias, "s")
}
