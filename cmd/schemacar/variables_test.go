package main

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A variable that the product reads, and then says that it ignores, would mislead.
func TestEveryVariableInTheSourceIsKnown(t *testing.T) {
	root, known, quoted, found := os.DirFS("../.."), variablesOf(commands()...), regexp.MustCompile(`"(SCHEMACAR_\w+)"`), 0
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (path == "test" || path != "." && path[0] == '.'):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(root, path)
		for _, match := range quoted.FindAllStringSubmatch(string(source), -1) {
			if found++; !slices.Contains(known, match[1]) {
				t.Errorf("%s reads %s, which flaglessVariables lacks", path, match[1])
			}
		}
		return err
	})
	if err != nil || found == 0 {
		t.Fatalf("%d variables were found: %v", found, err)
	}
}
