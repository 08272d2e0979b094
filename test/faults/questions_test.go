//go:build external && linux

package faults

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
)

// The world is small, so that requests, writes and faults keep meeting.
const (
	draftsEach = 6
	maxNumber  = 10
	maxID      = 48
	maxEuID    = 20
	referenced = "carrier" // never deleted, since other schemas refer to it
)

// A subject has drafts: the schemas that may be registered in it, in any order.
type subject struct {
	name    string
	bundled bool
	drafts  []schema.Definition
}

// bareName is the tag of a subject's questions. It has no context, because the
// registry looks for an unqualified subject in all of them.
func bareName(subject string) string {
	_, name := schema.SplitSubject(subject)
	return name
}

// newSubjects leaves the contexts out on request: a sidecar answers more from a bundle whose registry has none.
func newSubjects(contexts bool) []subject {
	drafts := func(kind schema.Type, format string, references ...schema.Reference) (all []schema.Definition) {
		for i := range draftsEach {
			all = append(all, schema.Definition{Type: kind, Text: fmt.Sprintf(format, i), References: references})
		}
		return all
	}
	avro := func(name, fieldType string) string {
		return `{"type":"record","name":"` + name + `","fields":[{"name":"f%d","type":"` + fieldType + `"}]}`
	}
	proto := func(name string) string { return `syntax = "proto3"; message ` + name + ` { int32 f%d = 1; }` }
	all := []subject{
		{referenced, true, drafts(schema.Avro, avro("Carrier", "string"))[:1]},
		{"orders-value", true, drafts(schema.Avro, avro("Order", "int"))},
		{"payments-value", true, drafts(schema.Protobuf, proto("Payment"))},
		{"alerts/rule", true, drafts(schema.JSON, `{"type":"object","required":["f%d"]}`)},
		{"shipments-value", true, drafts(schema.Avro, avro("Shipment", "Carrier"), schema.Reference{Name: "Carrier", Subject: referenced, Version: 1})},
		{"clicks-value", false, drafts(schema.Avro, avro("Click", "int"))},
		{"readings-value", false, drafts(schema.Protobuf, proto("Reading"))},
		{"orders-copy-value", false, drafts(schema.Avro, avro("Order", "int"))}, // shares its IDs with a bundled subject
	}
	if contexts {
		all = append(all,
			subject{":.eu:orders-value", true, drafts(schema.Avro, avro("Order", "long"))},
			subject{":.eu:clicks-value", false, drafts(schema.Avro, avro("Click", "long"))},
			subject{":.eu:visits-value", false, drafts(schema.Protobuf, proto("Visit"))}, // in no other context
		)
	}
	return all
}

// A kind of question decides which of the registry's answers are right.
type kind string

const (
	byID     kind = "id"
	byGUID   kind = "guid"
	byNumber kind = "number"
	byText   kind = "lookup"
	byLatest kind = "latest"
	list     kind = "list"
)

var kinds = []kind{byID, byGUID, byNumber, byText, byLatest, list}

// fixed reports whether an answer may be kept for any length of time.
func (k kind) fixed() bool { return k != byLatest && k != list }

// A question is one read, in one spelling.
type question struct {
	kind      kind
	uri, body string
	subject   string   // that it names, if any
	tags      []string // a change to any of these may change its answer
	// Questions of one series must not go back behind each other's answers.
	series string

	history []period // guarded by the oracle
}

func (q *question) method() string {
	if q.body != "" {
		return http.MethodPost
	}
	return http.MethodGet
}

func (q *question) String() string { return strings.TrimSpace(q.method() + " " + q.uri + " " + q.body) }

// bare reports whether the answer is a schema's text alone.
func (q *question) bare() bool { return strings.HasSuffix(q.uri, "/schema") }

const listsTag = "lists"

func idTag(id int) string { return fmt.Sprint("id ", id) }

func subjectPath(subject string) string { return "/subjects/" + url.PathEscape(subject) }

func newQuestions(subjects []subject, contexts bool) (all []*question) {
	add := func(q question, uris ...string) {
		for _, q.uri = range uris {
			added := q
			if added.series == "" {
				added.series = added.String()
			}
			all = append(all, &added)
		}
	}
	add(question{kind: list, tags: []string{listsTag}}, "/subjects", "/subjects?deleted=true", "/contexts")
	for id := 1; id <= maxID; id++ {
		path, q := fmt.Sprint("/schemas/ids/", id), question{kind: byID, tags: []string{idTag(id)}}
		add(q, path, path+"/schema", path+"?format=serialized")
		add(question{kind: list, tags: q.tags}, path+"/versions")
		if q.subject = ":.eu:"; contexts && id <= maxEuID {
			add(q, path+"?subject=:.eu:", "/contexts/.eu"+path)
		}
	}
	printer := registrytest.New(registrytest.Options{})
	for _, s := range subjects {
		for _, name := range spellings(s.name, subjects) {
			path, q := subjectPath(name), question{subject: name, tags: []string{bareName(name)}}
			q.kind = list
			add(q, path+"/versions", path+"/versions?deleted=true")
			q.kind = byNumber
			for number := 1; number <= maxNumber; number++ {
				version := fmt.Sprint(path, "/versions/", number)
				add(q, version, version+"?deleted=true", version+"?format=serialized", version+"/schema")
				if rest, ok := strings.CutPrefix(name, ":.eu:"); ok {
					add(q, fmt.Sprint("/contexts/.eu", subjectPath(rest), "/versions/", number))
				}
			}
			q.kind = byText
			for _, draft := range s.drafts {
				for _, q.body = range bodies(draft) {
					add(q, path, path+"?normalize=false&deleted=true")
				}
			}
			q.kind, q.body, q.series = byLatest, "", "latest of "+name
			add(q, path+"/versions/latest", path+"/versions/-1", path+"/versions/latest?format=serialized", path+"/versions/latest/schema")
			for id := 1; id <= maxID; id++ {
				add(question{kind: byID, subject: name, tags: []string{idTag(id)}}, fmt.Sprint("/schemas/ids/", id, "?subject=", url.QueryEscape(name)))
			}
		}
		for _, draft := range s.drafts {
			q := question{kind: byGUID, subject: s.name, tags: []string{listsTag}} // any subject may hold it
			add(q, "/schemas/guids/"+printer.Register(s.name, draft).GUID)
		}
	}
	return all
}

// spellings adds the unqualified name of a subject that only its context has.
func spellings(name string, subjects []subject) []string {
	if slices.ContainsFunc(subjects, func(s subject) bool { return s.name == bareName(name) }) {
		return []string{name}
	}
	return []string{name, bareName(name)}
}

func posted(d schema.Definition) string {
	body, _ := json.Marshal(d)
	return string(body)
}

// bodies spells one schema as different clients would. The first is as it is registered.
func bodies(d schema.Definition) []string {
	with := func(text string) string {
		other := d
		other.Text = text
		return posted(other)
	}
	if d.Type == schema.Protobuf {
		descriptor, err := schema.Source{Type: d.Type, Text: d.Text}.Format("serialized")
		if err != nil {
			panic(err)
		}
		return []string{posted(d), with(strings.ReplaceAll(d.Text, "; ", ";\r\n\r\n  ")), with(descriptor)}
	}
	var indented bytes.Buffer
	_ = json.Indent(&indented, []byte(d.Text), "", "\t") // the drafts are JSON
	all := []string{posted(d), with(indented.String())}
	if rest, ok := strings.CutPrefix(d.Text, `{"type":"record",`); ok {
		all = append(all, with("{"+strings.TrimSuffix(rest, "}")+`,"type":"record"}`))
	}
	return all
}
