package azurepull

import (
	"context"
	"fmt"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry/azure"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/release/pull"
)

// Compare asks the registry for every version of a bundle. The registry may have deleted one that the bundle lets nobody write.
func (p *Puller) Compare(ctx context.Context, b *release.Release) ([]pull.Difference, error) {
	differences, err := each(ctx, p, b.Versions, func(ctx context.Context, v bundle.Version) (d pull.Difference, err error) {
		d = pull.Difference{Subject: v.Subject, Version: v.Version, ID: v.SchemaID()}
		if d.Kind, d.Message, err = p.compare(ctx, &v); err != nil {
			return d, fmt.Errorf("subject %q, version %d: %w", v.Subject, v.Version, err)
		}
		return d, nil
	})
	return slices.DeleteFunc(differences, func(d pull.Difference) bool { return d.Kind == "" }), err
}

// compare needs one call for a version that is there, since the answer for an ID names its one version.
func (p *Puller) compare(ctx context.Context, ours *bundle.Version) (kind, message string, _ error) {
	found, err := p.Client.ByID(ctx, ours.SchemaID())
	switch theirs := Record(found); {
	case azure.IsMissing(err):
		return p.whyMissing(ctx, ours)
	case err != nil:
		return "", "", err
	case !ours.SameSchema(&theirs):
		return "drift", fmt.Sprintf("the registry binds id %s to another schema", ours.SchemaID()), nil
	case theirs.Subject != ours.Subject || theirs.Version != ours.Version:
		return "drift", fmt.Sprintf("the registry has that id as version %d of subject %q", theirs.Version, theirs.Subject), nil
	case ours.Deleted:
		return "undeleted", "this version was deleted, and the registry has it live again", nil
	}
	return "", "", nil
}

func (p *Puller) whyMissing(ctx context.Context, ours *bundle.Version) (kind, message string, _ error) {
	if ours.Purged { // the registry is right to lack it, and may have used its number again
		return "", "", nil
	}
	theirs, err := p.Client.Version(ctx, ours.Subject, ours.Version)
	switch {
	case err == nil:
		return "drift", fmt.Sprintf("the registry has id %s under this number, not id %s", theirs.SchemaID(), ours.SchemaID()), nil
	case !azure.IsMissing(err):
		return "", "", err
	case ours.State != bundle.Retired:
		return "missing", "the registry does not have this version", nil
	}
	p.warn("the registry lacks id %s (subject %q, version %d), so only a bundle can read the messages that carry it", ours.SchemaID(), ours.Subject, ours.Version)
	return "", "", nil
}
