// Package documents streams stored JSON documents from folders, files and JSON
// Lines past one schema.
package documents

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/text/textfile"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// A Run checks documents one at a time, and holds no more than one.
type Run struct {
	Validate func(document []byte) []compat.Finding
	Report   func(Failure) error
	Stdin    io.Reader
	Lines    bool // a .json file holds JSON Lines too
	MaxSize  int  // of one document, in bytes
	Summary  Summary
}

// A Summary counts what a run has seen.
type Summary struct {
	Documents int `json:"documents"`
	Invalid   int `json:"invalid"`
	Skipped   int `json:"skipped"` // what folders hold that is hidden or no JSON file
}

// A Failure is one invalid document.
type Failure struct {
	File     string           `json:"file"`
	Line     int              `json:"line,omitempty"` // in JSON Lines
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
		return errors.New("there is no document to check; in a folder, only .json, .jsonl and .ndjson files count")
	}
	return nil
}

func (r *Run) path(ctx context.Context, path string) error {
	if path == Stdin {
		return r.lines(ctx, "stdin", textfile.NewReader(r.Stdin))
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
		case !hidden && slices.Contains([]string{".json", ".jsonl", ".ndjson"}, ending(path)):
			if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
				return r.file(ctx, path)
			}
		}
		r.Summary.Skipped++
		return nil
	})
}

func ending(path string) string { return strings.ToLower(filepath.Ext(path)) }

func (r *Run) file(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text := textfile.NewReader(file)
	if r.Lines || ending(path) != ".json" {
		return r.lines(ctx, path, text)
	}
	document, err := io.ReadAll(io.LimitReader(text, int64(r.MaxSize)+1))
	if err != nil {
		return err
	}
	return r.document(ctx, Failure{File: path}, document)
}

func (r *Run) lines(ctx context.Context, name string, text io.Reader) error {
	reader := bufio.NewReaderSize(text, 64<<10)
	var line []byte
	for number := 1; ; {
		part, more, err := reader.ReadLine()
		if err != nil && err != io.EOF {
			return fmt.Errorf("read %s: %w", name, err)
		}
		if len(line) <= r.MaxSize {
			line = append(line, part...)
		}
		if more {
			continue
		}
		if len(line) > r.MaxSize || len(bytes.TrimSpace(line)) > 0 {
			if err := r.document(ctx, Failure{File: name, Line: number}, line); err != nil {
				return err
			}
		}
		if err == io.EOF {
			return nil
		}
		line, number = line[:0], number+1
	}
}

func (r *Run) document(ctx context.Context, at Failure, document []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(document) > r.MaxSize {
		at.Findings = []compat.Finding{{Type: "TOO_LARGE", Path: "#", Message: fmt.Sprintf("it is larger than --max-document, %d bytes, and was not checked", r.MaxSize)}}
	} else {
		at.Findings = r.Validate(document)
	}
	r.Summary.Documents++
	if len(at.Findings) == 0 {
		return nil
	}
	r.Summary.Invalid++
	return r.Report(at)
}
