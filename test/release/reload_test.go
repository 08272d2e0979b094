package release_test

import (
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
)

// underLoad reads both pins until it is stopped. An answer's version, ID and text must belong together.
func underLoad(t *testing.T, sidecar *harness.Sidecar) (stop func() (requests int64)) {
	var done atomic.Bool
	var count atomic.Int64
	var readers sync.WaitGroup
	for _, uri := range []string{"/subjects/orders/versions/latest", "/subjects/orders/versions/-1?format=serialized"} {
		readers.Go(func() {
			for highest := 0; !done.Load(); count.Add(1) {
				got, err := sidecar.Try(http.MethodGet, uri, "")
				v := got.Version()
				if err != nil || v.Version < highest || v.ID != v.Version || v.Text != harness.Record(fmt.Sprint("R", v.ID)).Text {
					t.Errorf("after version %d came %d %s, %v", highest, got.Status, got.Body, err)
					return
				}
				highest = v.Version
			}
		})
	}
	stop = sync.OnceValue(func() int64 {
		done.Store(true)
		readers.Wait()
		return count.Load()
	})
	t.Cleanup(func() { stop() })
	return stop
}

func TestSwapsUnderLoad(t *testing.T) {
	t.Parallel()
	keys, path := harness.Keys(t), filepath.Join(t.TempDir(), "b.tar.gz")
	harness.WriteFile(t, path, release(1, 1).file(t, keys))
	bad := badBundles(t, release(1000, 1000), keys)
	bad["is below"] = release(0, 1).file(t, keys)
	causes := slices.Sorted(maps.Keys(bad))
	sidecar := harness.Serve(t, "--bundle", path, "--trust", keys.Public, "--cache-dir", t.TempDir(), "--poll", "5ms")
	stop := underLoad(t, sidecar)
	for n := 2; n <= 201; n++ {
		if cause := causes[n/4%len(causes)]; n%4 == 0 {
			harness.WriteFile(t, path, bad[cause])
			awaitRefusal(t, sidecar, cause)
		}
		next := release(int64(n), n-1, n).file(t, keys)
		if n%2 == 0 {
			harness.WriteFile(t, path, next)
		} else if err := os.WriteFile(path, []byte(next), 0o644); err != nil { // in place, so it is seen half-written
			t.Fatal(err)
		}
		awaitSequence(t, sidecar, int64(n))
		harness.Expect(t, "latest", sidecar.Get("/subjects/orders/versions/latest").Version().Version, n)
	}
	if requests := stop(); requests < 200 {
		t.Errorf("only %d requests ran beside the swaps", requests)
	}
	if refused := sidecar.Metric("schemacar_bundle_loads_total", "result", "refused"); refused < 50 {
		t.Errorf("%v loads count as refused, of 50 bad bundles", refused)
	}
}

