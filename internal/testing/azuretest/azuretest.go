// Package azuretest is a model of Azure Event Hubs' schema registry for tests. It follows
// Azure's published API definition and the recorded tests of its SDKs, and shares no logic with the sidecar.
//
// Where those are silent it chooses: names are case-sensitive, JSON schemas lose their
// whitespace as Avro's do, and registering an older version's text returns that version.
// It checks no compatibility.
package azuretest

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/servertest"
)

// A Format is a schema's Content-Type.
type Format string

// The formats.
const (
	Avro     Format = "application/json; serialization=Avro"
	JSON     Format = "application/json; serialization=Json"
	Custom   Format = "text/plain; charset=utf-8"
	Protobuf Format = "text/vnd.ms.protobuf"
)

// A Version is one registered schema.
type Version struct {
	ID      string
	Subject string // GROUP/NAME
	Version int
	Format  Format
	Text    string // as the registry gives it back
}

// Options say how the model is reached.
type Options struct {
	TLS *tls.Config // nil for plain HTTP
	// Accepts judges each request's bearer token. With nil, none is needed.
	Accepts  func(token string) bool
	PageSize int // of lists; 0 is 100
}

// A Server is the model, listening on loopback until its test ends. It is safe for concurrent use.
type Server struct {
	*servertest.Listener
	servertest.Front

	t       testing.TB
	options Options

	mu       sync.Mutex
	groups   map[string]Format
	versions []Version // in the order of their registration
}

// Start returns a running registry with no group.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	s := &Server{t: t, options: options, groups: map[string]Format{}}
	s.Listener = servertest.Listen(t, options.TLS, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { s.Pass(w, req, s.serve) }))
	return s
}

// AddGroup makes a group, which no route does.
func (s *Server) AddGroup(name string, format Format) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.groups[name] == "" {
		s.groups[name] = format
	}
}

// Register does what a client's registration does, and makes the group if there is none.
func (s *Server) Register(subject string, format Format, text string) Version {
	s.t.Helper()
	group, _, _ := strings.Cut(subject, "/")
	s.AddGroup(group, format)
	s.mu.Lock()
	defer s.mu.Unlock()
	v, refused := s.register(subject, format, text)
	if refused != nil {
		s.t.Fatalf("azuretest: %s", refused.message)
	}
	return v
}

// Delete removes a schema with all its versions, as the portal does. Its numbers start again at 1.
func (s *Server) Delete(subject string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.versions = slices.DeleteFunc(s.versions, func(v Version) bool { return v.Subject == subject })
}

// Reset makes it a rebuilt namespace, with no group.
func (s *Server) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.groups, s.versions = map[string]Format{}, nil
}

func (s *Server) find(is func(Version) bool, format string, args ...any) (Version, *refusal) {
	if i := slices.IndexFunc(s.versions, is); i >= 0 {
		return s.versions[i], nil
	}
	return Version{}, notFound(format, args...)
}

func (s *Server) numbers(subject string) (numbers []int) {
	for _, v := range s.versions {
		if v.Subject == subject {
			numbers = append(numbers, v.Version)
		}
	}
	return numbers
}

func (s *Server) lookup(subject string, format Format, text string) (Version, *refusal) {
	text, refused := normalize(format, text)
	if refused != nil {
		return Version{}, refused
	}
	return s.find(func(v Version) bool { return v.Subject == subject && v.Format == format && v.Text == text }, "Schema %s", subject)
}

func (s *Server) register(subject string, format Format, text string) (Version, *refusal) {
	group, _, _ := strings.Cut(subject, "/")
	if s.groups[group] == "" {
		return Version{}, notFound("Schema group %s", group)
	}
	if s.groups[group] != format {
		return Version{}, &refusal{http.StatusUnsupportedMediaType, "InvalidSchemaType", "The group " + group + " is for another type of schema."}
	}
	v, refused := s.lookup(subject, format, text)
	if refused == nil || refused.status != http.StatusNotFound {
		return v, refused
	}
	var id [16]byte
	_, _ = rand.Read(id[:])
	v = Version{ID: hex.EncodeToString(id[:]), Subject: subject, Version: len(s.numbers(subject)) + 1, Format: format}
	v.Text, _ = normalize(format, text)
	s.versions = append(s.versions, v)
	return v, nil
}

func normalize(format Format, text string) (string, *refusal) {
	if text == "" {
		return "", invalid("The body is empty.")
	}
	if format != Avro && format != JSON {
		return text, nil
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(text)); err != nil {
		return "", invalid("The schema is not JSON.")
	}
	return compact.String(), nil
}
