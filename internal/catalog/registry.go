package catalog

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/schema"
)

// FromRegistry returns a catalog that asks the registry, and keeps each version that it has read.
func FromRegistry(client *registry.Client) *Catalog {
	return &Catalog{store: &remote{client: client}}
}

type remote struct {
	client   *registry.Client
	versions sync.Map // schema.Version by Ref
}

func (r *remote) subjects(ctx context.Context) ([]string, error) {
	return r.client.LiveSubjects(ctx)
}

func (r *remote) numbers(ctx context.Context, subject string) ([]int, error) {
	numbers, reply, err := r.client.Numbers(ctx, subject, false)
	return numbers, cmp.Or(err, reply.Err())
}

func (r *remote) version(ctx context.Context, subject string, number int) (schema.Version, error) {
	if v, ok := r.versions.Load(Ref{subject, number}); ok {
		return v.(schema.Version), nil
	}
	v, _, err := r.client.Version(ctx, subject, number)
	if err == nil {
		r.versions.Store(Ref{subject, number}, v)
	}
	return v, err
}

func (r *remote) byID(ctx context.Context, id schema.ID, subject string) (schema.Version, error) {
	if id.Number() < 0 {
		return schema.Version{}, fmt.Errorf("this registry's ids are numbers; for Azure's, add --api %s", schema.Azure)
	}
	return r.client.Held(ctx, id.Number(), subject)
}

func (r *remote) referrers(ctx context.Context, subject string, number int) ([]string, error) {
	return r.client.Referrers(ctx, subject, number)
}

func (r *remote) byGUID(ctx context.Context, guid string) (schema.Version, error) {
	reply, err := r.client.Read(ctx, registry.ByGUID(guid))
	v := reply.Schema()
	v.GUID = cmp.Or(v.GUID, guid)
	return v, cmp.Or(err, reply.Err())
}

func (r *remote) settings(ctx context.Context, subject string) (settings Settings, err error) {
	for _, call := range []registry.Call{registry.Config(subject, true), registry.Config("", false)} {
		reply, err := r.client.Read(ctx, call) // a 404 is no config, or no such route
		if err != nil {
			return Settings{}, fmt.Errorf("read the config of subject %q: %w", subject, err)
		}
		settings.inherit(reply.Body)
		if settings.Compatibility != "" {
			break
		}
	}
	return settings, nil
}
