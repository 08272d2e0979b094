package schema

import (
	"regexp"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/canon"
)

// Twins are versions that are the same schema to us and have different IDs. The
// registry keeps apart JSON Schemas that differ in key order, and Protobuf files
// that differ in short and full names or in how options are written. So a subject often
// has a file as one version, and a client's descriptor or normalized copy of it as the next.

// A sign is true of the twin that the registry takes for a request.
type sign func(twin canon.Traits) bool

// narrow applies the signs in turn, and passes over one that no twin has.
func (s search) narrow(twins []candidate, signs ...sign) []candidate {
	for _, has := range signs {
		if len(twins) == 1 {
			break
		}
		if rest := slices.DeleteFunc(slices.Clone(twins), func(c candidate) bool { return !has(s.Prints.text(c.Definition).Traits) }); len(rest) > 0 {
			twins = rest
		}
	}
	return twins
}

// spelledAsAsked narrows twins to those that the registry takes for the request, if it can tell.
func (s search) spelledAsAsked(twins []candidate) []candidate {
	if len(twins) == 1 {
		return twins
	}
	asked := s.asked().Traits
	signs := []sign{
		func(t canon.Traits) bool { return t.JSONNames == asked.JSONNames },
		func(t canon.Traits) bool { return t.Spelling == asked.Spelling },
		func(t canon.Traits) bool { return t.Syntax == asked.Syntax },
	}
	switch {
	case s.Asked.Language() == Avro: // only Karapace and AxonOps have such twins, and normalizing leaves them apart
	case s.Normalize:
		signs = signs[:1] // it undoes the others
	case asked.Descriptor: // which the registry prints in its own style
		signs = append(signs, func(t canon.Traits) bool { return !t.ByHand }, func(t canon.Traits) bool { return t.ShortLists })
	default:
		signs = append(signs, func(t canon.Traits) bool { return t.Statements == asked.Statements })
	}
	return s.narrow(twins, signs...)
}

// normalizedTwin returns the version that a normalizing request has left
// behind, which the registry prefers even to one with the request's exact text.
func (s search) normalizedTwin(candidates []candidate) (Version, bool) {
	if !s.Normalize || len(candidates) < 2 {
		return Version{}, false
	}
	twins := slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return s.compare(c.Version) != alike })
	if len(twins) == 0 {
		return Version{}, false
	}
	var best []candidate
	most := canon.InOrder
	for _, c := range s.spelledAsAsked(twins) {
		if signs := s.Prints.text(c.Definition).Normal; signs > most {
			best, most = []candidate{c}, signs
		} else if signs == most {
			best = append(best, c)
		}
	}
	if len(best) == 0 {
		return Version{}, false
	}
	return s.onlyOne(best)
}

// choiceIsUnknown reports the Protobuf versions between which Karapace does not choose as Confluent does. It normalizes names
// to short ones. And it stores a descriptor without its custom options and with its maps as lists, which to us is another schema.
func (s search) choiceIsUnknown(candidates []candidate) bool {
	if s.Asked.Language() != Protobuf || len(candidates) < 2 || !s.Normalize && !s.asked().Descriptor {
		return false
	}
	twins, matching, others := map[int]bool{}, map[string]bool{}, []string{}
	for _, c := range candidates {
		if s.compare(c.Version) == alike {
			twins[c.ID], matching[numberedNames(c.Text)] = true, true
		} else {
			others = append(others, numberedNames(c.Text))
		}
	}
	return s.Normalize && len(twins) > 1 || s.asked().Descriptor && slices.ContainsFunc(others, func(names string) bool { return matching[names] })
}

var numberedName = regexp.MustCompile(`\w+ = \d+`)

// numberedNames returns the fields and enum values in a file that Karapace has printed, but for those of a map's entry.
func numberedNames(text string) string {
	names := slices.DeleteFunc(numberedName.FindAllString(text, -1), func(name string) bool { return name == "key = 1" || name == "value = 2" })
	slices.Sort(names)
	return strings.Join(names, ";")
}
