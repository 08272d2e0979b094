package azurepull

import (
	"context"
	"fmt"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry/azure"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/schema"
)

// Keep gives a pull the pins and states of an earlier release, and those of its versions that the registry
// has since deleted. Messages may still carry their IDs, which no restore can put back.
func (p *Puller) Keep(ctx context.Context, before *release.Release, fresh bundle.Content) (bundle.Content, error) {
	pulled := map[schema.ID]bool{}
	for _, v := range fresh.Versions {
		pulled[v.SchemaID()] = true
	}
	isGone, err := each(ctx, p, before.Versions, func(ctx context.Context, v bundle.Version) (bool, error) {
		if pulled[v.SchemaID()] || v.Purged {
			return !pulled[v.SchemaID()], nil
		}
		_, err := p.Client.ByID(ctx, v.SchemaID())
		if err != nil && !azure.IsMissing(err) {
			return false, fmt.Errorf("id %s: %w", v.SchemaID(), err)
		}
		return err != nil, nil
	})
	if err != nil {
		return fresh, err
	}
	var gone []bundle.Version
	standing := bundle.Content{Subjects: slices.Clone(before.Subjects)}
	for i, v := range before.Versions {
		if !isGone[i] {
			standing.Versions = append(standing.Versions, v)
			continue
		}
		v.Deleted, v.Purged = true, true
		gone = append(gone, v)
		if !slices.ContainsFunc(fresh.Subjects, func(s bundle.Subject) bool { return s.Name == v.Subject }) {
			fresh.Subjects = append(fresh.Subjects, bundle.Subject{Name: v.Subject})
		}
		if at := slices.IndexFunc(standing.Subjects, func(s bundle.Subject) bool { return s.Name == v.Subject && s.Active == v.Version }); at >= 0 && !v.Replaced {
			standing.Subjects[at].Active = 0
		}
	}
	if fresh.Versions, err = merge(before.Set, gone, nil, fresh.Versions); err != nil {
		return fresh, err
	}
	return release.Keep(standing, fresh).Apply(fresh)
}
