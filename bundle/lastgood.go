package bundle

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

// lastGood is the folder that holds one source's last good bundles, byte for
// byte, each named by its digest. Replacing the index switches all of them at once.
type lastGood struct {
	source string
	dir    string   // empty keeps nothing
	saved  []string // the files that the folder is up to date with
	warned bool
}

const (
	copiesFolder = "bundles" // in the cache folder
	indexName    = "index.json"
)

type lastGoodIndex struct {
	Format int      `json:"format"`
	Files  []string `json:"files"`
}

func newLastGood(cacheDir, source string) lastGood {
	if cacheDir == "" {
		return lastGood{}
	}
	sum := sha256.Sum256([]byte(source))
	return lastGood{source: source, dir: filepath.Join(cacheDir, copiesFolder, fmt.Sprintf("%x", sum[:8]))}
}

// load verifies the copies as it would any bundle, and returns all or none.
func (l *lastGood) load(with loader, log *slog.Logger) []verified {
	if l.dir == "" {
		return nil
	}
	copies, err := l.read(with)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn("the last good copy of a bundle is not used", "folder", l.dir, "error", err)
	}
	return copies
}

func (l *lastGood) read(with loader) ([]verified, error) {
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
	with.keepsFiles = false
	return with.verifyAll(files, nil)
}

func (v verified) fileName() string { return v.fileDigest + ".tar.gz" }

func (v verified) sensitive() bool { return v.index.sensitive }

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
			if slices.ContainsFunc(serving, func(b verified) bool { return b.Supersede && b.file != nil }) {
				os.Remove(filepath.Join(l.dir, indexName))
				l.saved = nil
			}
			return
		}
		l.saved = names
	}
	for i := range serving {
		serving[i].file = nil
	}
}

// write leaves these bundles in the folder, and no others. Unless they are the whole
// source it lists none, since neither a part nor an earlier release has all of today's pins.
func (l *lastGood) write(bundles []verified, whole bool) error {
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	var names []string
	for _, b := range bundles {
		names = append(names, b.fileName())
		if b.file == nil {
			continue // it is there from an earlier call
		}
		if err := l.replace(b.fileName(), b.file.reader()); err != nil {
			return err
		}
	}
	index := lastGoodIndex{Format: 1}
	if whole {
		index.Files = names
	}
	text, _ := json.Marshal(index)
	if err := l.replace(indexName, bytes.NewReader(text)); err != nil {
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

func (l *lastGood) replace(name string, content io.Reader) error {
	pending, err := renameio.NewPendingFile(filepath.Join(l.dir, name), renameio.WithPermissions(0o600), renameio.WithTempDir(l.dir))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if _, err := io.Copy(pending, content); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
