// Package pull reads a bundle's content from a registry: the versions asked for,
// and all else that a client asks for on its way to them. It also compares a
// release with the registry.
package pull

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/release/pull/bulk"
	"github.com/schemacar/schemacar/internal/upstream"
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
	reader  *bulk.Reader     // replaced only while no task runs
	options Options
	base    base
	exclude []string // globs
	listed  []string // the subjects that a glob matched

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
	numbers   map[string][]int           // all that each subject has, deleted or not
	bare      map[catalog.Ref]string     // the subject that the registry gives for a bare name and a number
	bareIDs   map[catalog.Ref]bool       // as in bundle.Version, where it was asked
	keyLists  []keyList                  // those that were read
	found     []string                   // the subjects that a topic or an application has led to, if those are left to the caller
	snapshots map[string]bundle.Snapshot // with no status where the registry gave none
	traits    bundle.Traits
}

type task func(context.Context) error

// New returns a Puller with nothing queued.
func New(client *upstream.Client, options Options) *Puller {
	return newPuller(registry.New(Paced(client, options.Rate)), options, bundle.Traits{Cluster: client.Cluster()})
}

func newPuller(client *registry.Client, options Options, traits bundle.Traits) *Puller {
	nothing, _ := bundle.NewSet()
	return &Puller{
		Client: client, reader: bulk.OneByOne(client), options: options, traits: traits, base: base{Set: nothing},
		queued: map[string]bool{}, subjects: map[string]bundle.Subject{}, versions: map[catalog.Ref]bundle.Version{},
		holders: map[sharedID]holders{}, numbers: map[string][]int{}, bare: map[catalog.Ref]string{},
		bareIDs: map[catalog.Ref]bool{}, snapshots: map[string]bundle.Snapshot{},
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
	defer func() { p.reader = bulk.OneByOne(p.Client) }() // what it has listed is large, and grows old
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
