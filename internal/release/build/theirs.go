package build

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/schema"
)

// theirs reads the registry as it was before the build, and asks each thing once. It is safe for concurrent use.
type theirs struct {
	*catalog.Catalog
	definitions memo[catalog.Ref, schema.Definition]
	live        memo[string, []int]
}

type memo[K comparable, V any] struct{ calls sync.Map }

func (m *memo[K, V]) get(key K, ask func() (V, error)) (V, error) {
	call, _ := m.calls.LoadOrStore(key, sync.OnceValues(ask))
	return call.(func() (V, error))()
}

func (t *theirs) definition(ctx context.Context, subject string, number int) (schema.Definition, error) {
	return t.definitions.get(catalog.Ref{Subject: subject, Version: number}, func() (schema.Definition, error) {
		return t.Definition(ctx, subject, number)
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
