package compat

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/text/terminal"
)

// Readers says which side of a change is hurt.
type Readers string

// The two sides.
const (
	NewReaders Readers = "new" // the candidate reads an older version's data
	OldReaders Readers = "old" // an older version reads the candidate's data
)

// A Finding is one reason for a verdict.
type Finding struct {
	Type    string `json:"type"` // empty where the registry's own check fails, which counts as a refusal
	Path    string `json:"path"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	// Witness is a value, valid under the writer, that the reader refuses, loses
	// or misreads. It was confirmed with the real validator or decoder.
	Witness json.RawMessage `json:"witness,omitempty"`
	// File and Line point into the candidate or one of its imports. Either may be zero.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Readers is empty for a finding that has no direction.
	Readers Readers `json:"readers,omitempty"`
	// Against names the older schema, and Version is its number if it has one.
	Against string `json:"against,omitempty"`
	Version int    `json:"version,omitempty"`
}

func newFinding(f verdict.Finding, readers Readers) Finding {
	place := f.Reader
	if readers == OldReaders {
		place = f.Writer
	}
	return Finding{Type: f.Type, Path: f.Path, Message: f.Message, Fix: f.Fix, Witness: f.Witness, File: place.File, Line: place.Line, Readers: readers}
}

// Stopped reports whether the finding says that a check ended at a limit on its work.
func (f Finding) Stopped() bool { return f.Type == verdict.TooComplex }

// Excused reports whether the finding is only a note, on a change that Options.Lenient allows.
func (f Finding) Excused() bool { return f.Type == verdict.Excused }

// String returns one line that is safe to print: where, who breaks, what, the witness and the fix.
func (f Finding) String() string {
	var line strings.Builder
	switch {
	case f.File != "" && f.Line > 0:
		fmt.Fprintf(&line, "%s:%d: ", f.File, f.Line)
	case f.File != "":
		fmt.Fprintf(&line, "%s: ", f.File)
	}
	switch {
	case f.Readers == NewReaders:
		fmt.Fprintf(&line, "new readers, on data of %s: ", f.Against)
	case f.Readers == OldReaders:
		fmt.Fprintf(&line, "old readers (%s), on new data: ", f.Against)
	case f.Against != "":
		fmt.Fprintf(&line, "since %s: ", f.Against)
	}
	fmt.Fprintf(&line, "%s [%s].", f.Message, strings.TrimSpace(f.Type+" at "+f.Path))
	if f.Witness != nil {
		fmt.Fprintf(&line, " Witness: %s", f.Witness)
	}
	if f.Fix != "" {
		fmt.Fprintf(&line, " Fix: %s.", f.Fix)
	}
	return terminal.Line(line.String())
}
