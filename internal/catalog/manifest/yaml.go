package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/schemacar/schemacar/internal/text/textfile"
	"github.com/schemacar/schemacar/internal/text/yamljson"
)

// The library decodes a mapping in time that grows with the square of its keys, and its
// errors speak of Go's types. So it only parses, and this file turns its nodes into values.

const (
	maxSize  = 256 << 20 // the lock of a million versions is smaller
	maxDepth = 100
)

// A document is one YAML file. It keeps the first fault, and from then on its values are zero.
type document struct {
	file   string
	budget int // of the nodes still to visit, which aliases could multiply without end
	err    error
}

// A value is a node, with the key that it stands under.
type value struct {
	*document
	node  *yaml.Node
	key   string
	line  int // of the key
	depth int
}

func readText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	var text strings.Builder
	if _, err := io.Copy(&text, io.LimitReader(textfile.NewReader(f), maxSize+1)); err != nil {
		return "", err
	}
	if text.Len() > maxSize {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB", path, maxSize>>20)
	}
	if line := textfile.LineNotUTF8(text.String()); line > 0 {
		return "", Place{path, line}.Errorf("%w", textfile.ErrNotUTF8)
	}
	return text.String(), nil
}

func parseYAML(path, text string) (value, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var first, second yaml.Node
	if err := decoder.Decode(&first); errors.Is(err, io.EOF) {
		return value{}, fmt.Errorf("%s is empty", path)
	} else if err != nil {
		return value{}, fmt.Errorf("%s, %w", path, yamljson.Explain(text, err))
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].Tag != "!!null") {
		return value{}, Place{path, max(second.Line, 1)}.Errorf("a second YAML document follows; the file must be one")
	}
	root := first.Content[0]
	return value{document: &document{file: path, budget: 1<<20 + 4*len(text)}, node: root, key: "the file", line: root.Line}, nil
}

func (v value) place() Place { return Place{v.file, v.line} }

func (v value) fail(format string, args ...any) {
	if v.err == nil {
		v.err = v.place().Errorf(format, args...)
	}
}

// child returns a node below v, or what that is an alias of.
func (v value) child(node *yaml.Node, key string, line int) value {
	if v.budget--; v.budget < 0 || v.depth > maxDepth {
		v.fail("the values are nested too deeply, or aliases repeat them too often")
	}
	return value{v.document, cmp.Or(node.Alias, node), key, line, v.depth + 1}
}

func (v value) isNull() bool { return v.node.ShortTag() == "!!null" }

// is reports whether there is a value of a kind to read. A null is none, and another kind is a fault.
func (v value) is(kind yaml.Kind, what string) bool {
	if !v.isNull() && v.node.Kind != kind {
		found := map[yaml.Kind]string{yaml.SequenceNode: "a list", yaml.MappingNode: "keys with values", yaml.ScalarNode: fmt.Sprintf("%.60q", v.node.Value)}
		v.fail("%s takes %s, not %s", v.key, what, found[v.node.Kind])
	}
	return v.err == nil && !v.isNull()
}

func (v value) items() iter.Seq[value] {
	return func(yield func(value) bool) {
		if !v.is(yaml.SequenceNode, "a list") {
			return
		}
		for _, item := range v.node.Content {
			if v.err != nil || !yield(v.child(item, "an item of "+v.key, item.Line)) {
				return
			}
		}
	}
}

// members yields a mapping's own members, and then those that `<<` merges into it.
func (v value) members() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		if !v.is(yaml.MappingNode, "keys with values") {
			return
		}
		lines, merged := map[string]int{}, []value(nil)
		for i := 0; i < len(v.node.Content) && v.err == nil; i += 2 {
			key := v.child(v.node.Content[i], "a key", v.node.Content[i].Line)
			member := v.child(v.node.Content[i+1], key.text(), key.line)
			if first, twice := lines[member.key]; twice {
				member.fail("%q is given twice, here and in line %d", member.key, first)
				return
			}
			lines[member.key] = member.line
			switch {
			case key.node.Tag != "!!merge":
				if !yield(member.key, member) {
					return
				}
			case member.node.Kind == yaml.SequenceNode:
				for item := range member.items() {
					merged = append(merged, item)
				}
			default:
				merged = append(merged, member)
			}
		}
		for _, other := range merged {
			for key, member := range other.members() {
				if _, given := lines[key]; !given && !yield(key, member) {
					return
				}
				lines[key] = member.line
			}
		}
	}
}

// unknown refuses a key, since a misspelt `state` or `active` would otherwise release the wrong thing.
func (v value) unknown() { v.fail("unknown key %q", v.key) }

func (v value) text() (text string) {
	if v.is(yaml.ScalarNode, "one value") {
		if text = v.node.Value; v.node.Tag == "!!binary" {
			_ = v.node.Decode(&text) // which leaves what is not base64 as it is
		}
	}
	return text
}

func (v value) texts() (texts []string) {
	for item := range v.items() {
		texts = append(texts, item.text())
		if item.text() == "" {
			item.fail("%s is empty", item.key)
		}
	}
	return texts
}

func (v value) flag() (on bool) {
	if v.is(yaml.ScalarNode, "true or false") && v.node.Decode(&on) != nil {
		v.wrongScalar("true or false", v.node.Value == "true" || v.node.Value == "false")
	}
	return on
}

// number also refuses what YAML would silently make another number of, such as 2.5 or 010.
func (v value) number() int {
	if !v.is(yaml.ScalarNode, "a whole number") {
		return 0
	}
	n, _ := strconv.Atoi(v.node.Value)
	switch plain := strconv.Itoa(n) == v.node.Value; {
	case v.node.Tag != "!!int" && v.node.Tag != "!!float":
		v.wrongScalar("a whole number", plain)
	case !plain:
		v.fail("%s is no version: give a whole number, with no leading zero", v.node.Value)
	}
	return n
}

func (v value) wrongScalar(what string, onlyQuoted bool) {
	if onlyQuoted {
		v.fail("%s takes %s, and the quotes make %q text; write %s without them", v.key, what, v.node.Value, v.node.Value)
	}
	v.fail("%s takes %s, not %.60q", v.key, what, v.node.Value)
}

// format reads the version of a file's format first, so that a newer file is not blamed for its keys.
func (v value) format(newest int) (format int) {
	for key, member := range v.members() {
		if key == "format" {
			if format = member.number(); format > newest {
				member.fail("%w: it has format %d, and this schemacar reads up to format %d; upgrade it", errNewer, format, newest)
			}
		}
	}
	return format
}

var errNewer = errors.New("the file is too new")
