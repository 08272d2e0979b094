package build

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// theirs reads the registry as it was before the build, and asks each thing once. It is safe for concurrent use.
type theirs struct {
	*catalog.Catalog
	puller *pull.Puller
	client *registry.Client

	definitions memo[catalog.Ref, schema.Definition]
	live        memo[string, []int]
	configs     memo[string, []byte]
	modes       memo[string, registry.Mode]
}

type memo[K comparable, V any] struct{ calls sync.Map }

func (m *memo[K, V]) get(key K, ask func() (V, error)) (V, error) {
	call, _ := m.calls.LoadOrStore(key, sync.OnceValues(ask))
	return call.(func() (V, error))()
}

func newTheirs(client *upstream.Client, options pull.Options) *theirs {
	puller := pull.New(client, options)
	return &theirs{Catalog: catalog.FromRegistry(puller.Client), puller: puller, client: puller.Client}
}

func (t *theirs) definition(ctx context.Context, subject string, number int) (schema.Definition, error) {
	return t.definitions.get(catalog.Ref{Subject: subject, Version: number}, func() (schema.Definition, error) {
		found, _, err := t.client.Version(ctx, subject, number)
		return found.Definition, err
	})
}

// numbers returns a subject's live versions, and none if there is no such subject.
func (t *theirs) numbers(ctx context.Context, subject string) ([]int, error) {
	return t.live.get(subject, func() ([]int, error) {
		numbers, err := t.Numbers(ctx, subject)
		if catalog.IsNotFound(err) {
			return nil, nil
		}
		return numbers, err
	})
}

// config returns a subject's config with what it inherits, or nothing if the registry does not tell.
func (t *theirs) config(ctx context.Context, subject string) ([]byte, error) {
	return t.configs.get(subject, func() ([]byte, error) {
		reply, err := t.client.Read(ctx, registry.Config(subject, true).IfKnown())
		switch {
		case reply.OK():
			return reply.Body, err
		case reply.Missing() && subject != "":
			return t.config(ctx, "")
		}
		return nil, err
	})
}

// mode returns the mode that holds for a subject, or none if the registry does not tell.
func (t *theirs) mode(ctx context.Context, subject string) (registry.Mode, error) {
	for _, scope := range []string{subject, schema.Beside(subject, "")} {
		mode, err := t.modes.get(scope, func() (registry.Mode, error) { return t.client.Mode(ctx, scope) })
		if isOutage(err) {
			return registry.NoMode, err
		}
		if mode != registry.NoMode {
			return mode, nil
		}
	}
	return registry.NoMode, nil
}

// before adds the registry's live versions to some of ours, if ref comes after them all.
func (t *theirs) before(ctx context.Context, ref catalog.Ref, ours []schema.Source) ([]schema.Source, error) {
	numbers, err := t.numbers(ctx, ref.Subject)
	if err != nil || len(numbers) == 0 || slices.Max(numbers) >= ref.Version {
		return ours, err
	}
	sources := map[int]schema.Source{}
	for _, source := range ours {
		sources[source.Version] = source
	}
	for _, number := range numbers {
		if _, listed := sources[number]; !listed {
			entry, err := t.Version(ctx, ref.Subject, number)
			if err != nil {
				return nil, err
			}
			sources[number] = entry.Source
		}
	}
	return slices.SortedFunc(maps.Values(sources), func(a, b schema.Source) int { return a.Version - b.Version }), nil
}
