// Package build makes a bundle's content from schema files and the
// schemacar.yaml that describes them, and keeps schemacar.lock beside that.
package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// Options say where the IDs come from, and what is checked.
type Options struct {
	Registry string
	// Client is nil when IDs are assigned locally.
	Client    *upstream.Client
	Pull      pull.Options // its Warn is also the build's
	Register  bool         // the versions that the registry lacks
	Supersede bool         // accept a registry that has lost or changed what is locked
	// RegistryGate fails a new version only if the registry would refuse it.
	RegistryGate bool
}

// An InputError is a manifest, a schema or a lock file that cannot be read.
type InputError struct{ error }

func (e InputError) Unwrap() error { return e.error }

type builder struct {
	*Manifest
	Options
	lock    *lock
	puller  *pull.Puller     // nil without a registry
	theirs  *catalog.Catalog // likewise
	ordered []*version       // each after what it refers to, and after its subject's earlier versions
}

// Build checks every version, gives each its ID, and updates the lock. Nothing is
// registered or written unless all the checks pass.
func (m *Manifest) Build(ctx context.Context, o Options) (content bundle.Content, err error) {
	b := &builder{Manifest: m, Options: o}
	if b.lock, err = readLock(m.beside(lockName)); err != nil {
		return content, InputError{err}
	}
	if o.Client != nil {
		b.puller = pull.New(o.Client, o.Pull)
		b.theirs = catalog.FromRegistry(b.puller.Client)
	}
	if err := b.resolveAll(ctx); err != nil {
		return content, err
	}
	if err := b.check(ctx); err != nil {
		return content, err
	}
	if o.Client != nil {
		content, err = b.fromRegistry(ctx)
	} else {
		content, err = b.local()
	}
	if err != nil {
		return content, err
	}
	b.annotate(&content)
	return content, b.lock.save()
}

func (b *builder) resolveAll(ctx context.Context) error {
	entered := map[*version]bool{}
	var visit func(v *version) error
	visit = func(v *version) error {
		if entered[v] {
			return nil
		}
		entered[v] = true
		if err := b.resolve(ctx, v); err != nil {
			return err
		}
		var before []*version
		if at := slices.Index(v.subject.Versions, v); at > 0 {
			before = append(before, v.subject.Versions[at-1])
		}
		for _, earlier := range append(before, v.imports...) {
			if err := visit(earlier); err != nil {
				return err
			}
		}
		b.ordered = append(b.ordered, v)
		return nil
	}
	for _, s := range b.subjects {
		for _, v := range s.Versions {
			if err := visit(v); err != nil {
				return err
			}
		}
	}
	return nil
}

// resolve gathers a version's references, and parses it.
func (b *builder) resolve(ctx context.Context, v *version) (err error) {
	if v.source, err = schema.Resolve(v.subject.name, v.definition, b.finder(ctx)); err == nil {
		v.source.File, v.source.Version = b.beside(v.File), v.Version
		for i, imported := range v.source.Imports {
			if own := b.version(imported.Subject, imported.Version); own != nil {
				v.source.Imports[i].File = b.beside(own.File)
				v.imports = append(v.imports, own)
			}
		}
		v.digest, err = v.source.Digest()
	}
	if err == nil {
		return nil
	}
	err = v.blame(err)
	if _, outage := errors.AsType[*upstream.Outage](err); outage {
		return err
	}
	return InputError{err}
}

// finder looks in the manifest, and then in the registry, for what another team owns.
func (b *builder) finder(ctx context.Context) schema.Finder {
	return func(subject string, number int) (schema.Definition, error) {
		if own := b.version(subject, number); own != nil {
			return own.definition, nil
		}
		if b.puller == nil {
			return schema.Definition{}, fmt.Errorf("it is not in %s; add it, or build with --upstream", manifestName)
		}
		found, _, err := b.puller.Client.Version(ctx, subject, number)
		return found.Definition, err
	}
}

// annotate adds what only the manifest knows.
func (b *builder) annotate(content *bundle.Content) {
	for i := range content.Versions {
		v := &content.Versions[i]
		if own := b.version(v.Subject, v.Version); own != nil {
			v.State, v.Note = bundle.State(own.State), own.Note
		}
	}
	for i := range content.Subjects {
		record := &content.Subjects[i]
		if s := b.byName[record.Name]; s != nil {
			record.Active, record.Owner, record.Producers, record.Consumers = s.Active, s.Owner, s.Producers, s.Consumers
			record.Level, record.Dialect, record.AssertFormat = s.Level, s.Dialect, s.AssertFormat
			record.Compatibility = cmp.Or(string(s.mode), record.Compatibility, string(compat.Backward))
		}
	}
}
