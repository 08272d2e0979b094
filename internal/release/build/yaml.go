package build

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/schemacar/schemacar/internal/text/textfile"
)

// A place is a node of the manifest, for messages that name their line.
type place struct {
	file string
	line int
	node *yaml.Node
}

// in returns the place of a key or an index below p, or p if there is none.
func (p place) in(key string) place {
	for i, child := range p.node.Content {
		if p.node.Kind == yaml.SequenceNode && key == strconv.Itoa(i) {
			return place{p.file, child.Line, child}
		}
		if p.node.Kind == yaml.MappingNode && i%2 == 0 && child.Value == key {
			return place{p.file, child.Line, p.node.Content[i+1]}
		}
	}
	return p
}

func (p place) errorf(format string, args ...any) error {
	return fmt.Errorf("%s, line %d: %w", p.file, p.line, fmt.Errorf(format, args...))
}

// plainNumber refuses what YAML would silently make another number of, such as 2.5 or 010.
func (p place) plainNumber() error {
	n, _ := strconv.Atoi(p.node.Value)
	if (p.node.Tag == "!!int" || p.node.Tag == "!!float") && strconv.Itoa(n) != p.node.Value {
		return p.errorf("%s is no version: give a whole number, with no leading zero", p.node.Value)
	}
	return nil
}

// decodeYAML refuses unknown keys, since a misspelt `state` or `active` would otherwise release the wrong thing.
func decodeYAML[T any](path string) (value T, root place, err error) {
	text, err := textfile.Read(path)
	if err != nil {
		return value, root, err
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	var document yaml.Node
	switch err := cmp.Or(decoder.Decode(&value), yaml.Unmarshal([]byte(text), &document)); {
	case errors.Is(err, io.EOF):
		return value, root, fmt.Errorf("%s is empty", path)
	case err != nil:
		message := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "yaml: "), "unmarshal errors:\n  ")
		message = regexp.MustCompile(`field (.*) not found in type .*`).ReplaceAllString(message, `unknown key "$1"`)
		message = regexp.MustCompile(`cannot unmarshal !!(\w+)( .*)? into .*`).ReplaceAllString(message, `the $1$2 is the wrong kind of value here`)
		return value, root, fmt.Errorf("%s, %s", path, message)
	}
	var second yaml.Node
	if decoder.Decode(&second) == nil && second.Content[0].Tag != "!!null" {
		return value, root, fmt.Errorf("%s, line %d: a second YAML document begins here; the file must be one", path, second.Line)
	}
	return value, place{path, document.Content[0].Line, document.Content[0]}, nil
}
