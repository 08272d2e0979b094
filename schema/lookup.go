package schema

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/canon"
)

// Lookup is a POSTed schema and what is known of the subject that it is sent to.
type Lookup struct {
	Subject   string
	Asked     Definition
	Normalize bool
	// Register marks a registration, which matches only with what Config adds to it.
	Register bool
	// OwnRules marks a registry that may not be Confluent's, and so may choose otherwise between twins.
	OwnRules bool
	// Config is the subject's effective config as the registry gives it, or nil if unknown.
	Config json.RawMessage
	// Latest is the subject's latest version, or nil if unknown.
	Latest *Definition
	// Find may be nil. It is called only when texts cannot be compared without their references.
	Find Finder
	// Prints may be nil. It spares parsing a held text again.
	Prints *Prints
}

// Match returns the version that the lookup asks for. held is in ascending
// version order and may be only a part of the subject.
//
// Under Normalize, a version that is stored normalized wins. Otherwise exact
// text does, newest version first, and is not parsed. A looser match must have
// exactly one candidate schema, once the request's own spelling is preferred.
// In doubt there is no match, so false does not mean that the registry lacks the schema.
func (l Lookup) Match(held []Version) (Version, bool) { return l.start().match(held) }

func (s search) match(held []Version) (Version, bool) {
	floating := func(r Reference) bool { return r.Version < 1 }
	if strings.TrimSpace(s.Asked.Text) == "" || slices.ContainsFunc(s.Asked.References, floating) {
		return Version{}, false
	}
	config, _ := canon.ParseConfig(s.Config)
	s.Normalize = s.Normalize || config.Normalize
	fit := s.contractFit(config)

	var exact, sameReferences, moreReferences []candidate
	asked := s.references(s.Subject, s.Asked)
	for _, v := range slices.Backward(held) {
		c := candidate{v, fit(v.Definition)}
		switch {
		case v.Language() != s.Asked.Language() || c.fit == noFit:
		case slices.Equal(asked, s.references(v.Subject, v.Definition)):
			sameReferences = append(sameReferences, c)
			if v.Text == s.Asked.Text {
				exact = append(exact, c)
			}
		case len(asked) == 0 && !slices.ContainsFunc(v.References, floating):
			moreReferences = append(moreReferences, c)
		}
	}
	if s.OwnRules && s.choiceIsUnknown(sameReferences) {
		return Version{}, false
	}
	if v, ok := s.normalizedTwin(sameReferences); ok {
		return v, true
	}
	if len(exact) > 0 {
		return bestFit(exact).Version, true
	}

	for _, candidates := range [][]candidate{sameReferences, moreReferences} {
		var same []candidate
		for _, c := range candidates {
			switch s.compare(c.Version) {
			case alike:
				same = append(same, c)
			case inDoubt:
				return Version{}, false
			}
		}
		if len(same) > 0 {
			return s.onlyOne(s.spelledAsAsked(same))
		}
	}
	return Version{}, false
}

// A fit says how a version's metadata and rule set meet a request's, in the
// order in which the registry tries them.
type fit int

const (
	fitsAsGiven fit = iota
	fitsUnversioned
	fitsInherited
	noFit
)

type candidate struct {
	Version
	fit fit
}

func bestFit(newestFirst []candidate) candidate {
	return slices.MinFunc(newestFirst, func(a, b candidate) int { return cmp.Compare(a.fit, b.fit) })
}

// onlyOne picks among loose matches. The fit decides only between versions with
// one text: of two texts, the registry may take just one for the asked schema.
func (s search) onlyOne(same []candidate) (Version, bool) {
	best := bestFit(same)
	for _, c := range same {
		if c.ID != best.ID && (c.fit == best.fit || c.Text != best.Text) && !s.isRepeat(c.Version, best.Version) {
			return Version{}, false
		}
	}
	// A request that leaves its references out fits the latest version too, held or not.
	if len(s.Asked.References) < len(best.References) && s.Latest != nil && s.Latest.Text == best.Text &&
		!slices.Equal(s.references(best.Subject, *s.Latest), s.references(best.Subject, best.Definition)) {
		return Version{}, false
	}
	return best.Version, true
}

// isRepeat reports whether two versions are one schema to the letter, as when it was
// registered again after a hard delete. The newest then wins, as it does for its exact text.
func (s search) isRepeat(a, b Version) bool {
	return a.Text == b.Text && a.contract().Print() == b.contract().Print() &&
		slices.Equal(s.references(a.Subject, a.Definition), s.references(b.Subject, b.Definition))
}

func (s search) contractFit(config canon.Config) func(Definition) fit {
	var latest *canon.Contract
	if s.Latest != nil {
		latest = new(s.Latest.contract())
	}
	asked := s.Asked.contract()
	inherited, inheritedOK := asked.Inherit(latest, config)
	askedForm, inheritedForm := asked.Print(), inherited.Print()
	asGiven := !s.Register || !config.Adds()
	return func(d Definition) fit {
		stored, unversioned := s.Prints.contract(d)
		switch {
		case asGiven && askedForm == stored:
			return fitsAsGiven
		case asGiven && askedForm == unversioned:
			return fitsUnversioned
		case inheritedOK && (inheritedForm == stored || inheritedForm == unversioned):
			return fitsInherited
		}
		return noFit
	}
}

func (d Definition) contract() canon.Contract { return canon.ParseContract(d.Metadata, d.RuleSet) }

// A placed is a reference whose subject is split from its context. Qualifying
// each would copy the context, which a request can make long.
type placed struct {
	Reference
	context string
}

// references returns those of a definition in a form that can be compared. An
// empty subject means the lookup's.
func (s search) references(subject string, d Definition) []placed {
	context, _ := SplitSubject(cmp.Or(subject, s.Subject))
	references := make([]placed, len(d.References))
	for i, r := range d.References {
		references[i] = placed{r, context}
		if strings.HasPrefix(r.Subject, ":.") {
			references[i].context, references[i].Subject = SplitSubject(r.Subject)
		}
	}
	if !s.Normalize {
		return references
	}
	slices.SortFunc(references, func(a, b placed) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Version, b.Version), cmp.Compare(a.context, b.context))
	})
	return slices.Compact(references)
}
