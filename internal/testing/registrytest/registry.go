// Package registrytest is a model of a schema registry for tests. It
// speaks real HTTP and shares no lookup logic with the sidecar, so it can judge it.
//
// It checks no compatibility and knows no credentials: Intercept adds a 409 or a
// 401. It prints Protobuf from the descriptor, so relative and full type names
// are always alike, where the real one needs normalize for that.
package registrytest

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/schemacar/schemacar/internal/testing/servertest"
	"github.com/schemacar/schemacar/schema"
)

// Options choose a make, and take features away from it.
type Options struct {
	Make           Make
	NoGUIDs        bool // no guid field, and 404 on its routes
	NoAssociations bool // 404 on their route
	NoRules        bool // a rule set is taken and dropped, as by Confluent's community edition
	NoFormat       bool // the format parameter is ignored
	NoPaging       bool // offset and limit are ignored, and lists are whole
	NoContexts     bool // 404 on their routes, and ":.a:b" is a name like any other
	// PageLimit silently cuts every list. Without it, /schemas, referencedby
	// and associations are cut at 1000 and the others are whole.
	PageLimit int
}

// UnknownField is a member of every answer that holds a schema, unless the make
// serves clients that fail on what they do not know. No client knows it.
const UnknownField = "x-model"

// A Registry is the model as an http.Handler. It is safe for concurrent use.
type Registry struct {
	servertest.Front
	options Options
	fail    func(error) // reports a misuse of the methods that set a test up

	mu    sync.Mutex
	store *store
}

// New returns an empty registry that listens nowhere. Its methods panic where
// those of a Server fail the test.
func New(options Options) *Registry {
	return &Registry{options: options, store: newStore(options), fail: func(err error) { panic(err) }}
}

func (r *Registry) update(change func(*store) error) {
	r.mu.Lock()
	err := change(r.store)
	r.mu.Unlock()
	if err != nil {
		r.fail(err)
	}
}

// Register does what a client's registration does, and returns the version with
// its text as the registry has printed it.
func (r *Registry) Register(subject string, d schema.Definition) (registered schema.Version) {
	r.update(func(s *store) error {
		v, err := s.register(s.qualify(schema.DefaultContext, subject), d, false)
		if err == nil {
			registered = s.describe(v)
		}
		return err
	})
	return registered
}

// Import stores a version as it is, unparsed, which is also the quickest way to
// fill a registry. An ID or a version number of zero means the next one.
func (r *Registry) Import(v schema.Version) (imported schema.Version) {
	r.update(func(s *store) error {
		added, err := s.add(s.qualify(schema.DefaultContext, v.Subject), v.Definition, v.ID, v.Version)
		if err == nil {
			added.deleted = v.Deleted
			imported = s.describe(added)
		}
		return err
	})
	return imported
}

// Delete deletes a version, or with version 0 the whole subject. Unlike the
// routes, it needs no soft delete first and heeds no reference.
func (r *Registry) Delete(subject string, version int, permanent bool) {
	r.update(func(s *store) error {
		subject = s.qualify(schema.DefaultContext, subject)
		doomed := slices.Clone(s.subjects[subject])
		if version != 0 {
			v, err := s.version(subject, version, true)
			if err != nil {
				return err
			}
			doomed = versions{v}
		}
		s.remove(doomed, permanent)
		return nil
	})
}

// SetConfig merges a JSON object into a subject's config, or with no subject
// into the global one.
func (r *Registry) SetConfig(subject, config string) {
	r.update(func(s *store) error {
		var changes object
		if err := json.Unmarshal([]byte(config), &changes); err != nil {
			return err
		}
		s.configs.merge(s.qualify(schema.DefaultContext, subject), changes)
		return nil
	})
}

// Cluster is the Kafka cluster that the registry names as its own.
const Cluster = "lkc-model"

// Associate is AssociateIn for Cluster.
func (r *Registry) Associate(topic, part, subject string) {
	r.AssociateIn(Cluster, topic, part, subject)
}

// AssociateIn binds the "key" or "value" of a Kafka cluster's topic to a subject,
// or with no subject unbinds it. The subject may be in a context; a topic is in none.
func (r *Registry) AssociateIn(cluster, topic, part, subject string) {
	r.update(func(s *store) error {
		if at := (topicPart{topic, cluster, part}); subject == "" {
			delete(s.associations, at)
		} else {
			s.associations[at] = subject
		}
		return nil
	})
}

// Reset makes it a rebuilt registry: empty, with IDs that start again at 1.
func (r *Registry) Reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.store = newStore(r.options)
}

// Clone returns a registry with the same content, as a backup or a replica
// has it. It listens nowhere, and later changes to one leave the other alone.
func (r *Registry) Clone() *Registry {
	r.mu.Lock()
	defer r.mu.Unlock()
	clone := New(r.options)
	clone.store = r.store.clone()
	return clone
}

// MaxID returns the highest ID that a context has given out, or 0.
func (r *Registry) MaxID(context string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if space := r.store.contexts[context]; space != nil {
		return space.maxID
	}
	return 0
}

// An Interceptor stands in front of the model.
type Interceptor = servertest.Interceptor

// Hang is an Interceptor that stays silent until the connection closes.
func Hang(_ http.ResponseWriter, req *http.Request, _ http.Handler) {
	_, _ = io.Copy(io.Discard, req.Body) // until then, net/http does not watch the connection
	<-req.Context().Done()
}

// Refuse returns an Interceptor that answers with an error_code such as 50001 or 401.
func Refuse(code int) Interceptor {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		respond(w, nil, refusal(code, "Refused by the test"))
	}
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, req *http.Request) { r.Pass(w, req, r.serve) }

func (r *Registry) serve(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		respond(w, nil, refusal(400, "%v", err))
		return
	}
	answer, err := func() ([]byte, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		c := call{store: r.store, shapes: r.store.shapes, query: req.URL.Query(), body: body}
		if c.strict != nil && req.Header.Get(AcceptUnknown) == "" {
			c.shapes = *c.strict
		}
		return c.route(req.Method, req.URL.EscapedPath())
	}()
	respond(w, answer, err)
}

// RefuseIf returns an Interceptor that refuses only some requests.
func RefuseIf(code int, refused func(*http.Request) bool) Interceptor {
	return func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if refused(req) {
			Refuse(code)(w, req, next)
		} else {
			next.ServeHTTP(w, req)
		}
	}
}
