//go:build external

package deploy

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/test/harness"
)

// TestSystemd installs into a folder that stands for the root, and does systemd's part itself.
func TestSystemd(t *testing.T) {
	t.Parallel()
	s, root := newSite(t), t.TempDir()
	moves := []string{"/usr/local/", root + "/usr/local/", "/etc/", root + "/etc/", "/var/", root + "/var/"}
	for _, dir := range []string{"/usr/local/bin", "/etc/systemd/system"} {
		must(t, os.MkdirAll(root+dir, 0o755))
	}
	s.follow(t, "systemctl", append(moves, "sudo systemctl", "true", "sudoedit", "test -f", "sudo ", "")...)
	moved := func(path string) string { return strings.NewReplacer(moves...).Replace(read(t, path)) }
	path := root + "/etc/systemd/system/schemacar.service"
	unit := moved(path)
	write(t, path, unit)
	if complaints, err := s.command("systemd-analyze", "verify", path).CombinedOutput(); err != nil || strings.Contains(string(complaints), "schemacar") {
		t.Errorf("systemd-analyze: %v\n%s", err, complaints)
	}

	setting := func(name string) string {
		return regexp.MustCompile(`(?m)^` + name + `=(.*)$`).FindStringSubmatch(unit)[1]
	}
	settings := strings.Replace(moved(setting("EnvironmentFile")), "#SCHEMACAR_BASIC_AUTH=user:password", "SCHEMACAR_BASIC_AUTH=sidecar:hunter2", 1)
	env := append(regexp.MustCompile(`(?m)^\w+=.*$`).FindAllString(settings, -1), setting("Environment"))
	command := strings.Fields(setting("ExecStart"))
	if command[1] != "serve" {
		t.Fatalf("the unit runs %v", command)
	}
	wantServed(t, harness.With{Env: env}.Serve(t, command[2:]...).Client)
}
