package release_test

import (
	"fmt"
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
