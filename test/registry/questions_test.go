package registry_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// A holding is a set of places where a sidecar keeps answers.
type holding int

const (
	nowhere  holding = 0
	inCache  holding = 1 // of a sidecar that was asked the same question
	inBundle holding = 2
	inBoth           = inCache | inBundle
)

// A question is a read, or a lookup or a registration of a schema that its subject holds.
type question struct {
	request
	route string // the request with no names in it
	about string
	// held is where the sidecar must keep the registry's answer for an outage, if that
	// answer is a success, or with evenMissing a 404. Otherwise it may give 503.
	held        holding
	evenMissing bool
	seed        *seed // the version whose schema it asks for, or nil
}

func (q question) isLookup() bool {
	route, _, _ := strings.Cut(q.route, "?")
	return route == "POST /subjects/{S}"
}

// A questionnaire gathers questions.
type questionnaire struct {
	all   []question
	about string
	names []string // pairs of a word in a route and what it stands for
}

// ask adds a question. Its route is a method and a URI, in which the names stand in braces.
func (n *questionnaire) ask(held holding, route, body string) *question {
	method, uri, _ := strings.Cut(strings.NewReplacer(n.names...).Replace(route), " ")
	n.all = append(n.all, question{request: request{method, uri, body}, route: route, about: n.about, held: held})
	return &n.all[len(n.all)-1]
}

func (n *questionnaire) get(held holding, uris ...string) {
	for _, uri := range uris {
		n.ask(held, "GET "+uri, "")
	}
}

// turnTo names the subject and the version that the next questions are about.
func (n *questionnaire) turnTo(about string, v schema.Version) {
	context, bare := schema.SplitSubject(v.Subject)
	n.about, n.names = about, []string{
		"{S}", registry.Escape(v.Subject), "{s}", url.QueryEscape(v.Subject), "{bare}", registry.Escape(bare), "{context}", context,
		"{N}", fmt.Sprint(v.Version), "{id}", fmt.Sprint(v.ID), "{guid}", v.GUID,
	}
}

// questions returns every read of the seeds.
func (s *seeds) questions() []question {
	n := &questionnaire{}
	for i := range s.versions {
		v := &s.versions[i]
		n.turnTo(v.label, v.Version)
		first := len(n.all)
		s.askForSchema(n, v)
		for i := range n.all[first:] {
			n.all[first+i].seed = v
		}
		n.get(inBoth, "/schemas/ids/{id}/versions?subject={s}", "/schemas/ids/{id}/subjects?subject={s}")
		n.get(inCache, "/schemas/ids/{id}/versions", "/schemas/ids/{id}/versions?subject={s}&deleted=true", "/subjects/{S}/versions/{N}/referencedby")
		if v.GUID != "" {
			n.get(inCache, "/schemas/guids/{guid}/ids")
		}
		for i := first; i < len(n.all) && v.hidden; i++ {
			n.all[i].held &^= inBundle
		}
		if v.latest {
			n.get(inBoth, "/subjects/{S}/versions", "/subjects/{S}/versions?deleted=true", "/config/{S}?defaultToGlobal=true")
			n.ask(inBoth, "GET /config/{S}", "").evenMissing = true
			n.get(nowhere, "/mode/{S}", "/mode/{S}?defaultToGlobal=true")
		}
	}
	s.askAboutNames(n)
	s.askAboutRegistry(n)
	s.askAmiss(n)
	return n.all
}

// askForSchema adds each question whose answer is this version's schema or ID.
func (s *seeds) askForSchema(n *questionnaire, v *seed) {
	context, _ := schema.SplitSubject(v.Subject)
	reads := []string{"/schemas/ids/{id}?subject={s}", "/subjects/{S}/versions/{N}?deleted=true"}
	if v.GUID != "" {
		reads = append(reads, "/schemas/guids/{guid}")
	}
	if v.latest {
		reads = append(reads, "/subjects/{S}/versions/latest")
	}
	n.get(inBoth, reads...)
	n.get(inBoth, "/subjects/{S}/versions/{N}", "/subjects/{S}/versions/{N}/schema", "/schemas/ids/{id}/schema?subject={s}", "/schemas/ids/{id}?fetchMaxId=false&subject={s}")
	if v.Type == schema.Protobuf {
		for _, read := range reads {
			separator := "?"
			if strings.Contains(read, "?") {
				separator = "&"
			}
			n.get(inBoth, read+separator+"format=serialized")
		}
	} else if v.Language() == schema.Avro && len(v.References) > 0 {
		n.get(inCache, "/subjects/{S}/versions/{N}?format=resolved")
	}
	if context == schema.DefaultContext {
		n.get(inBoth, "/schemas/ids/{id}")
	} else {
		n.get(inBoth, "/contexts/{context}/schemas/ids/{id}", "/contexts/{context}/subjects/{bare}/versions/{N}", "/schemas/ids/{id}?subject=:{context}:")
	}

	// The bundle cannot know that the registry drops a part of what is posted.
	held, posted := inBoth, harness.Body(v.posted)
	if !v.kept() {
		held = inCache
	}
	n.ask(held, "POST /subjects/{S}?normalize=false&deleted=false", posted)
	n.ask(held, "POST /subjects/{S}?deleted=true", posted)
	n.ask(inBoth, "POST /subjects/{S}", harness.Body(v.Definition)) // as the registry has printed it
	if !v.Deleted {                                                 // which a registration would bring back
		n.ask(held, "POST /subjects/{S}/versions?normalize=false", posted)
	}
}

