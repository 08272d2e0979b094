package main

import (
	"context"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/registry/azure"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/release/azurepull"
	"github.com/schemacar/schemacar/internal/release/publish"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// A puller reads a registry into a bundle's content, adds to that what --keep does, and compares a release with the registry.
type puller interface {
	Pull(context.Context, pull.Selection) (bundle.Content, error)
	Keep(ctx context.Context, before *release.Release, fresh bundle.Content) (bundle.Content, error)
	Compare(context.Context, *release.Release) ([]pull.Difference, error)
}

// apis is what the commands use for each value of --api.
var apis = map[schema.API]struct {
	admit        func(pull.Selection) error
	puller       func(*upstream.Client, pull.Options) puller
	catalog      func(*upstream.Client) *catalog.Catalog
	publisher    func(*upstream.Client, pull.Options, publish.Config) (*publish.Publisher, error)
	alsoCompared string // by the puller, besides the versions
}{
	schema.Confluent: {
		admit:        func(pull.Selection) error { return nil },
		puller:       func(client *upstream.Client, o pull.Options) puller { return pull.New(client, o) },
		catalog:      func(client *upstream.Client) *catalog.Catalog { return catalog.FromRegistry(registry.New(client)) },
		publisher:    publish.OfConfluent,
		alsoCompared: "the deletes, configs and associations",
	},
	schema.Azure: {
		admit:        azurepull.Admit,
		puller:       func(client *upstream.Client, o pull.Options) puller { return azurepull.New(client, o) },
		catalog:      func(client *upstream.Client) *catalog.Catalog { return catalog.FromAzure(azure.New(client)) },
		publisher:    publish.OfAzure,
		alsoCompared: "the deletes",
	},
}
