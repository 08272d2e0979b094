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
func (l Lookup) Match(held []Version) (Version, bool) {
	floating := func(r Reference) bool { return r.Version < 1 }
	if strings.TrimSpace(l.Asked.Text) == "" || slices.ContainsFunc(l.Asked.References, floating) {
		return Version{}, false
	}
	config, configOK := canon.ParseConfig(l.Config)
	l.Normalize = l.Normalize || config.Normalize
	fit := l.contractFit(config, configOK)

	var exact, sameReferences, moreReferences []candidate
	asked := l.references(l.Subject, l.Asked)
	for _, v := range slices.Backward(held) {
		c := candidate{v, fit(v.Definition)}
		switch {
		case v.Language() != l.Asked.Language() || c.fit == noFit:
		case slices.Equal(asked, l.references(v.Subject, v.Definition)):
			sameReferences = append(sameReferences, c)
			if v.Text == l.Asked.Text {
				exact = append(exact, c)
			}
		case len(asked) == 0 && !slices.ContainsFunc(v.References, floating):
			moreReferences = append(moreReferences, c)
		}
	}
	if v, ok := l.normalizedTwin(sameReferences); ok {
		return v, true
	}
	if len(exact) > 0 {
		return bestFit(exact).Version, true
	}

	compare := l.comparer()
	for _, candidates := range [][]candidate{sameReferences, moreReferences} {
		var same []candidate
		for _, c := range candidates {
			switch compare(c.Version) {
			case alike:
				same = append(same, c)
			case inDoubt:
				return Version{}, false
			}
		}
		if len(same) > 0 {
			return l.onlyOne(l.spelledAsAsked(same))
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
func (l Lookup) onlyOne(same []candidate) (Version, bool) {
	best := bestFit(same)
	for _, c := range same {
		if c.ID != best.ID && (c.fit == best.fit || c.Text != best.Text) && !l.isRepeat(c.Version, best.Version) {
			return Version{}, false
		}
	}
	// A request that leaves its references out fits the latest version too, held or not.
	if len(l.Asked.References) < len(best.References) && l.Latest != nil && l.Latest.Text == best.Text &&
		!slices.Equal(l.references(best.Subject, *l.Latest), l.references(best.Subject, best.Definition)) {
		return Version{}, false
	}
	return best.Version, true
}

// isRepeat reports whether two versions are one schema to the letter, as when it was
// registered again after a hard delete. The newest then wins, as it does for its exact text.
func (l Lookup) isRepeat(a, b Version) bool {
	return a.Text == b.Text && a.contract().Form() == b.contract().Form() &&
		slices.Equal(l.references(a.Subject, a.Definition), l.references(b.Subject, b.Definition))
}

func (l Lookup) contractFit(config canon.Config, configOK bool) func(Definition) fit {
	var latest *canon.Contract
	if l.Latest != nil {
		latest = new(l.Latest.contract())
	}
	asked := l.Asked.contract()
	inherited, inheritedOK := asked.Inherit(latest, config)
	askedForm, inheritedForm := asked.Form(), inherited.Form()
	asGiven := !l.Register || !config.Adds()
	return func(d Definition) fit {
		contract := d.contract()
		stored, unversioned := contract.Form(), contract.Unversioned().Form()
		switch {
		case asGiven && askedForm == stored:
			return fitsAsGiven
		case asGiven && askedForm == unversioned:
			return fitsUnversioned
		case configOK && inheritedOK && (inheritedForm == stored || inheritedForm == unversioned):
			return fitsInherited
		}
		return noFit
	}
}

func (d Definition) contract() canon.Contract { return canon.ParseContract(d.Metadata, d.RuleSet) }

// references returns those of a definition in a form that can be compared. An
// empty subject means the lookup's.
func (l Lookup) references(subject string, d Definition) []Reference {
	context, _ := SplitSubject(cmp.Or(subject, l.Subject))
	references := slices.Clone(d.References)
	for i := range references {
		references[i].Subject = Qualify(context, references[i].Subject)
	}
	if !l.Normalize {
		return references
	}
	slices.SortFunc(references, func(a, b Reference) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Version, b.Version))
	})
	return slices.Compact(references)
}
