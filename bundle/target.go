package bundle

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"
)

var (
	// ErrChanged reports that another writer came between a Load and a Store.
	ErrChanged = errors.New("it was changed by another writer")

	errTargetKind = errors.New("a bundle can be written to a file, oci://HOST/REPOSITORY:TAG or configmap:NAMESPACE/NAME")
)

// A Target is a place that holds one bundle, which several writers may replace. It
// verifies nothing, and makes one call at a time. Its errors do not repeat its name.
type Target interface {
	// Load returns no file if the revision is last. The revision is empty if there
	// is no bundle yet; a target that refuses us or is unreachable gives an error.
	Load(ctx context.Context, last string) (revision string, file []byte, err error)
	// Store writes the file if the target is still at the revision, and otherwise returns ErrChanged.
	Store(ctx context.Context, file []byte, revision string) error
	String() string
}

// OpenTarget takes a file, oci://HOST/REPOSITORY:TAG or configmap:NAMESPACE/NAME, and makes no call. maxSize is as in Policy.
func OpenTarget(name string, authorities CAFile, maxSize int64) (Target, error) {
	switch {
	case strings.HasPrefix(name, configMapScheme):
		return newConfigMap(name)
	case strings.HasPrefix(name, ociScheme):
		return newTag(name, authorities, maxSize)
	case isURL(name) || name == "":
		return nil, errTargetKind
	}
	return fileTarget{path: name, maxSize: maxSize}, nil
}

func revisionOf(file []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(file)) }

// readWhole reads a bundle's file, which is no longer than its members would be unpacked.
func readWhole(r io.Reader, maxSize int64) ([]byte, error) {
	limit := cmp.Or(maxSize, defaultMaxSize)
	const overhead = maxEnvelope + maxPadding
	file, err := io.ReadAll(io.LimitReader(r, min(limit, 1<<62)+overhead+1))
	if err == nil && int64(len(file))-overhead > limit {
		return nil, fmt.Errorf("it is past the limit of %d bytes; raise --max-bundle", limit)
	}
	return file, err
}
