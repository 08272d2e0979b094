package bulk

import (
	"bytes"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/schema"
)

// samples is how many calls of a shape must get the answer that was worked out, before the rest are spared.
const samples = 3

type (
	// A question asks the registry.
	question func() (registry.Reply, error)
	// A guess works an answer out. It may take after the registry's first answer of the same shape.
	guess func(first registry.Reply) registry.Reply
)

func always(reply registry.Reply) guess { return func(registry.Reply) registry.Reply { return reply } }

// proofs know for which shapes of call the guesses have been right.
type proofs struct{ byShape memo[string, *proof] }

type proof struct {
	mu     sync.Mutex // held through a sample, so that no guess is used while one could still fail
	first  registry.Reply
	agreed int
	failed bool
}

// spare returns the guess if those of its shape are proven, and otherwise asks.
func (all *proofs) spare(shape string, guess guess, ask question) (registry.Reply, error) {
	p, _ := all.byShape.get(shape, func() (*proof, error) { return &proof{}, nil })
	p.mu.Lock()
	if p.failed || p.agreed == samples { // and then it never changes
		p.mu.Unlock()
		if p.failed {
			return ask()
		}
		return guess(p.first), nil
	}
	defer p.mu.Unlock()
	reply, err := ask()
	if p.agreed == 0 {
		p.first = reply
	}
	p.agreed++
	p.failed = err != nil || !same(reply, guess(p.first))
	return reply, err
}

// same allows only for the space between tokens, which a bundle does not keep.
func same(a, b registry.Reply) bool {
	return a.Status == b.Status && (bytes.Equal(a.Body, b.Body) || gjson.GetBytes(a.Body, "@ugly").Raw == gjson.GetBytes(b.Body, "@ugly").Raw)
}

// shapeOf tells versions apart by all that a registry may treat differently: the context, the language, and the names of the members at every depth.
func shapeOf(ref catalog.Ref, byNumber registry.Reply) string {
	parsed := gjson.ParseBytes(byNumber.Body)
	return schema.Beside(ref.Subject, "") + parsed.Get("schemaType").Str + outline(parsed)
}

func outline(value gjson.Result) string {
	switch {
	case value.IsArray() && value.Get("0").Exists():
		return "[" + outline(value.Get("0")) + "]"
	case !value.IsObject():
		return value.Type.String()
	}
	var members []string
	for name, member := range value.ForEach {
		members = append(members, name.Raw+outline(member))
	}
	return "{" + strings.Join(members, ",") + "}"
}

// A memo computes each value once. Its zero value is empty.
type memo[K comparable, V any] struct {
	mu    sync.Mutex
	known map[K]func() (V, error)
}

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	m.mu.Lock()
	if m.known == nil {
		m.known = map[K]func() (V, error){}
	}
	value := m.known[key]
	if value == nil {
		value = sync.OnceValues(compute)
		m.known[key] = value
	}
	m.mu.Unlock()
	return value()
}
