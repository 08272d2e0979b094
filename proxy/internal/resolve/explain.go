package resolve

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// A refusal says first what was asked for and why it is not given, since kcat shows only 190 bytes of it, and then what to do.

// The steps that several refusals share.
const (
	tryAgain   = "Try again."
	mendBundle = "`schemacar status` says which, and why. Mend its source, or deliver it as a file or a ConfigMap."
)

// A lack says why we hold no answer to a question.
type lack struct {
	cause query.Text
	// instead is what gets an answer without the registry. It completes "Until then, …", and may be empty.
	instead string
}

// explain gives words to what the registry has failed or refused to answer. Its own answers go out as they came, so there only the log has them.
func (l *Live) explain(v *View, q query.Query, a query.Answer) query.Answer {
	switch {
	case a.Outcome == query.Failed:
		lacked, next := l.lackOf(v, q), v.mendRegistry(a)
		if lacked.instead != "" {
			next += " Until then, " + lacked.instead + "."
		}
		return a.Saying("%s %s", lacked.cause, query.Text{Full: a.Message, Public: a.Cause}).Then("%s", next)
	case a.Outcome == query.Denied && q.Kind == query.Write:
		return a.Saying("The registry has refused this write.").Then("Give the application credentials that allow it, or set --lend-credentials.")
	case a.Outcome == query.Denied:
		return a.Saying("The registry has refused to give %s.", q.Sought()).
			Then("Its answer says why. For a 401 or a 403, renew the sidecar's credentials, or the application's if the sidecar has none.")
	case a.Outcome == query.Missing && a.Reason != "":
		near := v.nearest(q)
		if near.differs() {
			return a.Saying("The registry does not have this schema. %s", near.lack().cause).Then("%s", either("Register it", near.lack().instead))
		}
		if q.Kind == query.Lookup {
			return a.Saying("The registry does not have %s.", q.Sought()).Then("Register it, or correct the subject's name.")
		}
		return a.Saying("The registry does not have %s.", q.Sought()).Then("Check what the client asks for, and that --upstream is the registry where it was made.")
	}
	return a
}

func (v *View) mendRegistry(failure query.Answer) string {
	switch {
	case failure.Reason == query.DataLost:
		return v.api.Remedy(query.DataLost)
	case failure.Reason == query.Limit:
		return "Raise that flag."
	case failure.Throttled:
		return "Wait, or raise the registry's quota."
	}
	return "Mend the registry, or the way to it."
}

// either makes a sentence of a step and another that will do too, which may be empty.
func either(step, other string) string {
	if other == "" {
		return step + "."
	}
	return step + ", or " + other + "."
}

func (l *Live) lackOf(v *View, q query.Query) lack {
	if page, ok := v.page(q); ok {
		if _, held := v.Find(q); !held {
			return l.unmade(v, q, page)
		}
	}
	switch {
	case q.Caller != nil && q.Caller.Foreign != "":
		return lack{query.Say("The request is for %s, which no bundle or cache serves.", foreign(q)), "set --target-sr-cluster if that is this one"}
	case q.Kind == query.Write:
		return lack{cause: query.Say("A write is never queued.")}
	case q.Kind == query.Check:
		return lack{cause: query.Say("Only the registry can check this schema against %s.", query.Named("subject", q.Subject))}
	case !q.Kind.Kept():
		return lack{cause: query.Say("Only the registry has %s.", q.Sought())}
	case q.Posted != nil:
		lacked := v.unmatched(q)
		lacked.instead = cmp.Or(lacked.instead, "release a bundle that has this schema") + ", or hold back the deployment that sends it"
		return lacked
	}
	held, ok := v.Find(q)
	if age := time.Since(held.Observed); ok && held.Keeping == query.Perishable && age > l.settings.MaxStale {
		return lack{
			query.Say("%s was last seen %v ago, past --max-stale (%v).", q.Sought(), age, l.settings.MaxStale),
			cmp.Or(v.pinStep(q, ", or raise --max-stale"), "raise --max-stale"),
		}
	}
	return v.unheld(q)
}

func foreign(q query.Query) query.Text {
	return query.Text{Full: query.Named("logical registry", q.Caller.Foreign), Public: "another logical registry"}
}

