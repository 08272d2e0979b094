package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/schema"
)

var errLost = errors.New("the registry has lost data: it lacks ids that were published, and no delete explains it; restore it with `schemacar bundle restore`")

// several is how many subjects must lack their newest ID before no delete explains it, as for a sidecar.
const several = 2

// newest returns, for each context, the newest live version of several subjects, from the highest ID down.
func newest(set *bundle.Set) map[string][]*bundle.Version {
	found := map[string][]*bundle.Version{}
	for _, subject := range set.Subjects() {
		live := slices.DeleteFunc(slices.Clone(set.Versions(subject)), func(v *bundle.Version) bool { return v.Deleted })
		if context, _ := schema.SplitSubject(subject); len(live) > 0 {
			found[context] = append(found[context], slices.MaxFunc(live, func(a, b *bundle.Version) int { return a.ID - b.ID }))
		}
	}
	for context, versions := range found {
		slices.SortFunc(versions, func(a, b *bundle.Version) int { return b.ID - a.ID })
		versions = slices.CompactFunc(versions, func(a, b *bundle.Version) bool { return a.ID == b.ID })
		found[context] = versions[:min(len(versions), several)]
	}
	return found
}

// checkIDs fails if the registry has lost the newest IDs of a set, or has given one to another schema.
// It returns the highest ID in each of those contexts and of some more, which is 0 where there is none.
func (p *Publisher) checkIDs(ctx context.Context, set *bundle.Set, more []string) (map[string]int, error) {
	held, highest := newest(set), map[string]int{}
	for _, context := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clip(more), maps.Keys(held))))) {
		id, err := p.checkContext(ctx, context, held[context], set.Traits().HighestIDs[context])
		if err != nil {
			return nil, err
		}
		highest[context] = id
	}
	return highest, nil
}

func (p *Publisher) checkContext(ctx context.Context, context string, held []*bundle.Version, known int) (highest int, err error) {
	client, told, lacking := p.puller.Client, false, 0
	for _, v := range held {
		reply, err := client.Read(ctx, registry.HighestID(v.ID, schema.Qualify(context, "")))
		if err != nil {
			return 0, err
		}
		if reply.Missing() {
			lacking++
			continue
		}
		if ours, err := v.Decode(); err != nil || !reply.Gives(ours.Definition) {
			return 0, cmp.Or(err, fmt.Errorf("%w: id %d was version %d of subject %q", pull.ErrRebound, v.ID, v.Version, v.Subject))
		}
		highest, told = max(v.ID, reply.MaxID()), reply.MaxID() > 0
		break
	}
	if lacking == len(held) {
		if highest, told, err = client.FindHighestID(ctx, context); errors.Is(err, registry.ErrNoSubject) {
			// A context may be deleted whole, but not the registry.
			if err = client.AnySubject(ctx, context); errors.Is(err, registry.ErrNoSubject) {
				err = map[bool]error{true: errLost}[lacking > 0]
			}
			return 0, err
		} else if err != nil {
			return 0, err
		}
	}
	if !told {
		from := max(highest, known)
		if lacking > 0 {
			from = max(from, held[0].ID)
		}
		above, err := client.HighestAbove(ctx, context, from)
		if err != nil {
			return 0, err
		}
		if above > from {
			highest = above
		}
	}
	if lacking >= several && highest < held[0].ID {
		return 0, errLost
	}
	return highest, nil
}

// maxNewIDs bounds the IDs that one round asks about. After a leap, the lists and the sweep find the rest.
const maxNewIDs = 200

// holdersOfNew returns the subjects that have an ID which is new since the last round, and is not in the mirror yet.
func (p *Publisher) holdersOfNew(ctx context.Context, highest map[string]int) (subjects []string, err error) {
	for context, top := range highest {
		for id := max(p.mirror.Traits.HighestIDs[context], top-maxNewIDs) + 1; id <= top && p.mirror.Traits.HighestIDs != nil; id++ {
			if len(p.mirror.Set.Holders(context, id)) > 0 {
				continue
			}
			holders, _, err := registry.ReadAll[schema.Version](ctx, p.puller.Client, registry.Holders(id, schema.Qualify(context, "")).Deleted(true))
			if err != nil {
				return nil, err
			}
			for _, holder := range holders {
				if subject := schema.Qualify(context, holder.Subject); p.wants(subject) {
					subjects = append(subjects, subject)
				}
			}
		}
	}
	return subjects, nil
}
