package harness

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Blocks returns the fenced blocks of one language, such as "sh", in a Markdown
// page. The page's path is relative to Root.
func Blocks(t testing.TB, page, language string) []string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(Root(), page))
	if err != nil {
		t.Fatal(err)
	}
	var blocks []string
	fenced := regexp.MustCompile("(?ms)^( *)```" + regexp.QuoteMeta(language) + "\n(.*?)^ *```$")
	for _, found := range fenced.FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, strings.ReplaceAll("\n"+found[2], "\n"+found[1], "\n")[1:])
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no %s block", page, language)
	}
	return blocks
}

// RunDoc runs all the sh blocks of a page as one Script. replace is pairs of
// old and new text, such as the page's registry URL and the test's.
func RunDoc(t testing.TB, page string, replace ...string) Result {
	t.Helper()
	return With{}.RunDoc(t, page, replace...)
}

// RunDoc runs all the sh blocks of a page as one Script. replace is pairs of
// old and new text, such as the page's registry URL and the test's.
func (w With) RunDoc(t testing.TB, page string, replace ...string) Result {
	t.Helper()
	return w.Script(t, strings.NewReplacer(replace...).Replace(strings.Join(Blocks(t, page, "sh"), "")))
}

// Script runs commands with bash, in Dir or else a new folder, with schemacar on
// the PATH. The first one that fails, fails the test. Background jobs end with it.
func (w With) Script(t testing.TB, script string) Result {
	t.Helper()
	binary(t, false)
	if w.Dir == "" {
		w.Dir = t.TempDir()
	}
	const traps = `trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR; trap 'kill $(jobs -p) 2>/dev/null || true' EXIT; `
	result := w.run(t, "bash", "-e", "-o", "pipefail", "-c", traps+script)
	if result.Code != 0 {
		t.Fatalf("the script's exit status is %d\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
	return result
}
