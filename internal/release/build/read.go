package build

import (
	"context"
	"slices"

	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/schema"
)

// read parses every version. Importers come first, since reading one reads all below it.
func (b *builder) read(ctx context.Context) error {
	rows := b.byHeight()
	for _, v := range slices.Concat(rows...) {
		if v.locked && v.text != v.asWritten && !v.failed() {
			b.spellAsLocked(ctx, v)
		}
	}
	for _, row := range slices.Backward(rows) {
		if err := inParallel(ctx, row, b.readFromTop); err != nil {
			return err
		}
	}
	b.blameImports(rows)
	return nil
}

// spellAsLocked keeps a $ref to the file's own name in a version that was released with it.
func (b *builder) spellAsLocked(ctx context.Context, v *version) {
	entry, _ := b.lock.Find(v.subject.Name, v.number())
	source, _ := b.source(ctx, v) // what fails here fails again when it is read
	source.Text = v.asWritten
	if digest, _ := source.Digest(); digest == entry.Digest {
		v.text = v.asWritten
	}
}

// blameImports has a version that fails through an import say only that.
func (p *project) blameImports(rows [][]*version) {
	for _, row := range rows {
		for _, v := range row {
			for _, imported := range v.imports {
				if imported.invalid() && v.claimed.Load() {
					v.problems = nil
					v.failWith(imported)
					break
				}
			}
		}
	}
}

func (b *builder) readFromTop(ctx context.Context, v *version) error {
	if v.failed() || !v.claimed.CompareAndSwap(false, true) {
		return nil
	}
	var reading *schema.Reading
	source, err := b.source(ctx, v)
	if err == nil && b.hasOneOfEach(v, source) {
		reading, err = source.Read()
	}
	switch {
	case isOutage(err):
		return v.blame(err)
	case err != nil && v.locked:
		v.fail(Invalid, "%v: %v; it is locked, so it has the references that %s gives it, and a change needs a new version", v, err, manifest.LockName)
	case err != nil:
		v.fail(Invalid, "%v: %v", v, err)
	case reading != nil:
		b.record(v, reading)
		b.readImports(ctx, source, reading)
	}
	return nil
}

func (b *builder) readImports(ctx context.Context, top schema.Source, reading *schema.Reading) {
	for _, imported := range top.Imports {
		v := b.target(imported.Subject, imported.Version)
		if v == nil || !v.complete || v.claimed.Load() {
			continue
		}
		source, err := b.source(ctx, v)
		if own := reading.Import(imported.Name, source); err == nil && own != nil && v.claimed.CompareAndSwap(false, true) {
			b.record(v, own)
		}
	}
}

func (b *builder) record(v *version, reading *schema.Reading) {
	v.entry = manifest.EntryOf(v.definition(), reading)
	descriptor, err := reading.Descriptor()
	if err != nil {
		v.fail(Invalid, "%v: %v", v, err)
	} else if descriptor != "" {
		v.descriptor = registryjson.Quote(descriptor)
	}
}

// hasOneOfEach refuses found references that lead to two versions of one import. A parser would silently take the first.
func (b *builder) hasOneOfEach(v *version, source schema.Source) bool {
	if !v.found {
		return true
	}
	first := map[[2]string]schema.Source{}
	for _, imported := range source.Imports {
		key := [2]string{imported.Name, imported.Subject}
		if other, ok := first[key]; ok && other.Text != imported.Text {
			v.fail(Invalid, "%v needs %q as both version %d and version %d of subject %q, since one of its imports keeps the version that it was released with; add a new version of that import, which may be the same file",
				v, imported.Name, other.Version, imported.Version, imported.Subject)
			return false
		}
		first[key] = imported
	}
	return true
}
