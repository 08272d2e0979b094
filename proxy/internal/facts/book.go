package facts

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

// capacity is how many facts a book holds, besides those that it must keep.
const capacity = 10_000

// A Book holds the facts. It is safe for concurrent use.
type Book struct {
	file     *file
	onChange func()

	mu     sync.RWMutex
	all    map[Key]Fact
	drift  map[Key]bool
	latest int64
	keep   func(Fact) bool
	kept   int // how many the last trim left
}

// Get returns a fact, or a zero one. A fact from before a superseding release is void.
func (b *Book) Get(key Key) Fact {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if f := b.all[key]; !b.void(f) {
		return f
	}
	return Fact{}
}

func (b *Book) void(f Fact) bool { return f.Kind != Loaded && f.At < b.all[Key{Kind: Superseded}].At }

// At returns when something last happened to a name, or 0.
func (b *Book) At(kind Kind, name string) int64 { return b.Get(Key{Kind: kind, Name: name}).At }

// RulesSet returns when a config that holds for a subject was seen to get metadata or rules, or 0.
func (b *Book) RulesSet(subject string) int64 {
	return max(b.At(RulesConfigured, subject), b.At(RulesConfigured, ""))
}

// RefutedAt returns when the registry last refuted our answer to a question, or 0.
func (b *Book) RefutedAt(question string) int64 {
	if f := b.Get(Key{Kind: Refuted, Name: question}); f.Value != withdrawn {
		return f.At
	}
	return 0
}

// Drift returns the facts of the IDs that have drifted and not come back.
func (b *Book) Drift() (drifted []Fact) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for key := range b.drift {
		if f := b.all[key]; f.Value != "" && !b.void(f) {
			drifted = append(drifted, f)
		}
	}
	return drifted
}

// Latest returns the time of the latest fact.
func (b *Book) Latest() int64 {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.latest
}

// Keep names the facts that are never forgotten: those that overrule a bundle.
// The bundles' size bounds their number. keep must not call the book.
func (b *Book) Keep(keep func(Fact) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.keep = keep
}

// add returns those of some facts that are news.
func (b *Book) add(more []Fact) (news []Fact) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, f := range more {
		if f.At <= b.all[f.Key].At {
			continue
		}
		b.all[f.Key], b.latest, news = f, max(b.latest, f.At), append(news, f)
		if f.Kind == Drifted {
			b.drift[f.Key] = true
		}
	}
	return news
}

// trim forgets the older half of the facts that need not be kept, once there are
// too many. That would revive what they overruled, so the cache of that age goes too.
func (b *Book) trim() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.keep == nil || len(b.all) <= b.kept+capacity {
		return
	}
	spare := slices.DeleteFunc(b.sorted(), func(f Fact) bool { return f.Key == Key{Kind: f.Kind} || b.keep(f) })
	b.kept = len(b.all) - len(spare)
	doubt := Of(CacheDoubted, "", b.all[Key{Kind: CacheDoubted}].At)
	for _, old := range spare[:max(0, len(spare)-capacity/2)] {
		delete(b.all, old.Key)
		delete(b.drift, old.Key)
		doubt.At = max(doubt.At, old.At)
	}
	b.all[doubt.Key] = doubt
}

func (b *Book) sorted() []Fact {
	return slices.SortedFunc(maps.Values(b.all), func(a, b Fact) int { return cmp.Compare(a.At, b.At) })
}
