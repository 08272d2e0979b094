// Package facts records what the sidecar has seen happen in the registry.
//
// Nothing is ever erased from a bundle or the cache to invalidate it. Instead each
// held answer has the time since when we have known it, and a later fact overrules
// it. That also stops an answer that was in flight during a write, and it holds
// across restarts. All times are the caller's, in nanoseconds of one clock.
package facts

import "github.com/schemacar/schemacar/proxy/internal/query"

// A Fact says when something last happened. Of two with one key, the later stands.
type Fact struct {
	Key
	At    int64  `json:"at"`
	Value string `json:"value,omitempty"`
}

// A Key is what a fact is about.
type Key struct {
	Kind   Kind     `json:"kind"`
	Name   string   `json:"name,omitempty"`
	Number int      `json:"number,omitempty"`
	ID     query.ID `json:"id,omitempty"`
}

// A Kind is stored, so its text must not change.
type Kind string

// Kinds whose Name is a subject.
const (
	VersionsChanged Kind = "versions"
	VersionRemoved  Kind = "removal"
	ConfigChanged   Kind = "config" // with no Name, the global config
	RulesConfigured Kind = "rules"  // likewise, when that config adds metadata or rules

	// Number is a version, or 0 for all. Value is a Deletion.
	deleted Kind = "deleted"
	// Likewise, for a hard delete only. It outlasts a soft delete of the next version to have that number.
	purged Kind = "purged"
	// The state of the version with this Number and ID, which holds for any bundle that has it.
	state Kind = "state"
)

// The other kinds.
const (
	ListsChanged        Kind = "lists"        // those that span subjects
	AssociationsChanged Kind = "associations" // of any topic
	HoldersChanged      Kind = "holders"      // of an ID
	Rebound             Kind = "rebound"      // an ID now means another schema
	Rebuilt             Kind = "rebuilt"      // some ID does
	Agreed              Kind = "agreed"       // since then, the registry agreed on this ID in the context Name
	CacheDoubted        Kind = "doubt"        // nothing cached earlier can be believed
	Superseded          Kind = "superseded"   // all earlier facts are of another registry
	Loaded              Kind = "loaded"       // the bundle that Name identifies was first served
	KeyAdded            Kind = "key added"    // a version of the key Name
	KeyAltered          Kind = "key altered"  // any version of it
	// Traits of the registry, whose Value is "true" or "false". See bundle.Traits.
	Withholds      Kind = "withholds"
	NoAssociations Kind = "no associations"
	// Refuted: the registry's answer to the question Name was not ours.
	Refuted Kind = "snapshot"
	// Drifted: Name is a context. Value is the fingerprint of the registry's schema for a bundled ID, or empty once they agree.
	Drifted Kind = "drift"
)

const withdrawn = "withdrawn"

// Withdrawal ends a refutation.
func Withdrawal(question string, at int64) Fact {
	return Fact{Key{Kind: Refuted, Name: question}, at, withdrawn}
}

// Of returns a fact about a name, which may be empty.
func Of(kind Kind, name string, at int64) Fact { return Fact{Key: Key{Kind: kind, Name: name}, At: at} }

// OfID returns a fact about an ID.
func OfID(kind Kind, context string, id query.ID, at int64) Fact {
	return Fact{Key: Key{Kind: kind, Name: context, ID: id}, At: at}
}
