// Package signintest has what tests of signing in need besides a registry: a
// certificate authority, an identity provider, a proxy and a mounted Secret.
package signintest

import (
	"os"
	"path/filepath"
	"testing"
)

// Mount writes files into dir as the kubelet does: each name is a link through
// "..data", which is swapped in one step.
func Mount(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	data := filepath.Join(dir, "..data")
	old, _ := os.Readlink(data)
	next, err := os.MkdirTemp(dir, "..version")
	must(t, err)
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(next, name), []byte(text), 0o600))
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !os.IsExist(err) {
			must(t, err)
		}
	}
	must(t, os.Symlink(filepath.Base(next), data+"_tmp"))
	must(t, os.Rename(data+"_tmp", data))
	if old != "" {
		must(t, os.RemoveAll(filepath.Join(dir, old)))
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
