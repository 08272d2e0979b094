package publish

import (
	"context"
	"slices"
	"time"

	"github.com/schemacar/schemacar/internal/release/pull"
)

// A sweep reads every subject again, for what no list shows: a config, an
// association, a key, or the delete of an older version. It goes on over many rounds.
type sweep struct {
	left  []string
	total int
}

func (p *Publisher) sweepIsDue() bool {
	age := time.Since(p.mirror.Traits.Swept)
	return age >= p.Sweep || age < -time.Minute // a clock that was fast must not put it off
}

// sweep does a share of the sweep, if one is due.
func (p *Publisher) sweep(ctx context.Context, share float64) error {
	if !p.sweepIsDue() {
		p.sweeping = sweep{} // another publisher may have done it
		return nil
	}
	begins := p.sweeping.total == 0
	if begins {
		for _, s := range p.mirror.Subjects {
			if p.source.follows(s.Name) && !s.Skipped { // each round tries those
				p.sweeping.left = append(p.sweeping.left, s.Name)
			}
		}
		clear(p.misleading)
	}
	total := max(p.sweeping.total, len(p.sweeping.left), 1)
	now := p.sweeping.left[:min(len(p.sweeping.left), 1+int(share*float64(total)))]
	before := p.mirror.Digest
	if err := p.refresh(ctx, pull.Change{Subjects: now, Thorough: true, Settings: begins}); err != nil {
		if begins {
			p.sweeping = sweep{}
		}
		return err
	}
	if p.mirror.Digest != before {
		p.unpublished = slices.Concat(p.unpublished, now)
	}
	if p.sweeping = (sweep{p.sweeping.left[len(now):], total}); len(p.sweeping.left) > 0 {
		return nil
	}
	p.sweeping = sweep{}
	return p.markSwept()
}

func (p *Publisher) markSwept() error {
	content := p.mirror.Content
	content.Traits.Swept = time.Now().UTC()
	return p.hold(content)
}
