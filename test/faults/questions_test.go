//go:build external && linux

package faults

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// The world is small, so that requests, writes and faults keep meeting.
const (
	draftsEach  = 6
	maxNumber   = 10
	maxID       = 72
	maxHintedID = 40 // of those asked for with ?subject=
	maxEuID     = 24
	referenced  = "carrier"         // other schemas refer to its version 1, so no client can delete it
	described   = "contracts-value" // its versions have metadata to choose them by
)

// A subject has drafts: the schemas that may be registered in it, in any order.
type subject struct {
	name     string
	bundled  bool
	governed bool // releases give it pins and states
	draft    func(n int) schema.Definition
}

// drafts are the ones that clients ask about.
func (s subject) drafts() (all []schema.Definition) {
	if s.name == referenced {
		return []schema.Definition{s.draft(0)}
	}
	for n := range draftsEach {
		all = append(all, s.draft(n))
	}
	return all
}

// Each alias stands for one of the targets. Only the first is bundled.
var (
	aliases      = []string{"current-value", "legacy-value"}
	aliasTargets = []string{"orders-value", "orders-copy-value", "clicks-value"}
)

// bareName is the tag of a subject's questions. It has no context, because the
// registry looks for an unqualified subject in all of them.
func bareName(subject string) string {
	_, name := schema.SplitSubject(subject)
	return name
}

// newSubjects leaves the contexts out on request: a sidecar answers more from a bundle whose registry has none.
func newSubjects(contexts bool) []subject {
	drafts := func(kind schema.Type, format string, references ...schema.Reference) func(int) schema.Definition {
		return func(n int) schema.Definition {
			return schema.Definition{Type: kind, Text: fmt.Sprintf(format, n), References: references}
		}
	}
	avro := func(name, fieldType string) string {
		return `{"type":"record","name":"` + name + `","fields":[{"name":"f%d","type":"` + fieldType + `"}]}`
	}
	proto := func(name string) string { return `syntax = "proto3"; message ` + name + ` { int32 f%d = 1; }` }
	contract := func(n int) schema.Definition {
		d := drafts(schema.Avro, avro("Contract", "int"))(n)
		d.Metadata = fmt.Appendf(nil, `{"properties":{"major":"%d"}}`, n%2)
		return d
	}
	all := []subject{
		{name: referenced, bundled: true, draft: drafts(schema.Avro, avro("Carrier", "string"))},
		{name: "orders-value", bundled: true, governed: true, draft: drafts(schema.Avro, avro("Order", "int"))},
		{name: "payments-value", bundled: true, governed: true, draft: drafts(schema.Protobuf, proto("Payment"))},
		{name: "alerts/rule", bundled: true, draft: drafts(schema.JSON, `{"type":"object","required":["f%d"]}`)},
		{name: "shipments-value", bundled: true, draft: drafts(schema.Avro, avro("Shipment", "Carrier"), schema.Reference{Name: "Carrier", Subject: referenced, Version: 1})},
		{name: described, bundled: true, governed: true, draft: contract},
		{name: "clicks-value", draft: drafts(schema.Avro, avro("Click", "int"))},
		{name: "readings-value", draft: drafts(schema.Protobuf, proto("Reading"))},
		{name: "orders-copy-value", draft: drafts(schema.Avro, avro("Order", "int"))}, // shares its IDs with a bundled subject
	}
	if contexts {
		all = append(all,
			subject{name: ":.eu:orders-value", bundled: true, governed: true, draft: drafts(schema.Avro, avro("Order", "long"))},
			subject{name: ":.eu:clicks-value", draft: drafts(schema.Avro, avro("Click", "long"))},
			subject{name: ":.eu:visits-value", draft: drafts(schema.Protobuf, proto("Visit"))}, // in no other context
		)
	}
	return all
}

// A kind of question decides which of the registry's answers are right.
type kind string

const (
	byID         kind = "id"
	byGUID       kind = "guid"
	byNumber     kind = "number"
	byText       kind = "lookup"
	registration kind = "registration"
	byLatest     kind = "latest"
	byMetadata   kind = "metadata"
	list         kind = "list"
)

// reads are the kinds that change nothing, in the shares that they are asked in.
var reads = []kind{byID, byID, byGUID, byNumber, byNumber, byText, byText, byLatest, byLatest, byMetadata, list, list}

// fixed reports whether an answer may be given in an outage without being marked stale.
func (k kind) fixed() bool { return !k.newest() && k != list }

// newest reports whether the answer is the highest of several versions.
func (k kind) newest() bool { return k == byLatest || k == byMetadata }

// A question is one request, in one spelling.
type question struct {
	kind      kind
	uri, body string
	subject   string   // that it names, if any
	id        int      // likewise
	text      string   // of the schema that it posts, as the registry prints that
	guid      string   // of that schema
	form      string   // one of forms
	major     string   // the metadata that it asks for
	tags      []string // a change to any of these may change its answer
	// Questions of one series must not go back behind each other's answers.
	series string

	history []period // guarded by the oracle
}

// forms are the endings of a URI that choose how a version is printed.
var forms = []string{"", "?format=serialized", bareText}

const bareText = "/schema"

func (q *question) method() string {
	if q.body != "" {
		return http.MethodPost
	}
	return http.MethodGet
}

func (q *question) String() string { return strings.TrimSpace(q.method() + " " + q.uri + " " + q.body) }

// forWriting reports whether producers choose a version by it, so that pins and states apply.
func (q *question) forWriting() bool {
	return q.kind.newest() || q.kind == registration || q.kind == byText && !strings.Contains(q.uri, "deleted=true")
}

// outlivesDeletes reports whether it is how a consumer reads a message, which may be older than any delete.
func (q *question) outlivesDeletes() bool {
	return q.kind == byID || q.kind == byGUID || q.kind == byNumber && q.subject == referenced
}

