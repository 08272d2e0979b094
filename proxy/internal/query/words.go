package query

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/schemacar/schemacar/schema"
)

// Text is said in two ways. Full is for the caller. Public is for the log and the
// admin listener, so it has nothing of a schema, a query, a header or a body.
type Text struct{ Full, Public string }

// Private returns text that only the caller sees.
func Private(text string) Text { return Text{text, "(only the answer shows this)"} }

// Say is Sprintf for both ways. An error is Private, since it may quote what it could not read.
// A format that begins with an argument still makes a sentence.
func Say(format string, args ...any) Text {
	full, public := slices.Clone(args), slices.Clone(args)
	for i, arg := range args {
		switch arg := arg.(type) {
		case Text:
			full[i], public[i] = arg.Full, arg.Public
		case error:
			public[i] = Private("").Public
		case time.Duration:
			if arg > time.Second {
				arg = arg.Round(time.Second)
			}
			full[i], public[i] = model.Duration(arg), model.Duration(arg)
		}
	}
	say := func(args []any) string {
		text := fmt.Sprintf(format, args...)
		if format[0] == '%' && text != "" && text[0] >= 'a' && text[0] <= 'z' {
			return strings.ToUpper(text[:1]) + text[1:]
		}
		return text
	}
	return Text{say(full), say(public)}
}

// Named quotes the name of a subject, a topic or a key, and cuts a long one.
func Named(kind, name string) string { return fmt.Sprintf("%s %.120q", kind, name) }

// Sought names what a question asks for, as in `version 3 of subject "orders-value"`.
func (q Query) Sought() string {
	subject := Named("subject", q.Subject)
	switch q.Kind {
	case ByID:
		return q.NamedID()
	case ByGUID:
		return Named("GUID", q.GUID)
	case ByNumber:
		return fmt.Sprintf("version %d of %s", q.Version, subject)
	case Latest:
		return "the latest version of " + subject
	case ByMetadata:
		return "the version of " + subject + " with this metadata"
	case Lookup, Register:
		return "this schema of " + subject
	case Versions:
		return "the list of versions of " + subject
	case Holders:
		return "the list of what has " + q.NamedID()
	case GUIDIDs:
		return "the list of ids of " + Named("GUID", q.GUID)
	case List:
		if q.Version > 0 {
			return fmt.Sprintf("the list of what refers to version %d of %s", q.Version, subject)
		}
		return "this list"
	case Config:
		return "the config of " + subject
	case Associations:
		return "the list of subjects of " + Named("topic", q.Subject)
	case Key:
		if q.Subject == "" {
			return Named("encryption key", q.Resource)
		}
		return "the data key of " + subject + " under " + Named("key", q.Resource)
	}
	return "the answer to this request"
}

// NamedID names a place's ID, with its context unless that is the default one.
func (p Place) NamedID() string {
	id := fmt.Sprintf("id %.120s", p.ID)
	if p.Context != "" && p.Context != schema.DefaultContext {
		id += " of " + Named("context", p.Context)
	}
	return id
}
