package bundle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote/auth"
)

// A tag is an OCI tag as a Target. Its revision is the manifest's digest.
type tag struct {
	repository
	maxSize int64
}

func newTag(reference string, authorities CAFile, maxSize int64) (tag, error) {
	r, err := newRepository(reference, authorities, ofCommand)
	if err == nil && r.Reference.ValidateReferenceAsTag() != nil {
		err = errReference
	}
	return tag{r, maxSize}, err
}

func (t tag) String() string { return ociScheme + t.Reference.String() }

// asWriter is needed to read too: some registries say that a repository is absent only to someone who may create it.
func (t tag) asWriter(ctx context.Context) context.Context {
	return auth.AppendRepositoryScope(ctx, t.Reference, auth.ActionPull, auth.ActionPush)
}

func (t tag) Load(ctx context.Context, last string) (string, []byte, error) {
	revision, files, err := t.list(t.asWriter(ctx), last)
	switch {
	case revision == "" && errors.Is(err, errAbsent):
		return "", nil, nil
	case err != nil:
		return "", nil, err
	case revision == last:
		return last, nil, nil
	}
	layer, err := files[0].open()
	if err != nil {
		return "", nil, err
	}
	defer layer.Close()
	file, err := readWhole(layer, t.maxSize)
	if err != nil {
		return "", nil, err
	}
	return revision, file, nil
}

// Store compares the tag after the upload. OCI has no conditional write, so that leaves one call's time for a race.
func (t tag) Store(ctx context.Context, file []byte, revision string) error {
	b, err := Inspect(bytes.NewReader(file), Policy{MaxSize: t.maxSize})
	if err != nil {
		return err
	}
	_, err = t.push(t.asWriter(ctx), file, b.Observed, func(ctx context.Context) error {
		present, _, err := t.list(ctx, revision)
		if present == "" && !errors.Is(err, errAbsent) {
			return err
		} else if present != revision {
			return ErrChanged
		}
		return nil
	})
	return err
}

// push uploads a file, and moves the tag if check then agrees. It returns the reference by digest.
func (t tag) push(ctx context.Context, file []byte, observed time.Time, check func(context.Context) error) (string, error) {
	layer, err := oras.PushBytes(ctx, t, layerType, file)
	if err != nil {
		return "", t.client.explain(err)
	}
	layer.Annotations = map[string]string{ocispec.AnnotationTitle: "bundle.tar.gz"}
	manifest, err := oras.PackManifest(ctx, t, oras.PackManifestVersion1_1, artifactType, oras.PackManifestOptions{
		Layers: []ocispec.Descriptor{layer},
		// With the bundle's own time, the same file always gets the same digest.
		ManifestAnnotations: map[string]string{ocispec.AnnotationCreated: observed.Format(time.RFC3339)},
	})
	if err != nil {
		return "", t.client.explain(err)
	}
	text, err := content.FetchAll(ctx, t, manifest)
	if err != nil {
		return "", t.client.explain(err)
	}
	if err := check(ctx); err != nil {
		return "", err
	}
	byDigest := t.Reference
	byDigest.Reference = manifest.Digest.String()
	return ociScheme + byDigest.String(), t.client.explain(t.PushReference(ctx, manifest, bytes.NewReader(text), t.Reference.Reference))
}

// Push uploads a bundle's file, byte for byte, under an oci:// tag, with the
// credentials in Docker's config.json. If the policy has keys, it verifies the
// bundle first. Unless forced, it takes only a signed bundle that may follow the
// one under the tag. It returns the reference by digest.
func Push(ctx context.Context, file []byte, reference string, authorities CAFile, policy Policy, force bool) (string, error) {
	t, err := newTag(reference, authorities, policy.MaxSize)
	if err != nil {
		return "", err
	}
	read := Open
	if len(policy.Trust.keys) == 0 {
		read = Inspect
	}
	b, err := read(bytes.NewReader(file), policy)
	if err != nil {
		return "", err
	}
	ctx = t.asWriter(ctx)
	if !force {
		if err := t.mayTake(ctx, b); err != nil {
			return "", fmt.Errorf("%w (--force skips this check)", err)
		}
	}
	return t.push(ctx, file, b.Observed, func(context.Context) error { return nil })
}

// mayTake refuses a bundle that running sidecars would refuse, and new ones would take or fail on.
func (t tag) mayTake(ctx context.Context, b *Bundle) error {
	if len(b.envelope.Signatures) == 0 {
		return errUnsigned
	}
	var present *Bundle
	file, err := openRemote(ctx, t.list)
	if err == nil {
		defer file.Close()
		present, err = Inspect(file, Policy{MaxSize: t.maxSize})
	}
	switch {
	case errors.Is(err, errAbsent):
		return nil
	case err != nil:
		return fmt.Errorf("cannot compare it with what the tag holds: %w", err)
	case b.Name != present.Name || b.Registry != present.Registry:
		return fmt.Errorf("it is bundle %q for registry %q, and the tag holds %q for %q", b.Name, b.Registry, present.Name, present.Registry)
	}
	return mark{sequence: present.Sequence, digest: present.Digest}.allows(b, "the tag holds")
}
