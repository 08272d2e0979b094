// Package query is what the sidecar's packages say to each other: a question as
// a typed value, and its answer. Neither belongs to any one registry's API.
package query

import (
	"net/url"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/schema"
)

// A Kind of question. Its text is the value of the route label.
type Kind string

// The kinds that are answered with one schema.
const (
	ByID       Kind = "id"
	ByGUID     Kind = "guid"
	ByNumber   Kind = "version"
	Latest     Kind = "latest"
	ByMetadata Kind = "metadata" // the newest version that has some properties
	Lookup     Kind = "lookup"
	Register   Kind = "register"
)

// The other kinds whose answers are kept.
const (
	Versions     Kind = "versions"    // of a subject
	Holders      Kind = "id_versions" // the versions, or the subjects, that have an ID
	GUIDIDs      Kind = "guid_ids"
	List         Kind = "list" // any list that spans subjects
	Config       Kind = "config"
	Associations Kind = "associations" // the subjects of a topic
	Key          Kind = "key"          // for field encryption: the one that Resource names, or a subject's under that
)

// The kinds that only pass through.
const (
	Check Kind = "compatibility"
	Write Kind = "write"
	Other Kind = "other"
)

var (
	schemaKinds = []Kind{ByID, ByGUID, ByNumber, Latest, ByMetadata, Lookup, Register}
	keptKinds   = append(slices.Clip(schemaKinds), Versions, Holders, GUIDIDs, List, Config, Associations, Key)
)

// Kinds returns every kind.
func Kinds() []Kind { return append(slices.Clip(keptKinds), Check, Write, Other) }

// GivesSchema reports whether the answer is one schema.
func (k Kind) GivesSchema() bool { return slices.Contains(schemaKinds, k) }

// Kept reports whether the answer may come from a bundle or the cache.
func (k Kind) Kept() bool { return slices.Contains(keptKinds, k) }

// Identifies reports whether the question names a schema, and not a place in a subject.
func (k Kind) Identifies() bool { return k == ByID || k == ByGUID }

// A Query is what a caller asked for, whatever the spelling.
type Query struct {
	Kind Kind
	// Place holds what the question names. With an ID, Subject is only a hint,
	// and may be empty or a bare context. For Associations it is the topic.
	Place
	GUID string
	// Resource tells apart the questions of one kind that Place cannot, such as two lists. Only the API reads it.
	Resource string

	Format             string
	Deleted, Normalize bool
	Inherited          bool // of a Config: what the subject inherits counts too
	// Options holds the other parameters that may change the answer. Only the registry knows what they do.
	Options    url.Values
	Properties map[string]string // of ByMetadata
	Posted     *Posted           // of Lookup, Register and Check
	Change     Change            // of Write and Register
	// Elsewhere marks a read by number, with Deleted, that the registry answered from another
	// context. Without Deleted its search may end sooner or later, so the two are kept apart.
	Elsewhere bool
	// OneHolder marks a question by ID to a registry that gives each ID to one version, which the answer names.
	OneHolder bool
	// Constant marks a List that no write changes.
	Constant bool
	// Unnamed marks a question whose answer may hold schemas that cannot be counted one by one.
	Unnamed bool

	Caller *Caller // nil for the sidecar's own background work
	// Spelled is the caller's own request, which goes upstream as it came. It is nil in a question of our making.
	Spelled Spelling
}

// A Spelling is a request in the terms of its API.
type Spelling interface {
	// Target returns the request line's path and query.
	Target() string
}

// Posted is the schema in a request's body.
type Posted struct {
	schema.Version
	Body string
	Sum  [32]byte // Body's SHA-256
	// Unreadable says why no schema could be read from Body.
	Unreadable error
	// Echoes is set if Body has fields that we do not know. It reports whether they only repeat one of some answers.
	Echoes func(...Answer) bool
}

// A Change is what a write does, if it succeeds.
type Change struct {
	Adds, Deletes, Purges bool // versions of the subject
	Configures            bool // the subject, or with none all of them
	AddsRules, Aliases    bool // by that config
	Associates, Lists     bool // a topic's subjects; only what lists show
	AddsKey, AltersKey    bool // the one that a Key question would name
}

// Fixed reports whether the answer changes only by a delete, an import or a config.
func (q Query) Fixed() bool {
	return q.Kind.GivesSchema() && q.Kind != Latest && q.Kind != ByMetadata && len(q.Options) == 0
}

// NamesKey reports whether the question is for one key, and not for whichever is the latest.
func (q Query) NamesKey() bool { return q.Kind == Key && q.Version >= 0 }

// Floats reports whether a POST leaves its schema, or a reference, to whatever is the latest.
func (q Query) Floats() bool {
	return q.Posted != nil && (strings.TrimSpace(q.Posted.Text) == "" ||
		slices.ContainsFunc(q.Posted.References, func(ref schema.Reference) bool { return ref.Version < 1 }))
}

// Chooses reports whether a producer may take the answer for the version to write with.
func (q Query) Chooses() bool {
	return q.Kind == Latest || q.Kind == ByMetadata || q.Kind == Register || q.Kind == Lookup && !q.Deleted
}

// For returns the query as one that is asked on behalf of another's caller.
func (q Query) For(other Query) Query {
	q.Caller = other.Caller
	return q
}

// AsLookup turns a registration into the lookup of the same schema.
func (q Query) AsLookup() Query {
	q.Kind, q.Change, q.Deleted = Lookup, Change{}, false
	return q
}

// Of returns a question of some kind about a subject.
func Of(kind Kind, subject string) Query {
	context, _ := schema.SplitSubject(subject)
	return Query{Kind: kind, Place: Place{Context: context, Subject: subject}}
}

// Version asks for a version by number.
func Version(subject string, number int, format string, deleted bool) Query {
	q := Of(ByNumber, subject)
	q.Version, q.Format, q.Deleted = number, format, deleted
	return q
}

// OfID asks about an ID in a context, under any subject.
func OfID(kind Kind, context string, id ID) Query {
	q := Of(kind, schema.Qualify(context, ""))
	q.ID = id
	return q
}

// ConfigOf asks for the config that holds for a subject.
func ConfigOf(subject string) Query {
	q := Of(Config, subject)
	q.Inherited = true
	return q
}
