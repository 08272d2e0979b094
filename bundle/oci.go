package bundle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/schemacar/schemacar/internal/loopback"
)

const (
	ociScheme    = "oci://"
	artifactType = "application/vnd.schemacar.bundle.v1"
	layerType    = artifactType + ".tar+gzip"
	maxManifest  = 1 << 20
)

var (
	errReference   = fmt.Errorf("%w: an OCI reference is oci://HOST/REPOSITORY:TAG, or to read, oci://HOST/REPOSITORY@sha256:DIGEST; credentials go in Docker's config.json", ErrSource)
	errUnreachable = errors.New("the OCI registry is unreachable")
	errNoArtifact  = errors.New("the OCI registry does not give it")
	errAbsent      = fmt.Errorf("%w: no such repository, tag or digest", errNoArtifact)
)

// isUnfetched reports whether a remote source gave nothing to judge: it was unreachable, refused us, or lacked the bundle.
func isUnfetched(err error) bool {
	return errors.Is(err, errUnreachable) || errors.Is(err, errNoArtifact) || errors.Is(err, errNoServer) || errors.Is(err, errNoFile)
}

// A repository is one tag or digest in an OCI registry. It makes one call at a time.
type repository struct {
	*remote.Repository
	client *ociClient
}

func newRepository(reference string, authorities CAFile, patience patience) (repository, error) {
	bare, ok := strings.CutPrefix(reference, ociScheme)
	r, err := remote.NewRepository(bare)
	if !ok || err != nil || r.Reference.Reference == "" {
		return repository{}, errReference
	}
	// The signature is what is trusted, so plain HTTP risks only credentials, and on loopback not those.
	r.PlainHTTP = loopback.IsHost(r.Reference.Registry)
	client := &ociClient{authorities: authorities, patience: patience}
	r.Client = &client.Client
	return repository{r, client}, client.reset()
}

// list stamps the source with its manifest's digest. A poll that finds no change is one HEAD request.
func (r repository) list(ctx context.Context, last string) (string, []file, error) {
	hadToken := r.client.hasToken(ctx, r.Reference.Host())
	stamp, files, err := r.describe(ctx, last)
	// oras renews a token only after a 401, and ECR answers an expired one with 403.
	if expired := hadToken && errors.Is(err, errNoArtifact) && !errors.Is(err, errAbsent); !expired && !isUntrusted(err) {
		return stamp, files, err
	}
	if unusable := r.client.reset(); unusable != nil {
		return stamp, nil, fmt.Errorf("%w; %w", err, unusable)
	}
	return r.describe(ctx, last)
}

func (r repository) describe(ctx context.Context, last string) (string, []file, error) {
	brief, cancel := context.WithTimeout(ctx, r.client.patience.manifest)
	defer cancel()
	described, err := r.Resolve(brief, r.Reference.Reference)
	if err != nil || described.Digest.String() == last {
		return described.Digest.String(), nil, r.client.explain(err)
	}
	stamp := described.Digest.String()
	if described.Size > maxManifest {
		return stamp, nil, fmt.Errorf("its manifest is past the limit of %d bytes", maxManifest)
	}
	text, err := content.FetchAll(brief, r, described)
	if err != nil {
		return stamp, nil, r.client.explain(err)
	}
	var manifest ocispec.Manifest
	if json.Unmarshal(text, &manifest) != nil || len(manifest.Layers) != 1 || manifest.Layers[0].Digest.Validate() != nil {
		return stamp, nil, errors.New("it is not an artifact with one layer; upload the bundle with `schemacar bundle push`")
	}
	layer := manifest.Layers[0]
	return stamp, []file{{name: "layer", digest: layer.Digest.Encoded, open: func() (io.ReadCloser, error) {
		body, err := r.Blobs().Fetch(ctx, layer)
		if err != nil {
			return nil, r.client.explain(err)
		}
		return download{content.NewVerifyReader(body, layer), body}, nil
	}}}, nil
}

// A download tells a broken connection from a bundle that was uploaded cut off.
type download struct {
	verifying *content.VerifyReader
	io.Closer
}

func (d download) Read(p []byte) (int, error) {
	n, err := d.verifying.Read(p)
	failure := err
	if errors.Is(err, io.EOF) {
		failure = d.verifying.Verify()
	}
	if failure != nil {
		return n, fmt.Errorf("%w: %s", errUnreachable, failure.Error()) // unwrapped, since it may be an EOF
	}
	return n, err
}

// classify sorts the failure of a call, and leaves out its URL, which after a
// redirect to a storage service holds a token.
func classify(err error) error {
	if response, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		kind := errNoArtifact
		if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
			kind = errUnreachable
		}
		return fmt.Errorf("%w: it answered %d %s", kind, response.StatusCode, http.StatusText(response.StatusCode))
	}
	if call, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("%w: %w", errUnreachable, call.Err)
	}
	_, network := errors.AsType[net.Error](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errdef.ErrNotFound):
		return errAbsent
	case network, errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w: %w", errUnreachable, err)
	}
	return fmt.Errorf("%w: %w", errNoArtifact, err)
}
