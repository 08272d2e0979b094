// Package documents streams stored JSON and YAML documents from folders, files
// and standard input past one schema.
package documents

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/text/textfile"
	"github.com/schemacar/schemacar/internal/text/yamljson"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// A Run checks documents one at a time, and holds no more than one.
type Run struct {
	Validate func(document []byte) []compat.Finding
	Report   func(Failure) error
	Stdin    io.Reader
	Lines    bool // all JSON is JSON Lines, even in a .json file
	YAML     bool // standard input is YAML, as is a file whose ending says nothing
	MaxSize  int  // of one document, in bytes
	Summary  Summary
}

// A Summary counts what a run has seen.
type Summary struct {
	Documents int `json:"documents"`
	Invalid   int `json:"invalid"`
	Skipped   int `json:"skipped"` // what folders hold that is hidden, or neither JSON nor YAML
}

// A Failure is one invalid document.
type Failure struct {
	File     string           `json:"file"`
	Line     int              `json:"line,omitempty"` // where it starts, in a file that can hold several
	Findings []compat.Finding `json:"findings"`
}

// Check reads each path in turn. Finding no document at all is an error, since
// an export that failed must not pass for a valid one.
func (r *Run) Check(ctx context.Context, paths []string) error {
	for _, path := range paths { // so that a misspelt one does not cut the output short
		if _, err := os.Stat(path); err != nil && path != Stdin {
			return err
		}
	}
	for _, path := range paths {
		if err := r.path(ctx, path); err != nil {
			return err
		}
	}
	if r.Summary.Documents == 0 {
		return errors.New("there is no document to check; in a folder, only .json, .jsonl, .ndjson, .yaml and .yml files count")
	}
	return nil
}

func (r *Run) path(ctx context.Context, path string) error {
	if path == Stdin {
		return r.read(ctx, "stdin", r.Stdin)
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return r.file(ctx, path)
	}
	// With the separator, a link to a folder is walked as the folder.
	root := path + string(filepath.Separator)
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		hidden := strings.HasPrefix(entry.Name(), ".")
		switch {
		case entry.IsDir() && hidden:
			r.Summary.Skipped++
			return fs.SkipDir
		case entry.IsDir():
			return nil
		case !hidden && formOf(path) != unnamed:
			if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
				return r.file(ctx, path)
			}
		}
		r.Summary.Skipped++
		return nil
	})
}

// A form is how a file holds its documents.
type form int

const (
	unnamed form = iota // by the file's ending
	oneJSON
	jsonLines
	yamlStream
)

func formOf(path string) form {
	switch ending := strings.ToLower(filepath.Ext(path)); {
	case ending == ".json":
		return oneJSON
	case ending == ".jsonl" || ending == ".ndjson":
		return jsonLines
	case yamljson.IsYAML(path):
		return yamlStream
	}
	return unnamed
}

func (r *Run) file(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return r.read(ctx, path, file)
}

func (r *Run) read(ctx context.Context, name string, file io.Reader) error {
	for d, err := range r.split(formOf(name), textfile.NewReader(file)) {
		if err != nil {
			return fmt.Errorf("read %s: %w", name, err)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		r.Summary.Documents++
		if findings := r.judge(d); len(findings) > 0 {
			r.Summary.Invalid++
			if err := r.Report(Failure{File: name, Line: d.line, Findings: findings}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Run) split(f form, text io.Reader) iter.Seq2[document, error] {
	switch {
	case f == yamlStream, f == unnamed && r.YAML:
		return splitYAML(text, r.MaxSize)
	case f == jsonLines, r.Lines:
		return splitLines(text, r.MaxSize)
	case f == oneJSON:
		return whole(text, r.MaxSize)
	}
	return splitJSON(text, r.MaxSize)
}

func (r *Run) judge(d document) []compat.Finding {
	switch {
	case d.unreadable != nil:
		return []compat.Finding{{Type: "INVALID_DOCUMENT", Path: "#", Message: d.unreadable.Error()}}
	case len(d.text) > r.MaxSize:
		return []compat.Finding{{Type: "TOO_LARGE", Path: "#", Message: fmt.Sprintf("it is larger than --max-document, %d bytes, and was not checked", r.MaxSize)}}
	}
	return r.Validate(d.text)
}
