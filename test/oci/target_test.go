package oci_test

import (
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/test/harness"
)

func TestATagIsReplacedOnlyIfUnchanged(t *testing.T) {
	r, keys := startOCI(t), harness.Keys(t)
	path := filepath.Join(t.TempDir(), "b.tar.gz")
	harness.MustRun(t, "bundle", "build", harness.Example(t), "--key", keys.Private, "--out", path, "--sequence", "1")
	ours, target := []byte(harness.ReadFile(t, path)), harness.Must(bundle.OpenTarget(r.tag(), "", 0))

	r.down.Store(true)
	if _, _, err := target.Load(t.Context(), ""); err == nil {
		t.Error("a registry that is down passed for one with no bundle")
	}
	r.down.Store(false)
	if revision, file, err := target.Load(t.Context(), ""); revision != "" || file != nil || err != nil {
		t.Fatalf("an absent tag gave %q, %d bytes, %v", revision, len(file), err)
	}
	harness.Must(0, target.Store(t.Context(), ours, ""))
	harness.Expect(t, "a second first write", target.Store(t.Context(), ours, ""), bundle.ErrChanged)
	revision, file, err := target.Load(t.Context(), "")
	if err != nil || string(file) != string(ours) {
		t.Fatalf("the tag gave %d bytes, %v", len(file), err)
	}

	var once sync.Once
	duringUpload := r.behind(t, nil, func(w http.ResponseWriter, req *http.Request, registry http.Handler) {
		if strings.Contains(req.URL.Path, "/uploads/") {
			once.Do(func() { r.push(t, harness.With{}, keys, 2) })
		}
		registry.ServeHTTP(w, req)
	})
	if err := harness.Must(bundle.OpenTarget(duringUpload.tag(), "", 0)).Store(t.Context(), ours, revision); !errors.Is(err, bundle.ErrChanged) {
		t.Errorf("after another's push, Store gave %v", err)
	}
	harness.Run(t, "bundle", "inspect", r.tag()).Exits(t, 0, "sequence 2")

	r.password.Store(new("secret"))
	if _, _, err := target.Load(t.Context(), ""); err == nil {
		t.Error("a registry that refuses us passed for one with no bundle")
	}
}
