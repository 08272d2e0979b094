package confluent

import (
	"cmp"
	"encoding/json"
	"hash/maphash"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/syntax/protofile"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// API is a resolve.API and a stored.Codec.
type API struct{}

// A body is an answer's JSON, kept as it came so that unknown fields pass through.
type body struct {
	status int
	// If text is set, it is a JSON string that goes into the object in json as
	// its "schema". A bundle holds each text once, for all its answers.
	json, text string
	shape      query.Kind                    // of the question that it answers as it is
	header     http.Header                   // the registry's, when its answer is relayed
	open       func() (io.ReadCloser, error) // in place of json, for a list that is too long to hold

	digested sync.Once
	digest   uint64
}

func bodyOf(a query.Answer) *body {
	if b, ok := a.Body.(*body); ok {
		return b
	}
	return &body{}
}

func (b *body) whole() string {
	if b.text == "" {
		return b.json
	}
	return registryjson.With(b.json, "schema", b.text)
}

func (b *body) schemaText() string {
	if b.text == "" {
		return gjson.Get(b.json, "schema").Str
	}
	return gjson.Parse(b.text).Str
}

func (b *body) Size() int { return len(b.json) + len(b.text) }

func (b *body) Definition() (d schema.Definition) {
	_ = json.Unmarshal(bytesOf(b.json), &d) // it was checked when it came
	if b.text != "" {
		d.Text = b.schemaText()
	}
	return d
}

func (b *body) Identical(other query.Body) bool {
	o, ok := other.(*body)
	return ok && b.Digest() == o.Digest() && b.besidesText() == o.besidesText()
}

// besidesText returns the rest of a definition, as it is spelled.
func (b *body) besidesText() (raw [4]string) {
	for i, name := range [...]string{"schemaType", "references", "metadata", "ruleSet"} {
		raw[i] = gjson.Get(b.json, name).Raw
	}
	return raw
}

func (b *body) Properties() map[string]string {
	properties := map[string]string{}
	for key, value := range gjson.Get(b.json, "metadata.properties").Map() {
		properties[key] = value.Str
	}
	return properties
}

var seed = maphash.MakeSeed()

func (b *body) Digest() uint64 {
	b.digested.Do(func() {
		switch {
		case b.shape.GivesSchema():
			b.digest = maphash.String(seed, b.schemaText())
		case b.shape == query.Key:
			b.digest = digestOf(gjson.Parse(registryjson.Without(b.json, registryjson.PlainKey)))
		default:
			b.digest = digestOf(gjson.Parse(b.json))
		}
	})
	return b.digest
}

// digestOf ignores the order of an object's members, and of a list's items.
func digestOf(value gjson.Result) uint64 { return digestTo(8, value) }

// digestTo takes what lies deeper than some levels as it is spelled, since each level reads all below it again.
func digestTo(levels int, value gjson.Result) (sum uint64) {
	if value.Type != gjson.JSON || levels == 0 {
		return maphash.Comparable(seed, [2]string{value.Type.String(), value.String()})
	}
	value.ForEach(func(name, item gjson.Result) bool {
		sum += maphash.Comparable(seed, [2]uint64{maphash.String(seed, name.Str), digestTo(levels-1, item)})
		return true
	})
	return sum
}

// Decode reads the registry's answer to a question, or with derived to a read by number.
func (API) Decode(q query.Query, status int, text string, derived bool) query.Answer {
	b := &body{status: status, json: text, shape: q.Kind}
	if derived {
		b.shape = query.ByNumber
	}
	a := query.Answer{Outcome: outcomeOf(q, status), Body: b}
	switch {
	case a.Outcome == query.Missing:
		code := int(gjson.Get(text, "error_code").Int())
		a.Reason, a.NoRoute = notFoundReason(code), code == http.StatusNotFound
		// Every registry has these reads, so it lacks only this spelling of one, which says nothing of the subject.
		if a.NoRoute && slices.Contains([]query.Kind{query.ByNumber, query.Latest, query.Lookup, query.Versions}, q.Kind) {
			a.Outcome = query.Relayed
		}
	case a.Outcome != query.Found:
	case q.Kind == query.Key:
		a.Plain, a.Version, a.Deleted = hasPlainKey(text), int(gjson.Get(text, "version").Int()), gjson.Get(text, "deleted").Bool()
	case q.Change.AddsKey:
		a.Reads = readsOfKey(text)
	case q.Kind.GivesSchema() || q.Change.Adds:
		decodeSchema(q, text, &a)
	case q.Kind == query.Config:
		a.Config, a.Alias, a.AddsRules = bytesOf(text), gjson.Get(text, "alias").Str, addsRules(text)
	case q.Kind == query.Versions || q.Change.Deletes:
		for _, number := range gjson.Parse(text).Array() {
			a.Numbers = append(a.Numbers, int(number.Int()))
		}
	case q.Kind == query.Holders || q.Kind == query.GUIDIDs:
		a.Places = decodePlaces(q, text)
	}
	return a
}

// outcomeOf takes any refusal of a read for one of the caller. Only a schema that is posted,
// or a format, can be at fault itself. Where a server lacks a read, it may give an empty answer.
func outcomeOf(q query.Query, status int) query.Outcome {
	switch {
	case status == http.StatusNoContent && q.Kind.Kept(), status == http.StatusNotImplemented && q.Format != "":
		return query.Relayed
	case status < http.StatusMultipleChoices:
		return query.Found
	case status == http.StatusNotFound:
		return query.Missing
	case status == http.StatusUnauthorized || status == http.StatusForbidden || q.Kind.Kept() && q.Posted == nil:
		return query.Denied
	}
	return query.Relayed
}

func decodeSchema(q query.Query, text string, a *query.Answer) {
	fields := gjson.GetMany(text, "id", "subject", "version", "guid", "deleted", "references")
	a.ID, a.Version, a.GUID, a.Deleted = q.ID, int(fields[2].Int()), fields[3].Str, fields[4].Bool()
	if q.ID == "" && fields[0].Exists() {
		a.ID = query.Numbered(int(fields[0].Int()))
	}
	if fields[1].Str != "" {
		a.Subject = schema.Qualify(q.Context, strings.Clone(fields[1].Str)) // it may outlive the answer
	}
	a.Unformatted = q.Format == "serialized" && gjson.Get(text, "schemaType").Str == string(schema.Protobuf) && !protofile.IsDescriptor(gjson.Get(text, "schema").Str)
	// Some registries do not mark a deleted version.
	a.Live = !a.Deleted && (!q.Deleted || q.Kind == query.Latest || fields[4].Exists())
	if fields[5].Exists() {
		_ = json.Unmarshal(bytesOf(fields[5].Raw), &a.References) // it was checked when it came
	}
}

// decodePlaces reads a list of an ID's versions or subjects, or of a GUID's IDs.
func decodePlaces(q query.Query, text string) (places []query.Place) {
	for _, item := range gjson.Parse(text).Array() {
		if subject := item.Get("subject").Str + item.Str; subject != "" {
			places = append(places, query.Place{ID: q.ID, Subject: schema.Qualify(q.Context, subject), Version: int(item.Get("version").Int())})
		} else if id := item.Get("id"); id.Exists() {
			places = append(places, query.Place{Context: cmp.Or(item.Get("context").Str, schema.DefaultContext), ID: query.Numbered(int(id.Int()))})
		}
	}
	return places
}

// Encode returns what Decode reads, less any plain key.
func (API) Encode(a query.Answer) (status int, text string) {
	if a.Plain {
		return bodyOf(a).status, registryjson.WithoutPlainKey(bodyOf(a).json)
	}
	return bodyOf(a).status, bodyOf(a).whole()
}

// Bundled returns a bundled version as the answer to a kind of question, unless it cannot be read.
func (API) Bundled(held *bundle.Version, kind query.Kind, format string) (a query.Answer, ok bool) {
	held, err := held.Load()
	if err != nil {
		return a, false
	}
	b := &body{status: http.StatusOK, json: held.Answer, text: held.Schema, shape: query.ByNumber}
	if kind.Identifies() {
		b.json, b.shape = held.ByID, query.ByID
	}
	if kind == query.ByGUID {
		b.json = registryjson.With(b.json, "guid", registryjson.Quote(held.GUID))
	}
	if format == "serialized" && held.Serialized != "" {
		b.text = held.Serialized
	} else {
		a.Unformatted = format != ""
	}
	if references := gjson.Get(b.json, "references"); references.Exists() {
		_ = json.Unmarshal(bytesOf(references.Raw), &a.References) // a bundle's references were resolved when it was made
	}
	a.Body, a.GUID = b, strings.Clone(held.GUID) // it may outlive the text
	return a, true
}

// WithText returns an answer with another text for its schema.
func (API) WithText(a query.Answer, text string) query.Answer {
	b := bodyOf(a)
	a.Body = &body{status: b.status, json: registryjson.Without(b.json, "schema"), text: registryjson.Quote(text), shape: b.shape}
	return a
}

// NoRoute returns the answer of a registry that does not have a route.
func (API) NoRoute() query.Answer {
	a := Refuse("", "", http.StatusNotFound, "HTTP 404 Not Found")
	a.NoRoute = true
	return a
}
