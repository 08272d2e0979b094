package schema

import (
	"cmp"
	"fmt"
	"iter"
)

// The limits on the direct and indirect references of one schema.
const (
	maxReferenceDepth = 64
	maxReferences     = 10_000
	maxReferredBytes  = 8 << 20
)

// A Source is a schema's text together with the text of all that it refers to,
// so it can be parsed with no registry, disk or network.
type Source struct {
	Type Type
	Text string
	// Name is what the referring schema calls this one. It may be empty at the root.
	Name string
	// File says where the text came from, for messages only.
	File string
	// Subject and Version are set when the text came from a registry or a bundle.
	Subject string
	Version int
	// Imports holds, at the root only, every direct and indirect reference.
	// When Resolve fills it, each comes after those that it refers to.
	Imports []Source
}

// Language returns the source's type, which is Avro when none is given.
func (s Source) Language() Type { return cmp.Or(s.Type, Avro) }

// Texts yields the schema's text and then each import's, under the name that a message gives it.
func (s Source) Texts() iter.Seq2[string, string] {
	return func(yield func(name, text string) bool) {
		for _, part := range append([]Source{s}, s.Imports...) {
			if !yield(cmp.Or(part.File, part.Name), part.Text) {
				return
			}
		}
	}
}

// A Finder returns the definition of a version, deleted or not. The subject is
// spelled as Qualify spells it.
type Finder func(subject string, version int) (Definition, error)

// Resolve gathers the references of a definition that belongs to subject.
// It refuses a chain deeper than 64 references, which includes every cycle,
// and more than 10,000 references or 8 MiB of them.
func Resolve(subject string, d Definition, find Finder) (Source, error) {
	root := Source{Type: d.Language(), Text: d.Text, Subject: subject}
	done := map[Reference]bool{}
	count, size := 0, 0
	var visit func(parent string, references []Reference, depth int) error
	visit = func(parent string, references []Reference, depth int) error {
		context, _ := SplitSubject(parent)
		for _, ref := range references {
			ref.Subject = Qualify(context, ref.Subject)
			if done[ref] {
				continue
			}
			if depth > maxReferenceDepth {
				return fmt.Errorf("reference %.200q is past the limit of %d levels of references, or part of a cycle", ref.Name, maxReferenceDepth)
			}
			found, err := find(ref.Subject, ref.Version)
			if err != nil {
				return fmt.Errorf("reference %.200q (subject %.200q, version %d): %w", ref.Name, ref.Subject, ref.Version, err)
			}
			count, size = count+1, size+len(ref.Name)+len(ref.Subject)+len(found.Text)
			if count > maxReferences || size > maxReferredBytes {
				return fmt.Errorf("with those of its references, the schema is past the limit of %d references or %d MiB of them", maxReferences, maxReferredBytes>>20)
			}
			if err := visit(ref.Subject, found.References, depth+1); err != nil {
				return err
			}
			done[ref] = true
			root.Imports = append(root.Imports, Source{
				Type: found.Language(), Text: found.Text, Name: ref.Name, Subject: ref.Subject, Version: ref.Version,
			})
		}
		return nil
	}
	if err := visit(subject, d.References, 1); err != nil {
		return Source{}, err
	}
	return root, nil
}
