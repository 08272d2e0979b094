package scaffold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/catalog/schemafile"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/release/build"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/schema"
)

// A survey is the schema files of a folder, as they are sorted into those to list and those to leave out.
type survey struct {
	dir, name string
	tree      *schemafile.Tree
	items     []*item
	leftOut   map[string]string // the reasons, by path
}

// A draft is a manifest that is not yet written, and what a build would say of it.
type draft struct {
	file     manifest.File
	text     string
	parsed   *manifest.Manifest
	problems []build.Problem
}

// FromFolder writes a manifest for the schema files in a folder. The build's own check decides
// which are listed, so the manifest builds as it is. If only their history fails that check, it is locked.
func FromFolder(ctx context.Context, dir, name string) (Result, error) {
	s, err := newSurvey(dir, name)
	if err != nil {
		return Result{}, err
	}
	d, err := s.try(ctx)
	for err == nil && s.learn(d.problems) {
		d, err = s.try(ctx)
	}
	var result Result
	for _, path := range slices.Sorted(maps.Keys(s.leftOut)) {
		result.LeftOut = append(result.LeftOut, s.leftOut[path])
	}
	if err != nil {
		return result, err
	}
	result.count(d.file)
	for _, p := range d.problems {
		if p.Kind != build.Incompatible {
			return result, errors.New(p.Message)
		}
		if result.Locked = true; !slices.Contains(result.Broken, p.Subject) {
			result.Broken = append(result.Broken, p.Subject)
		}
	}
	var w writer
	if err = w.create(d.parsed.Path, d.text); err == nil && result.Locked {
		_, err = build.Build(ctx, d.parsed, s.options(true))
	}
	return result, w.undoAfter(err)
}

func newSurvey(dir, name string) (*survey, error) {
	s := &survey{dir: dir, name: name, tree: schemafile.Loader{}.Tree(dir), leftOut: map[string]string{}}
	files, err := s.tree.Files()
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		if f.Err != nil {
			s.leaveOut(f.Path, f.Err.Error())
			continue
		}
		relative, err := filepath.Rel(dir, f.Path)
		if err != nil {
			return nil, err
		}
		s.items = append(s.items, newItem(f, filepath.ToSlash(relative), name))
	}
	return s, nil
}

func (s *survey) options(acceptPast bool) build.Options {
	return build.Options{Registry: release.Local + s.name, AcceptPast: acceptPast, Pull: pull.Options{Warn: func(string) {}}} // the first build gives the warnings
}

// try checks a manifest of the files that are not left out so far.
func (s *survey) try(ctx context.Context) (d draft, err error) {
	if len(s.items) == 0 {
		return d, ErrNoSchemas
	}
	d.file = manifest.File{Name: s.name}
	all := inSeries(s.items)
	for i, name := range newNamer(s.tree, s.items).names(all) {
		d.file.Subjects = append(d.file.Subjects, all[i].subject(name))
	}
	text, err := d.file.Encode()
	if err != nil {
		return d, err
	}
	d.text = string(text)
	if d.parsed, err = manifest.Parse(filepath.Join(s.dir, manifest.Name), d.text); err != nil {
		return d, err
	}
	report, err := build.Check(ctx, d.parsed, s.options(false))
	d.problems = report.Problems
	return d, err
}

// learn leaves out each invalid file, unless another dialect may read it. It reports whether there was any.
func (s *survey) learn(problems []build.Problem) (changed bool) {
	reasons := map[string][]string{}
	for _, p := range problems {
		if p.Kind == build.Invalid {
			reasons[p.File] = append(reasons[p.File], withoutVersion(p))
		}
	}
	// Its importers fail with a file, so nothing is left out until the dialects are settled.
	for _, it := range s.items {
		if reasons[s.pathOf(it)] != nil && it.Type == schema.JSON && it.dialect == "" {
			it.dialect = s.dialectOf(it)
			changed = changed || it.dialect != ""
		}
	}
	if changed {
		return true
	}
	s.items = slices.DeleteFunc(s.items, func(it *item) bool {
		path := s.pathOf(it)
		if reasons[path] != nil {
			s.leaveOut(path, strings.Join(reasons[path], "; "))
			changed = true
		}
		return reasons[path] != nil
	})
	return changed
}

func (s *survey) pathOf(it *item) string { return filepath.Join(s.dir, it.name) }

// withoutVersion returns a problem's message for a file that will be no version of any subject.
func withoutVersion(p build.Problem) string {
	rest, found := strings.CutPrefix(p.Message, fmt.Sprintf("version %d of subject %q", p.Version, p.Subject))
	if found && strings.HasPrefix(rest, " ") {
		return "it" + rest
	}
	return strings.TrimPrefix(rest, ": ")
}

func (s *survey) leaveOut(path, reason string) {
	if !strings.HasPrefix(reason, path) {
		reason = path + ": " + reason
	}
	s.leftOut[path] = reason
}

// dialectOf returns the first draft under which a JSON Schema can be read, or nothing.
func (s *survey) dialectOf(it *item) string {
	source, err := s.tree.Source(it.File)
	if err != nil {
		return ""
	}
	for _, dialect := range []string{"", "2020-12", "2019-09", "draft-04"} { // an older draft ignores the keywords of a newer
		if _, err := compat.Check(source, nil, compat.Options{Dialect: dialect}); err == nil {
			return cmp.Or(dialect, defaultDialect)
		}
	}
	return ""
}
