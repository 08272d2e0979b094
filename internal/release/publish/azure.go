package publish

import (
	"context"
	"fmt"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/release/azurepull"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// names follows Azure's registry, which has no list of subjects or IDs. So each round asks about every subject by its name.
type names struct {
	*Publisher
	*azurepull.Puller
}

// OfAzure returns a publisher of Azure's registry that has read nothing yet.
func OfAzure(client *upstream.Client, options pull.Options, config Config) (*Publisher, error) {
	p := newPublisher(schema.Azure, config)
	p.source = &names{p, azurepull.New(client, options)}
	return p, p.hold(bundle.Content{})
}

func (p *names) follows(subject string) bool {
	return p.mirror.Set.Subject(subject) != nil && !p.Selection.Excludes(subject)
}

func (p *names) update(ctx context.Context) error {
	subjects := slices.DeleteFunc(p.mirror.Set.Subjects(), p.Selection.Excludes)
	return p.readAgain(ctx, p.due(append(subjects, p.Selection.Literals()...)), false)
}

// check takes a namespace with no group for one that was emptied. Any other loss cannot be told from a delete.
func (p *names) check(ctx context.Context) error {
	groups, err := p.Client.Groups(ctx)
	if err == nil && len(groups) == 0 && len(p.mirror.Versions) > 0 {
		return fmt.Errorf("%w: it lists no group; check --upstream and the credentials' roles", registry.ErrLost)
	}
	return err
}
