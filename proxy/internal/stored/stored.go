// Package stored keeps the registry's answers in the cache, in the cache folder's format.
package stored

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/schemacar/schemacar/cache"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
)

// A Codec turns one API's answers into text and back.
type Codec interface {
	Key(query.Query) string
	Encode(query.Answer) (status int, body string)
	// Decode reads an answer to a question, which with derived was given to another.
	Decode(q query.Query, status int, body string, derived bool) query.Answer
}

// Answers is a resolve.Store.
type Answers struct {
	Cache *cache.Cache
	Codec Codec
	// Registry goes into every key, since IDs mean something in one registry only.
	Registry string
	// OnDisk hears of each read from the folder. Another sidecar may have written it,
	// and then what that one has learned is needed too, or we would answer from both sides of a change.
	OnDisk func()
}

// A head is the first line of an entry. The answer's body follows it.
type head struct {
	query.Place
	Observed int64 `json:"observed"` // when it was asked for, in Unix nanoseconds
	Status   int   `json:"status"`
	Live     bool  `json:"live,omitempty"`
	Derived  bool  `json:"derived,omitempty"`
}

// Body returns the answer's body in a value of the cache.
func Body(value string) string {
	_, body, _ := strings.Cut(value, "\n")
	return body
}

func (s *Answers) key(name string) string { return s.Registry + "\n" + name }

func (s *Answers) read(key string) (value string, source query.Source) {
	value, onDisk, _ := s.Cache.Get(key)
	if !onDisk {
		return value, query.FromMemory
	}
	s.OnDisk()
	return value, query.FromDisk
}

func (s *Answers) decode(q query.Query, value string) (a query.Answer, ok bool) {
	var h head
	line, body, ok := strings.Cut(value, "\n")
	if !ok || json.Unmarshal([]byte(line), &h) != nil {
		return a, false
	}
	a = s.Codec.Decode(q, h.Status, body, h.Derived)
	a.Place, a.Live, a.At, a.Observed = h.Place, h.Live, h.Observed, time.Unix(0, h.Observed)
	if h.Derived {
		a.Keeping = query.Derived
	}
	return a, true
}

// Load returns what is kept for a question.
func (s *Answers) Load(q query.Query) (query.Answer, bool) {
	key := s.key(s.Codec.Key(q))
	if q.Caller != nil && !q.Caller.MayRead(int(s.Cache.MustRead(key))) {
		return query.Answer{}, false
	}
	value, source := s.read(key)
	a, ok := s.decode(q, value)
	if ok {
		a.Source, a.Mark = source, s.Cache.Mark(key)
	}
	return a, ok
}

// Save replaces what is kept for a question, unless keep prefers that.
func (s *Answers) Save(q query.Query, a query.Answer, keep func(old query.Answer) bool) {
	s.Cache.Update(s.key(s.Codec.Key(q)), func(value string) string {
		if old, ok := s.decode(q, value); ok && keep(old) {
			return value
		}
		status, body := s.Codec.Encode(a)
		line, _ := json.Marshal(head{a.Place, a.At, status, a.Live, a.Keeping == query.Derived})
		return string(line) + "\n" + body
	})
}

// Subject returns a zero one if there is none.
func (s *Answers) Subject(name string) (known resolve.Subject) {
	if value, _ := s.read(s.key("index " + name)); value != "" {
		_ = json.Unmarshal([]byte(value), &known) // the cache has checked its sum
	}
	return known
}

// UpdateSubject changes what is known of a subject.
func (s *Answers) UpdateSubject(name string, change func(*resolve.Subject)) {
	s.Cache.Update(s.key("index "+name), func(value string) string {
		var known resolve.Subject
		_ = json.Unmarshal([]byte(value), &known) // no value is a zero one
		change(&known)
		if known.Created == 0 {
			return value
		}
		encoded, _ := json.Marshal(known)
		return string(encoded)
	})
}

// None is the resolve.Store of a sidecar with no upstream, whose bundles are the whole registry.
type None struct{}

// Load finds nothing.
func (None) Load(query.Query) (a query.Answer, ok bool) { return a, false }

// Save keeps nothing.
func (None) Save(query.Query, query.Answer, func(query.Answer) bool) {}

// Subject knows nothing.
func (None) Subject(string) (known resolve.Subject) { return known }

// UpdateSubject keeps nothing.
func (None) UpdateSubject(string, func(*resolve.Subject)) {}