func TestLastGoodBundleServes(t *testing.T) {
	t.Parallel()
	keys, path := harness.Keys(t), filepath.Join(t.TempDir(), "b.tar.gz")
	flags := []string{"--bundle", path, "--trust", keys.Public, "--registry", "production", "--cache-dir", t.TempDir()}
	harness.WriteFile(t, path, release(4, 1, 2).file(t, keys))
	sidecar := harness.Serve(t, flags...)
	harness.WriteFile(t, path, release(5, 2, 3).file(t, keys))
	sidecar.AwaitLog("drops ids")
	awaitSequence(t, sidecar, 5)
	harness.WriteFile(t, path, release(6, 1).with(func(s *spec) { s.text = "Other" }).file(t, keys))
	awaitRefusal(t, sidecar, "rebinds id 1") // though the last release dropped it

	for why, file := range map[string]string{
		"is below 5":    release(4, 1, 2).file(t, keys),
		"other content": release(5, 2, 3, 4).file(t, keys),
		"rebinds id 2":  release(6, 2).with(func(s *spec) { s.text = "Other" }).file(t, keys),
		"cut off":       release(6, 2).file(t, keys)[:200],
		"no such file":  "",
	} {
		if harness.WriteFile(t, path, file); file == "" {
			os.Remove(path)
		}
		for range 2 {
			awaitRefusal(t, sidecar, why)
			sidecar.AwaitLog(why)
			harness.Expect(t, "latest", sidecar.Get("/subjects/orders/versions/latest").From(t, "bundle").Version().Version, 3)
			harness.Expect(t, "failing sources", sidecar.Metric("schemacar_bundle_failing_sources"), 1)
			harness.Expect(t, "the bundle's series", sidecar.Metric("schemacar_bundle_info", "sequence", "5"), 1)
			sidecar.Kill()
			sidecar = harness.Serve(t, flags...)
		}
	}
	harness.WriteFile(t, path, release(7, 2).with(func(s *spec) { s.text, s.supersede = "Other", true }).file(t, keys))
	awaitSequence(t, sidecar, 7)
	harness.Expect(t, "failing sources", sidecar.Metric("schemacar_bundle_failing_sources"), 0)
	harness.Contains(t, sidecar.Get("/schemas/ids/2").Body, "Other2")

	sidecar.Kill()
	os.Remove(path)
	harness.Run(t, append([]string{"serve", "--min-sequence", "orders=8"}, flags...)...).Exits(t, 1, "--min-sequence")
}

func TestMinSequenceProtectsANewPod(t *testing.T) {
	t.Parallel()
	keys, path := harness.Keys(t), filepath.Join(t.TempDir(), "b.tar.gz")
	harness.WriteFile(t, path, release(5, 1).file(t, keys))
	harness.Run(t, "serve", "--bundle", path, "--trust", keys.Public, "--min-sequence", "orders=6").Exits(t, 1, "below the --min-sequence of 6")
	sidecar := harness.Serve(t, "--bundle", path, "--trust", keys.Public, "--min-sequence", "orders=5", "--min-sequence", "Orders=9")
	sidecar.Get("/schemas/ids/1").From(t, "bundle")
	harness.Contains(t, sidecar.Log(), `"name":"Orders"`)
	harness.Expect(t, "the warnings of a name that no bundle has", strings.Count(sidecar.Log(), "protects nothing"), 1)
}

// mount replaces a folder's files as the kubelet does: behind one ..data link.
func mount(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	data := harness.Must(os.MkdirTemp(dir, "..2026_"))
	for name, content := range files {
		harness.WriteFile(t, filepath.Join(data, name), content)
		_ = os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)) // it exists from the second time on
	}
	old, _ := os.Readlink(filepath.Join(dir, "..data"))
	harness.Must(0, os.Symlink(filepath.Base(data), filepath.Join(dir, "..data_tmp")))
	harness.Must(0, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	if old != "" {
		harness.Must(0, os.RemoveAll(filepath.Join(dir, old)))
	}
}

func TestKubernetesSwapsKeyAndBundleTogether(t *testing.T) {
	t.Parallel()
	for _, names := range [][2]string{{"b.tar.gz", "key.pub"}, {".", "."}} {
		dir := t.TempDir()
		publish := func(n int) {
			keys := harness.Keys(t)
			mount(t, dir, map[string]string{"b.tar.gz": release(int64(n), n).file(t, keys), "key.pub": harness.ReadFile(t, keys.Public)})
		}
		publish(1)
		sidecar := harness.Serve(t, "--bundle", filepath.Join(dir, names[0]), "--trust", filepath.Join(dir, names[1]))
		stop := underLoad(t, sidecar)
		for n := 2; n <= 4; n++ {
			publish(n)
			awaitSequence(t, sidecar, int64(n))
		}
		stop()
	}
}

