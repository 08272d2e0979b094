//go:build external

// Package deploy tests what is in deploy/, with the programs that users give it to.
package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// version is what the builds are stamped with.
const version = "v0.0.1"

// A shell is a folder and variables to run programs with.
type shell harness.With

func (s shell) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir, command.Stdin = s.Dir, strings.NewReader(s.Stdin)
	command.Env = append(slices.DeleteFunc(command.Environ(), func(v string) bool { return strings.HasPrefix(v, "SCHEMACAR_") }), s.Env...)
	return command
}

func (s shell) try(program string, args ...string) (string, error) {
	var stderr strings.Builder
	command := s.command(program, args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, stdout, &stderr)
	}
	return string(stdout), err
}

func (s shell) run(t *testing.T, program string, args ...string) string {
	t.Helper()
	stdout, err := s.try(program, args...)
	must(t, err)
	return stdout
}

func (s shell) input(text string) shell { s.Stdin = text; return s }

func (s shell) in(dir string) shell { s.Dir = dir; return s }

func (s shell) with(variables ...string) shell { s.Env = slices.Concat(s.Env, variables); return s }

// start runs a program until the test ends. It returns a function that reads the log, and fails once the program has ended.
func (s shell) start(t *testing.T, signal syscall.Signal, program string, args ...string) (log func() string) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	command, exited := s.command(program, args...), make(chan error, 1)
	command.Stdout, command.Stderr = file, file
	must(t, command.Start())
	go func() { exited <- command.Wait() }()
	t.Cleanup(func() {
		_ = command.Process.Signal(signal)
		<-exited
		file.Close()
	})
	return func() string {
		text := read(t, file.Name())
		if len(exited) > 0 {
			t.Fatalf("%s has ended:\n%s", program, text[max(0, len(text)-4000):])
		}
		return text
	}
}

// A site is where a user follows docs/deploy.md: a copy of deploy/, a registry
// that wants a password, and the key and the bundle of a team's release.
type site struct {
	shell
	registry *registrytest.Server
}

func newSite(t *testing.T, env ...string) site {
	s := site{shell{Dir: t.TempDir(), Env: env}, registrytest.Start(t, registrytest.Options{})}
	s.registry.Register("orders-value", schema.Definition{Text: `"string"`})
	s.registry.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if _, password, _ := r.BasicAuth(); password == "hunter2" {
			next.ServeHTTP(w, r)
		} else {
			registrytest.Refuse(http.StatusUnauthorized)(w, r, next)
		}
	})
	must(t, os.CopyFS(s.path("deploy"), os.DirFS(filepath.Join(harness.Root(), "deploy"))))
	for _, settings := range []string{"deploy/kubernetes/example/kustomization.yaml", "deploy/systemd/schemacar.env"} {
		write(t, s.path(settings), s.local(read(t, s.path(settings))))
	}
	write(t, s.path("basic-auth"), "sidecar:hunter2\n")
	s.follow(t, "bundle pull")
	s.registry.Register("later-value", schema.Definition{Text: `"int"`})
	return s
}

func (s site) path(name string) string { return filepath.Join(s.Dir, name) }

func (s site) local(text string) string {
	return strings.ReplaceAll(text, "https://schema-registry.example.com", s.registry.URL)
}

// follow runs the commands in the block of docs/deploy.md that has a phrase. replace is pairs of old and new text.
func (s site) follow(t *testing.T, phrase string, replace ...string) string {
	t.Helper()
	return harness.With(s.shell).Script(t, strings.NewReplacer(replace...).Replace(s.local(block(t, "docs/deploy.md", phrase)))).Stdout
}

func block(t *testing.T, page, phrase string) string {
	t.Helper()
	for _, block := range harness.Blocks(t, page, "sh") {
		if strings.Contains(block, phrase) {
			return block
		}
	}
	t.Fatalf("%s has no commands with %q", page, phrase)
	return ""
}

// wantServed checks that a sidecar has the site's bundle, and its password for what came later.
func wantServed(t *testing.T, api harness.Client) {
	t.Helper()
	for uri, source := range map[string]string{"/subjects/orders-value/versions/1": "bundle", "/subjects/later-value/versions/1": "upstream"} {
		if got := api.Get(uri); got.Status != http.StatusOK || got.Source != source {
			t.Errorf("%s: got %+v, want an answer from %s", uri, got, source)
		}
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
