package publish

import (
	"context"
	"slices"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/release/pull"
)

// A round reads the latest versions of as many subjects as these limits allow, and the next goes on from there.
const (
	pageSize      = 250
	maxPages      = 10
	listingBudget = 3 << 20 // bytes
	maxAsked      = 6       // on a registry that has no list of them
)

// listLatest reports whether the registry has such a list.
func (p *Publisher) listLatest(ctx context.Context, subjects int, everyContext bool) (latest map[string]registry.Listed, listed bool, err error) {
	latest = map[string]registry.Listed{}
	pages := max(1, (subjects+pageSize-1)/pageSize)
	for read, left := 0, min(pages, maxPages); left > 0 && read < listingBudget; left-- {
		page, size, err := p.puller.Client.LatestPage(ctx, everyContext, p.turn%pages*pageSize, pageSize)
		if err != nil || size == 0 {
			return latest, read > 0, err
		}
		p.turn++
		for _, v := range page {
			if v.Version > latest[v.Subject].Version {
				latest[v.Subject] = v
			}
		}
		if read += size; len(page) > pageSize {
			break
		}
	}
	return latest, true, nil
}

func (p *Publisher) askLatest(ctx context.Context) (map[string]registry.Listed, error) {
	set, latest := p.mirror.Set, map[string]registry.Listed{}
	subjects := slices.DeleteFunc(set.Subjects(), func(subject string) bool { return !pull.Follows(set, subject) || latestOf(set, subject) == 0 })
	for range min(len(subjects), maxAsked) {
		subject := subjects[p.turn%len(subjects)]
		p.turn++
		reply, err := p.puller.Client.Read(ctx, registry.ByNumber(subject, registry.Latest).IfKnown())
		if err != nil {
			return nil, err
		}
		v := reply.Schema()
		latest[subject] = registry.Listed{Subject: subject, Version: v.Version, ID: v.ID, Text: v.Text}
	}
	return latest, nil
}
