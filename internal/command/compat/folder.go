package compat

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog/schemafile"
	"github.com/schemacar/schemacar/internal/text/glob"
	"github.com/schemacar/schemacar/schema"
)

// A Folder is a check of all the schemas below a folder against Git commits.
type Folder struct {
	Dir         string
	Against     []string // oldest first
	Exclude     []string // globs for paths from Dir
	ImportPaths []string
	Options     compat.Options // which win over those of the folder's manifest
	Gate        Gate
}

// A snapshot is the folder as it is on disk, or as it was in a commit.
type snapshot struct {
	tree    *schemafile.Tree
	project *project
	files   map[string]*schemafile.File // by their path from the folder
	wasAt   map[string]string           // in a commit: the path that each renamed file had there
}

// Judge checks each schema that changed, itself or through an import. A schema that
// cannot be read is in the report. An error means that no check could be made.
func (f Folder) Judge(ctx context.Context) (Summary, error) {
	if _, err := compat.Check(schema.Source{Type: schema.JSON, Text: "{}"}, nil, f.Options); err != nil { // only an option can be wrong
		return Summary{}, err
	}
	project, err := openProject(f.Dir, f.excludes)
	if err != nil {
		return Summary{}, err
	}
	now, err := f.open(project, nil)
	if err != nil {
		return Summary{}, err
	}
	var past []*snapshot
	var commits []*schemafile.Commit
	for _, ref := range f.Against {
		commit, err := schemafile.OpenCommit(ctx, f.Dir, ref)
		if err != nil {
			return Summary{}, err
		}
		defer commit.Close()
		then, err := f.open(project.at(commit), commit)
		if err != nil {
			return Summary{}, err
		}
		past, commits = append(past, then), append(commits, commit)
	}
	for _, then := range past {
		// An edit can make a file stop looking like a schema, or start to.
		now.take(f.Dir, then)
		then.take(f.Dir, now)
	}
	for _, then := range past {
		if err := then.findRenames(now); err != nil {
			return Summary{}, err
		}
	}
	summary := f.compare(ctx, now, past)
	for _, commit := range commits {
		err = errors.Join(err, commit.Err())
	}
	if summary.Unchanged+len(summary.Schemas) == 0 {
		err = fmt.Errorf("there is no schema file to check in %s", f.Dir)
	}
	return summary, errors.Join(err, ctx.Err())
}

func (f Folder) open(project *project, commit *schemafile.Commit) (*snapshot, error) {
	tree := schemafile.Loader{ImportPaths: f.ImportPaths, Commit: commit, Prefer: project.prefer}.Tree(f.Dir)
	files, links, err := tree.FilesAndLinks()
	s := &snapshot{tree: tree, project: project, files: map[string]*schemafile.File{}}
	for _, file := range slices.Concat(files, links) {
		s.files[project.nameOf(file.Path)] = file
	}
	for _, name := range project.listed {
		s.add(f.Dir, name)
	}
	maps.DeleteFunc(s.files, func(name string, _ *schemafile.File) bool { return f.excludes(name) })
	return s, err
}

func (f Folder) excludes(name string) bool {
	return slices.ContainsFunc(f.Exclude, func(pattern string) bool {
		pattern = filepath.ToSlash(filepath.Clean(pattern))
		return glob.Match(pattern, filepath.ToSlash(name)) || glob.Match(pattern+"/*", filepath.ToSlash(name))
	})
}

// findRenames fills in wasAt: from the folder's own files first, and then from the rest of the repository.
func (s *snapshot) findRenames(now *snapshot) error {
	added := now.without(s)
	s.wasAt = renames(s.without(now), added)
	if len(added) > 0 {
		files, err := s.tree.GoneElsewhere()
		if err != nil {
			return err
		}
		gone := map[string]*schemafile.File{}
		for _, file := range files {
			gone[s.project.nameOf(file.Path)] = file
		}
		for name, old := range renames(maps.Clone(gone), added) {
			s.wasAt[name], s.files[old] = old, gone[old]
		}
	}
	maps.DeleteFunc(s.wasAt, func(name, old string) bool { return now.project.renumbered(name, s.project, old) })
	return nil
}

// add counts a file as a schema, if it is there.
func (s *snapshot) add(dir, name string) {
	if file := s.tree.File(filepath.Join(dir, name), s.project.settings(name).Type); !errors.Is(file.Err, fs.ErrNotExist) {
		s.files[name] = file
	}
}

func (s *snapshot) take(dir string, other *snapshot) {
	for name := range other.without(s) {
		s.add(dir, name)
	}
}

// without returns the files that another snapshot lacks.
func (s *snapshot) without(other *snapshot) map[string]*schemafile.File {
	files := maps.Clone(s.files)
	maps.DeleteFunc(files, func(name string, _ *schemafile.File) bool { return other.files[name] != nil })
	return files
}

// compare finds the changes one by one, since a tree is for one goroutine, and judges them side by side.
func (f Folder) compare(ctx context.Context, now *snapshot, past []*snapshot) Summary {
	summary := Summary{Gate: f.Gate, Folder: f.Dir, Against: f.Against, Schemas: []*Entry{}}
	var judges errgroup.Group
	judges.SetLimit(runtime.GOMAXPROCS(0))
	for _, name := range slices.Sorted(maps.Keys(now.files)) {
		history := historyOf(name, now, past)
		entry := history.entry()
		if entry == nil || ctx.Err() != nil {
			summary.Unchanged++
			continue
		}
		summary.Schemas = append(summary.Schemas, entry)
		judges.Go(func() error {
			history.judge(entry, now.project.options(name, f.Options), f.Gate)
			return nil
		})
	}
	_ = judges.Wait() // each keeps its error in its entry
	last := past[len(past)-1]
	gone := last.without(now)
	for _, name := range last.wasAt {
		delete(gone, name)
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		summary.Schemas = append(summary.Schemas, deletion(gone[name], now.project.options(name, f.Options), f.Gate))
	}
	summary.Passed = !slices.ContainsFunc(summary.Schemas, func(e *Entry) bool { return !e.Passed })
	return summary
}
