package bundle

import (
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

// ErrSource reports a wrong name of a bundle's place. No such error quotes it, since it may hold a secret.
var ErrSource = errors.New("that is no place for a bundle")

// A lister returns a source's stamp, and unless that is last, its files.
type lister func(ctx context.Context, last string) (stamp string, files []file, err error)

// A source is one --bundle or --optional-bundle: a file, a folder, an OCI reference or a URL.
type source struct {
	name     string // with no secret
	list     lister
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

// isURL is true of schemes that we do not read too. Taken for a path, one would show its password in an error.
func isURL(name string) bool { return strings.Contains(name, "://") }

// IsFile reports whether Fetch takes the name for a path.
func IsFile(name string) bool { return !isURL(name) && !strings.HasPrefix(name, configMapScheme) }

// Shown returns a name that Fetch has taken as it may be printed: a URL loses its user, password and query.
func Shown(name string) string {
	if !isWeb(name) {
		return name
	}
	u, err := parseWeb(name)
	if err != nil {
		return "a URL"
	}
	return u.Scheme + "://" + u.Host + u.EscapedPath()
}

func newRemote(name string, authorities CAFile, patience patience) (lister, error) {
	switch {
	case isWeb(name):
		w, err := newWebFile(name, authorities, patience)
		return w.list, err
	case strings.HasPrefix(name, ociScheme):
		r, err := newRepository(name, authorities, patience)
		return r.list, err
	case isURL(name):
		return nil, fmt.Errorf("%w: give a file, https://HOST/PATH or oci://HOST/REPOSITORY:TAG", ErrSource)
	}
	return nil, fmt.Errorf("%w: a sidecar reads a ConfigMap from a volume, so mount it and give that folder", ErrSource)
}

// newSources leaves out those that are given twice.
func newSources(config WatchConfig) ([]*source, error) {
	var sources []*source
	var given []string
	for kind, names := range [][]string{config.Sources, config.Optional} {
		for i, name := range names {
			if i > 0 && isRestOf(names[i-1], name) {
				return nil, fmt.Errorf("%w: a comma ends a URL, so write one inside it as %%2C; start a path that follows a URL with / or ./", ErrSource)
			}
			s, err := newSource(name, config.CAFile)
			if err != nil {
				return nil, err
			}
			if !isWeb(name) {
				name = s.name
			}
			if slices.Contains(given, name) {
				continue
			}
			if slices.ContainsFunc(sources, func(other *source) bool { return other.name == s.name }) { // only their queries differ
				s.name = fmt.Sprintf("%s (%d)", s.name, len(sources)+1)
			}
			// The copies go by the name, so they outlive the renewal of a presigned URL.
			s.optional, s.copies = kind == 1, newLastGood(config.CacheDir, s.name)
			sources, given = append(sources, s), append(given, name)
		}
	}
	return sources, nil
}

// isRestOf reports whether a name may be the end of the URL before it, and so a secret.
func isRestOf(before, name string) bool {
	_, missing := os.Stat(name)
	return isWeb(before) && IsFile(name) && missing != nil && !filepath.IsAbs(name) && !strings.HasPrefix(name, "./")
}

func newSource(name string, authorities CAFile) (*source, error) {
	if !IsFile(name) {
		list, err := newRemote(name, authorities, ofSidecar)
		return &source{name: Shown(name), list: list, wake: make(chan struct{}, 1)}, err
	}
	path, err := filepath.Abs(name)
	return &source{name: path, list: func(context.Context, string) (string, []file, error) { return listLocal(path) }}, err
}

// Fetch opens a bundle's file, an https:// URL, an oci:// reference or configmap:NAMESPACE/NAME, for Open or Inspect to read.
func Fetch(ctx context.Context, name string, authorities CAFile) (io.ReadCloser, error) {
	switch {
	case IsFile(name):
		return os.Open(name)
	case !isURL(name):
		return fetchConfigMap(ctx, name)
	}
	list, err := newRemote(name, authorities, ofCommand)
	if err != nil {
		return nil, err
	}
	content, err := openRemote(ctx, list)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Shown(name), err)
	}
	return content, nil
}

func openRemote(ctx context.Context, list lister) (io.ReadCloser, error) {
	_, files, err := list(ctx, "none")
	if err != nil {
		return nil, err
	}
	return files[0].open()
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
		if !isURL(path) {
			folders = append(folders, filepath.Dir(filepath.Clean(path)))
		}
	}
	return folders
}

// isPassing reports whether an error says nothing of a source's content, so
// that the same content is worth another try.
func isPassing(err error) bool {
	_, ofFile := errors.AsType[*fs.PathError](err)
	return ofFile || isUnfetched(err) || errors.Is(err, ErrDamaged)
}
