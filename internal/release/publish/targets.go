package publish

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/schema"
)

const (
	// heartbeat is the longest time between two releases. A sidecar counts a bundle's age against --max-stale.
	heartbeat = time.Hour
	// supersedeFor is how long later releases keep that mark, for the sidecars that have missed the first.
	supersedeFor = time.Hour
)

// A targetError is a failure to read or write where the mirror is published.
type targetError struct {
	target bundle.Target
	cause  error
}

func (e targetError) Error() string { return fmt.Sprintf("%s: %v", e.target, e.cause) }
func (e targetError) Unwrap() error { return e.cause }

// A place is a target, with what it held when it was last read.
type place struct {
	bundle.Target
	revision string
	header   bundle.Header // zero if it holds nothing
	digest   string
}

// load returns what a place holds, if that is new. What is not this mirror's is an error, so it is never overwritten.
func (p *Publisher) load(ctx context.Context, at *place) (b *bundle.Bundle, file []byte, err error) {
	revision, file, err := at.Load(ctx, at.revision)
	switch {
	case err == nil && revision == "":
		*at = place{Target: at.Target}
		return nil, nil, nil
	case err == nil && file == nil:
		return nil, nil, nil
	case err == nil && bytes.Equal(file, p.file):
		*at = place{at.Target, revision, p.last.header, p.last.digest}
		return nil, nil, nil
	case err == nil:
		b, err = bundle.Open(bytes.NewReader(file), bundle.Policy{Trust: p.Trust, Registry: p.Registry, MaxSize: p.MaxSize})
		if err == nil && b.Name != p.Name {
			err = fmt.Errorf("its name is %q, not %q; check --name", b.Name, p.Name)
		}
		if err == nil {
			err = b.CheckAPI(p.api)
		}
		if err != nil {
			err = fmt.Errorf("it holds a bundle that is not this mirror, and is left as it is: %w", err)
		}
	}
	if err != nil {
		return nil, nil, targetError{at.Target, err}
	}
	*at = place{at.Target, revision, b.Header, b.Digest}
	return b, file, nil
}

// adopt starts from the release in a place, if that is newer than ours: the one from before a restart, another
// replica's, or one that was reissued. Its pins and states stand. The IDs and keys that only we have are added to it.
func (p *Publisher) adopt(ctx context.Context, at *place) error {
	theirs, file, err := p.load(ctx, at)
	if theirs == nil || theirs.Sequence < p.last.header.Sequence {
		return err
	}
	content := theirs.Content
	if !theirs.Traits.Superseded.After(p.mirror.Traits.Superseded) {
		content.Versions = slices.Concat(content.Versions, p.lackedBy(theirs))
	}
	for _, key := range keysOf(p.mirror.Content) {
		if !slices.ContainsFunc(theirs.Snapshots, func(s bundle.Snapshot) bool { return s.URI == key.URI }) {
			content.Snapshots = append(slices.Clip(content.Snapshots), key)
		}
	}
	if err := p.hold(content); err != nil {
		at.revision = "unread"
		return fmt.Errorf("%w: %s disagrees with what this publisher has read: %w", pull.ErrRebound, at, err)
	}
	p.file, p.last = file, place{header: theirs.Header, digest: theirs.Digest}
	p.unsure, p.unpublished = slices.Concat(p.unsure, p.unpublished), nil
	for _, s := range theirs.Subjects {
		if s.Skipped && !p.Selection.Excludes(s.Name) {
			p.unsure = append(p.unsure, s.Name)
		}
	}
	clear(p.misleading)
	return nil
}

// lackedBy returns the mirror's versions that another release lacks, and has their subjects read again.
func (p *Publisher) lackedBy(theirs *bundle.Bundle) (lacked []bundle.Version) {
	set, _ := bundle.NewSet(theirs) // if it has none, it lacks nothing that could be added
	for _, v := range p.mirror.Versions {
		context, _ := schema.SplitSubject(v.Subject)
		if set == nil || slices.ContainsFunc(set.Holders(context, v.ID), func(h *bundle.Version) bool { return h.Subject == v.Subject && h.Version == v.Version }) {
			continue
		}
		if set.Version(v.Subject, v.Version) != nil {
			v.Displace()
		}
		if lacked = append(lacked, v); p.source.follows(v.Subject) {
			p.unsure = append(p.unsure, v.Subject)
		}
	}
	for _, displaced := range lacked {
		for i := 0; i < len(lacked) && displaced.Replaced && !p.isReplaced(displaced); i++ {
			lacked[i].Dangling = lacked[i].Dangling || lacked[i].RefersTo(&displaced)
		}
	}
	return lacked
}

// isReplaced reports whether the mirror has known that, and so has marked the versions that refer to it.
func (p *Publisher) isReplaced(v bundle.Version) bool {
	ours := p.mirror.Set.Version(v.Subject, v.Version)
	return ours == nil || ours.ID != v.ID
}

func keysOf(content bundle.Content) []bundle.Snapshot {
	return slices.DeleteFunc(slices.Clone(content.Snapshots), func(s bundle.Snapshot) bool { return !pull.IsKey(s) })
}

// release signs the mirror and stores it in the first place, unless that has it, and not for too long.
func (p *Publisher) release(ctx context.Context, observed time.Time) (stored bool, err error) {
	first := &p.places[0]
	age := observed.Sub(first.header.Observed)
	if first.digest == p.mirror.Digest && first.header.Sequence >= p.last.header.Sequence && age < heartbeat && age > -heartbeat {
		return false, nil
	}
	b, err := p.mirror.WithHeader(bundle.Header{
		Name: p.Name, Registry: p.Registry, Observed: observed, Sequence: max(time.Now().UnixMilli(), p.last.header.Sequence+1, first.header.Sequence+1),
		Supersede: time.Since(p.mirror.Traits.Superseded) < supersedeFor,
	})
	if err == nil {
		err = b.Sign(p.Key)
	}
	if err != nil {
		return false, err
	}
	file, err := b.Pack()
	if err != nil {
		return false, err
	}
	if err := first.Store(ctx, file, first.revision); err != nil {
		return false, targetError{first.Target, err}
	}
	p.file, p.last, p.unpublished = file, place{header: b.Header, digest: b.Digest}, nil
	p.Log.Info("published", "target", first.String(), "release", release.Identify(b).String(), "bytes", len(file))
	return true, nil
}

// copyOut gives the last release to the other places. One that fails holds up no other.
func (p *Publisher) copyOut(ctx context.Context) (failures error) {
	for i := range p.places[1:] {
		at := &p.places[i+1]
		_, _, err := p.load(ctx, at)
		if err == nil && at.header.Sequence < p.last.header.Sequence {
			if err = at.Store(ctx, p.file, at.revision); err != nil {
				err = targetError{at.Target, err}
			}
		}
		if !errors.Is(err, bundle.ErrChanged) { // another replica was quicker
			failures = errors.Join(failures, err)
		}
	}
	return failures
}
