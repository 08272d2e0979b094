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

var errLost = fmt.Errorf("%w: it lacks ids that were published, and no delete explains it; restore it with `schemacar bundle restore`", registry.ErrLost)

// checkIDs fails if the registry has lost the newest IDs of a set, or has given one to another schema.
// It returns the highest ID in each of those contexts and of some more, which is 0 where there is none.
func (p *lists) checkIDs(ctx context.Context, set *bundle.Set, more []string) (map[string]int, error) {
	held, highest := set.Witnesses(func(v *bundle.Version) bool { return !v.Deleted }), map[string]int{}
	for _, context := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clip(more), maps.Keys(held))))) {
		id, err := p.checkContext(ctx, context, held[context], set.Traits().HighestIDs[context])
		if err != nil {
			return nil, err
		}
		highest[context] = id
	}
	return highest, nil
}

func (p *lists) checkContext(ctx context.Context, context string, held []bundle.Version, known int) (highest int, err error) {
	client, told, lacked := p.Client, false, []int(nil)
	for _, v := range held {
		reply, err := client.Read(ctx, registry.HighestID(v.ID, schema.Qualify(context, "")))
		if err != nil {
			return 0, err
		}
		if reply.Missing() {
			lacked = append(lacked, v.ID)
			continue
		}
		if ours, err := v.Decode(); err != nil || !reply.Gives(ours.Definition) {
			return 0, cmp.Or(err, fmt.Errorf("%w: id %d was version %d of subject %q", pull.ErrRebound, v.ID, v.Version, v.Subject))
		}
		highest, told = max(v.ID, reply.MaxID()), reply.MaxID() > 0
		break
	}
	if len(lacked) == len(held) {
		if len(lacked) > 0 {
			if err = client.CheckLoss(ctx, context, lacked, known); errors.Is(err, registry.ErrLost) {
				return 0, errLost
			} else if err != nil {
				return 0, err
			}
		}
		if highest, told, err = client.FindHighestID(ctx, context); errors.Is(err, registry.ErrNoSubject) {
			return 0, nil
		}
	}
	if told || err != nil {
		return highest, err
	}
	from := slices.Max(append(lacked, highest, known))
	above, err := client.HighestAbove(ctx, context, from)
	if above > from {
		highest = above
	}
	return highest, err
}

// maxNewIDs bounds the IDs that one round asks about. After a leap, the lists and the sweep find the rest.
const maxNewIDs = 200

// holdersOfNew returns the subjects that have an ID which is new since the last round, and is not in the mirror yet.
func (p *lists) holdersOfNew(ctx context.Context, highest map[string]int) (subjects []string, err error) {
	for context, top := range highest {
		for id := max(p.mirror.Traits.HighestIDs[context], top-maxNewIDs) + 1; id <= top && p.mirror.Traits.HighestIDs != nil; id++ {
			if len(p.mirror.Set.Holders(context, id)) > 0 {
				continue
			}
			holders, _, err := registry.ReadAll[schema.Version](ctx, p.Client, registry.Holders(id, schema.Qualify(context, "")).Deleted(true))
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
