package resolve

import (
	"slices"
	"strconv"

	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// trait returns what we last saw of one of the registry's traits, unless a later bundle says. bundled may be nil.
func (b *Bundled) trait(kind facts.Kind, bundled *bool) (has, known bool) {
	seen := b.facts.Get(facts.Key{Kind: kind})
	if bundled != nil && seen.At <= b.since(b.Set.Traits().Observed) {
		return *bundled, true
	}
	return seen.Value == "true", seen.At != 0
}

func (b *Bundled) sawTrait(kind facts.Kind, has bool, at int64) {
	b.facts.Record(facts.Fact{Key: facts.Key{Kind: kind}, At: at, Value: strconv.FormatBool(has)})
}

func (b *Bundled) withholds() (does, known bool) {
	return b.trait(facts.Withholds, b.Set.Traits().Withholds)
}

// Abridges reports whether the registry would keep the newer fields from the caller of a question.
func (b *Bundled) Abridges(q query.Query) bool {
	withholds, _ := b.withholds()
	return withholds && !q.Caller.IsTolerant()
}

// askWhole is Registry.Ask for an answer that will be kept, and so must do for a caller of either kind.
// To find out whether the registry tells the kinds apart, one question may be put in both ways:
// not a confirmation, whose caller has little patience.
func (l *learner) askWhole(q query.Query, how Asking, at int64) query.Answer {
	v := l.holdings.View()
	withholds, known := v.withholds()
	how.Tolerant = how.Tolerant || withholds
	a := l.registry.Ask(l.ctx, q, how)
	if known || !v.api.MayWithhold() || l.givesAll.Load() || a.Outcome != query.Found {
		return a
	}
	if hasGUID := a.GUID != ""; hasGUID == how.Tolerant {
		if how.Yield {
			return a
		}
		how.Tolerant, how.Yield = !how.Tolerant, true
		other := l.registry.Ask(l.ctx, q, how)
		if other.Outcome != query.Found {
			return a
		}
		if withholds = hasGUID != (other.GUID != ""); withholds && !hasGUID {
			a = other
		}
	}
	if l.givesAll.Store(!withholds); withholds {
		v.sawTrait(facts.Withholds, true, at)
	}
	return a
}

// fuller reports whether the registry's answer has something for the caller that ours lacks.
func fuller(theirs, held query.Answer) bool {
	return theirs.Plain || theirs.GUID != "" && held.GUID == ""
}

func (b *Bundled) lacksAssociations() bool {
	var bundled *bool
	if traits := b.Set.Traits(); !traits.Observed.IsZero() {
		bundled = &traits.NoAssociations
	}
	lacks, _ := b.trait(facts.NoAssociations, bundled)
	return lacks
}

// unassociated answers for any topic as a registry does that has no associations.
func (v *View) unassociated(q query.Query) (a query.Answer, ok bool) {
	if q.Kind != query.Associations || !v.lacksAssociations() {
		return a, false
	}
	a = v.api.NoRoute()
	a.Source, a.Keeping, a.Name = query.FromMemory, query.Derived, unrefuted
	a.At = max(v.facts.At(facts.NoAssociations, ""), v.since(v.Set.Traits().Observed))
	if v.Set.Traits().NoAssociations {
		a.Source = query.FromBundle
	}
	return a, true
}

// hasOwnRules is schema.Lookup.OwnRules for the registry of some versions. With no bundle to tell, only GUIDs show that it is Confluent's.
func (b *Bundled) hasOwnRules(held []schema.Version) bool {
	return b.Set.Traits().OwnRules || len(b.Set.Bundles()) == 0 && !slices.ContainsFunc(held, func(v schema.Version) bool { return v.GUID != "" })
}
