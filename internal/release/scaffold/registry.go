package scaffold

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/schema"
)

// A Pulled is what was read from a registry.
type Pulled struct {
	Registry  string
	Selection pull.Selection
	Content   bundle.Content
}

// An exporter turns a bundle's content into a project.
type exporter struct {
	Result
	registry string
	set      *bundle.Set
	lock     *manifest.Lock
	folders  uniqueNames
	texts    map[string]string // by path from the project's folder
}

// FromRegistry writes a file for each version, the manifest, and a lock with the registry's IDs. It writes all of them or none.
func FromRegistry(ctx context.Context, dir, name string, from Pulled) (_ Result, err error) {
	e := exporter{registry: from.Registry, folders: uniqueNames{}, texts: map[string]string{}}
	if e.set, err = bundle.NewSet(&bundle.Bundle{Content: from.Content}); err != nil {
		return e.Result, err
	}
	if e.lock, err = manifest.ReadLock(filepath.Join(dir, manifest.LockName)); err != nil {
		return e.Result, err
	}
	file := manifest.File{Name: name, Topics: topicsOf(from.Selection)}
	for _, pulled := range from.Content.Subjects {
		// Of a subject that only shares an ID with a chosen one, a pull has just that version, and a build takes it along again.
		if pulled.Alias == "" && e.set.Snapshot(registry.Versions(pulled.Name).Deleted(true).URI) == nil && !from.Selection.Selects(pulled.Name) {
			continue
		}
		s, err := e.subject(ctx, pulled)
		if err != nil {
			return e.Result, err
		}
		if s.Alias != "" || len(s.Versions) > 0 {
			file.Subjects = append(file.Subjects, s)
		}
	}
	if e.count(file); e.Versions == 0 {
		return e.Result, ErrNoSchemas
	}
	shareSettings(&file)
	var w writer
	err = w.undoAfter(e.write(&w, dir, file))
	e.Locked = err == nil
	return e.Result, err
}

func (e *exporter) write(w *writer, dir string, file manifest.File) error {
	text, err := file.Encode()
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(e.texts)) {
		if err := w.create(filepath.Join(dir, name), e.texts[name]); err != nil {
			return err
		}
	}
	if err := w.create(filepath.Join(dir, manifest.Name), string(text)); err != nil {
		return err
	}
	return e.lock.Save()
}

// topicsOf returns the topics that a selection names and that a subject's name may not give away.
func topicsOf(s pull.Selection) []string {
	topics := slices.Clone(s.Topics)
	for _, used := range s.Used {
		topics = append(topics, used.Topics...)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

func (e *exporter) subject(ctx context.Context, pulled bundle.Subject) (*manifest.Subject, error) {
	s := &manifest.Subject{Name: pulled.Name, Alias: pulled.Alias}
	if s.Alias != "" {
		return s, nil
	}
	settings, err := catalog.FromBundles(e.set).Settings(ctx, s.Name)
	if err != nil {
		return nil, err
	}
	s.Compatibility, s.Lenient = compat.Mode(settings.Compatibility), settings.Lenient
	folder := folderOf(s.Name, e.folders)
	for _, stored := range e.set.Versions(s.Name) {
		v, err := e.version(stored, folder)
		if err != nil {
			e.LeftOut = append(e.LeftOut, fmt.Sprintf("version %d of subject %q: %v", stored.Version, s.Name, err))
			continue
		}
		s.Versions = append(s.Versions, v)
		if v.Version == pulled.Active {
			s.Active = v.Version
		}
	}
	return s, nil
}

// version locks a version, and keeps the text of its file.
func (e *exporter) version(stored *bundle.Version, folder string) (*manifest.Version, error) {
	decoded, err := stored.Decode()
	if err != nil {
		return nil, err
	}
	d := registry.Stored(decoded.Definition, stored.ByID)
	source, err := schema.Resolve(stored.Subject, d, e.set.Find)
	if err != nil {
		return nil, err
	}
	entry, err := manifest.NewEntry(d, source)
	if err != nil {
		return nil, err
	}
	entry.ID, entry.GUID = stored.SchemaID(), stored.GUID
	e.lock.Set(e.registry, stored.Subject, stored.Version, entry)
	v := &manifest.Version{
		Version: stored.Version, File: path.Join(folder, fmt.Sprintf("v%d.%s", stored.Version, endings[d.Language()])), Deleted: stored.Deleted,
		Metadata: manifest.JSON(d.Metadata), RuleSet: manifest.JSON(d.RuleSet),
	}
	if len(d.References) > 0 {
		v.References = manifest.References(d.References)
	}
	e.texts[v.File] = readable(d.Text)
	return v, nil
}

// readable spreads JSON that a registry keeps on one line over many, so that a change to it can be reviewed.
func readable(text string) string {
	var spread bytes.Buffer
	if strings.Contains(text, "\n") || json.Indent(&spread, []byte(text), "", "  ") != nil {
		return text
	}
	return spread.String() + "\n"
}

// shareSettings says once, under defaults, the mode that most subjects have, and lenient if all are.
func shareSettings(file *manifest.File) {
	checked := slices.DeleteFunc(slices.Clone(file.Subjects), func(s *manifest.Subject) bool { return s.Alias != "" })
	uses := map[compat.Mode]int{}
	for _, s := range checked {
		uses[s.Compatibility]++
	}
	file.Defaults.Compatibility = slices.MaxFunc(slices.Sorted(maps.Keys(uses)), func(a, b compat.Mode) int { return cmp.Compare(uses[a], uses[b]) })
	file.Defaults.Lenient = !slices.ContainsFunc(checked, func(s *manifest.Subject) bool { return !s.Lenient })
	for _, s := range checked {
		if s.Compatibility == file.Defaults.Compatibility {
			s.Compatibility = ""
		}
		s.Lenient = s.Lenient && !file.Defaults.Lenient
	}
}
