package schema

import (
	"slices"

	"github.com/schemacar/schemacar/internal/syntax/canon"
)

// Twins are versions that are the same schema to us and have different IDs. The
// registry keeps apart JSON Schemas that differ in key order, and Protobuf files
// that differ in short and full names. So a subject often has a file as one
// version, and a client's descriptor or normalized copy of it as the next.

// spelledAsAsked narrows twins to those that the registry takes for the request, if it can tell.
func (s search) spelledAsAsked(same []candidate) []candidate {
	if len(same) == 1 || s.Normalize {
		return same
	}
	narrowed := slices.DeleteFunc(slices.Clone(same), func(c candidate) bool { return s.Prints.text(c.Definition).Spelling != s.asked().Spelling })
	if len(narrowed) == 0 {
		return same
	}
	return narrowed
}

// normalizedTwin returns the version that a normalizing request has left
// behind, which the registry prefers even to one with the request's exact text.
func (s search) normalizedTwin(candidates []candidate) (Version, bool) {
	if !s.Normalize || len(candidates) < 2 || s.Asked.Language() == Avro {
		return Version{}, false
	}
	var best []candidate
	most := canon.InOrder
	for _, c := range candidates {
		if s.compare(c.Version) != alike {
			continue
		}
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
