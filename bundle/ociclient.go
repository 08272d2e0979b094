package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/credentials/trace"
	"oras.land/oras-go/v2/registry/remote/retry"
)

const transferTimeout = 5 * time.Minute

// patience says how long to bear with a busy OCI registry or web server.
type patience struct {
	retries  int           // of each call
	manifest time.Duration // for all the calls that read one, or for the headers of a web server
}

var (
	// A sidecar's start waits for the manifest, and its next poll is its retry.
	ofSidecar = patience{retries: 0, manifest: 4 * time.Second}
	ofCommand = patience{retries: 5, manifest: transferTimeout}
)

// policy repeats a call that was throttled or found no backend. It heeds a 429's Retry-After.
func (p patience) policy() retry.Policy {
	busy := []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	return &retry.GenericPolicy{
		Retryable: func(response *http.Response, err error) (bool, error) {
			return err == nil && slices.Contains(busy, response.StatusCode), nil
		},
		Backoff: retry.DefaultBackoff, MaxWait: 30 * time.Second, MaxRetry: p.retries,
	}
}

// An ociClient connects and signs in to one OCI registry.
type ociClient struct {
	auth.Client
	authorities CAFile
	patience    patience

	network       *http.Transport
	missingHelper string // the program that Docker's config.json names in vain
}

// reset forgets every token, and trusts what the CA file holds now. If that is unusable, the last good authorities stay.
func (c *ociClient) reset() error {
	c.Header, c.Cache, c.Credential = http.Header{"User-Agent": {"schemacar"}}, auth.NewCache(), c.fromDocker
	network, err := c.authorities.transport()
	if err != nil {
		return err
	}
	if c.network != nil {
		c.network.CloseIdleConnections()
	}
	c.network = network
	c.Client.Client = &http.Client{Transport: fullHeads{&retry.Transport{Base: c.network, Policy: c.patience.policy}}, Timeout: transferTimeout}
	return nil
}

func (c *ociClient) hasToken(ctx context.Context, host string) bool {
	_, err := c.Cache.GetScheme(ctx, host)
	return err == nil
}

// fromDocker reads config.json at each challenge, so its secrets can rotate. A file copied from a laptop
// names a helper that a pod lacks. Then the file's own entry counts, and a public repository needs none.
func (c *ociClient) fromDocker(ctx context.Context, host string) (auth.Credential, error) {
	c.missingHelper = ""
	if os.Getenv("DOCKER_CONFIG")+os.Getenv("HOME") == "" {
		return auth.EmptyCredential, nil
	}
	store, err := credentials.NewStoreFromDocker(credentials.StoreOptions{})
	if err != nil {
		return auth.EmptyCredential, fmt.Errorf("read Docker's config.json: %w", err)
	}
	// The store's own error does not always say that the helper is missing.
	found, err := credentials.Credential(store)(trace.WithExecutableTrace(ctx, &trace.ExecutableTrace{
		ExecuteDone: func(helper, _ string, err error) {
			if errors.Is(err, exec.ErrNotFound) {
				c.missingHelper = helper
			}
		},
	}), host)
	if c.missingHelper == "" {
		return found, err
	}
	file, err := credentials.NewFileStore(store.ConfigPath())
	if err != nil {
		return auth.EmptyCredential, fmt.Errorf("read Docker's config.json: %w", err)
	}
	return credentials.Credential(file)(ctx, host)
}

// explain is classify, with what may mend the failure.
func (c *ociClient) explain(err error) error {
	switch err = classify(err); {
	case isUntrusted(err):
		return fmt.Errorf("%w; give its CA with --bundle-ca-file", err)
	case errors.Is(err, errNoArtifact) && c.missingHelper != "":
		return fmt.Errorf("%w; Docker's config.json names the helper %s, which is not on the PATH", err, c.missingHelper)
	}
	return err
}

// fullHeads works out from a GET the digest or the length that a registry, or a proxy that
// compresses, leaves out of its answer to the HEAD of a manifest. oras cannot do without either.
type fullHeads struct{ next http.RoundTripper }

func (f fullHeads) RoundTrip(request *http.Request) (*http.Response, error) {
	const digestHeader = "Docker-Content-Digest"
	head, err := f.next.RoundTrip(request)
	ofManifest := request.Method == http.MethodHead && strings.Contains(request.Header.Get("Accept"), ocispec.MediaTypeImageManifest)
	if err != nil || !ofManifest || head.StatusCode != http.StatusOK ||
		head.Header.Get(digestHeader) != "" && head.ContentLength >= 0 && head.Header.Get("Content-Encoding") == "" {
		return head, err
	}
	head.Body.Close()
	get := request.Clone(request.Context())
	get.Method = http.MethodGet
	whole, err := f.next.RoundTrip(get)
	if err != nil || whole.StatusCode != http.StatusOK {
		return whole, err
	}
	defer whole.Body.Close()
	body, err := io.ReadAll(io.LimitReader(whole.Body, maxManifest+1))
	if err != nil {
		return nil, err
	}
	head.Body, head.ContentLength = http.NoBody, int64(len(body))
	head.Header.Set(digestHeader, content.NewDescriptorFromBytes("", body).Digest.String())
	return head, nil
}
