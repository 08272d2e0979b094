package release_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// longName makes a few versions too many for a sidecar to keep in memory.
var longName = strings.Repeat("R", 20_000)

func longRelease(sequence int64, ids ...int) spec {
	return release(sequence, ids...).with(func(s *spec) { s.text = longName })
}

func diskFolder(t *testing.T) string {
	t.Helper()
	const tmpfs = 0x01021994
	folder := t.TempDir()
	var system syscall.Statfs_t
	if harness.Must(0, syscall.Statfs(folder, &system)); system.Type == tmpfs {
		t.Skip("the temporary folder is in memory; set TMPDIR to one on a disk")
	}
	return folder
}

// workingCopies opens the sidecar's unnamed files, and returns how many there are.
func workingCopies(sidecar *harness.Sidecar, visit func(*os.File)) (count int) {
	isCopy := func(path string) bool {
		target, _ := os.Readlink(path)
		return strings.Contains(target, "/.schemacar-")
	}
	for _, path := range slices.DeleteFunc(harness.Must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", sidecar.PID()))), func(path string) bool { return !isCopy(path) }) {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			continue // it has been freed meanwhile
		}
		if isCopy(fmt.Sprint("/proc/self/fd/", file.Fd())) { // and its number has gone to no other file
			visit(file)
			count++
		}
		file.Close()
	}
	return count
}

func damage(t *testing.T, sidecar *harness.Sidecar) {
	t.Helper()
	if workingCopies(sidecar, func(file *os.File) { harness.Must(file.Write(make([]byte, 1<<17))) }) == 0 {
		t.Fatal("the sidecar has no working copy")
	}
}

// awaitVersion allows only refusals that say why, until the right schema comes.
func awaitVersion(t *testing.T, sidecar *harness.Sidecar, id int) {
	t.Helper()
	harness.Eventually(t, "the schema is served again", func() bool {
		got := sidecar.Get(fmt.Sprint("/schemas/ids/", id))
		if got.Status == 503 && strings.Contains(got.Body, "has changed on disk") {
			return false
		}
		if got.Version().Text != harness.Record(fmt.Sprint(longName, id)).Text {
			t.Fatalf("id %d is %d %.200s", id, got.Status, got.Body)
		}
		return true
	})
}

func TestDamagedWorkingCopyHeals(t *testing.T) {
	t.Parallel()
	keys := harness.Keys(t)
	for _, from := range []string{"the source", "the last good copy"} {
		t.Run(from, func(t *testing.T) {
			path, flags := filepath.Join(t.TempDir(), "b.tar.gz"), []string{"--trust", keys.Public}
			harness.WriteFile(t, path, longRelease(1, 1, 2, 3, 4).file(t, keys))
			if from != "the source" {
				flags = append(flags, "--cache-dir", diskFolder(t))
			}
			sidecar := harness.With{Env: []string{"TMPDIR=" + diskFolder(t)}}.Serve(t, append(flags, "--bundle", path)...)
			if from != "the source" {
				harness.Must(0, os.Remove(path))
			}
			for id := 1; id <= 2; id++ {
				damage(t, sidecar)
				awaitVersion(t, sidecar, id)
			}
			sidecar.AwaitLog("a bundle must be loaded again")
		})
	}
}

func TestDamageLiftsNoPinOrState(t *testing.T) {
	t.Parallel()
	keys, path, registry := harness.Keys(t), filepath.Join(t.TempDir(), "b.tar.gz"), registrytest.Start(t, registrytest.Options{})
	content := bundle.Content{Subjects: []bundle.Subject{{Name: "s", Active: 2}}}
	for number := 1; number <= 4; number++ {
		v := registry.Import(schema.Version{Subject: "s", Definition: harness.Record(fmt.Sprint(longName, number))})
		content.Versions = append(content.Versions, bundle.Version{Subject: "s", Version: number, ID: v.ID, Answer: "{}", ByID: "{}", Schema: registryjson.Quote(v.Text)})
	}
	content.Versions[0].State = bundle.Retired
	b := harness.Must(bundle.New(bundle.Header{Name: "s", Registry: "production"}, content))
	harness.Must(0, b.Sign(harness.Must(bundle.ReadSigner(keys.Private))))

	retired := `{"schema":` + content.Versions[0].Schema + "}"
	for _, c := range []struct{ method, uri, body string }{
		{"POST", "/subjects/s/versions", retired}, {"POST", "/subjects/s", retired}, {"GET", "/subjects/s/versions/latest", ""}, {"GET", "/schemas/ids/1", ""},
	} {
		for _, upstream := range [][]string{nil, {"--upstream", registry.URL, "--registry", "production"}} {
			harness.Must(0, b.WriteFile(path))
			sidecar := harness.With{Env: []string{"TMPDIR=" + diskFolder(t)}}.Serve(t, append(upstream, "--bundle", path, "--trust", keys.Public)...)
			harness.Must(0, os.Remove(path))
			damage(t, sidecar)
			sidecar.Do(c.method, c.uri, c.body).Refused(t, schema.CodeUnavailable, "has changed on disk")
			sidecar.Kill()
		}
	}
	for _, request := range registry.Requests() {
		if strings.HasPrefix(request, "POST /subjects/s/versions") {
			t.Errorf("the registry got %s", request)
		}
	}
}

func TestOldReleasesAreFreed(t *testing.T) {
	t.Parallel()
	keys, path := harness.Keys(t), filepath.Join(t.TempDir(), "b.tar.gz")
	harness.WriteFile(t, path, longRelease(1, 1, 2, 3, 4).file(t, keys))
	// It collects after each little allocation, where a sidecar may take two minutes.
	sidecar := harness.With{Env: []string{"GOGC=1"}}.Serve(t, "--bundle", path, "--trust", keys.Public, "--cache-dir", diskFolder(t))
	for sequence := int64(2); sequence <= 4; sequence++ {
		awaitVersion(t, sidecar, 1)
		harness.WriteFile(t, path, longRelease(sequence, 1, 2, 3, 4).file(t, keys))
		awaitSequence(t, sidecar, sequence)
	}
	harness.Eventually(t, "one working copy is left", func() bool {
		sidecar.Metrics()
		return workingCopies(sidecar, func(*os.File) {}) == 1
	})
}

func TestDroppedSchemasAreRememberedOnDisk(t *testing.T) {
	t.Parallel()
	keys, path := harness.Keys(t), filepath.Join(t.TempDir(), "b.tar.gz")
	harness.WriteFile(t, path, longRelease(1, 1, 2, 3, 4).file(t, keys))
	sidecar := harness.Serve(t, "--bundle", path, "--trust", keys.Public)
	harness.WriteFile(t, path, longRelease(2, 4).file(t, keys))
	awaitSequence(t, sidecar, 2)
	harness.WriteFile(t, path, release(3, 1).file(t, keys))
	awaitRefusal(t, sidecar, "rebinds id 1 to another schema")

	respelled := strings.Replace(harness.Record(longName+"1").Text, ":", ": ", 1)
	b := harness.Must(bundle.New(bundle.Header{Name: "orders", Registry: "production", Sequence: 4}, bundle.Content{
		Versions: []bundle.Version{{Subject: "orders", Version: 1, ID: 1, Answer: "{}", ByID: "{}", Schema: registryjson.Quote(respelled)}},
	}))
	harness.Must(0, b.Sign(harness.Must(bundle.ReadSigner(keys.Private))))
	harness.Must(0, b.WriteFile(path))
	awaitSequence(t, sidecar, 4)
}
