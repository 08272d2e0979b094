package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Binary returns the path of the binary, whose name is schemacar.
func Binary(t testing.TB) string {
	t.Helper()
	return binary(t, true)
}

// concurrent are the commands that run under the race detector, if the tests have it.
// It makes a process several times as costly, so the others get it only in a test that sets Concurrent.
var concurrent = []string{"serve", "bundle pull", "bundle publish", "bundle restore"}

func (w With) binary(t testing.TB, args []string) string {
	t.Helper()
	isConcurrent := slices.ContainsFunc(concurrent, func(name string) bool { return strings.HasPrefix(strings.Join(args, " "), name) })
	return binary(t, w.MemoryMiB == 0 && (w.Concurrent || isConcurrent))
}

func binary(t testing.TB, concurrent bool) string {
	t.Helper()
	built := plain
	if concurrent && withRace() {
		built = racing
	}
	path, err := built()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var (
	plain  = sync.OnceValues(func() (string, error) { return build(binFolder, false) })
	racing = sync.OnceValues(func() (string, error) { return build(filepath.Join(binFolder, "race"), true) })
)

func build(folder string, race bool) (string, error) {
	if binFolder == "" {
		return "", errors.New("this package needs: func TestMain(m *testing.M) { harness.Main(m) }")
	}
	path := filepath.Join(folder, "schemacar")
	if given := os.Getenv("SCHEMACAR_BINARY"); given != "" {
		if !filepath.IsAbs(given) {
			given = filepath.Join(Root(), given)
		}
		_, err := os.Stat(given)
		return path, errors.Join(err, os.MkdirAll(folder, 0o755), os.Symlink(given, path))
	}
	command := exec.Command("go", "build", "-buildvcs=false", fmt.Sprint("-race=", race), "-ldflags=-s -w", "-o", path, "./cmd/schemacar")
	command.Dir, command.Env = Root(), append(os.Environ(), "GOWORK=off")
	if !race {
		command.Env = append(command.Env, "CGO_ENABLED=0") // as it is released
	}
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building schemacar: %w\n%s", err, output)
	}
	return path, statSources()
}

func withRace() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// statSources makes go test's cache depend on the binary's sources: it knows
// only of the files that the test process itself has looked at.
func statSources() error {
	return filepath.WalkDir(Root(), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == Root():
			return err
		case entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || path == filepath.Join(Root(), "test")):
			return fs.SkipDir
		case filepath.Ext(path) == ".go":
			_, err = os.Stat(path)
		}
		return err
	})
}
