package manifest

import (
	"bytes"
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"
)

// A File is one manifest to write.
type File struct {
	Name     string     `yaml:"name,omitempty"`
	Include  []string   `yaml:"include,omitempty"`
	Topics   []string   `yaml:"topics,omitempty,flow"`
	Defaults Settings   `yaml:"defaults,omitempty"`
	Subjects []*Subject `yaml:"-"`
}

// Encode returns the file's text, with the subjects in their order.
func (f File) Encode() ([]byte, error) {
	var text writer
	text.put("", f)
	if text.String() == "{}\n" {
		text.Reset()
	}
	if len(f.Subjects) > 0 {
		text.WriteString("subjects:\n")
	}
	for _, s := range f.Subjects {
		var node yaml.Node
		if err := node.Encode(map[string]*Subject{s.Name: s}); err != nil {
			return nil, err
		}
		shorten(node.Content[1])
		text.put("  ", &node)
	}
	return text.Bytes(), text.err
}

// shorten puts on one line each list and each item of a list that holds only plain values.
func shorten(node *yaml.Node) {
	isFlat := func(node *yaml.Node) bool {
		return !slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return child.Kind != yaml.ScalarNode })
	}
	for _, child := range node.Content {
		if child.Kind != yaml.ScalarNode && (child.Kind == yaml.SequenceNode || node.Kind == yaml.SequenceNode) && isFlat(child) {
			child.Style = yaml.FlowStyle
		}
		shorten(child)
	}
}

// A writer encodes a large document piece by piece, since the library holds all of one in memory many times over.
type writer struct {
	bytes.Buffer
	err error
}

func (w *writer) put(indent string, piece any) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	w.err = errors.Join(w.err, encoder.Encode(piece), encoder.Close())
	for line := range bytes.Lines(text.Bytes()) {
		w.WriteString(indent)
		w.Write(line)
	}
}
