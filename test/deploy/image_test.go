//go:build external

package deploy

import (
	"crypto/x509"
	"debug/elf"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/schemacar/schemacar/test/harness"
)

const imageName = "localhost/schemacar:dev"

// An image is what `make image` built, in a store of the test's own.
type image struct{ shell }

// TestImage builds the image once, for everything that runs it.
func TestImage(t *testing.T) {
	t.Parallel()
	store := t.TempDir()
	write(t, store+"/storage.conf", fmt.Sprintf("[storage]\ndriver = \"vfs\"\ngraphroot = %q\nrunroot = %q\n", store+"/graph", store+"/run"))
	i := image{shell{Env: []string{"CONTAINERS_STORAGE_CONF=" + store + "/storage.conf", "BUILDAH_ISOLATION=chroot"}}}
	i.in(harness.Root()).run(t, "make", "image", "ENGINE=buildah", "VERSION="+version)

	t.Run("is static, stamped, not root, and has CA roots", i.testContent)
	t.Run("serves the example", i.testExample)
	t.Run("Compose", i.testCompose)
	t.Run("Kubernetes", i.testKubernetes)
}

type imageConfig struct {
	User       string
	Entrypoint []string
}

func (i image) container(t *testing.T) (name string, config imageConfig) {
	name = strings.TrimSpace(i.run(t, "buildah", "from", "--pull-never", imageName))
	return name, decode[struct{ OCIv1 struct{ Config imageConfig } }](t, i.run(t, "buildah", "inspect", name)).OCIv1.Config
}

// A process is what a container is started with. A mount is such as "/host:/container:ro".
type process struct {
	args, env, mounts []string
	probes            []string // paths of the admin listener
}

// buildah returns the arguments that run the image's entry point, in a new container.
func (i image) buildah(t *testing.T, p process) []string {
	name, config := i.container(t)
	options := []string{"run"}
	for _, variable := range p.env {
		options = append(options, "--env", variable)
	}
	for _, mount := range p.mounts {
		options = append(options, "--volume", mount)
	}
	return slices.Concat(options, []string{name, "--"}, config.Entrypoint, p.args)
}

// A running container has logged its addresses.
type running struct {
	api, admin harness.Client
	log        func() string
}

// launch waits for a line of the log. The container shares this machine's network, so the listeners move to free ports on loopback.
func (i image) launch(t *testing.T, p process, message string) running {
	t.Helper()
	p.env, p.args = slices.Concat(p.env, []string{"SCHEMACAR_LISTEN=127.0.0.1:0"}), slices.Concat(p.args, []string{"--admin-listen=127.0.0.1:0"})
	log := i.start(t, syscall.SIGTERM, "buildah", i.buildah(t, p)...)
	var entry struct{ Msg, Listen, Admin string }
	harness.Eventually(t, "the container listens", func() bool {
		return slices.ContainsFunc(strings.Split(log(), "\n"), func(line string) bool {
			return json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == message
		})
	})
	return running{harness.NewClient(t, "http://"+entry.Listen), harness.NewClient(t, "http://"+entry.Admin), log}
}

func (i image) serve(t *testing.T, args, env, mounts []string) harness.Client {
	t.Helper()
	sidecar := i.launch(t, process{args: args, env: env, mounts: mounts}, "serving")
	if log := sidecar.log(); strings.Contains(log, `"level":"WARN"`) || strings.Contains(log, `"level":"ERROR"`) {
		t.Errorf("the start was not clean:\n%s", log)
	}
	return sidecar.api
}

// folder returns one that the image's user can enter, or with mode 0o777 write to.
func folder(t *testing.T, mode os.FileMode) string {
	dir := t.TempDir()
	must(t, os.Chmod(dir, mode))
	return dir
}

func (i image) testContent(t *testing.T) {
	name, config := i.container(t)
	if config.User != "65532:65532" {
		t.Errorf("the user is %q", config.User)
	}
	if got := i.run(t, "buildah", "run", name, "--", config.Entrypoint[0], "version"); !strings.Contains(got, version) {
		t.Errorf("the version is %q", got)
	}
	root := strings.TrimSpace(i.run(t, "buildah", "mount", name))
	binary, err := elf.Open(filepath.Join(root, config.Entrypoint[0]))
	must(t, err)
	defer binary.Close()
	if binary.Section(".interp") != nil {
		t.Error("the binary is linked dynamically")
	}
	roots := read(t, root+"/etc/ssl/certs/ca-certificates.crt")
	if count := strings.Count(roots, "BEGIN CERTIFICATE"); count < 50 || !x509.NewCertPool().AppendCertsFromPEM([]byte(roots)) {
		t.Errorf("the image has %d CA roots", count)
	}
}

func (i image) testExample(t *testing.T) {
	dir, keys := folder(t, 0o755), harness.Keys(t)
	harness.MustRun(t, "bundle", "build", filepath.Join(example(t), "deploy/example"), "--key", keys.Private, "--out", dir+"/example.tar.gz")
	write(t, dir+"/release.pub", read(t, keys.Public))
	api := i.serve(t, strings.Fields("serve --bundle /in/example.tar.gz --trust /in/release.pub --cache-dir /var/cache/schemacar"), nil, []string{dir + ":/in:ro"})
	wantExample(t, api)
}

// example returns a folder with a copy of deploy/example, where a build may write its lock file.
func example(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir+"/deploy/example", os.DirFS(filepath.Join(harness.Root(), "deploy/example"))))
	return dir
}

func wantExample(t *testing.T, api harness.Client) {
	t.Helper()
	if got := api.Get("/subjects/orders-value/versions/2"); got.Status != http.StatusOK || !strings.Contains(got.Body, "currency") {
		t.Errorf("got %+v", got)
	}
}

func (i image) testCompose(t *testing.T) {
	s := newSite(t)
	service := decode[struct {
		Services map[string]struct {
			Image       string
			Command     []string
			Environment map[string]string
			Volumes     []struct{ Type, Source, Target string }
		}
	}](t, s.follow(t, "docker compose", "docker compose", "docker-compose", ".yaml up", ".yaml config --format json")).Services["schemacar"]
	if service.Image != imageName {
		t.Errorf("the image is %q", service.Image)
	}
	var env, mounts []string
	for name, value := range service.Environment {
		env = append(env, name+"="+value)
	}
	for _, volume := range service.Volumes {
		if volume.Type == "bind" { // a new named volume is a copy of the image's folder
			mounts = append(mounts, volume.Source+":"+volume.Target+":ro")
		}
	}
	api := i.serve(t, service.Command, env, mounts)
	wantServed(t, api)

	if _, err := s.try("docker-compose", "-f", "deploy/compose/compose.yaml", "config"); err == nil || !strings.Contains(err.Error(), "SCHEMACAR_REGISTRY") {
		t.Errorf("with no registry name: %v", err)
	}
}
