package compat_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/schema"
)

// versions returns a subject's history, with one body of a proto2 message for each version.
func versions(bodies ...string) (candidate schema.Source, older []schema.Source) {
	for i, body := range bodies {
		older = append(older, schema.Source{Type: schema.Protobuf, Subject: "s", Version: i + 1, File: fmt.Sprintf("v%d.proto", i+1), Text: "syntax = \"proto2\";\nmessage M { " + body + " }"})
	}
	return older[len(older)-1], older[:len(older)-1]
}

func check(t *testing.T, o compat.Options, bodies ...string) compat.Result {
	t.Helper()
	candidate, older := versions(bodies...)
	result, err := compat.Check(candidate, older, o)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func summary(findings []compat.Finding) string {
	var all []string
	for _, f := range findings {
		all = append(all, fmt.Sprintf("%s %s %d", f.Readers, f.Path, f.Version))
	}
	return strings.Join(all, ", ")
}

func TestOtherDirectionIsTheReversedModeWithoutALevel(t *testing.T) {
	history := []string{"optional int64 a = 1;", "optional int32 a = 1;", "optional int32 a = 1; optional int32 b = 2;"}
	for mode, want := range map[compat.Mode]string{
		compat.Forward:           "BACKWARD safe",
		compat.ForwardTransitive: "BACKWARD_TRANSITIVE breaks",
		compat.Backward:          "FORWARD safe",
		compat.Full:              "",
		compat.None:              "",
	} {
		result, got := check(t, compat.Options{Mode: mode, OtherDirection: true}, history...), ""
		if other := result.OtherDirection; other != nil && other.Level == nil {
			got = fmt.Sprint(other.Mode, " ", other.Data.Verdict)
		}
		if got != want || result.Failed() || check(t, compat.Options{Mode: mode}, history...).OtherDirection != nil {
			t.Errorf("%s: got %q, want %q when asked for, and a pass: %+v", mode, got, want, result)
		}
	}
}

func TestModesChooseDirectionsAndVersions(t *testing.T) {
	// A reader that lacks a member of the writer's oneof is refused.
	oneof := func(numbers ...int) string {
		text := "oneof o { int32 f1 = 1; "
		for _, n := range numbers {
			text += fmt.Sprintf("int32 f%d = %[1]d; ", n)
		}
		return text + "}"
	}
	latestFails, olderFail := []string{oneof(2), oneof(3), oneof(4)}, []string{oneof(2), oneof(3), oneof(4), oneof(4) + "optional bool b = 9;"}
	for mode, want := range map[compat.Mode][2]string{
		"":                        {"new #/M/o/3 2", ""},
		compat.None:               {"", ""},
		compat.Backward:           {"new #/M/o/3 2", ""},
		compat.Forward:            {"old #/M/o/4 2", ""},
		compat.Full:               {"old #/M/o/4 2, new #/M/o/3 2", ""},
		compat.BackwardTransitive: {"new #/M/o/3 2", "new #/M/o/3 2"},
		compat.ForwardTransitive:  {"old #/M/o/4 2", "old #/M/o/4 2"},
		"full-transitive":         {"old #/M/o/4 2, new #/M/o/3 2", "old #/M/o/4 2, new #/M/o/3 2"},
	} {
		for i, history := range [][]string{latestFails, olderFail} {
			registry := check(t, compat.Options{Mode: mode}, history...).Registry
			if got := summary(registry.Findings); got != want[i] || registry.Compatible != (got == "") {
				t.Errorf("%q, history %d: got %q (%t), want %q", mode, i, got, registry.Compatible, want[i])
			}
		}
		if first := check(t, compat.Options{Mode: mode}, oneof()); first.Failed() || first.Data.Verdict != compat.Safe {
			t.Errorf("%q: a first version got %+v", mode, first)
		}
	}
}

func TestDataIsJudgedPastTheVersionWhereTheRegistryStops(t *testing.T) {
	result := check(t, compat.Options{Mode: compat.BackwardTransitive},
		"optional string a = 1; optional int64 b = 2;", "optional string a = 1;", "optional int32 a = 1; optional int32 c = 3; optional int32 b = 4;")
	if got, want := summary(result.Data.Findings), "new #/M/1 2, new #/M/2 1"; got != want || summary(result.Registry.Findings) != "new #/M/1 2" {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFindingsPointIntoTheCandidate(t *testing.T) {
	for mode, want := range map[compat.Mode]string{
		compat.Backward: "v2.proto:4: new readers, on data of s version 1: M.a (1) is string for the writer and int32 for the reader",
		compat.Forward:  "v2.proto:4: old readers (s version 1), on new data: M.a (1) is int32 for the writer and string for the reader",
	} {
		line := check(t, compat.Options{Mode: mode}, "optional string a = 1;", "\n\noptional int32 a = 1;").Data.Findings[0].String()
		if !strings.HasPrefix(line, want) || !strings.Contains(line, `Witness: {"a":`) || !strings.Contains(line, "Fix: ") {
			t.Errorf("got %s", line)
		}
	}
	if line := (compat.Finding{File: "a\nb", Message: "\x1b[2J"}).String(); strings.ContainsAny(line, "\n\x1b") {
		t.Errorf("got %q", line)
	}
}

func TestAReusedNumberFailsInEveryModeButNone(t *testing.T) {
	for _, mode := range []compat.Mode{compat.Backward, compat.Forward, compat.BackwardTransitive, compat.None} {
		result := check(t, compat.Options{Mode: mode}, "optional string email = 1;", "", "", "optional string phone = 1;")
		if !result.Registry.Compatible || result.Failed() != (mode != compat.None) || mode != compat.None && summary(result.Data.Findings) != "new #/M/1 1" {
			t.Errorf("%s: got %+v", mode, result)
		}
	}
	// With another wire type the old value is skipped, so there is no witness.
	result := check(t, compat.Options{}, "optional string email = 1;", "", "optional int32 age = 1;")
	if !result.Failed() || result.Data.Verdict != compat.Safe || result.Level.Findings[0].Type != "FIELD_NUMBER_REUSED" {
		t.Errorf("got %+v", result)
	}
	if result := check(t, compat.Options{}, "broken", "", ""); result.Failed() || result.Data.Verdict != compat.Unknown {
		t.Errorf("with a version that cannot be read: got %+v", result)
	}
}

func TestAChangeOfTypeFailsInEveryModeButNone(t *testing.T) {
	candidate, _ := versions("")
	for _, mode := range []compat.Mode{compat.Backward, compat.Forward, compat.FullTransitive, compat.None} {
		result, err := compat.Check(candidate, []schema.Source{{Text: `"int"`}}, compat.Options{Mode: mode})
		if err != nil || result.Registry.Refuses() != (mode != compat.None) {
			t.Errorf("%s: got %+v, %v", mode, result, err)
		}
	}
}

func TestALaterEditionIsUnknown(t *testing.T) {
	known, _ := versions("")
	later := schema.Source{Type: schema.Protobuf, Text: `edition = "2024"; message M {}`}
	for _, pair := range [][2]schema.Source{{later, known}, {known, later}} {
		result, err := compat.Check(pair[0], pair[1:], compat.Options{})
		if err != nil || result.Failed() || result.Registry.Compatible || !result.Registry.Unknown || result.Data.Verdict != compat.Unknown {
			t.Errorf("got %+v, %v", result, err)
		}
	}
}

func TestErrorsNameTheirCause(t *testing.T) {
	for _, c := range []struct {
		options compat.Options
		bodies  []string
		want    string
	}{
		{compat.Options{Mode: "sideways"}, []string{""}, `mode "sideways"`},
		{compat.Options{Level: "source"}, []string{""}, `level "source"`},
		{compat.Options{Mode: compat.None}, []string{"broken"}, "v1.proto:2:"},
		{compat.Options{}, []string{"broken", ""}, "s version 1 cannot be parsed"},
	} {
		candidate, older := versions(c.bodies...)
		if _, err := compat.Check(candidate, older, c.options); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestMessagesHaveTheRegistrysShape(t *testing.T) {
	const one, two = "oneof o { int32 a = 1; }", "oneof o { int32 a = 1; int32 b = 2; }"
	got := check(t, compat.Options{}, two+"/*"+strings.Repeat("é", 20_000)+"*/", one).Messages()
	if len(got) != 4 || !strings.HasPrefix(got[0], `{errorType:"ONEOF_FIELD_REMOVED", description:"At path '#/M/o/2', `) || got[1] != "{oldSchemaVersion: 1}" ||
		len([]rune(got[2])) != len("{oldSchema: '...'}")+10_240 || got[3] != "{validateFields: 'false', compatibility: 'BACKWARD'}" {
		t.Errorf("got %.200q", got)
	}
	quotesOld := func(m string) bool { return strings.HasPrefix(m, "{oldSchema") }
	if got := check(t, compat.Options{Mode: compat.Full}, one, two).Messages(); len(got) != 2 || slices.ContainsFunc(got, quotesOld) {
		t.Errorf("when only the forward half fails: got %q", got)
	}
	if got := check(t, compat.Options{}, one, two).Messages(); got == nil || len(got) > 0 {
		t.Errorf("got %#v", got)
	}
}

func TestEachTypeHasItsOwnRulesAndMessages(t *testing.T) {
	for _, c := range []struct {
		language             schema.Type
		old, new, start, end string
	}{
		{"", `"long"`, `"int"`, "{errorType:'TYPE_MISMATCH', description:'", "'}"},
		{schema.JSON, `{"type": "number"}`, `{"type": "integer"}`, `{errorType:"TYPE_NARROWED", description:"`, "'}"},
	} {
		candidate, older := schema.Source{Type: c.language, Text: c.new}, []schema.Source{{Type: c.language, Text: c.old}}
		result, err := compat.Check(candidate, older, compat.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := result.Messages()[0]; !strings.HasPrefix(got, c.start) || !strings.HasSuffix(got, c.end) || result.Level != nil {
			t.Errorf("got %s in %+v", got, result)
		}
		if result, err := compat.Check(candidate, older, compat.Options{Mode: compat.Forward}); err != nil || result.Failed() {
			t.Errorf("forward: got %+v, %v", result, err)
		}
	}
}
