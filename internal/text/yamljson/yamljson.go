// Package yamljson spells YAML as JSON. It keeps the order of keys, the digits
// of numbers and the line of each value, so a line in a message is that of the YAML.
package yamljson

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// IsYAML reports whether a file's ending is one of YAML's.
func IsYAML(path string) bool {
	ending := strings.ToLower(filepath.Ext(path))
	return ending == ".yaml" || ending == ".yml"
}

// A Document is one document of a stream.
type Document struct {
	JSON string
	Line int // of the stream, on which the first line of JSON lies
}

// Convert returns the only document of a text. JSON is YAML too, and stays as it is.
func Convert(text string) (string, error) {
	if json.Valid([]byte(text)) {
		return text, nil
	}
	var only Document
	masked := strings.Contains(text, `\/`) && !strings.Contains(text, slashMask)
	if masked {
		text = strings.NewReplacer(`\\`, `\\`, `\/`, slashMask).Replace(text)
	}
	for document, err := range documents(strings.NewReader(text), masked) {
		if err != nil {
			return "", err
		}
		if only.Line > 0 {
			return "", fmt.Errorf("line %d: a second YAML document begins here; the file must be one", document.Line)
		}
		only = document
	}
	if only.Line == 0 {
		return "", errors.New("line 1: there is no YAML document")
	}
	return strings.Repeat("\n", only.Line-1) + only.JSON + "\n", nil
}

// Documents yields each document of a stream that is not empty, and stops at the first error.
func Documents(r io.Reader) iter.Seq2[Document, error] { return documents(r, false) }

// slashMask stands for \/ while a text is parsed. YAML 1.2 has that escape, and the library lacks it.
const slashMask = "\U0010FFFD"

func unmask(n *yaml.Node) {
	slash := `\/`
	if n.Style&yaml.DoubleQuotedStyle != 0 {
		slash = "/"
	}
	n.Value = strings.ReplaceAll(n.Value, slashMask, slash)
	for _, child := range n.Content {
		unmask(child)
	}
}

func documents(r io.Reader, masked bool) iter.Seq2[Document, error] {
	return func(yield func(Document, error) bool) {
		tabs := &tabFinder{line: 1}
		decoder := yaml.NewDecoder(io.TeeReader(r, tabs))
		for {
			var document yaml.Node
			if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
				return
			} else if err != nil {
				yield(Document{}, tabs.explain(err))
				return
			}
			root := document.Content[0]
			tabs.forget(root.Line)
			if masked {
				unmask(root)
			}
			if root.Tag == "!!null" && root.Value == "" {
				continue
			}
			w := writer{line: root.Line}
			if err := w.value(root, 0); err != nil {
				yield(Document{}, err)
				return
			}
			if !yield(Document{w.out.String(), root.Line}, nil) {
				return
			}
		}
	}
}

// Explain rewords the YAML library's error on a text. The library seldom says when a tab is the cause.
func Explain(text string, err error) error {
	tabs := &tabFinder{line: 1}
	_, _ = io.WriteString(tabs, text) // it cannot fail
	return tabs.explain(err)
}

// A tabFinder notes the lines that have a tab before their first word.
type tabFinder struct {
	line    int
	started bool
	found   []int
}

func (t *tabFinder) Write(text []byte) (int, error) {
	for _, c := range text {
		switch {
		case c == '\n':
			t.line, t.started = t.line+1, false
		case c == '\t' && !t.started:
			t.found, t.started = append(t.found, t.line), true
		case c != ' ' && c != '-':
			t.started = true
		}
	}
	return len(text), nil
}

func (t *tabFinder) forget(before int) {
	for len(t.found) > 0 && t.found[0] < before {
		t.found = t.found[1:]
	}
}

var tabFault = regexp.MustCompile(`^(?:line (\d+): )?found (?:a tab character|character that cannot start any token)`)

func (t *tabFinder) explain(err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if match := tabFault.FindStringSubmatch(message); match != nil {
		// The library names the tab's line, or that of the value before it.
		line, _ := strconv.Atoi(match[1])
		t.forget(line)
		if len(t.found) > 0 && (t.found[0] == max(line, 1) || strings.Contains(message, "tab")) {
			return fmt.Errorf("line %d: this line is indented with a tab, which YAML does not allow; use spaces", t.found[0])
		}
	}
	return errors.New(message)
}
