package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// FromRegistry returns a catalog that asks the registry, and keeps each version that it has read.
func FromRegistry(client *upstream.Client) *Catalog {
	return &Catalog{store: &remote{client: client}}
}

type remote struct {
	client   *upstream.Client
	versions sync.Map // schema.Version by route
}

func get[T any](ctx context.Context, client *upstream.Client, uri string) (answer T, err error) {
	body, err := client.Get(ctx, uri)
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return answer, fmt.Errorf("the registry's answer to %s makes no sense: %w", uri, err)
	}
	return answer, nil
}

func sorted[T cmp.Ordered](list []T, err error) ([]T, error) {
	slices.Sort(list)
	return list, err
}

func (r *remote) subjects(ctx context.Context) ([]string, error) {
	return sorted(get[[]string](ctx, r.client, registry.SubjectsURI(false)))
}

func (r *remote) numbers(ctx context.Context, subject string) ([]int, error) {
	return sorted(get[[]int](ctx, r.client, registry.VersionsURI(subject, false)))
}

func (r *remote) schema(ctx context.Context, uri string) (schema.Version, error) {
	v, err := get[schema.Version](ctx, r.client, uri)
	if err == nil && v.Text == "" {
		err = fmt.Errorf("the registry's answer to %s holds no schema", uri)
	}
	return v, err
}

func (r *remote) version(ctx context.Context, subject string, number int) (schema.Version, error) {
	uri := registry.WithQuery(registry.VersionURI(subject, number), "deleted=true")
	if v, ok := r.versions.Load(uri); ok {
		return v.(schema.Version), nil
	}
	v, err := r.schema(ctx, uri)
	if err != nil {
		return schema.Version{}, err
	}
	if v.Version != number {
		return schema.Version{}, fmt.Errorf("the registry gave version %d when asked for version %d of subject %q", v.Version, number, subject)
	}
	v.Subject = qualified(cmp.Or(v.Subject, subject))
	r.versions.Store(uri, v)
	return v, nil
}

func (r *remote) byID(ctx context.Context, id int, subject string) (schema.Version, error) {
	v, err := r.schema(ctx, registry.IDURI(id, "", subject))
	if err != nil {
		return schema.Version{}, err
	}
	v.ID = id
	if v.Subject != "" && v.Version != 0 {
		return v, nil
	}
	// Registries before 8.0 leave the holder out, and some may not or cannot list it.
	holders, err := get[[]schema.Version](ctx, r.client, registry.IDURI(id, "/versions", subject))
	if _, refused := errors.AsType[*schema.Error](err); err != nil && !refused {
		return schema.Version{}, err
	}
	if len(holders) == 0 {
		within, _ := schema.SplitSubject(subject)
		v.Subject = schema.Qualify(within, "") // where its references are
		return v, nil
	}
	holder := holders[max(0, slices.IndexFunc(holders, func(h schema.Version) bool { return qualified(h.Subject) == subject }))]
	v.Subject, v.Version = qualified(holder.Subject), holder.Version
	return v, nil
}

func (r *remote) byGUID(ctx context.Context, guid string) (schema.Version, error) {
	v, err := r.schema(ctx, "/schemas/guids/"+registry.Escape(guid))
	v.GUID = cmp.Or(v.GUID, guid)
	return v, err
}

func (r *remote) settings(ctx context.Context, subject string) (settings Settings, err error) {
	for _, uri := range []string{registry.ConfigURI(subject, true), registry.ConfigURI("", false)} {
		body, err := r.client.Get(ctx, uri)
		if refusal, ok := errors.AsType[*schema.Error](err); ok && refusal.Status() == http.StatusNotFound { // no config, or no such route
			continue
		} else if err != nil {
			return Settings{}, fmt.Errorf("read the config of subject %q: %w", subject, err)
		}
		if err := settings.inherit(body); err != nil || settings.Compatibility != "" {
			return settings, err
		}
	}
	return settings, nil
}

// inherit reads a config, unless a more specific one has set the mode.
func (s *Settings) inherit(body []byte) error {
	if s.Compatibility != "" {
		return nil
	}
	var config struct{ CompatibilityLevel, CompatibilityPolicy string }
	if err := json.Unmarshal(body, &config); err != nil {
		return fmt.Errorf("the registry's config makes no sense: %w", err)
	}
	s.Compatibility, s.Lenient = config.CompatibilityLevel, s.Lenient || strings.EqualFold(config.CompatibilityPolicy, "LENIENT")
	return nil
}
