package bundle

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/schemacar/schemacar/internal/registry/registryjson"
)

// lastGood is the folder that holds one source's last good bundles, byte for
// byte, each named by its digest. Replacing the index switches all of them at once.
type lastGood struct {
	source string
	dir    string   // empty keeps nothing
	saved  []string // the files that the folder is up to date with
	warned bool
}

const indexName = "index.json"

type lastGoodIndex struct {
	Format int      `json:"format"`
	Files  []string `json:"files"`
}

func newLastGood(cacheDir, source string) lastGood {
	if cacheDir == "" {
		return lastGood{}
	}
	sum := sha256.Sum256([]byte(source))
	return lastGood{source: source, dir: filepath.Join(cacheDir, "bundles", fmt.Sprintf("%x", sum[:8]))}
}

// load verifies the copies as it would any bundle, and returns all or none.
func (l *lastGood) load(policy Policy, log *slog.Logger) []verified {
	if l.dir == "" {
		return nil
	}
	copies, err := l.read(policy)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn("the last good copy of a bundle is not used", "folder", l.dir, "error", err)
	}
	for i := range copies {
		copies[i].bytes = nil
	}
	return copies
}

func (l *lastGood) read(policy Policy) ([]verified, error) {
	text, err := os.ReadFile(filepath.Join(l.dir, indexName))
	if err != nil {
		return nil, err
	}
	var index lastGoodIndex
	if json.Unmarshal(text, &index) != nil || index.Format != 1 {
		return nil, errors.New("its index is damaged, or a later schemacar wrote it")
	}
	var files []file
	for _, name := range index.Files {
		files = append(files, localFile(filepath.Join(l.dir, filepath.Base(name))))
	}
	return verifyAll(files, nil, policy)
}

func (v verified) fileName() string { return v.fileDigest + ".tar.gz" }

func (v verified) sensitive() bool {
	return slices.ContainsFunc(v.Versions, func(v Version) bool { return registryjson.Sensitive(v.Answer) || registryjson.Sensitive(v.ByID) }) ||
		slices.ContainsFunc(v.Snapshots, func(s Snapshot) bool { return registryjson.Sensitive(s.Body) })
}

// save brings the folder up to date. After a failure, the next call tries again.
func (l *lastGood) save(serving []verified, log *slog.Logger) {
	var names []string
	for _, b := range serving {
		names = append(names, b.fileName())
	}
	if l.dir != "" && !slices.Equal(names, l.saved) {
		public := slices.DeleteFunc(slices.Clone(serving), verified.sensitive)
		if len(public) < len(serving) && !l.warned {
			log.Warn("a bundle has sensitive metadata, so no last good copy of its source is kept in the cache folder", "source", l.source)
		}
		err := l.write(public, len(public) == len(serving))
		if err != nil && !l.warned {
			log.Warn("cannot keep a last good copy of the bundle in the cache folder", "error", err)
		}
		if l.warned = err != nil; l.warned {
			// A superseded copy is of another registry. After a restart it would be
			// served again, and later releases refused for rebinding its IDs.
			if slices.ContainsFunc(serving, func(b verified) bool { return b.Supersede && b.bytes != nil }) {
				os.Remove(filepath.Join(l.dir, indexName))
				l.saved = nil
			}
			return
		}
		l.saved = names
	}
	for i := range serving {
		serving[i].bytes = nil
	}
}

// write leaves these bundles in the folder, and no others. Unless they are the whole
// source it lists none, since neither a part nor an earlier release has all of today's pins.
func (l *lastGood) write(bundles []verified, whole bool) error {
	write := func(name string, content []byte) error {
		return renameio.WriteFile(filepath.Join(l.dir, name), content, 0o600, renameio.WithTempDir(l.dir))
	}
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	var names []string
	for _, b := range bundles {
		names = append(names, b.fileName())
		if b.bytes == nil {
			continue // it is there from an earlier call
		}
		if err := write(b.fileName(), b.bytes); err != nil {
			return err
		}
	}
	index := lastGoodIndex{Format: 1}
	if whole {
		index.Files = names
	}
	text, _ := json.Marshal(index)
	if err := write(indexName, text); err != nil {
		return err
	}
	entries, err := os.ReadDir(l.dir)
	for _, entry := range entries {
		if name := entry.Name(); strings.Contains(name, ".tar.gz") && !slices.Contains(names, name) {
			os.Remove(filepath.Join(l.dir, name))
		}
	}
	return err
}
