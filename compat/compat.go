// Package compat checks a schema against older ones, offline. It gives two
// verdicts, because a registry accepts some changes that lose data: what
// Confluent's registry would answer, and what happens to the data.
package compat

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/syntax/protofile"
	"github.com/schemacar/schemacar/schema"
)

// Options say what to check. The zero value is the registry's default.
type Options struct {
	Mode Mode // empty is Backward
	// OtherDirection asks for Result.OtherDirection.
	OtherDirection bool
	// RegistryOnly leaves out the data verdict, which is then Unknown, and the
	// Protobuf level. Such a check holds only two parsed schemas at a time.
	RegistryOnly bool
	// Level is for Protobuf: wire, wire-json, package or file. Empty is wire.
	Level string

	// The rest are for JSON Schema.

	// Lenient lets the candidate add optional properties to open objects. The data
	// verdict is then Unknown, with a finding for each that is Excused, unless the data breaks
	// in another way. The registry is taken to have the compatibilityPolicy LENIENT.
	Lenient bool
	// StrictRegistry says that the registry is known not to have that policy, so
	// that its verdict is the usual one even under Lenient.
	StrictRegistry bool
	Dialect        string // of a schema whose $schema names no draft; empty is draft-07
	AssertFormat   bool   // "format" is a rule, not a note
}

// Check compares a candidate with the versions that the mode selects from
// older, which holds the live ones, oldest first. It returns an error only for
// a wrong option or a schema that cannot be parsed.
//
// The registry's verdict is that of its compatibility check. A registration
// skips that check when the subject already holds the schema.
func Check(candidate schema.Source, older []schema.Source, o Options) (Result, error) {
	mode, err := ParseMode(string(cmp.Or(o.Mode, Backward)))
	if err != nil {
		return Result{}, err
	}
	o.Mode = mode
	return checkIn(candidate, older, o)
}

// A comparison is that of a candidate in one mode.
type comparison[S any] struct {
	rules[S]
	source    schema.Source
	candidate S
	older     []schema.Source
	parsed    map[int]S
	result    Result
}

func (r rules[S]) check(source schema.Source, older []schema.Source, o Options) (Result, error) {
	candidate, unsupported := r.parse(source)
	if unsupported != nil && !errors.Is(unsupported, protofile.ErrUnsupported) {
		return Result{}, unparsable(source, "the new schema", unsupported)
	}
	c := comparison[S]{rules: r, source: source, candidate: candidate, older: older, parsed: map[int]S{}}
	if o.RegistryOnly {
		c.data, c.level, c.breaking, c.reused = nil, "", nil, nil
	}
	result, err := c.in(o.Mode, unsupported)
	if reversed := o.Mode.reversed(); err == nil && o.OtherDirection && reversed != o.Mode && len(older) > 0 {
		c.level, c.breaking, c.reused = "", nil, nil // these have no direction
		result.OtherDirection = new(Result)
		*result.OtherDirection, err = c.in(reversed, unsupported)
	}
	return result, err
}

// in gives the verdicts of a mode. The candidate is missing if it is unsupported.
func (c *comparison[S]) in(mode Mode, unsupported error) (Result, error) {
	c.result = newResult(mode, c.source.Language())
	if c.data == nil {
		c.result.Data.Verdict = Unknown
	}
	if mode == None {
		return c.result, nil
	}
	if unsupported != nil {
		if len(c.older) > 0 {
			c.unsupported(len(c.older)-1, unsupported)
		}
		return c.result, nil
	}
	if c.level != "" {
		c.result.Level = &LevelVerdict{Name: c.level, Findings: []Finding{}}
	}
	for i := range slices.Backward(c.older) {
		if err := c.against(i); err != nil {
			return Result{}, err
		}
		if !mode.Transitive() {
			break
		}
	}
	c.history()
	return c.result, nil
}

// old parses an older version. Only the search for reused numbers needs them all at once.
func (c *comparison[S]) old(i int) (old S, err error) {
	old, ok := c.parsed[i]
	if !ok {
		if old, err = c.parse(c.older[i]); err == nil && c.reused != nil {
			c.parsed[i] = old
		}
	}
	return old, err
}

