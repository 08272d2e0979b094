package azure

import (
	"fmt"
	"hash/maphash"
	"net/http"
	"strings"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// A document is the body of an answer that is a schema. That of a registration has no text.
type document struct {
	language schema.Type
	text     string
}

var seed = maphash.MakeSeed()

func (d document) Definition() schema.Definition {
	return schema.Definition{Type: d.language, Text: d.text}
}
func (d document) Properties() map[string]string   { return nil }
func (d document) Digest() uint64                  { return maphash.Comparable(seed, d) }
func (d document) Identical(other query.Body) bool { return other == query.Body(d) }
func (d document) Size() int                       { return len(d.text) }

// A relayed is any other answer of the registry. It is never cached.
type relayed struct {
	document
	status int
	header http.Header
}

// Key is the one spelling of a question. It is part of the cache folder's format.
func (API) Key(q query.Query) string {
	switch {
	case q.ID != "":
		return fmt.Sprint("azure ", q.Kind, " ", q.ID)
	case q.Posted != nil:
		return fmt.Sprintf("azure %s %s %x %s", q.Kind, q.Posted.Type, q.Posted.Sum, q.Subject)
	}
	return fmt.Sprintf("azure %s %d %s", q.Kind, q.Version, q.Subject)
}

// Encode returns what Decode reads.
func (API) Encode(a query.Answer) (status int, text string) {
	d := a.Body.Definition()
	return http.StatusOK, string(d.Type) + "\n" + d.Text
}

// Decode reads a cached answer, which is always a schema.
func (API) Decode(_ query.Query, _ int, text string, _ bool) query.Answer {
	language, text, _ := strings.Cut(text, "\n")
	return query.Answer{Outcome: query.Found, Body: document{schema.Type(language), text}}
}

// Bundled returns a bundled version as an answer, unless it cannot be read. Azure has no formats.
func (API) Bundled(held *bundle.Version, _ query.Kind, _ string) (query.Answer, bool) {
	v, err := held.Decode()
	return query.Answer{Body: document{v.Language(), v.Text}}, err == nil
}

// Snapshot finds nothing: Azure's bundles hold only schemas.
func (API) Snapshot(*bundle.Set, query.Query) (a query.Answer, ok bool) { return a, false }

// Associations returns nothing: Azure's registry knows no topics.
func (API) Associations(string) []query.Query { return nil }

// NoRoute returns the answer to a kind of question that Azure does not have, such as one for a config.
func (API) NoRoute() query.Answer { return query.Answer{Outcome: query.Relayed, NoRoute: true} }

// WithText returns an answer with another text for its schema.
func (API) WithText(a query.Answer, text string) query.Answer {
	a.Body = document{a.Body.Definition().Type, text}
	return a
}

// MayWithhold is false: every caller gets the same answer.
func (API) MayWithhold() bool { return false }

// Remedy says what to do about lost data or drift. Azure chooses every ID itself, and never gives one out again.
func (API) Remedy(reason query.Reason) string {
	if reason == query.DataLost {
		return "Create its groups and register its schemas again. Only the bundles have the old ids, so make the next with `schemacar bundle pull --api azure --keep OLD_BUNDLE`."
	}
	return "Check what stands between the sidecar and Azure, and compare the bundle with `schemacar bundle verify --api azure`."
}