func TestSIGHUPFindsWhatNothingElseShows(t *testing.T) {
	t.Parallel()
	keys, path := harness.Keys(t), filepath.Join(t.TempDir(), "b.tar.gz")
	harness.WriteFile(t, path, release(1, 1).file(t, keys))
	sidecar := harness.Serve(t, "--bundle", path, "--trust", keys.Public)
	before := sidecar.Status().Sources[0].LastAttempt
	sidecar.Signal(syscall.SIGHUP)
	harness.Eventually(t, "the unchanged file is read again", func() bool { return sidecar.Status().Sources[0].LastAttempt.After(before) })
	sidecar.Get("/schemas/ids/1").From(t, "bundle")
}

func TestSeveralBundlesAreOneSet(t *testing.T) {
	t.Parallel()
	keys, dir, other := harness.Keys(t), t.TempDir(), filepath.Join(t.TempDir(), "b.tar.gz")
	named := func(name, text string, s spec) string {
		s.name, s.text, s.supersede = name, text, text == "New"
		return s.file(t, keys)
	}
	harness.WriteFile(t, filepath.Join(dir, "orders.tar.gz"), release(1, 1).file(t, keys))
	harness.WriteFile(t, filepath.Join(dir, "notes.txt"), "not a bundle")
	harness.WriteFile(t, other, named("copies", "R", release(2, 1)))
	sidecar := harness.Serve(t, "--bundle", dir, "--bundle", other, "--trust", keys.Public)
	harness.Expect(t, "the holders", sidecar.Get("/schemas/ids/1/subjects").Body, `["copies","orders"]`)

	added := filepath.Join(dir, "ADDED.TGZ")
	harness.WriteFile(t, added, release(1, 1).file(t, keys))
	awaitRefusal(t, sidecar, `two bundles have the name "orders"`)
	harness.WriteFile(t, added, named("payments", "Other", release(3, 1)))
	awaitRefusal(t, sidecar, "id 1")
	harness.WriteFile(t, added, named("payments", "Other", release(3, 2)))
	awaitSequence(t, sidecar, 1, 2, 3)

	// Neither of these fits without the other.
	harness.WriteFile(t, other, named("copies", "New", release(5, 1)))
	awaitRefusal(t, sidecar, "conflicts")
	harness.WriteFile(t, filepath.Join(dir, "orders.tar.gz"), named("orders", "New", release(4, 1)))
	awaitSequence(t, sidecar, 3, 4, 5)

	// Taking a bundle away is no way back to an older one.
	os.Remove(added)
	awaitSequence(t, sidecar, 4, 5)
	harness.WriteFile(t, added, named("payments", "Other", release(2, 2)))
	awaitRefusal(t, sidecar, "is below 3")
}

func TestKeysRotateAndAreRevoked(t *testing.T) {
	t.Parallel()
	old, next, trust, path := harness.Keys(t), harness.Keys(t), t.TempDir(), filepath.Join(t.TempDir(), "b.tar.gz")
	give := func(name string, keys harness.KeyPair) {
		harness.WriteFile(t, filepath.Join(trust, name), harness.ReadFile(t, keys.Public))
	}
	give("old.pub", old)
	harness.WriteFile(t, path, release(1, 1).file(t, old))
	flags := []string{"--bundle", path, "--trust", trust, "--cache-dir", t.TempDir()}
	sidecar := harness.Serve(t, flags...)
	signer, stop := sidecar.Status().Bundles[0].Signer, underLoad(t, sidecar)

	harness.WriteFile(t, filepath.Join(trust, "old.pub"), harness.ReadFile(t, old.Public)[:60])
	awaitRefusal(t, sidecar, "no whole PEM block")
	give("old.pub", old)
	give("next.pub", next)
	harness.MustRun(t, "bundle", "sign", path, "--trust", old.Public, "--key", next.Private)
	harness.Eventually(t, "the second signature verifies", func() bool {
		return sidecar.Status().Bundles[0].Signer != signer || strings.Count(sidecar.Log(), "bundle loaded") > 2
	})
	os.Remove(filepath.Join(trust, "old.pub"))
	harness.Eventually(t, "the new key vouches for it", func() bool { return sidecar.Status().Bundles[0].Signer != signer })
	stop()

	// A thief's release, with a sequence out of reach, goes with the stolen key.
	harness.WriteFile(t, path, release(1<<60, 1, 2).with(func(s *spec) { s.text, s.supersede = "Forged", true }).file(t, next))
	awaitSequence(t, sidecar, 1<<60)
	give("next.pub", old)
	awaitSequence(t, sidecar)
	sidecar.Get("/schemas/ids/1").Refused(t, 50301)
	harness.Run(t, append([]string{"serve"}, flags...)...).Exits(t, 1, "no trusted key")
	harness.WriteFile(t, path, release(2, 1, 2).file(t, old))
	awaitSequence(t, sidecar, 2)
	harness.Contains(t, sidecar.Get("/schemas/ids/2").Body, "R2")
}

func TestADamagedKeyFileHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	stolen, kept, trust, dir := harness.Keys(t), harness.Keys(t), t.TempDir(), t.TempDir()
	harness.WriteFile(t, trust+"/stolen.pub", harness.ReadFile(t, stolen.Public))
	harness.WriteFile(t, trust+"/kept.pub", harness.ReadFile(t, kept.Public))
	harness.WriteFile(t, dir+"/a.tar.gz", release(1, 1).file(t, stolen))
	harness.WriteFile(t, dir+"/b.tar.gz", release(2, 2).with(func(s *spec) { s.name = "payments" }).file(t, kept))
	flags := []string{"--bundle", dir, "--trust", trust, "--cache-dir", t.TempDir()}
	sidecar := harness.Serve(t, flags...)

	harness.WriteFile(t, trust+"/kept.pub", harness.ReadFile(t, kept.Public)[:60])
	harness.WriteFile(t, trust+"/junk.pub", "junk")
	awaitRefusal(t, sidecar, "kept.pub")
	os.Remove(trust + "/stolen.pub")
	awaitSequence(t, sidecar, 2)
	sidecar.Get("/schemas/ids/2").From(t, "bundle")
	os.Remove(trust + "/kept.pub")
	awaitSequence(t, sidecar)

	// What was left of the folder is no last good copy: it lacks the other bundle's pins.
	sidecar.Kill()
	os.Remove(trust + "/junk.pub")
	harness.WriteFile(t, trust+"/kept.pub", harness.ReadFile(t, kept.Public))
	harness.Run(t, append([]string{"serve"}, flags...)...).Exits(t, 1, "no last good copy")
}

func TestASensitiveBundleStaysOutOfTheCacheFolder(t *testing.T) {
	t.Parallel()
	keys, dir, cache := harness.Keys(t), t.TempDir(), t.TempDir()
	copies := func() int { return len(harness.Must(filepath.Glob(cache + "/bundles/*/*.tar.gz"))) }
	flags := []string{"--bundle", dir, "--trust", keys.Public, "--cache-dir", cache}
	harness.WriteFile(t, dir+"/a.tar.gz", release(1, 1).file(t, keys))
	sidecar := harness.Serve(t, flags...)
	harness.Expect(t, "copies", copies(), 1)
	harness.WriteFile(t, dir+"/a.tar.gz", release(2, 2).with(func(s *spec) { s.sensitive = true }).file(t, keys))
	awaitSequence(t, sidecar, 2)
	sidecar.AwaitLog("sensitive metadata")
	harness.Expect(t, "copies, of it or of the release before", copies(), 0)

	harness.WriteFile(t, dir+"/b.tar.gz", release(3, 3).with(func(s *spec) { s.name = "payments" }).file(t, keys))
	awaitSequence(t, sidecar, 2, 3)
	harness.Must(0, os.Rename(dir, dir+"-away"))
	harness.Run(t, append([]string{"serve"}, flags...)...).Exits(t, 1, "no last good copy")
	harness.Must(0, os.Rename(dir+"-away", dir))

	os.Remove(dir + "/a.tar.gz")
	sidecar.Signal(syscall.SIGHUP)
	awaitSequence(t, sidecar, 3)
	sidecar.Kill()
	os.Remove(dir + "/b.tar.gz")
	awaitSequence(t, harness.Serve(t, flags...), 3)
}

