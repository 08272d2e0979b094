package proxy

import (
	"net/http"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/schema"
)

// forever is the lifetime of an answer that only a new view can change.
const forever = 1000 * time.Hour

// bundled answers a read of one schema from the bundles.
func (v *view) bundled(r *request) (reply, bool) {
	if len(r.extra) > 0 {
		return reply{}, false
	}
	switch r.route {
	case routeID:
		if held, named := v.holder(r); held != nil {
			a, ok := v.answerWith(held, held.ByID, r.format)
			if !named {
				a.holders = v.set.Holders(r.context, r.id)
			}
			return a, ok
		}
	case routeGUID:
		if held := v.set.ByGUID(r.path.at[2]); held != nil {
			body := registryjson.With(registryjson.Without(held.ByID, "id", "subject", "version"), "guid", registryjson.Quote(held.GUID))
			a, ok := v.answerWith(held, body, r.format)
			a.holders = v.set.Holders(a.about.Context, held.ID)
			return a, ok
		}
	case routeVersion:
		if held := v.set.Version(v.target(r.subject), r.version); held != nil && v.visible(held, r.deleted) {
			return v.answerWith(held, held.Answer, r.format)
		}
	case routeLatest:
		if held := v.active(r.subject); held != nil {
			return v.answerWith(held, held.Answer, r.format)
		}
	}
	return reply{}, false
}

// active returns the version to which a bundle pins a subject's "latest", or nil.
func (v *view) active(name string) *bundle.Version {
	if subject := v.set.Subject(v.target(name)); subject != nil {
		return v.set.Version(subject.Name, subject.Active)
	}
	return nil
}

// holder returns a bundled version that has the requested ID, and whether it is
// of the subject that the request names. The registry looks for an unqualified
// subject in every context, so the ID of some other subject will do only if no
// subject is named, or the registry has no other context.
func (v *view) holder(r *request) (held *bundle.Version, named bool) {
	subject := v.target(r.subject)
	context, name := schema.SplitSubject(subject)
	holders := v.set.Holders(context, r.id)
	for _, holder := range holders {
		if holder.Subject == subject && (held == nil || !holder.Deleted) {
			held = holder
		}
	}
	if held != nil {
		return held, true
	}
	if len(holders) > 0 && (name == "" || context == schema.DefaultContext && v.set.SingleContext()) {
		return holders[0], false
	}
	return nil, false
}

// visible reports whether a read by number gives a bundled version.
func (v *view) visible(held *bundle.Version, includeDeleted bool) bool {
	switch v.facts.bundledDeletion(held) {
	case hard:
		return false
	case soft:
		return includeDeleted
	}
	return includeDeleted || !held.Deleted
}

func (v *view) answerWith(held *bundle.Version, body, format string) (reply, bool) {
	context, _ := schema.SplitSubject(held.Subject)
	a := reply{
		status: http.StatusOK, source: fromBundle, body: body, text: held.Schema, textIsBundled: true, lifetime: forever,
		about: about{context, held.ID, held.Subject, held.Version},
	}
	switch {
	case format == "":
		return a, true
	case format == "serialized" && held.Serialized != "":
		a.text = held.Serialized
		return a, true
	}
	decoded, err := held.Decode()
	if err != nil {
		return reply{}, false
	}
	a.textIsBundled = false
	a.text, err = reformat(held.Subject, decoded.Definition, format, v.set.Find)
	return a, err == nil
}

// reformat returns, as a JSON string, a schema's text in one of the registry's formats.
func reformat(subject string, d schema.Definition, format string, find schema.Finder) (string, error) {
	source, err := schema.Resolve(subject, d, find)
	if err != nil {
		return "", err
	}
	text, err := source.Format(format)
	return registryjson.Quote(text), err
}
