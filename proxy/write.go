package proxy

import (
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/schema"
)

func readOnly(source, why string) reply {
	return refuse(source, reasonReadOnly, schema.CodeNotPermitted, "This would change the registry, and schemacar is read-only: %s.", why)
}

// write sends a write to the registry. It is never queued.
func (s *sidecar) write(v *view, r *request) reply {
	if s.config.ReadOnly {
		return s.writeNothing(v, r)
	}
	asked := s.now()
	a := s.forward(r)
	if a.status >= http.StatusMultipleChoices {
		return a
	}
	if news := s.consequences(r, a); len(news) > 0 {
		s.record(news...)
	}
	if r.route == routeRegister {
		return s.learn(r, a, asked)
	}
	return a
}

// writeNothing refuses a write. Registering a schema that the subject holds is
// a read, though, so that one is looked up.
func (s *sidecar) writeNothing(v *view, r *request) reply {
	if r.route != routeRegister {
		return readOnly(fromMemory, "--read-only is set")
	}
	if subject := v.target(r.subject); v.mayAddRules(subject, s.configOf(v, subject)) {
		return readOnly(fromMemory, "--read-only is set, and the subject's config may add metadata or rules to this schema")
	}
	a := s.answer(v, r.asLookup())
	// A lookup may end in another context, where a registration would not look.
	if a.status == http.StatusNotFound || a.ok() && a.about.Context != r.context {
		return readOnly(fromMemory, "--read-only is set, and the subject does not hold this schema")
	}
	if a.ok() {
		a.body = registryjson.Without(a.body, "subject")
	}
	return a
}

// consequences returns what a successful write has changed.
func (s *sidecar) consequences(r *request, a reply) []fact {
	now := s.now()
	var news []fact
	switch {
	case r.path.begins("subjects", "*"):
		x, _ := s.index(r.subject)
		for _, subject := range slices.Compact([]string{r.subject, s.view.Load().target(r.subject), x.Target}) {
			if subject != "" {
				news = append(news, subjectChanges(r, subject, a, now)...)
			}
		}
	case r.path.is("config") || r.path.is("config", "*"):
		subject := r.subject
		if _, name := schema.SplitSubject(subject); name == "" {
			subject = "" // a context's config is inherited like the global one
		}
		news = append(news, newFact(configChanged, subject, 0, now))
		if addsRules(r.body) {
			news = append(news, newFact(rulesConfigured, subject, 0, now))
		}
		if gjson.Get(r.body, "alias").Str != "" && subject != "" {
			news = append(news, deletedFacts(subject, 0, hard, now)...) // its numbers now mean the target's versions
		}
	case r.path.begins("associations"), r.path.begins("associations:batch"):
		news = append(news, newFact(associationsChanged, "", 0, now), newFact(listsChanged, "", 0, now))
	case r.path.begins("contexts"):
		news = append(news, newFact(listsChanged, "", 0, now))
	}
	return news
}

func subjectChanges(r *request, subject string, a reply, now int64) []fact {
	if r.method != http.MethodDelete {
		// A new version changes no older one, so those stay cached.
		return []fact{
			newFact(versionsChanged, subject, 0, now), newFact(listsChanged, "", 0, now),
			newFact(holdersChanged, "", int(gjson.Get(a.body, "id").Int()), now),
		}
	}
	how := soft
	if r.parameter("permanent") != "" {
		how = hard
	}
	number := r.version
	if number == latest {
		number = max(0, int(gjson.Parse(a.body).Int())) // the answer names it; if not, doubt them all
	}
	news := deletedFacts(subject, number, how, now)
	if number == 0 {
		news = append(news, newFact(configChanged, subject, 0, now))
	}
	return news
}
