//go:build external && linux

package faults

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
)

// An ociRegistry is as much of one as a sidecar reads: a tag, its manifest and its one layer.
type ociRegistry struct {
	*httptest.Server
	refusal atomic.Int64 // the status of every answer, unless it is 0

	mu     sync.Mutex
	bodies map[string][]byte // by digest, and the manifest by its tag too
	pushes int
}

func startOCIRegistry(t *testing.T) *ociRegistry {
	r := new(ociRegistry)
	r.Server = httptest.NewServer(r)
	t.Cleanup(r.Close)
	return r
}

func digestOf(body []byte) string { return content.NewDescriptorFromBytes("", body).Digest.String() }

// push replaces the artifact. With no file, it removes it.
func (r *ociRegistry) push(file []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bodies = nil
	if file == nil {
		return
	}
	r.pushes++
	layer := content.NewDescriptorFromBytes("application/vnd.schemacar.bundle.v1.tar+gzip", file)
	manifest, _ := json.Marshal(ocispec.Manifest{
		MediaType: ocispec.MediaTypeImageManifest, Config: ocispec.DescriptorEmptyJSON, Layers: []ocispec.Descriptor{layer},
		Annotations: map[string]string{"push": strconv.Itoa(r.pushes)}, // so that the same file is a change too
	})
	r.bodies = map[string][]byte{"production": manifest, digestOf(manifest): manifest, digestOf(file): file}
}

func (r *ociRegistry) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	body, found := r.bodies[path.Base(req.URL.Path)]
	r.mu.Unlock()
	if status := r.refusal.Load(); status != 0 {
		w.WriteHeader(int(status))
		return
	}
	if !found {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", ocispec.MediaTypeImageManifest)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set("Docker-Content-Digest", digestOf(body))
	_, _ = w.Write(body) // the caller may have gone
}
