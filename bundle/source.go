package bundle

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

var (
	bundleEndings = []string{".tar.gz", ".tgz"}
	keyEndings    = []string{".pub", ".pem"}
)

// A source is one --bundle or --optional-bundle: a file, a folder or an OCI reference.
type source struct {
	name string
	// list returns the source's stamp, and unless that is last, its files.
	list     func(ctx context.Context, last string) (stamp string, files []file, err error)
	wake     chan struct{} // nil unless it is remote
	copies   lastGood
	optional bool

	attempt
	serving      []verified
	revoked      bool       // serving has lost a bundle with its key
	offer        []verified // read since, and not admitted
	refusedOffer *verified  // the first of offer, once its refusal has been reported
}

// reread has the source read again, whether it has changed or not.
func (s *source) reread() {
	s.stamp = ""
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *source) lacks() bool { return len(s.serving) == 0 || s.revoked }

// A file is one bundle of a source, not yet read.
type file struct {
	name   string
	digest func() string // of its bytes; empty if they cannot be read
	open   func() (io.ReadCloser, error)
}

// verified is a bundle together with the file that it came in.
type verified struct {
	*Bundle
	fileDigest string
	bytes      []byte // the file, until it is in the cache folder
	warned     bool   // of its expiry
}

// steers reports whether the bundle has a pin or a state.
func (v verified) steers() bool {
	return slices.ContainsFunc(v.Subjects, func(s Subject) bool { return s.Active != 0 }) ||
		slices.ContainsFunc(v.Versions, func(v Version) bool { return v.State != "" })
}

// isURL is true of other schemes than oci:// too. Taken for a path, one would show its password in an error.
func isURL(name string) bool { return strings.Contains(name, "://") }

func newSource(name, cacheDir string, authorities CAFile) (*source, error) {
	if isURL(name) {
		repository, err := newRepository(name, authorities, ofSidecar)
		if err != nil {
			return nil, err
		}
		return &source{name: name, list: repository.list, wake: make(chan struct{}, 1), copies: newLastGood(cacheDir, name)}, nil
	}
	path, err := filepath.Abs(name)
	list := func(context.Context, string) (string, []file, error) { return listLocal(path) }
	return &source{name: path, list: list, copies: newLastGood(cacheDir, path)}, err
}

// Fetch opens a bundle's file, an oci:// reference or configmap:NAMESPACE/NAME, for Open or Inspect to read.
func Fetch(ctx context.Context, name string, authorities CAFile) (io.ReadCloser, error) {
	if strings.HasPrefix(name, configMapScheme) {
		return fetchConfigMap(ctx, name)
	}
	if !isURL(name) {
		return os.Open(name)
	}
	repository, err := newRepository(name, authorities, ofCommand)
	if err != nil {
		return nil, err
	}
	content, err := repository.open(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return content, nil
}

func listLocal(path string) (stamp string, files []file, err error) {
	stamp = stampOf([]string{path}, bundleEndings)
	paths, err := filesAt(path, bundleEndings)
	if err == nil && len(paths) == 0 {
		err = &fs.PathError{Op: "read", Path: path, Err: errors.New("the folder holds no .tar.gz file")}
	}
	for _, path := range paths {
		files = append(files, localFile(path))
	}
	return stamp, files, err
}

func localFile(path string) file {
	open := func() (io.ReadCloser, error) { return os.Open(path) }
	return file{name: filepath.Base(path), open: open, digest: func() string {
		content, err := open()
		if err != nil {
			return ""
		}
		defer content.Close()
		hash := sha256.New()
		_, _ = io.Copy(hash, content) // a part has another digest than the whole
		return fmt.Sprintf("%x", hash.Sum(nil))
	}}
}

// stampOf returns a text that changes when any of the files does, or a link to one.
func stampOf(paths, endings []string) string {
	stamp := "files"
	for _, path := range paths {
		files, _ := filesAt(path, endings)
		for _, name := range files {
			if info, err := os.Stat(name); err == nil {
				stamp += fmt.Sprintln(name, info.Size(), info.Mode(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Ino)
			}
		}
	}
	return stamp
}

// foldersOf returns the folders in which a change to the paths shows. A watch on
// a file itself would end with the first rename or Kubernetes' first ..data swap.
func foldersOf(paths []string) (folders []string) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			folders = append(folders, path)
		}
		if !strings.HasPrefix(path, ociScheme) {
			folders = append(folders, filepath.Dir(filepath.Clean(path)))
		}
	}
	return folders
}

// isPassing reports whether an error says nothing of a source's content, so
// that the same content is worth another try.
func isPassing(err error) bool {
	_, ofFile := errors.AsType[*fs.PathError](err)
	return ofFile || isUnfetched(err)
}

// verifyAll opens every file, except those that are known byte for byte.
func verifyAll(files []file, known []verified, policy Policy) ([]verified, error) {
	all := make([]verified, len(files))
	for i, f := range files {
		if len(known) > 0 {
			digest := f.digest()
			if at := slices.IndexFunc(known, func(k verified) bool { return k.fileDigest == digest }); at >= 0 && slices.Contains(policy.Trust.ids(), known[at].Signer) {
				all[i] = known[at]
				continue
			}
		}
		var err error
		if all[i], err = f.verify(policy); err != nil {
			return nil, fmt.Errorf("%s: %w", f.name, err)
		}
	}
	return all, nil
}

// verify keeps the bytes as Open reads them, so the copy is what was verified,
// and a file with a bad signature is never read past its envelope.
func (f file) verify(policy Policy) (verified, error) {
	content, err := f.open()
	if err != nil {
		return verified{}, err
	}
	defer content.Close()
	var read bytes.Buffer
	b, err := Open(io.TeeReader(content, &read), policy)
	return verified{Bundle: b, fileDigest: fmt.Sprintf("%x", sha256.Sum256(read.Bytes())), bytes: read.Bytes()}, err
}
