package compat

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/schemacar/schemacar/schema"
)

// A Result holds the verdicts on a candidate. No list of findings is nil.
type Result struct {
	Mode     Mode            `json:"mode"`
	Registry RegistryVerdict `json:"registry"`
	Data     DataVerdict     `json:"data"`
	Level    *LevelVerdict   `json:"level,omitempty"` // for Protobuf only
	// OtherDirection has the verdicts of the reversed mode, which never fail a check. It is
	// nil unless it was asked for, the mode has one direction, and there is an older version.
	OtherDirection *Result `json:"otherDirection,omitempty"`

	language   schema.Type
	oldVersion int // the version that the registry's refusal quotes, or 0
	oldText    string
}

// A RegistryVerdict predicts Confluent's answer, with its type names and paths.
// As there, the findings are those of the newest version that fails.
type RegistryVerdict struct {
	Compatible bool `json:"compatible"`
	// Unknown is set, and Compatible is not, when a schema uses a form of its
	// language that this package cannot compile, or the check stopped at its limit.
	Unknown  bool      `json:"unknown,omitempty"`
	Findings []Finding `json:"findings"`
}

// Refuses reports whether the registry is known to refuse the candidate.
func (v RegistryVerdict) Refuses() bool { return !v.Compatible && !v.Unknown }

// Fails reports whether the registry refuses, or the check stopped before it could tell.
func (v RegistryVerdict) Fails() bool {
	return v.Refuses() || slices.ContainsFunc(v.Findings, Finding.Stopped)
}

// An Outcome says what happens to data.
type Outcome string

// The outcomes, from best to worst.
const (
	Safe    Outcome = "safe"    // proved
	Unknown Outcome = "unknown" // a finding gives the reason
	Breaks  Outcome = "breaks"  // a finding gives a witness
)

// A DataVerdict is the worst outcome over the versions and directions compared.
type DataVerdict struct {
	Verdict  Outcome   `json:"verdict"`
	Findings []Finding `json:"findings"`
}

// Fails reports whether the data breaks, or the check stopped before it could tell.
func (v DataVerdict) Fails() bool {
	return v.Verdict == Breaks || slices.ContainsFunc(v.Findings, Finding.Stopped)
}

func (v *DataVerdict) add(outcome Outcome, findings []Finding) {
	if v.Verdict != Breaks && outcome != Safe {
		v.Verdict = outcome
	}
	v.Findings = appendNew(v.Findings, findings)
}

// A LevelVerdict lists the changes that a Protobuf level forbids, under the
// names of buf's rules. It passes when there are none.
type LevelVerdict struct {
	Name     string    `json:"name"`
	Findings []Finding `json:"findings"`
}

func (v *LevelVerdict) add(findings []Finding) { v.Findings = appendNew(v.Findings, findings) }

// appendNew leaves out what was already found against a newer version.
func appendNew(all, more []Finding) []Finding {
	type key struct {
		kind, path, message string
		readers             Readers
	}
	known := map[key]bool{}
	for _, f := range all {
		known[key{f.Type, f.Path, f.Message, f.Readers}] = true
	}
	return append(all, slices.DeleteFunc(slices.Clone(more), func(f Finding) bool { return known[key{f.Type, f.Path, f.Message, f.Readers}] })...)
}

func newResult(mode Mode, language schema.Type) Result {
	return Result{
		Mode: mode, language: language,
		Registry: RegistryVerdict{Compatible: true, Findings: []Finding{}},
		Data:     DataVerdict{Verdict: Safe, Findings: []Finding{}},
	}
}

// Failed reports whether the registry would refuse, the data breaks, or the
// Protobuf level forbids a change. What is unknown fails only if the check
// stopped at a limit on its work, since a break may lie in what it did not reach.
func (r Result) Failed() bool {
	return r.Registry.Fails() || r.Data.Fails() || r.Level != nil && len(r.Level.Findings) > 0
}

const maxQuotedSchema = 10_240 // characters, as in the registry

// Messages returns the "messages" of the registry's answer to a check with
// verbose=true. They look like JSON, and as in the registry they are not.
func (r Result) Messages() []string {
	messages := []string{}
	if r.Registry.Compatible {
		return messages
	}
	for _, f := range r.Registry.Findings {
		description := fmt.Sprintf("At path '%s', %s", f.Path, f.Message)
		switch {
		case f.Type == "":
			messages = append(messages, description)
		case r.language == schema.Protobuf:
			messages = append(messages, fmt.Sprintf(`{errorType:"%s", description:"%s"}`, f.Type, description))
		case r.language == schema.JSON:
			messages = append(messages, fmt.Sprintf(`{errorType:"%s", description:"%s'}`, f.Type, description))
		default:
			messages = append(messages, fmt.Sprintf(`{errorType:'%s', description:'%s', additionalInfo:'%s'}`, f.Type, description, f.Fix))
		}
	}
	if r.oldVersion != 0 {
		text := r.oldText
		if utf8.RuneCountInString(text) > maxQuotedSchema {
			text = string([]rune(text)[:maxQuotedSchema]) + "..."
		}
		messages = append(messages, fmt.Sprintf("{oldSchemaVersion: %d}", r.oldVersion), fmt.Sprintf("{oldSchema: '%s'}", text))
	}
	return append(messages, fmt.Sprintf("{validateFields: 'false', compatibility: '%s'}", r.Mode))
}
