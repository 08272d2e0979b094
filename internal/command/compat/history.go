package compat

import (
	"cmp"
	"slices"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog/schemafile"
	"github.com/schemacar/schemacar/internal/rules/protobuf"
	"github.com/schemacar/schemacar/schema"
)

// A state is a file at one time, with its references or with the reason why it has none.
type state struct {
	file   *schemafile.File
	source schema.Source
	err    error
}

func (s *snapshot) state(file *schemafile.File, refs []schemafile.Ref) state {
	source, err := s.tree.Source(file, refs...)
	return state{file, source, err}
}

// A history is one file of a folder, and what it is to be compared with.
type history struct {
	now   state
	older []state // oldest first
	added bool    // no commit has it, so the older ones are its subject's earlier versions

	subject string
	foreign string // a subject that it refers to and that the manifest lacks
}

func historyOf(name string, now *snapshot, past []*snapshot) history {
	refs, foreign := now.project.references(name)
	h := history{now: now.state(now.files[name], refs), subject: now.project.subjectOf(name), foreign: foreign}
	for _, then := range past {
		if old := cmp.Or(then.wasAt[name], name); then.files[old] != nil {
			refs, _ := then.project.references(old)
			h.older = append(h.older, then.state(then.files[old], refs))
		}
	}
	if h.added = len(h.older) == 0; h.added {
		for _, earlier := range now.project.earlier(name) {
			refs, _ := now.project.references(now.project.nameOf(earlier.Path()))
			h.older = append(h.older, now.state(now.tree.File(earlier.Path(), now.project.settings(name).Type), refs))
		}
	}
	return h
}

// entry says how the file has changed, or returns nil if it has not.
func (h history) entry() *Entry {
	e := &Entry{File: h.now.file.Path, Subject: h.subject, Change: Added}
	if h.added {
		return e
	}
	for _, old := range slices.Backward(h.older) {
		e.Through = changedImports(h.now.source, old.source)
		switch {
		case old.file.Path != e.File:
			e.Change, e.From = Renamed, old.file.Path
		case old.file.AsWritten != h.now.file.AsWritten, old.file.Text != h.now.file.Text, (old.file.Err == nil) != (h.now.file.Err == nil):
			e.Change = Edited
		case len(e.Through) > 0, (old.err == nil) != (h.now.err == nil), len(old.source.Imports) != len(h.now.source.Imports):
			e.Change = Imports
		default:
			continue
		}
		return e
	}
	return nil
}

// changedImports returns the files of the imports that are new, or not as they were.
func changedImports(now, then schema.Source) (files []string) {
	was := make(map[string]string, len(then.Imports))
	for _, imported := range then.Imports {
		was[imported.Name] = imported.Text
	}
	for _, imported := range now.Imports {
		if was[imported.Name] != imported.Text && imported.File != now.File {
			files = append(files, imported.File)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// judge fills in the verdict. An older state that is no valid schema is left
// out with a warning, or else no change that mends it could ever pass.
func (h history) judge(e *Entry, options compat.Options, gate Gate) {
	if h.now.file.Type == schema.Custom && h.now.err == nil {
		e.pass("not checked: a custom schema has no rules")
		return
	}
	change := Change{Candidate: h.now.source, Options: options, listed: h.subject != ""}
	for _, old := range h.older {
		if old.err == nil {
			change.Older = append(change.Older, old.source)
		}
	}
	report, err := Report{}, h.now.err
	if err == nil {
		report, err = change.Judge(gate)
	}
	var unusable error
	if err != nil || len(change.Older) < len(h.older) {
		change.Older, unusable = h.usable(options)
		if h.now.err == nil {
			report, err = change.Judge(gate)
		}
	}
	switch {
	case h.now.err != nil && h.now.file.Err == nil && h.foreign != "":
		e.pass("not checked: it refers to subject %q, which is not in the manifest; `bundle build --check --upstream URL` checks it", h.foreign)
	case err != nil && !h.added && len(change.Older) == 0 && h.now.file.Text == h.older[len(h.older)-1].file.Text && h.now.file.Err == nil:
		e.pass("not checked: it could not be read before this change either: %v", err)
	case err != nil:
		e.Error = err.Error()
	case unusable != nil && report.Passed:
		e.Report = &report
		e.pass("not compared with an older version that cannot be read: %v", unusable)
	default:
		e.Report, e.Passed = &report, report.Passed
	}
	if e.Passed && e.Change == Renamed && forbids(h.now.file, options, gate, protobuf.File) {
		e.Passed, e.Warning = false, "level file forbids moving a file, since code is generated for each"
	}
}

// usable returns the older states that are valid schemas, and what is wrong with the newest of the others.
func (h history) usable(options compat.Options) (sources []schema.Source, fault error) {
	for _, old := range h.older {
		err := old.err
		if err == nil {
			_, err = compat.Check(old.source, nil, options)
		}
		if err != nil {
			fault = err
		} else {
			sources = append(sources, old.source)
		}
	}
	return sources, fault
}

// deletion judges a file that is gone. Whatever still imports it fails by itself.
func deletion(file *schemafile.File, options compat.Options, gate Gate) *Entry {
	e := &Entry{File: file.Path, Change: Deleted}
	if forbids(file, options, gate, protobuf.File, protobuf.Package) {
		e.Warning = "level " + options.Level + " forbids deleting a file, since the code that is generated for it goes too"
	} else {
		e.pass("deleted, but data that was written with it still needs it, so keep it in the registry")
	}
	return e
}

// forbids reports whether a Protobuf file must pass one of some levels.
func forbids(file *schemafile.File, options compat.Options, gate Gate, levels ...protobuf.Level) bool {
	level, _ := protobuf.ParseLevel(options.Level)
	return file.Type == schema.Protobuf && gate != GateRegistry && options.Mode != compat.None && slices.Contains(levels, level)
}
