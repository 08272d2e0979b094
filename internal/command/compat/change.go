// Package compat is the compat command: it gathers a candidate and its older
// versions from files, Git or a catalog, judges the change, and reports.
package compat

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/catalog/schemafile"
	"github.com/schemacar/schemacar/schema"
)

// A Change is a candidate and the versions before it.
type Change struct {
	Candidate schema.Source
	Older     []schema.Source // oldest first
	Options   compat.Options
	Notes     []string // what the report must say of how these were chosen

	path   string
	loader schemafile.Loader
	listed bool // in a manifest
}

// Open reads the candidate. The Add methods then give it older versions.
func Open(path string, loader schemafile.Loader, o compat.Options) (*Change, error) {
	candidate, err := loader.Load(path)
	return &Change{Candidate: candidate, Options: o, path: path, loader: loader}, err
}

// AddFiles adds files with their own references. With none, a file that cannot
// stand alone gets the candidate's. The files share the import paths, so each,
// the candidate too, looks first in those that are nearest to it.
func (c *Change) AddFiles(paths []string, refs []schemafile.Ref) (err error) {
	if len(paths) > 0 && len(c.loader.ImportPaths) > 1 {
		if c.Candidate, err = c.loader.Nearest(c.path).Load(c.path); err != nil {
			return err
		}
	}
	for _, path := range paths {
		loader := c.olderLoader(path).Nearest(path)
		loader.Refs = refs
		old, err := loader.Load(path)
		if len(refs) == 0 && len(c.loader.Refs) > 0 && (err != nil || !c.parses(old)) {
			old, err = c.olderLoader(path).Nearest(path).Load(path)
			c.note("%s was read with the files of --ref; if they have changed too, give the old ones with --old-ref", path)
		}
		if err != nil {
			return err
		}
		loader.Refs = slices.Concat(refs, c.loader.Refs)
		if err := loader.Apart(c.Candidate, old); err != nil {
			return err
		}
		c.Older = append(c.Older, old)
	}
	return nil
}

func (c *Change) parses(source schema.Source) bool {
	_, err := compat.Check(source, nil, c.Options)
	return err == nil
}

func (c *Change) olderLoader(path string) schemafile.Loader {
	loader := c.loader
	if schemafile.TypeOf(path) == "" {
		loader.Type = c.Candidate.Type
	}
	return loader
}

// AddCommit adds files as a Git commit has them, with their references, which
// are the candidate's if none are given. With no paths it adds the candidate's
// own file, if the commit has it.
func (c *Change) AddCommit(ctx context.Context, ref string, paths []string, refs []schemafile.Ref) error {
	commit, err := schemafile.OpenCommit(ctx, filepath.Dir(c.path), ref)
	if err != nil {
		return err
	}
	defer commit.Close()
	own := len(paths) == 0
	if own {
		paths = []string{c.path}
	}
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil && filepath.Clean(path) != filepath.Clean(c.path) && commit.Has(c.path) {
			return fmt.Errorf("with --against, OLD is the path that a moved file had, but %s is still there and %s has %s already: check one file in each call", path, ref, c.path)
		}
		loader := c.olderLoader(path)
		loader.Commit = commit
		if len(refs) > 0 {
			loader.Refs = refs
		}
		old, err := loader.Load(path)
		if own && errors.Is(err, fs.ErrNotExist) {
			c.note("%s has no %s; if the file was moved, give its old path as OLD", ref, path)
			continue
		} else if err != nil {
			return err
		}
		c.Older = append(c.Older, old)
	}
	return nil
}

// ErrNoMode refuses to guess: a check in the wrong direction would pass what the registry refuses.
var ErrNoMode = errors.New("this registry's API does not tell a group's compatibility, so give it with --mode")

// AddSubject adds a subject's live versions, and takes from it each option that is not set.
func (c *Change) AddSubject(ctx context.Context, versions *catalog.Catalog, subject string) error {
	entries, err := versions.Versions(ctx, subject)
	if catalog.IsNotFound(err) {
		c.note("subject %q has no version; check its name if it is not new", subject)
	} else if err != nil {
		return err
	}
	for _, entry := range entries {
		c.Older = append(c.Older, entry.Source)
	}
	settings, err := versions.Settings(ctx, subject)
	if _, refused := errors.AsType[*schema.Error](err); refused && c.Options.Mode != "" {
		c.note("only the flags count: %v", err)
	} else if refused {
		return fmt.Errorf("%w; give --mode to do without it", err)
	} else if err != nil {
		return err
	}
	c.Options = settings.Fill(c.Options)
	if versions.API() == schema.Confluent {
		return nil
	}
	if c.Options.Mode == "" {
		return ErrNoMode
	}
	c.note("this registry's own rules are not published, so its verdict is predicted by Confluent's rules")
	return nil
}

func (c *Change) note(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}
