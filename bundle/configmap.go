package bundle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/schemacar/schemacar/internal/kubernetes"
)

const (
	configMapScheme = "configmap:"
	configMapKey    = "mirror.tar.gz"
)

// A configMap is one key of a ConfigMap as a Target. Its revision is the digest of
// that key's value, so that a new label or another key is not taken for a new bundle.
type configMap struct {
	name   string
	client *kubernetes.Client

	version, revision string // at the last read
}

func newConfigMap(name string) (Target, error) {
	client, err := kubernetes.NewClient(strings.TrimPrefix(name, configMapScheme))
	if err != nil {
		return nil, err
	}
	return &configMap{name: name, client: client}, nil
}

func fetchConfigMap(ctx context.Context, name string) (io.ReadCloser, error) {
	target, err := newConfigMap(name)
	if err != nil {
		return nil, err
	}
	revision, file, err := target.Load(ctx, "")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	} else if revision == "" {
		return nil, fmt.Errorf("%s does not exist, or has no key %s", name, configMapKey)
	}
	return io.NopCloser(bytes.NewReader(file)), nil
}

func (c *configMap) String() string { return c.name }

func (c *configMap) read(ctx context.Context) (kubernetes.ConfigMap, error) {
	present, err := c.client.Get(ctx)
	if err != nil && !errors.Is(err, kubernetes.ErrAbsent) {
		return present, err
	}
	c.version, c.revision = present.Metadata.ResourceVersion, ""
	if file, held := present.BinaryData[configMapKey]; held {
		c.revision = revisionOf(file)
	}
	return present, nil
}

func (c *configMap) Load(ctx context.Context, last string) (string, []byte, error) {
	if last != "" && last == c.revision {
		if version, err := c.client.Version(ctx); err == nil && version == c.version {
			return last, nil, nil
		}
	}
	present, err := c.read(ctx)
	switch {
	case err != nil:
		return "", nil, err
	case c.revision == last:
		return last, nil, nil
	}
	return c.revision, present.BinaryData[configMapKey], nil
}

func (c *configMap) Store(ctx context.Context, file []byte, revision string) error {
	for range 3 { // a conflict may be over a label, which is no reason to give up
		present, err := c.read(ctx)
		if err != nil {
			return err
		} else if c.revision != revision {
			return ErrChanged
		}
		if room := roomIn(present); len(file) > room {
			return fmt.Errorf("the bundle is %d bytes, and the ConfigMap has room for %d of its 1 MiB; publish to oci://HOST/REPOSITORY:TAG, which has no such limit, or select less with --subject or --exclude", len(file), room)
		}
		err = c.client.Set(ctx, c.version, configMapKey, file)
		if !errors.Is(err, kubernetes.ErrConflict) && !errors.Is(err, kubernetes.ErrAbsent) {
			return err
		}
	}
	return ErrChanged
}

// roomIn is what the other keys leave for the bundle.
func roomIn(m kubernetes.ConfigMap) int {
	room := kubernetes.MaxSize + len(m.BinaryData[configMapKey])
	for _, value := range m.Data {
		room -= len(value)
	}
	for _, value := range m.BinaryData {
		room -= len(value)
	}
	return room
}
