// Package release_test follows a bundle from its making to a sidecar, and through its replacement.
package release_test

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A spec is a small bundle of one subject, with the bundle's name. Its version N
// has ID N and a record named after N and the text, and the last one is active.
type spec struct {
	name, registry, text string
	renamed              string // the bundle's name, if it is not the subject's
	sequence             int64
	ids                  []int
	active               int
	supersede            bool
	sensitive            bool // its first version has sensitive metadata
}

func (s spec) with(change func(*spec)) spec {
	change(&s)
	return s
}

func release(sequence int64, ids ...int) spec {
	return spec{name: "orders", registry: "production", text: "R", sequence: sequence, ids: ids, active: ids[len(ids)-1]}
}

// file returns the bytes of the bundle, signed with each key.
func (s spec) file(t *testing.T, keys ...harness.KeyPair) string {
	t.Helper()
	content := bundle.Content{Subjects: []bundle.Subject{{Name: s.name, Active: s.active}}}
	for _, id := range s.ids {
		content.Versions = append(content.Versions, bundle.Version{
			Subject: s.name, Version: id, ID: id, ByID: "{}", Schema: registryjson.Quote(harness.Record(fmt.Sprint(s.text, id)).Text),
			Answer: fmt.Sprintf(`{"subject":%s,"version":%d,"id":%d}`, registryjson.Quote(s.name), id, id),
		})
	}
	if s.sensitive {
		content.Versions[0].Answer = registryjson.With(content.Versions[0].Answer, "metadata", `{"properties":{"key":"secret"},"sensitive":["key"]}`)
	}
	b := harness.Must(bundle.New(bundle.Header{Name: cmp.Or(s.renamed, s.name), Registry: s.registry, Sequence: s.sequence, Supersede: s.supersede}, content))
	path := filepath.Join(t.TempDir(), "b.tar.gz")
	for _, key := range keys {
		if err := b.Sign(harness.Must(bundle.ReadSigner(key.Private))); err != nil {
			t.Fatal(err)
		}
	}
	if err := b.WriteFile(path); err != nil {
		t.Fatal(err)
	}
	return harness.ReadFile(t, path)
}

type member struct{ name, content string }

// repack returns an archive with its members changed.
func repack(file string, change func([]member) []member) string {
	var members []member
	for reader := tar.NewReader(harness.Must(gzip.NewReader(strings.NewReader(file)))); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		members = append(members, member{header.Name, string(harness.Must(io.ReadAll(reader)))})
	}
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	writer := tar.NewWriter(zipped)
	for _, m := range change(members) {
		harness.Must(0, writer.WriteHeader(&tar.Header{Name: m.name, Size: int64(len(m.content)), Mode: 0o644}))
		harness.Must(io.WriteString(writer, m.content))
	}
	harness.Must(0, errors.Join(writer.Close(), zipped.Close()))
	return packed.String()
}

func awaitSequence(t *testing.T, sidecar *harness.Sidecar, sequences ...int64) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint("the sidecar serves sequences ", sequences), func() bool {
		var serving []int64
		for _, b := range sidecar.Status().Bundles {
			serving = append(serving, b.Sequence)
		}
		slices.Sort(serving)
		return slices.Equal(serving, sequences)
	})
}

func awaitRefusal(t *testing.T, sidecar *harness.Sidecar, why string) {
	t.Helper()
	harness.Eventually(t, "/status says "+why, func() bool {
		return slices.ContainsFunc(sidecar.Status().Sources, func(s bundle.SourceStatus) bool { return strings.Contains(s.Error, why) })
	})
}
