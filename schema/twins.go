package schema

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/schemacar/schemacar/internal/syntax/canon"
)

// Twins are versions that are the same schema to us and have different IDs. The
// registry keeps apart JSON Schemas that differ in key order, and Protobuf files
// that differ in short and full names. So a subject often has a file as one
// version, and a client's descriptor or normalized copy of it as the next.

// spelledAsAsked narrows twins to those that the registry takes for the request, if it can tell.
func (l Lookup) spelledAsAsked(same []candidate) []candidate {
	if len(same) == 1 || l.Normalize {
		return same
	}
	narrowed := slices.DeleteFunc(slices.Clone(same), func(c candidate) bool { return !sameSpelling(l.Asked, c.Definition) })
	if len(narrowed) == 0 {
		return same
	}
	return narrowed
}

// sameSpelling reports whether two texts of one schema agree in what the
// registry keeps of a spelling when it prints them.
func sameSpelling(a, b Definition) bool {
	switch a.Language() {
	case JSON:
		var compactA, compactB bytes.Buffer
		return json.Compact(&compactA, []byte(a.Text)) == nil && json.Compact(&compactB, []byte(b.Text)) == nil &&
			compactA.String() == compactB.String()
	case Protobuf:
		fileA, errA := canon.ParseUnlinked(a.Text)
		fileB, errB := canon.ParseUnlinked(b.Text)
		return errA == nil && errB == nil && fileA.SameSpelling(fileB)
	}
	return true
}

// normalizedTwin returns the version that a normalizing request has left
// behind, which the registry prefers even to one with the request's exact text.
func (l Lookup) normalizedTwin(candidates []candidate) (Version, bool) {
	if !l.Normalize || len(candidates) < 2 || l.Asked.Language() == Avro {
		return Version{}, false
	}
	compare := l.comparer()
	var best []candidate
	most := 1
	for _, c := range candidates {
		if compare(c.Version) != alike {
			continue
		}
		if signs := signsOfNormalizing(c.Definition); signs > most {
			best, most = []candidate{c}, signs
		} else if signs == most {
			best = append(best, c)
		}
	}
	if len(best) == 0 {
		return Version{}, false
	}
	return l.onlyOne(best)
}

// signsOfNormalizing is 1 for a text in normal order, 2 if its type names are full too, and otherwise 0.
func signsOfNormalizing(d Definition) int {
	if d.Language() == JSON && canon.KeysSorted(d.Text) {
		return 1
	}
	switch file, err := canon.ParseUnlinked(d.Text); {
	case err != nil || !file.Sorted():
		return 0
	case file.NamesFull():
		return 2
	}
	return 1
}
