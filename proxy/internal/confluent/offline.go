package confluent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/schema"
)

// Offline is the resolve.Source of a sidecar with no upstream, whose bundles are the whole registry.
type Offline struct {
	Registry string // its name
}

// Answer has nobody to wait for.
func (o Offline) Answer(v *resolve.View, q query.Query, _ *time.Duration) query.Answer {
	if q.Caller.Foreign != "" {
		return resolve.NotOurs(q, o.Registry)
	}
	a, ok := whole{v}.find(q)
	if !ok || a.Keeping != query.Firm {
		a = whole{v}.answer(q)
		if v.Incomplete && a.ID == "" && a.Reason != query.ReadOnly {
			// What is missing, or a list, could be in the bundle that we lack.
			return resolve.NotLoaded(q)
		}
	}
	if refusal, broken := v.BrokenReference(a); broken {
		return refusal
	}
	if a.Outcome == query.Found {
		a.Lifetime = 1000 * time.Hour // only a new release ends it
	}
	return a
}

// whole computes the answers of a registry that has just what the bundles have.
type whole struct{ *resolve.View }

// find leaves out a deleted version that is held only for those that refer to it, as the registry did.
func (w whole) find(q query.Query) (query.Answer, bool) {
	a, ok := w.Find(q)
	return a, ok && (q.Kind != query.ByNumber || a.Live || q.Deleted)
}

func (w whole) answer(q query.Query) query.Answer {
	switch {
	case q.Kind.GivesSchema():
		return w.schema(q)
	case q.Kind == query.Write:
		return w.NoWrites(q)
	case q.Kind == query.Check:
		return w.checkCompatibility(q)
	case q.Kind == query.Key:
		return w.key(q)
	case q.Kind == query.Associations:
		return computed(q, []string{})
	case q.Kind == query.Config:
		return w.config(q)
	case q.Kind == query.Other:
		return w.other(q)
	}
	return lists{whole: w}.answer(q)
}

func (w whole) schema(q query.Query) query.Answer {
	if q.Options.Has("findTags") || q.Options.Has("fetchMaxId") || q.Options.Has("referenceFormat") {
		return cannotCompute(q)
	}
	for _, subject := range w.searchOrder(q) {
		if a, ok := w.in(subject, q); ok {
			return a
		}
	}
	plain := q
	plain.Format = ""
	switch {
	case q.Format != "" && w.schema(plain).Outcome == query.Found:
		return cannotCompute(q)
	case q.Posted != nil && q.Posted.Unreadable != nil:
		return invalidSchema(q, q.Posted.Unreadable)
	case q.Posted != nil && q.Posted.Echoes != nil:
		return invalidSchema(q, errUnknownField)
	case q.Kind == query.Register:
		return w.NoWrites(q)
	}
	return w.NotBundled(q)
}

// in answers from one subject. As a registry does, it ignores the parameters that mean nothing here.
func (w whole) in(subject string, q query.Query) (query.Answer, bool) {
	q.Subject, q.Options = subject, nil
	q.Context, _ = schema.SplitSubject(subject)
	if q.Kind != query.Latest && q.Kind != query.ByMetadata {
		return w.find(q)
	}
	deleted := q.Deleted && q.Kind == query.ByMetadata
	for _, held := range slices.Backward(w.versions(w.Target(subject), deleted)) {
		a, ok := w.Find(query.Version(held.Subject, held.Version, q.Format, deleted))
		if !ok || q.Kind == query.Latest || len(a.Body.Properties()) > 0 && resolve.HasProperties(a, q.Properties) {
			return a, ok
		}
	}
	return query.Answer{}, false
}

// searchOrder returns the subjects that the registry tries for the one requested.
func (w whole) searchOrder(q query.Query) []string {
	order := []string{q.Subject}
	if q.Subject == "" || q.Context != schema.DefaultContext || q.Kind == query.Register {
		return order
	}
	if !w.Set.SingleContext() {
		for _, subject := range w.Set.Subjects() {
			if _, name := schema.SplitSubject(subject); name == q.Subject && subject != q.Subject {
				order = append(order, subject)
			}
		}
	}
	if q.ID != "" {
		order = append(order, "") // the ID under any subject
	}
	return order
}

func (w whole) versions(subject string, includeDeleted bool) []*bundle.Version {
	return slices.DeleteFunc(w.Set.Versions(subject), func(held *bundle.Version) bool { return !w.Visible(held, includeDeleted) })
}

func cannotCompute(q query.Query) query.Answer {
	asked := q.Options.Encode()
	if q.Format != "" && asked != "" {
		asked += "&"
	}
	if q.Format != "" {
		asked += "format=" + q.Format
	}
	return Refuse(query.FromBundle, query.BadRequest, schema.CodeNotPermitted, "Only a registry can give %s with %s, and schemacar has no --upstream.",
		q.Sought(), query.Text{Full: fmt.Sprintf("%.200q", asked), Public: "these parameters"}).Then("Ask without them, or set --upstream.")
}

var errUnknownField = errors.New("the body has a field that is unknown")

func invalidSchema(q query.Query, err error) query.Answer {
	return Refuse(query.FromBundle, query.BadRequest, schema.CodeInvalidSchema, "Invalid schema for %s: %v.", query.Named("subject", q.Subject), err).Then("Correct the request.")
}

type level struct {
	Level string `json:"compatibilityLevel"`
}

func (w whole) config(q query.Query) query.Answer {
	if record := cmp.Or(w.Set.Subject(q.Subject), &bundle.Subject{}); record.Compatibility != "" {
		return computed(q, level{record.Compatibility})
	}
	if !q.Inherited {
		return Refuse(query.FromBundle, "", schema.CodeNoSubjectConfig, "Subject %q has no config of its own in the bundles.", q.Subject)
	}
	return w.globalConfig()
}

func (w whole) globalConfig() query.Answer {
	global := query.Of(query.Config, "")
	if a, ok := (API{}).Snapshot(w.Set, global); ok {
		return a
	}
	return computed(global, level{"BACKWARD"})
}

// key never gives a 404, which a producer takes for leave to make a new key.
func (w whole) key(q query.Query) query.Answer {
	if a, ok := w.Find(q); ok && q.Kind == query.Key {
		return a
	}
	return w.NotBundled(q)
}

func (w whole) other(q query.Query) query.Answer {
	switch s := spellingOf(q); {
	case s.path.is("dek-registry/…"):
		return w.key(q)
	case s.method != http.MethodGet:
	case s.path.count == 0:
		return computed(q, struct{}{})
	case s.path.is("config"):
		return w.globalConfig()
	case s.path.is("mode"), s.path.is("mode/*"):
		return computed(q, map[string]string{"mode": "READONLY"})
	}
	return Refuse(query.FromBundle, "", http.StatusNotFound, "schemacar does not answer this route itself, and has no --upstream to pass it to.").
		Then("Ask the registry, or set --upstream.")
}

func computed[T any](q query.Query, value T) query.Answer {
	text, _ := json.Marshal(value)
	a := API{}.Decode(q, http.StatusOK, string(text), false)
	a.Source = query.FromBundle
	return a
}
