package jsonschema

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	lib "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

// This file mends, in a file's tree, what the compiler refuses though the
// registry and most validators take it, and its meaning is not in doubt.

// settleDraft respells a $schema for the compiler, and returns the draft that it stands for. A house
// metaschema that is not among the references gets the present draft, as does json-schema.org/schema.
func (s *survey) settleDraft(declared *jsontree.Value) (*lib.Draft, error) {
	if declared == nil || declared.Shape != jsontree.String {
		return s.draft, nil
	}
	name, _, _ := strings.Cut(declared.Text, "#")
	draft, err := draftOf(declared.Text)
	switch {
	case err == nil:
	case s.byName[name] != nil && name != "" || s.byURL[name] != nil && s.byURL[name] != s.file:
		return s.draft, nil
	case strings.Contains(strings.ToLower(name), "json-schema.org/draft"): // whose keywords would be overlooked
		return nil, s.file.errorAt(int(declared.Line), err.Error())
	case s.draftAssumed && declared == s.file.tree.Find("$schema") && !strings.HasSuffix(name, "json-schema.org/schema"):
		draft, s.house = s.draft, declared.Text
	default:
		draft = s.draft
	}
	declared.Text = draft.String()
	return draft, nil
}

// newerKeywords ask something of a document from draft 2019-09 on, and nothing before.
var newerKeywords = strings.Fields(`$dynamicRef $recursiveRef dependentRequired dependentSchemas
	maxContains minContains prefixItems unevaluatedItems unevaluatedProperties`)

// fitsAssumedDraft refuses a subschema with a rule that would be overlooked only because the draft is a guess.
func (s *survey) fitsAssumedDraft(v *jsontree.Value) error {
	for _, keyword := range v.Items {
		if s.house != "" && slices.Contains(newerKeywords, keyword.Key) {
			return s.file.errorAt(int(keyword.Line), fmt.Sprintf("the $schema %.200q names no draft, and draft-07 would ignore %s: give the dialect, such as 2020-12", s.house, keyword.Key))
		}
	}
	return nil
}

// mendKeywords drops the repeats from a subschema's lists, and what asks nothing of a document and has the wrong form.
func mendKeywords(v *jsontree.Value) {
	v.Items = slices.DeleteFunc(v.Items, func(keyword *jsontree.Value) bool {
		isList := keyword.Shape == jsontree.Array
		if isList && (keyword.Key == "enum" || keyword.Key == "required" || keyword.Key == "type") {
			seen := map[string]bool{}
			keyword.Items = slices.DeleteFunc(keyword.Items, func(item *jsontree.Value) bool {
				key := string(item.Append(nil))
				if _, ok := digitsOf(json.Number(item.Text)); ok && item.Shape == jsontree.Number {
					number, _ := new(big.Rat).SetString(item.Text)
					key = number.String()
				}
				repeated := seen[key]
				seen[key] = true
				return repeated
			})
		}
		return keyword.Key == "required" && isList && len(keyword.Items) == 0 || keyword.Key == "examples" && !isList
	})
}

// A resource is a subschema with an $id, which a fragment that was inlined twice gives to several.
type resource struct {
	first  *jsontree.Value
	digest [sha256.Size]byte // of first, before what is inside it was mended
	copies int
	differ bool
}

// identify notes a subschema under the URL of its $id. Each further copy gets an $id
// of its own in the same folder, so that the references inside it stay inside it.
func (s *survey) identify(v, id *jsontree.Value, base string) {
	name, anchor, _ := strings.Cut(id.Text, "#")
	address := cmp.Or(resolve(base, id.Text), base)
	if v != s.file.tree && (name == "" || address == base && anchor != "") { // it only names a part of what is around it
		id.Text, address = "#"+anchor, address+"#"+anchor
		if anchor == "" || anchor[0] == '/' {
			return
		}
	}
	r, digest := s.resources[address], sha256.Sum256(v.Append(nil))
	if r == nil {
		s.resources[address] = &resource{first: v, digest: digest}
		return
	}
	r.copies++
	r.differ = r.differ || r.digest != digest
	id.Text = address + ";copy-" + strconv.Itoa(r.copies)
	s.identify(v, id, base)
}

// mendReferences points #/$defs/X at definitions, if only that has X. It refuses a reference to an $id whose copies differ.
func (s *survey) mendReferences() error {
	for _, ref := range s.file.references {
		address, fragment, _ := strings.Cut(ref.target, "#")
		for _, key := range []string{address, ref.target} {
			if r := s.resources[key]; r != nil && r.differ && (key == ref.target || !strings.HasPrefix(ref.written, "#")) {
				return s.file.errorAt(ref.line, fmt.Sprintf("%q could mean any of %d subschemas that have this $id and differ", ref.written, r.copies+1))
			}
		}
		var root *jsontree.Value
		if r := s.resources[address]; r != nil {
			root = r.first
		} else if f := s.byURL[address]; f != nil {
			root = f.tree
		}
		_, tokens := s.locate(ref.target)
		if len(tokens) > 1 && tokens[0] == "$defs" && root.Find("$defs").Find(tokens[1]) == nil && root.Find("definitions").Find(tokens[1]) != nil {
			before, _, _ := strings.Cut(ref.at.Text, "#")
			ref.at.Text = before + "#/definitions/" + strings.SplitN(fragment, "/", 3)[2]
		}
	}
	return nil
}