func (c *comparison[S]) against(i int) error {
	if was, is := c.older[i].Language(), c.source.Language(); was != is {
		changed := c.findings(i, "", verdict.Finding{
			Type: "SCHEMA_TYPE_CHANGED", Path: "#/", Reader: verdict.Place{File: c.source.File},
			Message: fmt.Sprintf("the schema type changed from %s to %s", was, is), Fix: "start a new subject",
		})
		c.refuse(i, changed, true)
		c.result.Data.add(Unknown, changed)
		return nil
	}
	old, err := c.old(i)
	if errors.Is(err, protofile.ErrUnsupported) {
		c.unsupported(i, err)
		return nil
	} else if err != nil {
		return unparsable(c.older[i], olderName(c.older, i), err)
	}

	var refusals []Finding
	backwardFails := false
	for _, readers := range c.result.Mode.readers() {
		reader, writer := c.candidate, old
		if readers == OldReaders {
			reader, writer = writer, reader
		}
		if c.result.Registry.Compatible {
			found := c.findings(i, readers, c.registry(reader, writer)...)
			refusals, backwardFails = append(refusals, found...), readers == NewReaders && len(found) > 0
		}
		if c.data != nil {
			data := c.data(reader, writer, readers)
			c.result.Data.add(Outcome(data.Outcome), c.findings(i, readers, data.Findings...))
		}
	}
	c.refuse(i, refusals, backwardFails || len(c.result.Mode.readers()) == 1)
	if c.breaking != nil {
		c.result.Level.add(c.findings(i, "", c.breaking(old, c.candidate)...))
	}
	return nil
}

// refuse records the findings of the first version that fails, where the registry stops.
func (c *comparison[S]) refuse(i int, findings []Finding, quoteOld bool) {
	if len(findings) == 0 || !c.result.Registry.Compatible {
		return
	}
	refuses := slices.ContainsFunc(findings, func(f Finding) bool { return !f.Stopped() })
	c.result.Registry = RegistryVerdict{Unknown: !refuses, Findings: findings}
	if quoteOld && refuses {
		c.result.oldVersion, c.result.oldText = cmp.Or(c.older[i].Version, i+1), c.older[i].Text
	}
}

func (c *comparison[S]) unsupported(i int, cause error) {
	findings := c.findings(i, "", verdict.Finding{Type: "UNSUPPORTED", Path: "#/", Message: cause.Error(), Reader: verdict.Place{File: c.source.File}})
	if c.result.Registry.Compatible {
		c.result.Registry = RegistryVerdict{Unknown: true, Findings: findings}
	}
	c.result.Data.add(Unknown, findings)
}

// history looks for reused numbers in every older version, whatever the mode.
func (c *comparison[S]) history() {
	if c.reused == nil || len(c.older) < 2 {
		return
	}
	var earlier []S
	var indexes []int
	for i, source := range c.older {
		old, ok := c.parsed[i]
		if !ok {
			// A transitive mode has already reported every version that it could not compare.
			if c.result.Mode.Transitive() || i == len(c.older)-1 || source.Language() != c.source.Language() {
				continue
			}
			var err error
			if old, err = c.parse(source); err != nil {
				c.result.Data.add(Unknown, c.findings(i, "", verdict.Finding{
					Type: "HISTORY_UNREADABLE", Path: "#/", Reader: verdict.Place{File: c.source.File},
					Message: fmt.Sprintf("the numbers that this version used are not known: %v", err),
				}))
				continue
			}
		}
		earlier, indexes = append(earlier, old), append(indexes, i)
	}
	for _, reuse := range c.reused(c.candidate, earlier) {
		found := c.findings(indexes[reuse.Earlier], NewReaders, reuse.Finding)
		if reuse.Witness != nil {
			c.result.Data.add(Breaks, found)
		} else {
			c.result.Level.add(found)
		}
	}
}

// findings places what a checker found in the candidate, and names the older version.
func (c *comparison[S]) findings(i int, readers Readers, found ...verdict.Finding) []Finding {
	all := make([]Finding, len(found))
	for n, f := range found {
		all[n] = newFinding(f, readers)
		all[n].Against, all[n].Version = olderName(c.older, i), c.older[i].Version
	}
	return all
}

func olderName(older []schema.Source, i int) string {
	return nameOf(older[i], fmt.Sprintf("older schema %d", i+1))
}

func nameOf(s schema.Source, otherwise string) string {
	if s.Subject != "" && s.Version != 0 {
		return fmt.Sprintf("%s version %d", s.Subject, s.Version)
	}
	return cmp.Or(s.File, otherwise)
}

func unparsable(s schema.Source, otherwise string, err error) error {
	return fmt.Errorf("%s cannot be parsed as %s: %w", nameOf(s, otherwise), s.Language(), err)
}
