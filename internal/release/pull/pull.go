// Package pull reads a bundle's content from a registry: the versions asked for,
// and all else that a client asks for on its way to them. It also compares a
// release with the registry.
package pull

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/syntax/protofile"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

const concurrency = 8

// Options say how a Puller behaves. The functions are called one at a time.
type Options struct {
	// Rate is the most calls in a second. Zero adapts it, as pacer describes.
	Rate     float64
	Warn     func(message string)
	Progress func(done, total int) // may be nil; total grows as references are found
	// AllowSensitive bundles metadata that is marked sensitive, which otherwise fails the pull.
	AllowSensitive bool
}

// A Puller gathers content. Its methods that return nothing only queue work, and
// Content does it. Any failure fails the whole, so no bundle is ever partial.
type Puller struct {
	Client  *registry.Client // keeps to the rate
	options Options
	listed  []string // the subjects that a glob matched; one task writes it

	listAliases sync.Once
	allAliases  []string
	aliasesErr  error

	mu        sync.Mutex
	queued    map[string]bool
	queue     []task
	done      int
	subjects  map[string]bundle.Subject
	versions  map[catalog.Ref]bundle.Version
	holders   map[sharedID]holders
	bare      map[catalog.Ref]bool // as in bundle.Version
	snapshots map[string]bundle.Snapshot
	traits    bundle.Traits
}

type task func(context.Context) error

// New returns a Puller with nothing queued.
func New(client *upstream.Client, options Options) *Puller {
	return &Puller{
		Client: registry.New(newPacer(client, options.Rate)), options: options,
		queued: map[string]bool{}, subjects: map[string]bundle.Subject{}, versions: map[catalog.Ref]bundle.Version{},
		holders: map[sharedID]holders{}, bare: map[catalog.Ref]bool{}, snapshots: map[string]bundle.Snapshot{},
		traits: bundle.Traits{Cluster: client.Cluster()},
	}
}

// enqueue queues a task, once for each description, which also begins its error.
func (p *Puller) enqueue(what string, run task) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.queued[what] {
		return
	}
	p.queued[what] = true
	p.queue = append(p.queue, func(ctx context.Context) error {
		if err := run(ctx); err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.done++; p.options.Progress != nil {
			p.options.Progress(p.done, len(p.queued))
		}
		return nil
	})
}

// drain runs the queue, and what that queues, until nothing is left.
func (p *Puller) drain(ctx context.Context) error {
	for len(p.queue) > 0 {
		round := p.queue
		p.queue = nil
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(concurrency)
		for _, run := range round {
			group.Go(func() error { return run(ctx) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (p *Puller) warn(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.options.Warn(fmt.Sprintf(format, args...))
}

// maySee refuses answers that whoever gets the bundle should not see.
func (p *Puller) maySee(answers ...string) error {
	if !p.options.AllowSensitive && slices.ContainsFunc(answers, registryjson.Sensitive) {
		return errors.New("its metadata is marked sensitive, and whoever can read a bundle would see it; to bundle it anyway, add --allow-sensitive")
	}
	return nil
}

// Content does the queued work and returns all that was gathered.
func (p *Puller) Content(ctx context.Context) (bundle.Content, error) {
	p.enqueue("the registry's settings", p.pullSettings)
	if err := p.drain(ctx); err != nil {
		return bundle.Content{}, err
	}
	read := slices.SortedFunc(maps.Values(p.versions), func(a, b bundle.Version) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), a.Version-b.Version)
	})
	traits, err := p.findTraits(ctx, read)
	if err != nil {
		return bundle.Content{}, fmt.Errorf("the registry's traits: %w", err)
	}
	content := bundle.Content{Snapshots: slices.Collect(maps.Values(p.snapshots)), Traits: traits}
	for _, v := range p.withHolders(read) {
		v.Bare = p.bare[catalog.Ref{Subject: v.Subject, Version: v.Version}]
		subject := p.subjects[v.Subject]
		if subject.Name = v.Subject; !v.Deleted && v.Version > subject.Latest {
			subject.Latest = 0 // it was registered during the pull
		}
		p.subjects[v.Subject] = subject
		content.Versions = append(content.Versions, v)
	}
	for _, subject := range slices.SortedFunc(maps.Values(p.subjects), func(a, b bundle.Subject) int { return cmp.Compare(a.Name, b.Name) }) {
		if v, bundled := p.versions[catalog.Ref{Subject: subject.Name, Version: subject.Latest}]; !bundled || v.Deleted {
			subject.Latest = 0
		}
		content.Subjects = append(content.Subjects, subject)
	}
	return content, Serialize(content, p.options.Warn)
}

// Serialize derives the descriptor of each Protobuf version that has none, so
// that no sidecar has to compile one.
func Serialize(content bundle.Content, warn func(string)) error {
	set, err := bundle.NewSet(&bundle.Bundle{Content: content})
	if err != nil {
		return err
	}
	for i := range content.Versions {
		v := &content.Versions[i]
		decoded, err := v.Decode()
		if err != nil {
			return err
		}
		if decoded.Type != schema.Protobuf || v.Serialized != "" {
			continue
		}
		source, err := schema.Resolve(v.Subject, decoded.Definition, set.Find)
		if err == nil {
			source.Text, err = source.Format("serialized")
		}
		if err != nil || !protofile.IsDescriptor(source.Text) {
			warn(fmt.Sprintf("subject %q, version %d is bundled as text only, which Python and JS clients cannot use: %v", v.Subject, v.Version, err))
			continue
		}
		v.Serialized = registryjson.Quote(source.Text)
	}
	return nil
}
