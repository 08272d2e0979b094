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
	maxAsked      = 100     // of those that the list leaves out
)

// listLatest reports whether the limits have cut it short.
func (p *lists) listLatest(ctx context.Context, subjects int, everyContext bool) (latest map[string]registry.Listed, cut bool, err error) {
	latest = map[string]registry.Listed{}
	pages := max(1, (subjects+pageSize-1)/pageSize)
	for read, done := 0, 0; done < pages; done++ {
		if done == maxPages || read >= listingBudget {
			return latest, true, nil
		}
		p.page++
		page, size, err := p.Client.LatestPage(ctx, everyContext, p.page%pages*pageSize, pageSize)
		if err != nil {
			return nil, false, err
		}
		for _, v := range page {
			if v.Version > latest[v.Subject].Version {
				latest[v.Subject] = v
			}
		}
		if read += size; len(page) == 0 && done == 0 || len(page) > pageSize { // there is no list, or that was all of it
			break
		}
	}
	return latest, false, nil
}

// askLatest adds some of the live subjects that the list has left out. Apicurio and Redpanda list none.
func (p *lists) askLatest(ctx context.Context, latest map[string]registry.Listed) error {
	set := p.mirror.Set
	subjects := slices.DeleteFunc(set.Subjects(), func(subject string) bool {
		return latest[subject].Version != 0 || !pull.Follows(set, subject) || latestOf(set, subject) == 0
	})
	for range min(len(subjects), maxAsked) {
		p.asked++
		subject := subjects[p.asked%len(subjects)]
		reply, err := p.Client.Read(ctx, registry.ByNumber(subject, registry.Latest).IfKnown())
		if err != nil {
			return err
		}
		v := reply.Schema()
		latest[subject] = registry.Listed{Subject: subject, Version: v.Version, ID: v.ID, Text: v.Text}
	}
	return nil
}
