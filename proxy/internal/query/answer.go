package query

import (
	"fmt"
	"time"

	"github.com/schemacar/schemacar/schema"
)

// An Outcome is how a question ended.
type Outcome int

// The outcomes.
const (
	Failed  Outcome = iota // the registry gave no answer
	Found                  // for a write: done
	Missing                // there is no such thing
	Denied                 // the registry would not answer this caller
	Relayed                // any other answer of the registry, which teaches us nothing
	Refused                // the sidecar will not answer
)

// A Source is where an answer came from. Its text is the value of the Schemacar-Source header.
type Source string

// The sources.
const (
	FromBundle   Source = "bundle"
	FromMemory   Source = "memory"
	FromDisk     Source = "disk"
	FromUpstream Source = "upstream"
	FromStale    Source = "stale"
)

// Sources returns every source.
func Sources() []Source { return []Source{FromBundle, FromMemory, FromDisk, FromUpstream, FromStale} }

// A Reason is why a request got no answer. Its text is the value of the reason label.
type Reason string

// The reasons.
const (
	UnknownSubject Reason = "unknown_subject"
	UnknownVersion Reason = "unknown_version"
	UnknownSchema  Reason = "unknown_schema"
	Unavailable    Reason = "unavailable"
	Drift          Reason = "drift"
	DataLost       Reason = "data_lost"
	Candidate      Reason = "candidate"
	Retired        Reason = "retired"
	ReadOnly       Reason = "read_only"
	Limit          Reason = "limit"
	BadRequest     Reason = "bad_request"
	Forbidden      Reason = "forbidden"
)

// Reasons returns every reason.
func Reasons() []Reason {
	return []Reason{UnknownSubject, UnknownVersion, UnknownSchema, Unavailable, Drift, DataLost, Candidate, Retired, ReadOnly, Limit, BadRequest, Forbidden}
}

// A Doubt is why a held answer went out unconfirmed. Its text is the value of the reason label.
type Doubt string

// The doubts.
const (
	Slow       Doubt = "slow"
	Down       Doubt = "down"
	Throttled  Doubt = "throttled"
	TurnedAway Doubt = "refused"
	Emptied    Doubt = "data_lost"
	NotAwaited Doubt = "not_awaited" // --confirm-wait is 0
)

// Doubts returns every doubt.
func Doubts() []Doubt { return []Doubt{Slow, Down, Throttled, TurnedAway, Emptied, NotAwaited} }

// Keeping says how well a held answer keeps.
type Keeping int

const (
	// Firm answers go out as they are, once the registry agrees, and in an outage of any length.
	Firm Keeping = iota
	// Derived answers were made from the answer to another question. The schema is right, but
	// the other fields may differ, so they go out only if the registry cannot answer.
	Derived
	// Perishable answers, such as "latest", go out unconfirmed only up to --max-stale, and marked so.
	Perishable
)

// An Answer is the end of a Query.
type Answer struct {
	Outcome Outcome
	Source  Source
	Body    Body // nil when Reason and Message say all

	// Of one schema:
	Place
	GUID        string
	References  []schema.Reference
	Deleted     bool // the answer says so
	Live        bool // it shows that the version is not deleted
	Unformatted bool // the registry has ignored the format, which it may heed on another route
	Abridged    bool // the caller's registry would leave the newer fields out
	// Of a key:
	Plain bool    // the registry gives it unwrapped too, which is never kept
	Reads []Query // after a write, the questions that it now answers
	// Of a list or a config:
	Numbers   []int
	Places    []Place
	Config    []byte // as schema.Lookup takes it
	Alias     string // the subject that the config leads to
	AddsRules bool   // the config adds metadata or rules to what is registered

	// Of a held answer:
	Keeping  Keeping
	Name     string    // under which a fact may refute it
	At       int64     // since when we have known it, by the sidecar's clock
	Observed time.Time // when the registry gave it, for its age alone
	Mark     Mark      // nil unless it is cached
	Doubt    Doubt     // empty unless it goes out unconfirmed
	// Lifetime is how long the answer may be repeated, if nothing else changes.
	Lifetime time.Duration

	// Of a refusal or a failure:
	Reason Reason
	// Message is for the caller: the cause, and then the next step. Cause and Next
	// are those two for the log and the admin listener. Saying and Then set all three.
	Message, Cause, Next string
	// Status is an HTTP status, or 0 where Reason decides it. An API may add digits of its own.
	Status     int
	NoRoute    bool // the registry does not have such questions at all
	RetryAfter time.Duration
	Throttled  bool
	Sent       bool // the registry may have done what it did not answer
}

// A Body is an answer as its API spelled it, with any fields that we do not know.
type Body interface {
	// Definition decodes the schema, and so costs a copy of its text.
	Definition() schema.Definition
	// Properties returns those in the schema's metadata.
	Properties() map[string]string
	// Digest is equal for two answers with one schema text, one config, or the same items in any order.
	Digest() uint64
	// Identical reports whether another answer spells all of its schema in the same way. It decodes nothing.
	Identical(Body) bool
	Size() int
}

// A Mark keeps a cached answer from being evicted while it is in use.
type Mark interface{ Touch() }

// Refusal returns an answer of our own making that says why there is no other. The arguments are those of Say.
func Refusal(source Source, reason Reason, format string, args ...any) Answer {
	return Answer{Outcome: Refused, Source: source, Reason: reason}.Saying(format, args...)
}

// Failure returns the answer of a registry that has given none. The error must quote
// nothing that was sent or received. What was asked for, and the next step, are added later.
func Failure(err error) Answer {
	return Answer{Outcome: Failed, Source: FromUpstream, Reason: Unavailable}.Saying("%s.", err.Error())
}

// Saying returns the answer with a cause, and no next step. The arguments are those of Say.
func (a Answer) Saying(format string, args ...any) Answer {
	cause := Say(format, args...)
	a.Message, a.Cause, a.Next = cause.Full, cause.Public, ""
	return a
}

// Then returns the answer with its next step, which is as public as the log.
func (a Answer) Then(format string, args ...any) Answer {
	a.Next = fmt.Sprintf(format, args...)
	a.Message += " " + a.Next
	return a
}

// Rejection is the Refusal of a request that never became a question, with its HTTP status.
func Rejection(status int, reason Reason, format string, args ...any) Answer {
	a := Refusal(FromMemory, reason, format, args...)
	a.Status = status
	return a
}
