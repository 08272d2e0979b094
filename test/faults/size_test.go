//go:build external && linux

package faults

import (
	"archive/tar"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/test/harness"
)

func TestLargestBundle(t *testing.T) {
	const limit = 512 << 20
	keys := harness.Keys(t)
	sidecar := harness.With{MemoryMiB: 256}.Serve(t, "--bundle", bundleOfSize(t, keys, limit), "--trust", keys.Public)
	if got := sidecar.Get("/schemas/ids/512"); got.Source != "bundle" || !strings.HasPrefix(got.Body, `{"schema":"512 xxx`) {
		t.Errorf("the last version: %d %.200s", got.Status, got.Body)
	}
	result := harness.With{MemoryMiB: 192}.Run(t, "serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--bundle", bundleOfSize(t, keys, limit+1), "--trust", keys.Public)
	if want := "536870913 bytes, past the limit of 536870912; raise --max-bundle"; result.Code != 1 || !strings.Contains(result.Stderr, want) {
		t.Errorf("one byte more: %+v, want status 1 and %q", result, want)
	}
}

// bundleOfSize writes a bundle a line at a time, to an exact size.
func bundleOfSize(t *testing.T, keys harness.KeyPair, size int) string {
	const lines = 512
	filling := []byte(strings.Repeat("x", size/lines+lines))
	payload := func(w io.Writer) {
		for id := 1; id <= lines; id++ {
			length := size / lines
			if id == lines {
				length += size % lines
			}
			// A failed write shows when the archive is closed.
			head, _ := fmt.Fprintf(w, `{"kind":"version","subject":"s","version":%d,"id":%[1]d,"answer":{},"byId":{},"schema":"%[1]d `, id)
			_, _ = w.Write(filling[:length-head-len("\"}\n")])
			fmt.Fprint(w, "\"}\n")
		}
	}
	digest := sha256.New()
	payload(digest)
	const payloadType = "application/vnd.in-toto+json"
	statement := fmt.Appendf(nil, `{"_type":"https://in-toto.io/Statement/v1","subject":[{"name":"schemas.jsonl","digest":{"sha256":"%x"}}],
		"predicateType":"https://github.com/schemacar/schemacar/bundle","predicate":{"format":1,"name":"large","registry":"model","size":%d}}`, digest.Sum(nil), size)
	key, err := bundle.ReadSigner(keys.Private)
	if err != nil {
		t.Fatal(err)
	}
	signature, signErr := crypto.SignMessage(key, rand.Reader, fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(payloadType), payloadType, len(statement), statement), crypto.SHA256)
	envelope, _ := json.Marshal(map[string]any{"payloadType": payloadType, "payload": statement, "signatures": []map[string][]byte{{"sig": signature}}})

	file, err := os.Create(filepath.Join(t.TempDir(), "large.tar.gz"))
	if err := errors.Join(signErr, err); err != nil {
		t.Fatal(err)
	}
	packed, _ := gzip.NewWriterLevel(file, gzip.BestSpeed)
	archive := tar.NewWriter(packed)
	_ = archive.WriteHeader(&tar.Header{Name: "envelope.json", Size: int64(len(envelope))})
	_, _ = archive.Write(envelope)
	_ = archive.WriteHeader(&tar.Header{Name: "schemas.jsonl", Size: int64(size)})
	payload(archive)
	if err := errors.Join(archive.Close(), packed.Close(), file.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Name()
}
