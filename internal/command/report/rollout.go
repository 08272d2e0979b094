package report

import (
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/command/usage"
)

// Order is who must get a new version first.
type Order string

// The orders. Each but the last rests on proofs or on witnesses.
const (
	EitherOrder    Order = "either order"
	ConsumersFirst Order = "consumers first"
	ProducersFirst Order = "producers first"
	NewSubject     Order = "new subject"
	NotProved      Order = "not proved"
)

// A Rollout is the way to one version.
type Rollout struct {
	To int `json:"to"`
	// From is the version before it, and every older one that is needed or active.
	From  []int `json:"from"`
	Order Order `json:"order"`
	// Backward is the worst outcome when To reads data of From.
	Backward compat.Outcome `json:"backward"`
	// Rollback is the worst outcome when From reads data of To, as after a rollback.
	Rollback compat.Outcome `json:"rollback"`
	// Unreadable is those of From whose data To is not proved to read, and
	// Unable those that are not proved to read To's.
	Unreadable []int `json:"unreadable,omitempty"`
	Unable     []int `json:"unable,omitempty"`
	// NotCompared is those of From that are not in the matrix.
	NotCompared []int `json:"notCompared,omitempty"`
	// Uncounted is the older versions, not in From, that may be in use and may not fit To.
	Uncounted []int `json:"uncounted,omitempty"`
	// Producers write a version in Unreadable. Consumers are built against one in Unable.
	Producers []string `json:"producers,omitempty"`
	Consumers []string `json:"consumers,omitempty"`
	// Undeclared read the subject, and may be built against a version in Unable.
	Undeclared []string `json:"undeclared,omitempty"`
}

// plan adds a rollout to each compared version that may be written, now or later.
func (c *Contract) plan() {
	for i, v := range slices.Backward(c.Versions) {
		if i == 0 || v.Deleted || v.State == bundle.Retired || !slices.Contains(c.Compared, v.Number) {
			continue
		}
		from := slices.DeleteFunc(slices.Clone(c.Versions[:i-1]), func(older *usage.Version) bool { return !c.matters(older) })
		// The step from a version that was left out for its age is history.
		if before := c.Versions[i-1]; c.matters(before) || slices.Contains(c.Compared, before.Number) || len(c.Rollouts) == 0 {
			c.Rollouts = append(c.Rollouts, c.rollout(v.Number, append(from, before)))
		}
	}
}

func (c *Contract) rollout(to int, from []*usage.Version) Rollout {
	r := Rollout{To: to, Backward: compat.Safe, Rollback: compat.Safe}
	for _, v := range from {
		r.From = append(r.From, v.Number)
		backward, forward := c.verdict(to, v.Number), c.verdict(v.Number, to)
		if !slices.Contains(c.Compared, v.Number) {
			r.NotCompared = append(r.NotCompared, v.Number)
		}
		if r.Backward = worse(r.Backward, backward); backward != compat.Safe {
			r.Unreadable = append(r.Unreadable, v.Number)
			r.Producers = append(r.Producers, v.Workloads(func(u *usage.User) bool { return u.Role == usage.Writer })...)
		}
		if r.Rollback = worse(r.Rollback, forward); forward != compat.Safe {
			r.Unable, r.Undeclared = append(r.Unable, v.Number), c.UndeclaredReaders()
			r.Consumers = append(r.Consumers, v.Workloads(declaredReader)...)
		}
	}
	for _, v := range c.Versions {
		if v.Number < to && v.Status == usage.Unknown && !slices.Contains(from, v) &&
			worse(c.verdict(to, v.Number), c.verdict(v.Number, to)) != compat.Safe {
			r.Uncounted = append(r.Uncounted, v.Number)
		}
	}
	slices.Sort(r.Producers)
	slices.Sort(r.Consumers)
	r.Producers, r.Order = slices.Compact(r.Producers), orderOf(r.Backward, r.Rollback)
	return r
}

func orderOf(backward, forward compat.Outcome) Order {
	switch {
	case backward == compat.Safe && forward == compat.Safe:
		return EitherOrder
	case backward == compat.Safe:
		return ConsumersFirst
	case forward == compat.Safe:
		return ProducersFirst
	case backward == compat.Breaks && forward == compat.Breaks:
		return NewSubject
	}
	return NotProved
}

func worse(a, b compat.Outcome) compat.Outcome {
	if a == compat.Breaks || b == compat.Safe {
		return a
	}
	return b
}

// Newest returns the rollout of the newest version, or nil if there is nothing to roll out.
func (c *Contract) Newest() *Rollout {
	if len(c.Rollouts) == 0 {
		return nil
	}
	return &c.Rollouts[0]
}

// NeedsCare reports whether the order of the newest version's rollout matters.
func (c *Contract) NeedsCare() bool { return c.Newest() != nil && c.Newest().Order != EitherOrder }