// unheld tells what we never had from what we no longer give.
func (v *View) unheld(q query.Query) lack {
	plain := q
	plain.Options, plain.Format = nil, ""
	if _, ok := v.Find(plain); ok && q.Kind.GivesSchema() && (q.Format != "" || len(q.Options) > 0) {
		return lack{query.Say("%s is held, but not as the request's parameters ask for it.", q.Sought()), "ask without them"}
	}
	_, cached := v.Cached(q)
	_, bundled := v.snapshot(q)
	_, name := schema.SplitSubject(q.Subject)
	switch {
	case q.Kind == query.ByNumber && v.knownDeleted(v.Target(q.Subject), q.Version):
		return lack{query.Say("%s was deleted.", q.Sought()), "use another version, or read this one by its id"}
	case q.Kind == query.ByID && name != "" && v.gives(query.OfID(query.ByID, q.Context, q.ID).For(q)):
		return lack{
			query.Say("%s is held, but not for %s, under which another context may have that id.", q.Sought(), query.Named("subject", q.Subject)),
			"release a bundle that has this subject",
		}
	case !q.Fixed() && (cached || bundled):
		return lack{query.Say("%s has changed since it was last read.", q.Sought()), cmp.Or(v.pinStep(q, ""), "release a newer bundle")}
	case q.Kind == query.Associations:
		return lack{
			query.Say("%s is not named in any bundle, so its subjects are unknown.", query.Named("topic", q.Subject)),
			"if they are TOPIC-key and TOPIC-value, set the topic name strategy in the serializer, which then does not ask",
		}
	}
	return lack{query.Say("%s is neither bundled nor cached.", q.Sought()), "release a bundle that has what is asked for, and keep the pods that have it cached"}
}

func (v *View) knownDeleted(subject string, number int) bool {
	if held := v.Set.Version(subject, number); held != nil {
		return !v.Visible(held, false)
	}
	return slices.Contains(v.cached.Subject(subject).Versions, number) && v.facts.DeletedSince(subject, number, 0) != facts.Live
}

// pinStep says how to pin the highest bundled version that may be written, if a question is for "latest" and there is one.
func (v *View) pinStep(q query.Query, more string) string {
	subject, number := v.Target(q.Subject), 0
	for held := range v.Set.Each(subject) {
		if held.State == "" && v.Visible(&held, false) {
			number = held.Version
		}
	}
	if q.Kind != query.Latest || number == 0 {
		return ""
	}
	return fmt.Sprintf("pin a version with `schemacar bundle reissue --active %s:%d`%s", shellWord(subject), number, more)
}

// shellWord keeps a name that is pasted into a shell from being more than a name there.
func shellWord(name string) string {
	if len(name) > 120 || !plainWord.MatchString(name) {
		return "SUBJECT"
	}
	return name
}

var plainWord = regexp.MustCompile(`^[\w:][\w:./-]*$`)

// unmatched says why no held version answers a lookup or a registration.
func (v *View) unmatched(q query.Query) lack {
	subject, near := query.Named("subject", q.Subject), v.nearest(q)
	version := fmt.Sprintf("version %d of %s", near.number, near.subject)
	switch {
	case q.Posted.Unreadable != nil:
		return lack{query.Say("The request to %s cannot be read: %v.", subject, q.Posted.Unreadable), "correct the request"}
	case q.Floats():
		return lack{query.Say("The request to %s has no schema, or refers to a version by no number.", subject), "send a schema, and number its references"}
	case near.differs():
		return near.lack()
	case near.unparsed != nil:
		return lack{query.Say("This schema of %s cannot be compared: %v.", subject, near.unparsed), "send the exact text of a version"}
	case near.number == 0:
		return lack{cause: query.Say("No usable version of %s is bundled or cached.", subject)}
	case near.deleted:
		return lack{query.Say("This schema is %s, which was deleted.", version), "use another version's schema"}
	case q.Kind == query.Register && (matcher{v}).mayAddRules(v.Target(q.Subject)):
		return lack{query.Say("This schema is %s, but the subject's config may add metadata or rules to it.", version), "have the client look it up, and not register it"}
	case q.Posted.Echoes != nil || len(q.Options) > 0 || q.Kind == query.Register && (q.Posted.ID > 0 || q.Posted.Version.Version > 0):
		return lack{query.Say("This schema is %s, but the request has an id, a field or a parameter that may change the answer.", version), "send the schema alone"}
	}
	return lack{query.Say("This schema is like %s, but only the registry can tell if they are one.", version), "send exactly that version's text, references and metadata"}
}

// readOnly refuses a write under --read-only.
func readOnly(v *View, q query.Query) query.Answer {
	if q.Kind != query.Register || q.Caller.Foreign != "" {
		return query.Refusal(query.FromMemory, query.ReadOnly, "This would change the registry, and --read-only is set.").
			Then("Send it to the registry itself, or remove that flag.")
	}
	lacked := v.unmatched(q)
	return query.Refusal(query.FromMemory, query.ReadOnly, "%s Registering this schema may change the registry, and --read-only is set.", lacked.cause).
		Then("%s", either("Register it in the registry itself", lacked.instead))
}
