package manifest

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/schemacar/schemacar/internal/registry/registryjson"
)

// JSON is an object of the registry's API, which a manifest spells in YAML. It is empty if none is given.
type JSON string

// Raw returns the object as a definition holds it.
func (j JSON) Raw() json.RawMessage {
	if j == "" {
		return nil
	}
	return json.RawMessage(j)
}

// MarshalYAML keeps the order of keys and the digits of numbers.
func (j JSON) MarshalYAML() (any, error) { return nodeOf(gjson.Parse(string(j))), nil }

func nodeOf(v gjson.Result) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: v.Raw}
	switch {
	case v.Type == gjson.String:
		node.SetString(v.Str)
	case v.IsArray():
		node = &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range v.Array() {
			node.Content = append(node.Content, nodeOf(item))
		}
	case v.IsObject():
		node = &yaml.Node{Kind: yaml.MappingNode}
		for key, member := range v.ForEach {
			node.Content = append(node.Content, nodeOf(key), nodeOf(member))
		}
	}
	return node
}

// object reads metadata or a rule set. A registry drops a key that it does not know, and with it perhaps a rule that encrypts.
func (v value) object(known ...string) JSON {
	for key, member := range v.members() {
		if !slices.Contains(known, key) {
			member.fail("unknown key %q; %s has %s", key, v.key, strings.Join(known, ", "))
		}
	}
	if v.err != nil || v.isNull() {
		return ""
	}
	return JSON(v.json(false))
}

// json spells a value. Properties, params and tags are text to a registry and its clients, so there 1.10 is "1.10".
func (v value) json(allText bool) string {
	var parts []string
	switch tag := v.node.ShortTag(); {
	case v.node.Kind == yaml.MappingNode:
		for key, member := range v.members() {
			parts = append(parts, registryjson.Quote(key)+":"+member.json(allText || key == "properties" || key == "params" || key == "tags"))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case v.node.Kind == yaml.SequenceNode:
		for item := range v.items() {
			parts = append(parts, item.json(allText))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case tag == "!!null":
		return "null"
	case !allText && (tag == "!!bool" || tag == "!!int" || tag == "!!float") && json.Valid([]byte(strings.ToLower(v.node.Value))):
		return strings.ToLower(v.node.Value)
	}
	return registryjson.Quote(v.text())
}
