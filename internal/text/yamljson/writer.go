package yamljson

import (
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits on a document whose aliases are spelled out.
const (
	maxNesting = 256
	maxBytes   = 8 << 20
)

// A writer spells one document.
type writer struct {
	out    strings.Builder
	line   int // of the YAML, which the output has reached
	merged int // members that << has copied
}

func fault(at *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", at.Line, fmt.Sprintf(format, args...))
}

func (w *writer) withinLimits(at *yaml.Node, depth int) error {
	if depth > maxNesting || w.out.Len()+w.merged > maxBytes {
		return fault(at, "with its aliases spelled out, the document is past the limit of %d levels or %d MiB", maxNesting, maxBytes>>20)
	}
	return nil
}

// reach moves to a node's line. What an alias copies lies further up, and stays on the alias's line.
func (w *writer) reach(n *yaml.Node, depth int) {
	if n.Line > w.line {
		w.out.WriteString(strings.Repeat("\n", n.Line-w.line) + strings.Repeat("  ", depth))
		w.line = n.Line
	}
}

func (w *writer) value(n *yaml.Node, depth int) error {
	if err := w.withinLimits(n, depth); err != nil {
		return err
	}
	switch n.Kind {
	case yaml.AliasNode:
		return w.value(n.Alias, depth)
	case yaml.MappingNode:
		return w.object(n, depth)
	case yaml.SequenceNode:
		return w.array(n, depth)
	default:
		text, err := scalar(n)
		w.out.WriteString(text)
		return err
	}
}

func (w *writer) array(n *yaml.Node, depth int) error {
	w.out.WriteByte('[')
	for i, item := range n.Content {
		if i > 0 {
			w.out.WriteByte(',')
		}
		w.reach(item, depth+1)
		if err := w.value(item, depth+1); err != nil {
			return err
		}
	}
	w.out.WriteByte(']')
	return nil
}

func (w *writer) object(n *yaml.Node, depth int) error {
	members, err := w.members(n, depth)
	if err != nil {
		return err
	}
	w.out.WriteByte('{')
	for i, m := range members {
		if i > 0 {
			w.out.WriteByte(',')
		}
		w.reach(m.key, depth+1)
		w.out.WriteString(quote(m.key.Value) + ": ")
		if err := w.value(m.value, depth+1); err != nil {
			return err
		}
	}
	w.out.WriteByte('}')
	return nil
}

type member struct{ key, value *yaml.Node }

func followed(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// members returns a mapping's members. Its own win over those that << merges in, and earlier merges over later ones.
func (w *writer) members(n *yaml.Node, depth int) (all []member, _ error) {
	taken := map[string]bool{}
	for i := 0; i < len(n.Content); i += 2 {
		switch key := followed(n.Content[i]); {
		case key.Kind != yaml.ScalarNode:
			return nil, fault(key, "a key must be text, not a list or a mapping")
		case taken[key.Value]:
			return nil, fault(n.Content[i], "the key %.80q is given twice", key.Value)
		default:
			taken[key.Value] = key.Tag != "!!merge"
		}
	}
	for i := 0; i < len(n.Content); i += 2 {
		key, value := followed(n.Content[i]), n.Content[i+1]
		if key.Tag != "!!merge" {
			all = append(all, member{key, value})
			continue
		}
		merged, err := w.merge(followed(value), depth+1)
		if err != nil {
			return nil, err
		}
		for _, m := range merged {
			if !taken[m.key.Value] {
				all, taken[m.key.Value] = append(all, m), true
			}
		}
	}
	return all, nil
}

// merge returns the members of what follows a <<.
func (w *writer) merge(n *yaml.Node, depth int) (all []member, _ error) {
	w.merged += 16 * (1 + len(n.Content)) // about what they would take in the output
	if err := w.withinLimits(n, depth); err != nil {
		return nil, err
	}
	if n.Kind == yaml.MappingNode {
		return w.members(n, depth)
	}
	if n.Kind != yaml.SequenceNode {
		return nil, fault(n, "<< takes a mapping, or a list of them")
	}
	for _, item := range n.Content {
		members, err := w.merge(followed(item), depth+1)
		if err != nil {
			return nil, err
		}
		all = append(all, members...)
	}
	return all, nil
}

func scalar(n *yaml.Node) (string, error) {
	switch tag := n.ShortTag(); {
	case n.Style == 0 && decimal.MatchString(n.Value), tag == "!!int", tag == "!!float": // the library takes 1e999 for text
		return number(n)
	case tag == "!!null":
		return "null", nil
	case tag == "!!bool":
		var truth bool
		if n.Decode(&truth) != nil {
			return "", fault(n, "%.80q is neither true nor false", n.Value)
		}
		return fmt.Sprint(truth), nil
	case !strings.HasPrefix(tag, "!!"):
		return "", fault(n, "JSON has nothing for the tag %.80q", tag)
	}
	return quote(n.Value), nil
}

var decimal = regexp.MustCompile(`^(?:\+|(-))?(?:(\d+)(?:\.|(\.\d+))?|(\.\d+))([eE][-+]?\d+)?$`)

func number(n *yaml.Node) (string, error) {
	digits := strings.ReplaceAll(n.Value, "_", "")
	if parts := decimal.FindStringSubmatch(digits); parts != nil {
		sign, whole, fraction, exponent := parts[1], parts[2], parts[3]+parts[4], parts[5]
		if len(whole) > 1 && whole[0] == '0' {
			return "", fault(n, "programs differ on what %.80s means in YAML: put it in quotes, or drop the leading zero", n.Value)
		}
		if whole == "" {
			whole = "0"
		}
		return sign + whole + fraction + exponent, nil
	}
	if whole, ok := new(big.Int).SetString(digits, 0); ok {
		return whole.String(), nil
	}
	return "", fault(n, "JSON has no number %.80s", n.Value)
}

func quote(text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string cannot fail
	return strings.TrimSuffix(out.String(), "\n")
}
