package publish

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// lists follows a registry of Confluent's API, by comparing a few of its lists with the mirror.
type lists struct {
	*Publisher
	*pull.Puller
	page, asked int // which latest versions were read last; they start at random, so that single rounds get to all
}

// OfConfluent returns a publisher of such a registry that has read nothing yet.
func OfConfluent(client *upstream.Client, options pull.Options, config Config) (*Publisher, error) {
	p := newPublisher(schema.Confluent, config)
	p.source = &lists{p, pull.New(client, options), rand.N(1 << 20), rand.N(1 << 20)}
	return p, p.hold(bundle.Content{})
}

func (p *lists) follows(subject string) bool { return pull.Follows(p.mirror.Set, subject) }

func (p *lists) check(ctx context.Context) error {
	_, err := p.checkIDs(ctx, p.mirror.Set, []string{schema.DefaultContext})
	return err
}

func (p *lists) update(ctx context.Context) error {
	s, err := p.survey(ctx)
	if err != nil {
		return err
	}
	p.census = &s.census
	var changed []string
	for subject, sign := range s.signs {
		if p.misleading[subject] != sign {
			changed = append(changed, subject)
		}
	}
	changed, before := p.due(changed), p.mirror.Digest
	if err := p.readAgain(ctx, changed, s.contextsMoved); err != nil {
		return err
	}
	for _, subject := range changed {
		if delete(p.misleading, subject); p.mirror.Digest == before {
			p.misleading[subject] = s.signs[subject]
		}
	}
	holders, err := p.holdersOfNew(ctx, s.highest)
	if err == nil {
		err = p.refresh(ctx, pull.Change{Subjects: holders})
	}
	if err != nil {
		return err
	}
	return p.note(s)
}

// note puts into the mirror what the survey itself has read.
func (p *lists) note(s survey) error {
	content := p.mirror.Content
	traits, moved := &content.Traits, !reflect.DeepEqual(content.Traits.Coverage, s.census.Coverage(p.Selection, content))
	traits.HighestIDs = maps.Collect(maps.All(traits.HighestIDs))
	for context, id := range s.highest {
		moved = moved || id > traits.HighestIDs[context]
		if id > traits.HighestIDs[context] {
			traits.HighestIDs[context] = id
		}
	}
	if traits.Elsewhere != nil {
		known := len(traits.Elsewhere)
		traits.Elsewhere = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.elsewhere, traits.Elsewhere))))
		moved = moved || len(traits.Elsewhere) > known
	}
	for _, list := range s.lists {
		before := cmp.Or(p.mirror.Set.Snapshot(list.URI), &bundle.Snapshot{})
		if !p.Selection.IsWhole() {
			list.Body = ""
		}
		if before.Body != list.Body {
			content.Snapshots, moved = withoutSnapshots(content.Snapshots, list.URI), true
			if list.Body != "" {
				content.Snapshots = append(content.Snapshots, list)
			}
		}
	}
	if !moved {
		return nil
	}
	return p.hold(content)
}
