package bundle

import (
	"slices"
	"strings"

	"github.com/schemacar/schemacar/schema"
)

// Coverage says where a bundle has every subject that the registry listed, each with all its
// versions. Only there is a list that is made from the bundle whole. The zero value covers nothing.
type Coverage struct {
	// Prefixes are sorted starts of full names, and none is the start of another. The empty one covers the whole registry.
	Prefixes []string `json:"prefixes,omitempty"`
	// Apart says that each of the registry's lists stays within one context, and has bare names.
	Apart bool `json:"apart,omitempty"`
}

// FullName spells a subject with its context, the default one too: ":.:orders" and ":.eu:orders".
func FullName(subject string) string {
	context, name := schema.SplitSubject(subject)
	return ":" + context + ":" + name
}

// Covers reports whether the bundle has every subject whose FullName has a prefix.
func (c Coverage) Covers(prefix string) bool {
	at, found := slices.BinarySearch(c.Prefixes, prefix)
	return found || at > 0 && strings.HasPrefix(prefix, c.Prefixes[at-1])
}
