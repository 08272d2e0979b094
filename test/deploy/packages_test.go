//go:build external

package deploy

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/test/harness"
)

// followREADME runs the README's commands for serving a bundle, in dir, with the binary in bin.
func followREADME(t *testing.T, bin, dir string) {
	t.Helper()
	if got := (shell{}).run(t, bin+"/schemacar", "version"); !strings.Contains(got, version+" ") {
		t.Errorf("the version is %q", got)
	}
	api := "127.0.0.1:" + harness.FreePorts(t, 1)[0]
	commands := strings.NewReplacer("localhost:8081", api, "127.0.0.1:8081", api).Replace(block(t, "README.md", "bundle build deploy/example"))
	got := harness.With{Dir: dir, Env: []string{
		"PATH=" + bin + string(filepath.ListSeparator) + os.Getenv("PATH"), "SCHEMACAR_LISTEN=" + api, "SCHEMACAR_ADMIN_LISTEN=127.0.0.1:0",
	}}.Script(t, commands)
	if !strings.Contains(got.Stdout, `"subject":"orders-value"`) {
		t.Errorf("no schema was served: %+v", got)
	}
}

// The builds run one after another, since they share most of their work.
func TestPackages(t *testing.T) {
	t.Parallel()
	checkout := shell{Dir: harness.Root()}

	t.Run("make dist", func(t *testing.T) {
		dist := shell{Dir: t.TempDir()}
		checkout.run(t, "make", "dist", "DIST="+dist.Dir, "VERSION="+version, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
		name := fmt.Sprintf("schemacar_%s_%s_%s", version, runtime.GOOS, runtime.GOARCH)
		if got := dist.run(t, "sha256sum", "--check", "SHA256SUMS"); got != name+".tar.gz: OK\n" {
			t.Errorf("sha256sum says %q", got)
		}
		dist.run(t, "tar", "-xzf", name+".tar.gz")
		followREADME(t, filepath.Join(dist.Dir, name), filepath.Join(dist.Dir, name))
	})

	t.Run("make install", func(t *testing.T) {
		bin := t.TempDir()
		checkout.with("GOBIN="+bin).run(t, "make", "install", "VERSION="+version)
		followREADME(t, bin, example(t))
	})

	t.Run("go install", func(t *testing.T) {
		const module = "github.com/schemacar/schemacar"
		repository, bin := t.TempDir(), t.TempDir()
		git := checkout.with("GIT_DIR="+repository, "GIT_CONFIG_GLOBAL=/dev/null")
		git.run(t, "git", "init", "--bare")
		git = git.with("GIT_WORK_TREE=" + harness.Root())
		git.run(t, "git", "add", "--all")
		git.run(t, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message=The working tree")
		git.run(t, "git", "tag", version)

		// A module cache of its own keeps this version out of the user's, which serves the dependencies.
		settings := strings.Fields(checkout.run(t, "go", "env", "GOMODCACHE", "GOPROXY"))
		shell{Dir: t.TempDir(), Env: []string{
			"GOBIN=" + bin, "GOMODCACHE=" + t.TempDir(), "GOFLAGS=-modcacherw -trimpath " + os.Getenv("GOFLAGS"), "CGO_ENABLED=0",
			"GOPROXY=file://" + settings[0] + "/cache/download," + settings[1], "GONOPROXY=" + module, "GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file",
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		}}.run(t, "go", "install", module+"/cmd/schemacar@"+version)
		followREADME(t, bin, example(t))
	})
}
