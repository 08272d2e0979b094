package test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/test/harness"
)

// The tutorial's commands print the lines of its text blocks, and no others. There, … stands for any text.
func TestTutorial(t *testing.T) {
	t.Parallel()
	const page = "docs/tutorial.md"
	ports := harness.FreePorts(t, 4)
	// On a busy machine, the default wait would let an answer go out unconfirmed.
	shell := harness.With{Env: []string{"TMPDIR=" + t.TempDir(), "SCHEMACAR_CONFIRM_WAIT=1m"}}
	result := shell.RunDoc(t, page,
		"make build", "exec 2>&1", // the harness has built it, and a terminal shows both streams
		"deploy/example", filepath.Join(harness.Root(), "deploy/example"),
		"18080", ports[0], "18081", ports[1], "19080", ports[2], "19081", ports[3])

	printed := slices.Collect(strings.Lines(strings.ReplaceAll(result.Stdout, "\r\n", "\n")))
	shown := slices.Collect(strings.Lines(strings.Join(harness.Blocks(t, page, "text"), "")))
	if len(printed) != len(shown) {
		t.Fatalf("the page shows %d lines, and its commands print %d:\n%s", len(shown), len(printed), result.Stdout)
	}
	for i, line := range shown {
		pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*") + "$"
		if !regexp.MustCompile(pattern).MatchString(printed[i]) {
			t.Errorf("the page shows\n%sbut the command prints\n%s", line, printed[i])
		}
	}
}
