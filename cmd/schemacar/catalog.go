package main

import (
	"context"
	"errors"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
)

// catalogFlags say where a command reads versions: bundles, or else a registry.
type catalogFlags struct {
	Bundle []string `sep:"none" placeholder:"FILE" help:"A bundle to read versions from, in place of --upstream. Repeatable."`
	trustFlags
	registryFlags
}

// catalog verifies the bundles, or else returns the registry, whose client ends with ctx.
func (f catalogFlags) catalog(ctx context.Context) (*catalog.Catalog, error) {
	if len(f.Bundle) == 0 {
		if len(f.Upstream) == 0 {
			return nil, badInput(errors.New("say where the versions are: --bundle FILE with --trust KEY.pub, or --upstream URL"))
		}
		client, _, err := f.connect(ctx)
		if err != nil {
			return nil, err
		}
		return apis[f.API].catalog(client), nil
	}
	bundles := make([]*bundle.Bundle, len(f.Bundle))
	for i, path := range f.Bundle {
		r, err := f.open(ctx, path, f.Registry)
		if err != nil {
			return nil, err
		}
		bundles[i] = r.Bundle
	}
	set, err := bundle.NewSet(bundles...)
	if err != nil {
		return nil, err
	}
	return catalog.FromBundles(set), nil
}
