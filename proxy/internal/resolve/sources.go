package resolve

import (
	"context"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// A Source answers as the registry would, with no regard to pins and states: Live,
// or with no upstream the bundles alone. Its waits for confirmations come out of patience.
type Source interface {
	Answer(v *View, q query.Query, patience *time.Duration) query.Answer
}

// An API knows how one kind of registry spells questions and answers.
type API interface {
	// Key is the one spelling of a question, under which its answer is kept.
	Key(query.Query) string
	// Bundled returns a bundled version as the answer to a kind of question, unless it cannot
	// be read. If the bundle does not have it in the format, the answer is Unformatted.
	Bundled(held *bundle.Version, kind query.Kind, format string) (query.Answer, bool)
	// Snapshot returns the bundles' record of a list, a config, a key or a topic's associations.
	Snapshot(*bundle.Set, query.Query) (query.Answer, bool)
	// Associations returns the questions that clients ask about a topic.
	Associations(topic string) []query.Query
	// NoRoute returns the answer of a registry that does not have a kind of question.
	NoRoute() query.Answer
	// WithText returns an answer with another text for its schema.
	WithText(a query.Answer, text string) query.Answer
	// MayWithhold reports whether some registries of this kind give less to a caller who is not tolerant.
	MayWithhold() bool
	// Remedy says what to do about a registry for query.DataLost, and else for query.Drift.
	Remedy(query.Reason) string
}

// A Store keeps the registry's answers, and may forget any of them.
type Store interface {
	Load(query.Query) (query.Answer, bool)
	// Save replaces what is kept for a question, unless keep prefers that.
	Save(q query.Query, a query.Answer, keep func(old query.Answer) bool)
	Subject(name string) Subject
	// UpdateSubject gives change a zero Subject if there is none. Setting Created creates it.
	UpdateSubject(name string, change func(*Subject))
}

// A Registry is the upstream.
type Registry interface {
	Ask(context.Context, query.Query, Asking) query.Answer
	// Up is false from a call that finds the registry down until it answers again.
	Up() bool
	// Probe makes the connection ready. Its answer is Found or Failed.
	Probe(context.Context) query.Answer
	// Anything is Missing if the registry has no subject at all, deleted or not, in a context or the default one.
	Anything(ctx context.Context, caller *query.Caller, context string) query.Answer
	// Explains is Found if deletes can explain why a context lacks the newest IDs of some
	// subjects, given from the highest down, and Missing if the registry has lost data.
	Explains(ctx context.Context, caller *query.Caller, context string, lacked []int) query.Answer
}

// Asking says how to put a question.
type Asking struct {
	// Yield gives up at a 429, since we hold an answer and others need the quota more.
	Yield bool
	// Tolerant asks for the fields that a registry may keep from other callers.
	Tolerant bool
	// Lags, if set, reports whether an answer is behind what we know, so that its node may lag.
	Lags func(query.Answer) bool
	// Held, if set, is the answer to be confirmed. It may spare a second call for a text that the first leaves out.
	Held *query.Answer
}

// A Subject is what the Store knows of a subject as a whole. It is stored under these names.
type Subject struct {
	Created    int64 `json:"created"`
	Versions   []int `json:"versions,omitempty"`   // those that may be cached by number
	Referenced []int `json:"referenced,omitempty"` // those that a cached schema refers to
	Latest     int   `json:"latest,omitempty"`     // as the registry last gave it
	LatestAt   int64 `json:"latestAt,omitempty"`

	LatestID  query.ID `json:"latestId,omitempty"`  // if that answer gave it
	Highest   int      `json:"highest,omitempty"`   // the highest live version seen in that answer or since
	HighestAt int64    `json:"highestAt,omitempty"` // when that last rose
	// Heard is when the last answer about the latest version came. One that was
	// asked for before then may be either the older or the newer.
	Heard int64 `json:"heard,omitempty"`
	// Changed is the last contradiction. It is here as well as in a fact, since whoever found it may not have recorded it yet.
	Changed int64  `json:"changed,omitempty"`
	Target  string `json:"target,omitempty"` // the subject that the registry answered for, if another
}
