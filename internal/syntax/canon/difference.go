package canon

import (
	"fmt"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

// A Change is what one tree does at a place, compared with another.
type Change string

// The changes.
const (
	Alters   Change = "changes"
	Adds     Change = "adds"
	Lacks    Change = "lacks"
	Reorders Change = "reorders"
)

// A Difference is one place where two trees differ. It never holds a value from there.
type Difference struct {
	Change Change
	// Path has the names that the schemas give, as in fields[note].doc.
	Path string
	// Position has only keywords and numbers, as in fields[2].doc or properties.*.title.
	Position string
	Depth    int
}

const (
	maxListed   = 64  // the differences that are spelled out
	longestPath = 100 // beyond which a path loses its start
)

// Differences are those between some pairs of trees.
type Differences struct {
	Listed []Difference // the first ones
	Count  int
	Size   int // how many values are involved
	// Material says that one of them may change what a message's bytes mean.
	Material bool
}

// A step leads from a value to one of its items.
type step struct{ path, position string }

// Note adds a difference in a part of a schema as a whole.
func (d *Differences) Note(change Change, part string) { d.note(change, []step{{part, part}}, 1) }

// Compare adds how one tree differs from another. Paths begin with part, which may be empty.
func (d *Differences) Compare(part string, tree, other Tree) {
	var at []step
	if part != "" {
		at = []step{{part, part}}
	}
	d.compare(at, tree.root, other.root)
}

func (d *Differences) note(change Change, at []step, size int) {
	d.Count, d.Size, d.Material = d.Count+1, d.Size+size, d.Material || isMaterial(change, at)
	if len(d.Listed) == maxListed {
		return
	}
	if len(at) == 0 {
		at = []step{{"the text", "the text"}}
	}
	found := Difference{Change: change, Depth: len(at)}
	for _, s := range slices.Backward(at) {
		if len(found.Path) > longestPath {
			found.Path, found.Position = "…"+found.Path, "…"+found.Position
			break
		}
		found.Path, found.Position = s.path+found.Path, s.position+found.Position
	}
	found.Path, found.Position = strings.TrimPrefix(found.Path, "."), strings.TrimPrefix(found.Position, ".")
	d.Listed = append(d.Listed, found)
}

// isMaterial is false within a remark or an attribute of the user's own, and for the order of what Protobuf numbers.
func isMaterial(change Change, at []step) bool {
	for i, s := range at {
		if endsIn(at[:i+1], remarks) || s.position == ".*" && !endsIn(at[:i], mapKeywords) {
			return false
		}
	}
	return change != Reorders || !endsIn(at, []string{"field", "value"})
}

func (d *Differences) compare(at []step, v, other value) {
	switch {
	case v == nil && other == nil:
	case v == nil:
		d.note(Lacks, at, sizeOf(other))
	case other == nil:
		d.note(Adds, at, sizeOf(v))
	case v.Shape != other.Shape:
		d.note(Alters, at, max(sizeOf(v), sizeOf(other)))
	case v.Shape != jsontree.Object && v.Shape != jsontree.Array || endsIn(at, dataKeywords):
		if formOf(v) != formOf(other) {
			d.note(Alters, at, 1)
		}
	case v.Shape == jsontree.Object:
		d.members(at, v, other)
	default:
		d.items(at, v, other)
	}
}

func (d *Differences) members(at []step, v, other value) {
	into := func(member value) []step {
		if !keywords[member.Key] || endsIn(at, mapKeywords) {
			return append(at, step{"." + shown(member.Key), ".*"})
		}
		return append(at, step{"." + member.Key, "." + member.Key})
	}
	for _, member := range v.Items {
		d.compare(into(member), member, other.Find(member.Key))
	}
	for _, member := range other.Items {
		if v.Find(member.Key) == nil {
			d.compare(into(member), nil, member)
		}
	}
}

// items pairs those of two arrays by name if all have one, and else by place.
func (d *Differences) items(at []step, v, other value) {
	ours, theirs := byName(v), byName(other)
	if ours == nil || theirs == nil {
		if len(v.Items) != len(other.Items) {
			d.note(Alters, at, max(sizeOf(v)-sizeOf(other), sizeOf(other)-sizeOf(v), 1))
			return
		}
		for i, item := range v.Items {
			index := fmt.Sprintf("[%d]", i)
			d.compare(append(at, step{index, index}), item, other.Items[i])
		}
		return
	}
	into := func(i int, item value) []step {
		return append(at, step{"[" + shown(strings.TrimPrefix(nameOf(item), ".")) + "]", fmt.Sprintf("[%d]", i)})
	}
	var order []int // of the items that both have
	for i, item := range v.Items {
		var twin value
		if j, ok := theirs[nameOf(item)]; ok {
			twin, order = other.Items[j], append(order, j)
		}
		d.compare(into(i, item), item, twin)
	}
	for j, item := range other.Items {
		if _, ok := ours[nameOf(item)]; !ok {
			d.compare(into(j, item), nil, item)
		}
	}
	if !slices.IsSorted(order) {
		d.note(Reorders, at, 1)
	}
}

func nameOf(item value) string {
	name, _ := item.GetString("name")
	return name
}

// byName returns the place of each name, or nil unless each item has one of its own.
func byName(array value) map[string]int {
	places := make(map[string]int, len(array.Items))
	for i, item := range array.Items {
		places[nameOf(item)] = i
	}
	if _, unnamed := places[""]; unnamed || len(places) < len(array.Items) {
		return nil
	}
	return places
}

func sizeOf(v value) int {
	size := 1
	for _, item := range v.Items {
		size += sizeOf(item)
	}
	return size
}

// shown cuts a name, and quotes one that could be taken for anything else.
func shown(name string) string {
	const longest = 60
	if name == "" || len(name) > longest || strings.Trim(name, plain) != "" {
		return fmt.Sprintf("%.*q", longest, name)
	}
	return name
}

const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:$"

func endsIn(at []step, keywords []string) bool {
	return len(at) > 0 && slices.Contains(keywords, strings.TrimPrefix(at[len(at)-1].position, "."))
}

var (
	// remarks play no part in how data is encoded.
	remarks = strings.Fields(`
		doc aliases order default avro.java.string connect.name connect.version connect.default connect.parameters confluent:tags
		$comment title description examples options json_name dependency metadata ruleSet`)
	// dataKeywords hold a user's data or a plain list, into which no path leads.
	dataKeywords = strings.Fields("default const enum examples symbols aliases required dependency uninterpreted_option sensitive")
	// Under mapKeywords the keys are the user's own, even where they look like keywords.
	mapKeywords = strings.Fields("properties patternProperties $defs definitions dependencies dependentRequired dependentSchemas tags params")
	keywords    = setOf(dataKeywords, mapKeywords, strings.Fields(`
		type name doc fields order items values size logicalType precision scale avro.java.string
		connect.name connect.version connect.default connect.parameters confluent:tags

		$schema $id $ref $comment title description format pattern additionalProperties additionalItems prefixItems
		unevaluatedProperties unevaluatedItems propertyNames contains allOf anyOf oneOf not if then else deprecated
		minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems
		minProperties maxProperties readOnly writeOnly

		syntax edition package message_type nested_type enum_type field value number label json_name default_value
		proto3_optional oneof_decl oneof_index reserved_range reserved_name start end extension extension_range extendee
		service method input_type output_type client_streaming server_streaming options packed
		go_package java_package java_outer_classname java_multiple_files csharp_namespace

		subject version domainRules migrationRules encodingRules kind mode expr onSuccess onFailure disabled`))
)

func setOf(lists ...[]string) map[string]bool {
	set := map[string]bool{}
	for _, word := range slices.Concat(lists...) {
		set[word] = true
	}
	return set
}