func (q *question) ofAlias() bool { return slices.Contains(aliases, q.subject) }

const listsTag = "lists"

func idTag(id int) string { return fmt.Sprint("id ", id) }

func subjectPath(subject string) string { return "/subjects/" + url.PathEscape(subject) }

func latestSeries(subject string) string { return "latest of " + subject }

// A catalog is all the questions that clients ask.
type catalog []*question

func (c *catalog) add(q question, uris ...string) {
	for _, q.uri = range uris {
		added := q
		added.series = cmp.Or(q.series, q.String())
		*c = append(*c, &added)
	}
}

func (c *catalog) addForms(q question, path string) {
	for _, q.form = range forms {
		c.add(q, path+q.form)
	}
}

// renamed returns the same question about another subject, or nil.
func (c catalog) renamed(q *question, subject string) *question {
	uri := strings.Replace(q.uri, q.subject, subject, 1)
	if i := slices.IndexFunc(c, func(other *question) bool { return other.uri == uri && other.body == q.body }); i >= 0 {
		return c[i]
	}
	return nil
}

func newCatalog(subjects []subject, contexts bool) (c catalog) {
	c.add(question{kind: list, tags: []string{listsTag}}, "/subjects", "/subjects?deleted=true", "/contexts")
	for id := 1; id <= maxID; id++ {
		path, q := fmt.Sprint("/schemas/ids/", id), question{kind: byID, id: id, tags: []string{idTag(id)}}
		c.addForms(q, path)
		c.add(question{kind: list, id: id, tags: q.tags}, path+"/versions")
		if q.subject = ":.eu:"; contexts && id <= maxEuID {
			c.add(q, path+"?subject=:.eu:", "/contexts/.eu"+path)
		}
	}
	printer := registrytest.New(registrytest.Options{})
	var ofTargets []question
	for _, s := range subjects {
		var posts []question
		for _, draft := range s.drafts() {
			printed := printer.Register(s.name, draft)
			c.add(question{kind: byGUID, tags: []string{listsTag}}, "/schemas/guids/"+printed.GUID) // any subject may hold it
			for _, body := range bodies(draft) {
				posts = append(posts, question{body: body, text: printed.Text, guid: printed.GUID})
			}
		}
		tags := []string{bareName(s.name)}
		for _, name := range spellings(s.name, subjects) {
			c.addSubject(name, posts, tags)
		}
		for _, q := range posts {
			q.kind, q.subject, q.tags = registration, s.name, tags
			c.add(q, subjectPath(s.name)+"/versions")
		}
		if slices.Contains(aliasTargets[1:], s.name) { // the first two have the same drafts
			ofTargets = append(ofTargets, posts...)
		}
	}
	for _, alias := range aliases {
		c.addSubject(alias, ofTargets, append([]string{alias}, aliasTargets...))
	}
	for _, major := range []string{"0", "1"} {
		c.add(question{kind: byMetadata, subject: described, major: major, tags: []string{described}}, subjectPath(described)+"/metadata?key=major&value="+major)
	}
	return c
}

// addSubject adds the reads that name a subject.
func (c *catalog) addSubject(name string, posts []question, tags []string) {
	path, q := subjectPath(name), question{kind: list, subject: name, tags: tags}
	c.add(q, path+"/versions", path+"/versions?deleted=true")
	q.kind = byNumber
	for number := 1; number <= maxNumber; number++ {
		version := fmt.Sprint(path, "/versions/", number)
		c.addForms(q, version)
		c.add(q, version+"?deleted=true")
		if rest, ok := strings.CutPrefix(name, ":.eu:"); ok {
			c.add(q, fmt.Sprint("/contexts/.eu", subjectPath(rest), "/versions/", number))
		}
	}
	q.kind, q.series = byLatest, latestSeries(name)
	c.addForms(q, path+"/versions/latest")
	c.add(q, path+"/versions/-1")
	for _, post := range posts {
		post.kind, post.subject, post.tags = byText, name, tags
		c.add(post, path, path+"?normalize=false&deleted=true")
	}
	for id := 1; id <= maxHintedID; id++ {
		hinted := question{kind: byID, subject: name, id: id, tags: []string{idTag(id)}}
		if hinted.ofAlias() {
			hinted.tags = append(hinted.tags, name)
		}
		c.add(hinted, fmt.Sprint("/schemas/ids/", id, "?subject=", url.QueryEscape(name)))
	}
}

// spellings adds the unqualified name of a subject that only its context has.
func spellings(name string, subjects []subject) []string {
	if slices.ContainsFunc(subjects, func(s subject) bool { return s.name == bareName(name) }) {
		return []string{name}
	}
	return []string{name, bareName(name)}
}

// bodies spells one schema as different clients would. The first is as it is registered.
func bodies(d schema.Definition) []string {
	with := func(text string) string {
		other := d
		other.Text = text
		return harness.Body(other)
	}
	if d.Type == schema.Protobuf {
		descriptor, err := schema.Source{Type: d.Type, Text: d.Text}.Format("serialized")
		if err != nil {
			panic(err)
		}
		return []string{harness.Body(d), with(strings.ReplaceAll(d.Text, "; ", ";\r\n\r\n  ")), with(descriptor)}
	}
	var indented bytes.Buffer
	_ = json.Indent(&indented, []byte(d.Text), "", "\t") // the drafts are JSON
	all := []string{harness.Body(d), with(indented.String())}
	if rest, ok := strings.CutPrefix(d.Text, `{"type":"record",`); ok {
		all = append(all, with("{"+strings.TrimSuffix(rest, "}")+`,"type":"record"}`))
	}
	return all
}
