// Package build makes a bundle's content from schema files and the
// schemacar.yaml that describes them, and keeps schemacar.lock beside that.
//
// Check and Build are one run, which Check ends before its first write.
package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// Options say where the IDs come from, and what is checked.
type Options struct {
	Registry string
	API      schema.API
	// Client is nil when IDs are assigned locally.
	Client    *upstream.Client
	Pull      pull.Options // its Warn is also Build's
	Register  bool         // the versions that the registry lacks; Check takes it to be set
	Supersede bool         // accept a registry that has lost or changed what is locked
	// RegistryGate fails a new version only if the registry would refuse it.
	RegistryGate bool
	// AcceptPast compares no version with another, so that an existing history can be locked as it is.
	AcceptPast bool
}

// An InputError is a manifest, a schema or a lock file that cannot be read.
type InputError struct{ error }

func (e InputError) Unwrap() error { return e.error }

type builder struct {
	Options
	*project
	api      api
	theirs   *theirs    // nil without a registry
	lacking  []*version // in the order in which to register them
	problems []Problem  // of aliases, which have no version to hold them
}

// Build checks every version, gives each its ID, and updates the lock. Nothing is
// registered or written unless all the checks pass.
func Build(ctx context.Context, m *manifest.Manifest, o Options) (content bundle.Content, err error) {
	b, err := prepare(ctx, m, o)
	if err != nil {
		return content, err
	}
	for v := range b.all {
		for _, warning := range v.warnings {
			o.Pull.Warn(warning.text())
		}
		v.warnings = nil // since a first build may have as many as it has versions
	}
	if report := b.report(); !report.Passed {
		return content, report.err()
	}
	registered, err := b.registerLacking(ctx)
	if err == nil {
		content, err = b.content(ctx)
	}
	switch {
	case err == nil:
		return content, b.lock.Save()
	case len(b.lacking) > 0:
		err = fmt.Errorf("%w\n%d of %d new versions are known to be registered, and stay so", err, registered, len(b.lacking))
	}
	return content, err
}

// Check says what Build would do, and writes nothing. An error means that it could not tell.
func Check(ctx context.Context, m *manifest.Manifest, o Options) (Report, error) {
	var warnings []Problem
	o.Register, o.Pull.Warn = true, func(message string) { warnings = append(warnings, Problem{Message: message}) }
	b, err := prepare(ctx, m, o)
	if err != nil {
		return Report{}, err
	}
	report := b.report()
	if report.Passed {
		report.Changes = b.changes()
		content, err := b.content(ctx)
		if err != nil {
			return Report{}, err
		}
		for _, warning := range release.Warnings(o.Registry, content) {
			o.Pull.Warn(warning)
		}
		if _, err := bundle.New(bundle.Header{Name: m.Name, Registry: o.Registry, Observed: time.Now()}, content); err != nil {
			return Report{}, err
		}
	}
	report.Warnings = append(report.Warnings, warnings...)
	return report, nil
}

// prepare does all that needs no write. What is wrong with a version is noted there, and is no error.
func prepare(ctx context.Context, m *manifest.Manifest, o Options) (*builder, error) {
	lock, err := manifest.ReadLock(m.LockPath())
	if err != nil {
		return nil, InputError{err}
	}
	b := &builder{Options: o, project: newProject(m, lock)}
	if err := b.checkLockedAPI(); err != nil {
		return nil, InputError{err}
	}
	b.api = apis[o.API](b)
	b.link()
	b.api.admit()
	if err := b.read(ctx); err != nil {
		return nil, err
	}
	if err := b.check(ctx); err != nil || b.failed() {
		return b, err
	}
	if b.theirs == nil {
		return b, b.api.assignIDs()
	}
	return b, b.plan(ctx)
}

// content returns the answers for the versions that have an ID by now, and what only the manifest knows of them.
func (b *builder) content(ctx context.Context) (content bundle.Content, err error) {
	if b.theirs == nil {
		content = b.api.local()
	} else if content, err = b.api.pull(ctx); err != nil {
		return content, err
	}
	for i := range content.Versions {
		v := &content.Versions[i]
		if own := b.version(v.Subject, v.Version); own != nil {
			v.State, v.Note = own.State, own.Note
		}
	}
	for i := range content.Subjects {
		record := &content.Subjects[i]
		s := b.byName[record.Name]
		if s == nil {
			continue
		}
		if active := s.version(s.Active); active != nil && active.entry.ID != "" {
			record.Active = s.Active
		}
		record.Owner, record.Producers, record.Consumers = s.Owner, s.Producers, s.Consumers
		record.Level, record.Dialect, record.AssertFormat, record.Lenient = s.Level, s.Dialect, s.AssertFormat, s.Lenient
		record.Compatibility = cmp.Or(string(s.Compatibility), record.Compatibility, string(compat.Backward))
	}
	return content, nil
}

// inParallel works on every core, and stops at an error.
func inParallel[T any](ctx context.Context, items []T, work func(context.Context, T) error) error {
	group, working := errgroup.WithContext(ctx)
	queue := make(chan T)
	for range min(runtime.GOMAXPROCS(0), len(items)) {
		group.Go(func() error {
			for item := range queue {
				if err := work(working, item); err != nil {
					return err
				}
			}
			return nil
		})
	}
	for _, item := range items {
		select {
		case queue <- item:
		case <-working.Done():
		}
	}
	close(queue)
	return cmp.Or(group.Wait(), ctx.Err())
}

func isOutage(err error) bool {
	_, outage := errors.AsType[*upstream.Outage](err)
	return outage || errors.Is(err, context.Canceled)
}