func mirror(sequence int64, ids ...int) spec {
	return release(sequence, ids...).with(func(s *spec) { s.name, s.active = "mirror", 0 })
}

func TestAnOptionalBundleIsServedOnlyIfItIsGood(t *testing.T) {
	t.Parallel()
	keys, path, registry := harness.Keys(t), filepath.Join(t.TempDir(), "b.tar.gz"), registrytest.Start(t, registrytest.Options{})
	registry.Register("mirror", harness.Record("R1"))
	var sidecar *harness.Sidecar
	for _, bad := range [][2]string{
		{"no such file", ""}, {"no trusted key", mirror(1, 1).file(t, harness.Keys(t))}, {"pins or states", release(1, 1).file(t, keys)},
	} {
		if bad[1] != "" {
			harness.WriteFile(t, path, bad[1])
		}
		sidecar = harness.Serve(t, "--optional-bundle", path, "--trust", keys.Public, "--upstream", registry.URL, "--registry", "production")
		awaitRefusal(t, sidecar, bad[0])
		sidecar.Get("/subjects/mirror/versions/latest").From(t, "upstream")
		harness.Expect(t, "failing sources", sidecar.Metric("schemacar_bundle_failing_sources"), 1)
	}
	harness.WriteFile(t, path, mirror(2, 1).file(t, keys))
	awaitSequence(t, sidecar, 2)
	harness.Expect(t, "failing sources", sidecar.Metric("schemacar_bundle_failing_sources"), 0)
}

func TestAnOptionalBundleHoldsUpNoRelease(t *testing.T) {
	t.Parallel()
	keys, required, optional := harness.Keys(t), filepath.Join(t.TempDir(), "b.tar.gz"), filepath.Join(t.TempDir(), "b.tar.gz")
	harness.WriteFile(t, required, release(1, 1).file(t, keys))
	harness.WriteFile(t, optional, mirror(2, 1).file(t, keys))
	sidecar := harness.Serve(t, "--bundle", required, "--optional-bundle", optional, "--trust", keys.Public, "--poll", "20ms")
	harness.WriteFile(t, required, release(3, 1).with(func(s *spec) { s.text, s.supersede = "New", true }).file(t, keys))
	awaitSequence(t, sidecar, 3)
	awaitRefusal(t, sidecar, "rebinds id 1")
}

func TestWhichMissingSourcesLeavePinsUnknown(t *testing.T) {
	t.Parallel()
	keys, absent := harness.Keys(t), registrytest.Start(t, registrytest.Options{})
	remote := []string{"oci://" + strings.TrimPrefix(absent.URL, "http://") + "/schemas:live"}
	for name, c := range map[string]struct {
		config     bundle.WatchConfig
		incomplete bool
	}{
		"a required one":                   {bundle.WatchConfig{Sources: remote, HasUpstream: true}, true},
		"an optional one":                  {bundle.WatchConfig{Optional: remote, HasUpstream: true}, false},
		"one that is given as both":        {bundle.WatchConfig{Sources: remote, Optional: remote, HasUpstream: true}, true},
		"an optional one with no upstream": {bundle.WatchConfig{Optional: remote}, true},
	} {
		c.config.Trust, c.config.Poll, c.config.Log, c.config.OnAttempt = []string{keys.Public}, time.Hour, slog.New(slog.DiscardHandler), func(error) {}
		harness.Expect(t, name, harness.Must(bundle.NewWatcher(t.Context(), c.config)).Status().Incomplete, c.incomplete)
	}
}
