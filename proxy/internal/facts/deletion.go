package facts

import (
	"slices"

	"github.com/schemacar/schemacar/proxy/internal/query"
)

// A Deletion says how far a version is gone. Its text is stored.
type Deletion string

// The deletions, from the least to the worst.
const (
	Live     Deletion = ""
	Soft     Deletion = "soft"
	Hard     Deletion = "hard"
	Replaced Deletion = "replaced" // its number now means another schema
)

// Worst returns the deletion that goes furthest.
func Worst(a, b Deletion) Deletion {
	order := []Deletion{Live, Soft, Hard, Replaced}
	return order[max(0, slices.Index(order, a), slices.Index(order, b))]
}

// Hides reports whether a read gives nothing.
func (d Deletion) Hides(includeDeleted bool) bool { return d != Live && (d != Soft || !includeDeleted) }

// Deleted says that a version is gone, or with number 0 a whole subject.
func Deleted(subject string, number int, how Deletion, at int64) []Fact {
	news := []Fact{
		{Key{Kind: deleted, Name: subject, Number: number}, at, string(how)},
		Of(VersionRemoved, subject, at), Of(VersionsChanged, subject, at), Of(ListsChanged, "", at),
	}
	if how != Soft {
		news = append(news, Fact{Key{Kind: purged, Name: subject, Number: number}, at, string(how)})
	}
	return news
}

// State says what has become of one version with one ID. Unlike Deleted, it also
// holds for a bundle that arrives later, since we cannot tell when that was made.
func State(version query.Place, how Deletion, at int64) Fact {
	return Fact{stateKey(version), at, string(how)}
}

func stateKey(version query.Place) Key {
	return Key{state, version.Subject, version.Version, version.ID}
}

// DeletedSince returns how far a version's number was deleted after a time.
func (b *Book) DeletedSince(subject string, number int, after int64) Deletion {
	last := b.Get(Key{Kind: deleted, Name: subject, Number: number})
	if last.Value == "" { // it came back then
		after = max(after, last.At)
	}
	how := Live
	for _, number := range []int{number, 0} {
		if b.Get(Key{Kind: deleted, Name: subject, Number: number}).At > after {
			how = Worst(how, Soft)
		}
		if f := b.Get(Key{Kind: purged, Name: subject, Number: number}); f.At > after {
			how = Worst(how, Worst(Hard, Deletion(f.Value)))
		}
	}
	return how
}

// BundledDeletion is DeletedSince for a version of a bundle that was loaded at a time.
func (b *Book) BundledDeletion(version query.Place, loaded int64) Deletion {
	last := b.Get(stateKey(version))
	return Worst(Deletion(last.Value), b.DeletedSince(version.Subject, version.Version, max(loaded, last.At)))
}
