// Package verdict holds what the checker of each format reports about one
// directed pair: a reader, and the writer whose data it must read.
package verdict

import "encoding/json"

// A Finding is one reason for a verdict.
type Finding struct {
	Type    string `json:"type"`
	Path    string `json:"path"`
	Message string `json:"message"`       // says "the reader" and "the writer", never "old" or "new"
	Fix     string `json:"fix,omitempty"` // what the author of the change can do about it
	// Witness is a value, valid under the writer, that the reader refuses,
	// loses or misreads. It was confirmed with the real validator or decoder.
	Witness json.RawMessage `json:"witness,omitempty"`
	// Reader and Writer point at the change in each schema, or at the nearest
	// thing around it that the schema has.
	Reader Place `json:"-"`
	Writer Place `json:"-"`
}

// A Place is a line in a schema's text.
type Place struct {
	File string // the File of the schema.Source, or of the import, that holds the line
	Line int    // from 1; 0 when the text has no lines, as with a descriptor
}

// Outcome says what happens to data.
type Outcome string

// The outcomes, from best to worst.
const (
	Safe    Outcome = "safe"    // proved
	Unknown Outcome = "unknown" // a finding gives the reason
	Breaks  Outcome = "breaks"  // a finding gives a witness
)

// Data is the data verdict on a pair.
type Data struct {
	Outcome  Outcome
	Findings []Finding
}

// TooComplex is the type of the finding of a check that stopped at a limit on its work.
const TooComplex = "TOO_COMPLEX"

// Excused is the type of the note for an optional property that a lenient check lets an open object gain.
const Excused = "OPTIONAL_PROPERTY_ADDED"

// UpTo83 ends the message of a finding for a change that later registries accept.
const UpTo83 = "; registries up to 8.3 refuse that"

// MaxFindings is the most that one list of findings holds.
const MaxFindings = 100

// A Tally gathers the findings of a data verdict.
type Tally struct{ breaks, doubts []Finding }

// Break adds a finding that has a witness.
func (t *Tally) Break(f Finding) { t.breaks = append(t.breaks, f) }

// Broken reports whether there is a break.
func (t *Tally) Broken() bool { return len(t.breaks) > 0 }

// Full reports whether more breaks would not be shown.
func (t *Tally) Full() bool { return len(t.breaks) >= MaxFindings }

// Doubt adds a finding that has none. However many there are, it keeps the news that the check stopped.
func (t *Tally) Doubt(f Finding) {
	if len(t.doubts) < MaxFindings || f.Type == TooComplex {
		t.doubts = append(t.doubts, f)
	}
}

// Data returns the verdict that the findings come to.
func (t *Tally) Data() Data {
	data := Data{Outcome: Safe, Findings: append(t.breaks, t.doubts...)}
	if len(t.breaks) > 0 {
		data.Outcome = Breaks
	} else if len(t.doubts) > 0 {
		data.Outcome = Unknown
	}
	return data
}
