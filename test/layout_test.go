package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/test/harness"
)

// layers is the product from the top down, as in docs/architecture.md. A package
// may import its own folder's packages and those of any lower line, and no other.
var layers = [][]string{
	{"cmd/schemacar", "deploy"},
	{"proxy", "internal/command"},
	{"proxy/internal/confluent", "proxy/internal/azure", "proxy/internal/stored", "proxy/internal/audit", "internal/release"},
	{"proxy/internal/inuse", "proxy/internal/httpapi", "internal/catalog"},
	{"proxy/internal/resolve", "internal/status", "internal/registry"},
	{"proxy/internal/facts", "internal/upstream", "bundle", "compat"},
	{"proxy/internal/query", "cache", "metrics", "internal/rules", "internal/registry/registryjson"},
	{"schema"},
	{"internal/syntax"},
	{"internal/text", "internal/loopback", "internal/kubernetes", "proxy/internal/socket"},
}

// unknownTo lists what a package must not know, by the start of an import's path.
var unknownTo = map[string][]string{
	"proxy/internal/resolve": {"net", "encoding/json", "github.com/", "internal/"},
	"proxy/internal/facts":   {"net", "time"},
	"proxy/internal/audit":   {"net", "encoding/json", "internal/"},
	"proxy/internal/inuse":   {"net", "internal/registry", "internal/upstream"},
	"proxy":                  {"internal/release", "internal/catalog"},
}

// layerOf returns the line and the folder that a package belongs to, or -1.
func layerOf(pkg string) (line int, folder string) {
	line = -1
	for i, folders := range layers {
		for _, f := range folders {
			if (pkg == f || f != "proxy" && strings.HasPrefix(pkg, f+"/")) && len(f) > len(folder) {
				line, folder = i, f
			}
		}
	}
	return line, folder
}

func TestImportsPointDown(t *testing.T) {
	t.Parallel()
	const module = "github.com/schemacar/schemacar/"
	list := exec.Command("go", "list", "-f", `{{.Dir}} {{.ImportPath}} {{join .Imports " "}}`, "./...")
	list.Dir = harness.Root()
	for line := range strings.Lines(strings.ReplaceAll(string(harness.Must(list.Output())), harness.Root(), ".")) {
		fields := strings.Fields(line)
		harness.Must(os.ReadDir(filepath.Join(harness.Root(), fields[0]))) // so that go test's cache sees a change
		pkg := strings.TrimPrefix(fields[1], module)
		if pkg == "test" || strings.HasPrefix(pkg, "test/") || strings.HasPrefix(pkg, "internal/testing/") {
			continue
		}
		own, folder := layerOf(pkg)
		if own < 0 {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, imported := range fields[2:] {
			imported, ours := strings.CutPrefix(imported, module)
			if theirs, other := layerOf(imported); ours && other != folder && theirs <= own {
				t.Errorf("%s imports %s, which is not below it", pkg, imported)
			}
			if slices.ContainsFunc(unknownTo[pkg], func(start string) bool { return strings.HasPrefix(imported, start) }) {
				t.Errorf("%s must not know %s", pkg, imported)
			}
		}
	}
}
