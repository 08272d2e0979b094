//go:build external

// Package shells_test presses Tab in bash, zsh and fish, each on a terminal that util-linux's script gives it.
package shells_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestTabCompletes(t *testing.T) {
	lines := [][2]string{
		{"bu", "bundle"},
		{"--vers", "--version"},
		{"bundle rei", "bundle reissue"},
		{"help bundle pul", "help bundle pull"},
		{"completion z", "completion zsh"},
		{"serve --cache-m", "serve --cache-memory"},
		{"compat --gate r", "compat --gate registry"},
		{"compat --json --gate=r", "compat --json --gate=registry"},
		{"compat --mode FULL_", "compat --mode FULL_TRANSITIVE"},
		{"bundle inspect my", "bundle inspect my bundle.tar.gz"},
		{"bundle inspect --trust=keys/r", "bundle inspect --trust=keys/release.pub"},
		{"serve --upstream http://a:1 --ca-file keys/r", "serve --upstream http://a:1 --ca-file keys/release.pub"},
		{"compat -I ke", "compat -I keys"},
		{"bundle build ke", "bundle build keys"},
		{"serve --ttl my", "serve --ttl my"},
	}
	for shell, load := range map[string]string{
		"bash --norc":      `eval "$(schemacar completion bash)"`,
		"zsh -f":           `bindkey -e; autoload compinit; compinit -D -u; eval "$(schemacar completion zsh)"`,
		"fish --no-config": `schemacar completion fish | source`,
	} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			folder, keys := t.TempDir(), load+"\n"
			for _, line := range lines {
				keys += "schemacar " + line[0] + "\t\x01echo >>completed \n" // Ctrl-A goes to the line's start
			}
			harness.WriteFile(t, filepath.Join(folder, "my bundle.tar.gz"), "")
			harness.WriteFile(t, filepath.Join(folder, "keep.txt"), "") // which is not offered for a folder
			harness.WriteFile(t, filepath.Join(folder, "keys", "release.pub"), "")
			harness.WriteFile(t, filepath.Join(folder, "typed"), keys+"exit\n")
			session := harness.With{Dir: folder, Env: []string{"HOME=" + t.TempDir(), "TERM=xterm"}}.
				Script(t, fmt.Sprintf("script --quiet --command %q /dev/null <typed", shell)).Exits(t, 0)
			completed := strings.Split(harness.ReadFile(t, filepath.Join(folder, "completed")), "\n")
			if len(completed) != len(lines)+1 {
				t.Fatalf("the shell ran %q:\n%q", completed, session.Stdout)
			}
			for i, line := range lines {
				if got := strings.TrimSuffix(completed[i], "/"); got != "schemacar "+line[1] {
					t.Errorf("%q becomes %q, want %q", line[0], got, line[1])
				}
			}
		})
	}
}
