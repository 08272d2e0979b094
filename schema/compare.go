package schema

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/schemacar/schemacar/internal/syntax/canon"
)

// Same reports whether two answers for one ID mean the same schema: the same
// type, references, metadata and rule set, and the same text up to respelling.
// The confluent:version property does not count. Same cannot read a Protobuf
// file's references, so in a file that has some, a respelled custom option
// counts as a change.
func Same(a, b Definition) bool {
	if a.Language() != b.Language() || !slices.EqualFunc(a.References, b.References, sameReference) {
		return false
	}
	if (!bytes.Equal(a.Metadata, b.Metadata) || !bytes.Equal(a.RuleSet, b.RuleSet)) &&
		a.contract().Unversioned().Print() != b.contract().Unversioned().Print() {
		return false
	}
	if a.Text == b.Text {
		return true
	}
	// Without a Finder, doubt means an imported type with a short name in one
	// text and a full name in the other.
	return Lookup{Asked: a}.start().compare(Version{Definition: b}) != unlike
}

// sameReference takes an unqualified subject to be in the other's context,
// since a Definition does not know its own.
func sameReference(a, b Reference) bool {
	contextA, _ := SplitSubject(a.Subject)
	contextB, _ := SplitSubject(b.Subject)
	a.Subject, b.Subject = Qualify(contextB, a.Subject), Qualify(contextA, b.Subject)
	return a == b
}

type likeness int

const (
	unlike likeness = iota
	inDoubt
	alike
)

func alikeIf(equal bool) likeness {
	if equal {
		return alike
	}
	return unlike
}

// A search is a lookup under way.
type search struct {
	Lookup
	// own remembers what was read of the asked text. It is apart from Prints, so
	// that no number of requests can push a held version out of that.
	own      *Prints
	asked    func() reading
	unlinked func() (canon.Unlinked, error)
}

func (l Lookup) start() search {
	own := NewPrints()
	l.Prints = cmp.Or(l.Prints, own)
	if l.Find == nil {
		l.Find = func(string, int) (Definition, error) { return Definition{}, errors.ErrUnsupported }
	}
	return search{
		Lookup: l, own: own,
		asked:    sync.OnceValue(func() reading { return own.text(l.Asked) }),
		unlinked: sync.OnceValues(func() (canon.Unlinked, error) { return canon.ParseUnlinked(l.Asked.Text) }),
	}
}

// compare compares the asked text with a version's. The version has the asked
// references, or the request names none.
func (s search) compare(v Version) likeness {
	switch {
	case v.Language() == Avro && len(s.Asked.References) == 0 && len(v.References) > 0:
		return s.compareInlined(v)
	case v.Text == s.Asked.Text:
		return alike
	case v.Language() == Avro && s.Normalize && s.own.avro(s.Asked.Text, true).sameForm(s.Prints.text(v.Definition)):
		return alike
	case !s.asked().valid || !s.asked().sameForm(s.Prints.text(v.Definition)):
		return unlike
	case v.Language() == Protobuf:
		return s.compareLinked(v)
	}
	return alike
}

func (s search) resolve(v Version) (Source, error) {
	return Resolve(cmp.Or(v.Subject, s.Subject), v.Definition, s.Find)
}

func (s search) compareInlined(v Version) likeness {
	// The registry refuses a request that names a type and does not define it.
	asked := s.own.inlined(Source{Text: s.Asked.Text})
	if !asked.valid {
		return unlike
	}
	source, err := s.resolve(v)
	if err != nil {
		return inDoubt
	}
	return alikeIf(asked.sameForm(s.Prints.inlined(source)))
}

// compareLinked compiles both texts against the version's imports.
func (s search) compareLinked(v Version) likeness {
	source, err := s.resolve(v)
	if err != nil {
		return s.compareUnlinked(v)
	}
	held := s.Prints.linked(source, false)
	if !held.valid {
		return s.compareUnlinked(v)
	}
	source.Text = s.Asked.Text
	// The registry normalizes the request, never what it has stored.
	return alikeIf(held.sameForm(s.own.linked(source, false)) || s.Normalize && held.sameForm(s.own.linked(source, true)))
}

func (s search) compareUnlinked(v Version) likeness {
	asked, askedErr := s.unlinked()
	held, err := canon.ParseUnlinked(v.Text)
	if askedErr != nil || err != nil {
		return unlike
	}
	surely, likely := asked.Compare(held)
	if likely && !surely {
		return inDoubt
	}
	return alikeIf(surely)
}
