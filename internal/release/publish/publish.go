// Package publish keeps a signed mirror of a registry current. Each round starts from what was
// last published, finds the subjects that differ, reads those, and publishes if anything did.
package publish

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/schema"
)

// Config says what is mirrored, and where to.
type Config struct {
	Name, Registry string
	Selection      pull.Selection
	Targets        []bundle.Target // the first holds the mirror, and the others copies
	Key            crypto.Signer
	Trust          bundle.Trust  // for what the targets hold
	MaxSize        int64         // as in bundle.Policy
	Sweep          time.Duration // how often every subject is read again
	Log            *slog.Logger
}

// A Publisher keeps one mirror. It is not safe for concurrent use.
type Publisher struct {
	Config
	api    schema.API
	source source
	places []place

	mirror *release.Release // as far as we know the registry; unsigned
	last   place            // the newest release that we have made or seen
	file   []byte           // and its bytes

	census      *pull.Census // of the last survey, or nil
	hasSettings bool
	unsure      []string          // subjects to read in the next round
	unpublished []string          // subjects in which the sweep may have found a change
	skipped     map[string]bool   // subjects that this process has failed to read, whether or not the mirror has them
	misleading  map[string]string // the signs that turned out to mean no change
	sweeping    sweep
}

// A source is the registry, as far as following it depends on its API.
type source interface {
	// Refresh is that of a pull.Puller.
	Refresh(context.Context, *release.Release, pull.Selection, pull.Change) (content bundle.Content, found []string, err error)
	// update finds the subjects that have changed, and has the Publisher read them.
	update(context.Context) error
	// check fails if the registry does not answer, or has lost what the mirror has.
	check(context.Context) error
	// follows reports whether the mirror keeps a subject current as a whole.
	follows(subject string) bool
}

func newPublisher(api schema.API, config Config) *Publisher {
	p := &Publisher{Config: config, api: api, skipped: map[string]bool{}, misleading: map[string]string{}}
	for _, target := range config.Targets {
		p.places = append(p.places, place{Target: target})
	}
	return p
}

// A Reason is why a round failed. Its text is the value of the reason label.
type Reason string

// The reasons.
const (
	Unavailable Reason = "unavailable"
	DataLost    Reason = "data_lost"
	Drift       Reason = "drift"
	AtTarget    Reason = "target"
)

func reasonOf(err error) Reason {
	switch _, atTarget := errors.AsType[targetError](err); {
	case errors.Is(err, registry.ErrLost):
		return DataLost
	case errors.Is(err, pull.ErrRebound):
		return Drift
	case atTarget:
		return AtTarget
	}
	return Unavailable
}

// Once does one round, and the whole sweep if that is due. It fails, after it has published the rest, if a subject was skipped.
func (p *Publisher) Once(ctx context.Context) (last bundle.Header, published bool, err error) {
	published, err = p.round(ctx, 1)
	return p.last.header, published, cmp.Or(err, p.incomplete())
}

func (p *Publisher) incomplete() error {
	if len(p.skipped) == 0 {
		return nil
	}
	return fmt.Errorf("the mirror lacks the present state of %q", slices.Sorted(maps.Keys(p.skipped)))
}

// Supersede gives up the IDs that were published, and publishes the registry as it is now. The pins, states and keys stay.
func (p *Publisher) Supersede(ctx context.Context) (bundle.Header, error) {
	if err := p.adoptAny(ctx); err != nil {
		return bundle.Header{}, err
	}
	began, before := time.Now(), p.mirror
	if err := p.hold(bundle.Content{Snapshots: keysOf(before.Content), Traits: bundle.Traits{Superseded: began.UTC()}}); err != nil {
		return bundle.Header{}, err
	}
	if err := p.read(ctx, 0); err != nil {
		return bundle.Header{}, err
	}
	if err := p.keepSteering(before); err != nil {
		return bundle.Header{}, fmt.Errorf("the pins and states cannot be kept, so lift them with `schemacar bundle reissue`: %w", err)
	}
	if _, err := p.release(ctx, began); err != nil {
		return bundle.Header{}, err
	}
	return p.last.header, cmp.Or(p.copyOut(ctx), p.incomplete())
}

// keepSteering gives the mirror the pins and states of one from another registry, where a number may mean another schema.
func (p *Publisher) keepSteering(before *release.Release) error {
	kept := release.Keep(before.Content, p.mirror.Content)
	for _, ref := range slices.Concat(kept.Activate, kept.Candidate, kept.Retire) {
		if now := p.mirror.Set.Version(ref.Subject, ref.Version); now != nil && !now.SameSchema(before.Set.Version(ref.Subject, ref.Version)) {
			return fmt.Errorf("version %d of subject %q is now another schema", ref.Version, ref.Subject)
		}
	}
	content, err := kept.Apply(p.mirror.Content)
	if err != nil {
		return err
	}
	return p.hold(content)
}

// round starts again whenever someone else has published meanwhile, so that their pins and states are never overwritten.
func (p *Publisher) round(ctx context.Context, sweepShare float64) (published bool, err error) {
	const attempts = 5
	for range attempts {
		began := time.Now()
		if err = p.adoptAny(ctx); err != nil {
			return false, err
		}
		if err = p.read(ctx, sweepShare); err != nil {
			return false, err
		}
		if published, err = p.release(ctx, began); !errors.Is(err, bundle.ErrChanged) {
			break
		}
	}
	if err != nil {
		return false, err
	}
	return published, p.copyOut(ctx)
}

// adoptAny looks at the copies too at the start, since the first place may have lost the mirror, or been put back from a backup.
// One that cannot be read is passed over, unless that would begin the mirror anew.
func (p *Publisher) adoptAny(ctx context.Context) (unread error) {
	starts := p.file == nil
	if err := p.adopt(ctx, &p.places[0]); err != nil || !starts {
		return err
	}
	for i := range p.places[1:] {
		unread = errors.Join(unread, p.adopt(ctx, &p.places[i+1]))
	}
	if p.file != nil {
		return nil
	}
	return unread
}

// read brings the mirror up to date with the registry.
func (p *Publisher) read(ctx context.Context, sweepShare float64) error {
	first := len(p.mirror.Versions) == 0
	if err := p.source.update(ctx); err != nil {
		return err
	}
	if first {
		p.hasSettings = len(p.mirror.Versions) > 0
		if err := p.markSwept(); err != nil {
			return err
		}
	}
	if p.file == nil || first {
		return p.Selection.Check(p.mirror.Content)
	}
	return p.sweep(ctx, sweepShare)
}
