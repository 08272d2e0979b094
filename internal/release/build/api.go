package build

import (
	"context"
	"fmt"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/schema"
)

// An api is the part of a build that depends on the API that its registry speaks.
type api interface {
	// admit fails what such a registry cannot hold. The versions are linked, and not yet parsed.
	admit()
	withoutRegistry
	withRegistry
}

type withoutRegistry interface {
	// assignIDs gives every version an ID of our own, and locks it.
	assignIDs() error
	// local makes the answers that a registry would give.
	local() bundle.Content
}

type withRegistry interface {
	// match returns the registry's version of that number, if it has the file's schema and any locked ID. If not, the
	// error is a pull.Difference or registry.ErrNoVersion, and found may be the version that does have the schema.
	match(ctx context.Context, v *version) (theirs, found schema.Version, err error)
	// lookUp returns the version that the registry takes the file for, or a zero one.
	lookUp(ctx context.Context, v *version) (schema.Version, error)
	// taken returns the numbers that a subject will not give out again.
	taken(ctx context.Context, subject string) ([]int, error)
	// wouldTake refuses a new version that the registry would.
	wouldTake(ctx context.Context, v *version) error
	// checkPlan finds what is wrong with the versions together.
	checkPlan(ctx context.Context) error
	register(ctx context.Context, v *version) error
	// pull bundles the registry's own answers for the versions that it has.
	pull(ctx context.Context) (bundle.Content, error)
}

// apis also give the builder its catalog, if there is a registry.
var apis = map[schema.API]func(*builder) api{schema.Confluent: newConfluent, schema.Azure: newNamespace}

// checkLockedAPI refuses to put IDs of two kinds under one registry's name, as when --api was forgotten.
func (b *builder) checkLockedAPI() error {
	for _, versions := range b.lock.Registries[b.Registry] {
		for _, entry := range versions {
			if locked := entry.API(); locked != b.API {
				return fmt.Errorf("%s has ids of --api %s for registry %q, and this is --api %s; check --api, or give another --registry",
					manifest.LockName, locked, b.Registry, b.API)
			}
		}
	}
	return nil
}