// askAboutNames adds the questions by which a client finds a subject, a version or a key.
func (s *seeds) askAboutNames(n *questionnaire) {
	orders := s.versions[0].Version
	n.turnTo("a topic with no association", orders)
	n.names = append(n.names, "{topic}", s.subject("orders"), "{cluster}", s.cluster())
	associations := func() {
		for _, cluster := range []string{"-", "{cluster}", "another-cluster"} {
			for _, part := range []string{"key", "value"} {
				n.ask(inBoth, "GET /associations/resources/"+cluster+"/{topic}?resourceType=topic&associationType="+part, "").evenMissing = true
			}
		}
	}
	associations()
	if s.topic != "" {
		n.about, n.names = "a topic with an association", []string{"{topic}", s.topic, "{cluster}", s.cluster()}
		associations()
	}

	n.turnTo("a consumer of a dead-letter topic", schema.Version{Subject: s.subject("dead-letters-value"), ID: orders.ID})
	n.get(inBoth, "/schemas/ids/{id}?subject={s}")

	n.turnTo("metadata", schema.Version{Subject: s.subject("tagged-value")})
	for _, pairs := range []string{"key=major&value=1", "key=owner&value=shop", "key=owner&value=shop&key=major&value=1", "key=major&value=3"} {
		n.get(inBoth, "/subjects/{S}/metadata?"+pairs+"&deleted=true", "/subjects/{S}/metadata?"+pairs)
	}

	if s.alias != "" {
		n.turnTo("an alias", schema.Version{Subject: s.alias, Version: orders.Version, ID: orders.ID})
		n.get(inBoth, "/subjects/{S}/versions/{N}", "/subjects/{S}/versions/latest", "/subjects/{S}/versions", "/schemas/ids/{id}?subject={s}", "/config/{S}")
		n.ask(inBoth, "POST /subjects/{S}", harness.Body(orders.Definition))
	}
	if s.context != "" {
		for _, v := range s.versions {
			if context, bare := schema.SplitSubject(v.Subject); context == s.context {
				n.turnTo(v.label+", by its bare subject", schema.Version{Subject: bare, Version: v.Version.Version, ID: v.ID})
				held := inBoth
				if len(v.References) > 0 { // a bundle knows the bare name only of what is referred to
					held = inCache
				}
				n.get(held, "/subjects/{S}/versions/{N}?deleted=true")
				n.get(inCache, "/subjects/{S}/versions/latest", "/schemas/ids/{id}?subject={s}")
			}
		}
	}

	// A pull finds a key by the rule that names it.
	n.turnTo("an encryption key", schema.Version{Subject: s.subject("secret-value")})
	n.names = append(n.names, "{kek}", s.subject("kek"))
	held := nowhere
	if s.kek != "" && slices.ContainsFunc(s.versions, func(v seed) bool { return v.RuleSet != nil }) {
		held = inBoth
	}
	n.get(held, keksURI+"/{kek}?deleted=false", keksURI+"/{kek}?deleted=true", keksURI+"/{kek}/deks/{S}?algorithm=AES256_GCM&deleted=true",
		keksURI+"/{kek}/deks/{S}/versions/1?algorithm=AES256_GCM&deleted=true", keksURI+"/{kek}/deks/{S}/versions/-1?algorithm=AES256_GCM&deleted=false")
	n.get(nowhere, keksURI+"/{kek}/deks", keksURI+"/{kek}/deks/{S}/versions", keksURI+"/{kek}/deks/{S}?algorithm=AES256_SIV")
}

// askAboutRegistry adds what concerns more than one subject. The bundle is of the prefix alone, so it has no list of subjects.
func (s *seeds) askAboutRegistry(n *questionnaire) {
	newest := s.versions[1]
	n.turnTo("the whole registry", newest.Version)
	n.names = append(n.names, "{prefix}", s.prefix)
	n.get(inBoth, "/schemas/types", "/contexts")
	n.get(inCache, "/subjects", "/subjects?subjectPrefix={prefix}&deleted=true", "/subjects?subjectPrefix={prefix}&offset=1&limit=2", "/schemas?subjectPrefix={prefix}")
	n.get(nowhere, "/", "/config", "/mode", "/v1/metadata/id", "/v1/metadata/version", "/schemas/ids/{id}?fetchMaxId=true")
	n.about = "a check of the latest version against itself"
	n.ask(nowhere, "POST /compatibility/subjects/{S}/versions/latest", harness.Body(newest.posted))
}

// askAmiss adds what the registry refuses.
func (s *seeds) askAmiss(n *questionnaire) {
	n.turnTo("what does not exist", schema.Version{Subject: s.subject("absent-value"), ID: 2_000_000_000, GUID: "00000000-0000-0000-0000-000000000000"})
	n.get(nowhere, "/schemas/ids/{id}", "/schemas/ids/{id}/versions", "/schemas/guids/{guid}", "/subjects/{S}/versions", "/subjects/{S}/versions/1", "/subjects/{S}/versions/latest", "/config/{S}")
	n.turnTo("what a subject lacks", s.versions[0].Version)
	n.get(nowhere, "/subjects/{S}/versions/99")
	n.ask(nowhere, "POST /subjects/{S}", harness.Body(s.record("Order", "never")))
	n.about = "a schema that cannot be parsed"
	n.ask(nowhere, "POST /subjects/{S}", `{"schema":"{"}`)
	n.about = "a body with no schema"
	n.ask(nowhere, "POST /subjects/{S}", `{"schemaType":"AVRO"}`)
}
