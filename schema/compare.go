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
		a.contract().Unversioned().Form() != b.contract().Unversioned().Form() {
		return false
	}
	if a.Text == b.Text {
		return true
	}
	// Without a Finder, doubt means an imported type with a short name in one
	// text and a full name in the other.
	return Lookup{Asked: a}.comparer()(Version{Definition: b}) != unlike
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

// comparer returns a function that compares the asked text with a version's.
// The version has the asked references, or the request names none.
func (l Lookup) comparer() func(Version) likeness {
	l.Find = remember(l.Find)
	switch l.Asked.Language() {
	case Avro:
		return l.avroComparer()
	case Protobuf:
		return l.protobufComparer()
	case JSON:
		return l.formComparer(canon.JSONSchema)
	}
	return func(v Version) likeness { return alikeIf(v.Text == l.Asked.Text) }
}

// remember asks find once for each version.
func remember(find Finder) Finder {
	answers := map[Reference]func() (Definition, error){}
	return func(subject string, version int) (Definition, error) {
		if find == nil {
			return Definition{}, errors.ErrUnsupported
		}
		key := Reference{Subject: subject, Version: version}
		if answers[key] == nil {
			answers[key] = sync.OnceValues(func() (Definition, error) { return find(subject, version) })
		}
		return answers[key]()
	}
}

func (l Lookup) resolve(v Version) (Source, error) {
	return Resolve(cmp.Or(v.Subject, l.Subject), v.Definition, l.Find)
}

func (l Lookup) formComparer(form func(text string) (string, error)) func(Version) likeness {
	asked, askedErr := form(l.Asked.Text)
	return func(v Version) likeness {
		if askedErr != nil {
			return alikeIf(v.Text == l.Asked.Text)
		}
		held, err := form(v.Text)
		return alikeIf(err == nil && held == asked)
	}
}

func (l Lookup) avroComparer() func(Version) likeness {
	asWritten := l.formComparer(canon.Avro)
	inlined := sync.OnceValues(func() (string, error) { return canon.AvroInlined(l.Asked.Text, nil) })
	return func(v Version) likeness {
		if len(l.Asked.References) > 0 || len(v.References) == 0 {
			return asWritten(v)
		}
		// The registry refuses a request that names a type and does not define it.
		asked, err := inlined()
		if err != nil {
			return unlike
		}
		source, err := l.resolve(v)
		if err != nil {
			return inDoubt
		}
		held, err := canon.AvroInlined(v.Text, source.importTexts())
		return alikeIf(err == nil && held == asked)
	}
}

func (l Lookup) protobufComparer() func(Version) likeness {
	asked, askedErr := canon.ParseUnlinked(l.Asked.Text)
	return func(v Version) likeness {
		if v.Text == l.Asked.Text {
			return alike
		}
		if askedErr != nil {
			return unlike
		}
		held, err := canon.ParseUnlinked(v.Text)
		if err != nil || !asked.SameOutline(held) {
			return unlike
		}
		if equal, err := l.compareLinked(v); err == nil {
			return alikeIf(equal)
		}
		surely, likely := asked.Compare(held)
		if likely && !surely {
			return inDoubt
		}
		return alikeIf(surely)
	}
}

// compareLinked compiles both texts against the version's imports. It fails if
// the version does not compile.
func (l Lookup) compareLinked(v Version) (bool, error) {
	source, err := l.resolve(v)
	if err != nil {
		return false, err
	}
	held, err := source.protobufForm(false)
	if err != nil {
		return false, err
	}
	source.Text = l.Asked.Text
	equal := func(normalize bool) bool {
		asked, err := source.protobufForm(normalize)
		return err == nil && asked == held
	}
	// The registry normalizes the request, never what it has stored.
	return equal(false) || l.Normalize && equal(true), nil
}
