package schema

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"text/scanner"
	"unicode"

	"github.com/dustin/go-humanize/english"

	"github.com/schemacar/schemacar/internal/syntax/canon"
	"github.com/schemacar/schemacar/internal/syntax/protofile"
)

// MaxCompared is the size of the longest definition that is searched for differences, with what is written into it.
const MaxCompared = 256 << 10

// Size is about the bytes of a definition.
func (d Definition) Size() int {
	size := len(d.Text) + len(d.Metadata) + len(d.RuleSet)
	for _, r := range d.References {
		size += len(r.Name) + len(r.Subject) + len(`{"name":"","subject":"","version":1},`)
	}
	return size
}

// Differences says where an asked schema is unlike a held one. It never makes a match: Match does that.
type Differences struct{ found canon.Differences }

// Size is how many values differ. It is 0 if the two differ at most in spelling.
func (d Differences) Size() int { return d.found.Size }

// Material reports whether a message that is written with one of the two may be misread with the other.
func (d Differences) Material() bool { return d.found.Material }

// Named completes "it …" with the places, as in "changes fields[note].doc". It gives names, and never a value.
func (d Differences) Named() string {
	return d.spell(func(at canon.Difference) string { return at.Path })
}

// Unnamed is Named with nothing from either schema but its language's keywords, as in "changes fields[2].doc".
func (d Differences) Unnamed() string {
	return d.spell(func(at canon.Difference) string { return at.Position })
}

func (d Differences) spell(place func(canon.Difference) string) string {
	const shown = 3
	outermost := slices.SortedStableFunc(slices.Values(d.found.Listed), func(a, b canon.Difference) int { return a.Depth - b.Depth })
	var parts []string
	for _, at := range outermost[:min(shown, len(outermost))] {
		parts = append(parts, fmt.Sprintf("%s %s", at.Change, place(at)))
	}
	if more := d.found.Count - shown; more > 0 {
		parts = append(parts, "differs in "+english.Plural(more, "more place", ""))
	}
	return english.OxfordWordSeries(parts, "and")
}

// Differences compares the asked schema with a version, leaving out what Match ignores. It fails if a text cannot be parsed.
func (l Lookup) Differences(held Version) (d Differences, _ error) {
	s := l.start()
	config, _ := canon.ParseConfig(s.Config)
	s.Normalize = s.Normalize || config.Normalize
	if s.Asked.Language() != held.Language() {
		d.found.Note(canon.Alters, "schemaType")
		d.found.Size = MaxCompared // any version of the right type is nearer
		return d, nil
	}
	asked, stored, err := s.trees(held)
	if err != nil {
		return d, err
	}
	if len(s.Asked.References) > 0 {
		d.found.Compare("references", s.referencesTree(s.Subject, s.Asked), s.referencesTree(held.Subject, held.Definition))
	}
	d.found.Compare("", asked, stored)
	if s.contractFit(config)(held.Definition) == noFit {
		metadata, rules := s.Asked.contract().Unversioned().Trees()
		heldMetadata, heldRules := held.contract().Unversioned().Trees()
		d.found.Compare("metadata", metadata, heldMetadata)
		d.found.Compare("ruleSet", rules, heldRules)
	}
	return d, nil
}

func (s search) trees(v Version) (asked, held canon.Tree, err error) {
	var heldErr error
	switch v.Language() {
	case Avro:
		asked, err = canon.AvroTree(s.Asked.Text, nil, s.Normalize)
		held, heldErr = canon.AvroTree(v.Text, s.inlinedInto(v), s.Normalize)
	case Protobuf:
		ours, err := s.unlinked()
		theirs, heldErr := canon.ParseUnlinked(v.Text)
		if err = cmp.Or(err, heldErr); err != nil {
			return asked, held, err
		}
		bothText := !ours.IsDescriptor() && !theirs.IsDescriptor()
		asked, err = ours.Tree(s.Normalize, bothText)
		held, heldErr = theirs.Tree(s.Normalize, bothText)
		return asked, held, cmp.Or(err, heldErr)
	case JSON:
		asked, err = canon.JSONTree(s.Asked.Text)
		held, heldErr = canon.JSONTree(v.Text)
	default:
		asked, held = canon.TextTree(s.Asked.Text), canon.TextTree(v.Text)
	}
	return asked, held, cmp.Or(err, heldErr)
}

// inlinedInto returns the texts that a version refers to, if the request has their types written out.
func (s search) inlinedInto(v Version) []string {
	if len(s.Asked.References) > 0 {
		return nil
	}
	source, _ := s.resolve(v)
	size := len(v.Text)
	for _, imported := range source.Imports {
		size += len(imported.Text)
	}
	if size > MaxCompared {
		return nil
	}
	return source.importTexts()
}

func (s search) referencesTree(subject string, d Definition) canon.Tree {
	var references []Reference
	for _, r := range s.references(subject, d) {
		r.Subject = Qualify(r.context, r.Subject)
		references = append(references, r.Reference)
	}
	if references == nil {
		return canon.Tree{}
	}
	text, _ := json.Marshal(references)
	tree, _ := canon.JSONTree(string(text))
	return tree
}

// Words counts the names, numbers and strings in a definition. They show without parsing which of many versions are near it.
type Words map[string]int

// Words returns those of a definition.
func (d Definition) Words() Words {
	words := Words{}
	for _, r := range d.References {
		words[fmt.Sprint(r)]++
	}
	text := d.Text
	if d.Language() == Protobuf && protofile.IsDescriptor(text) {
		descriptor, _ := base64.StdEncoding.DecodeString(text) // as far as it goes
		text = strings.Map(func(r rune) rune {
			if r == '_' || r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
				return r
			}
			return ' '
		}, string(descriptor))
	}
	var s scanner.Scanner
	s.Init(strings.NewReader(text + "\n" + string(d.Metadata) + string(d.RuleSet)))
	s.Error = func(*scanner.Scanner, string) {}
	for token := s.Scan(); token != scanner.EOF; token = s.Scan() {
		if token < 0 { // not punctuation
			words[s.TokenText()]++
		}
	}
	return words
}

// Distance is 0 for the same words. Those that only w has count double, since a client more often leaves things out, such as docs.
func (w Words) Distance(held Words) (distance int) {
	for word, count := range w {
		distance += 2 * max(0, count-held[word])
	}
	for word, count := range held {
		distance += max(0, count-w[word])
	}
	return distance
}
