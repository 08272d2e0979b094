package schema

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
)

// An Outline is equal for all spellings of a schema, and seldom for two schemas. With it, a
// lookup passes over a version without reading it. The zero Outline is unknown, and fits any lookup.
//
// Bundles store outlines, so their values must never change. The upper half stands for the
// text, and the lower for an Avro text with the types of its references written into it.
type Outline uint64

// MarshalText writes 16 hex digits.
func (o Outline) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%016x", uint64(o)), nil }

// UnmarshalText reads what MarshalText writes.
func (o *Outline) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(string(text), 16, 64)
	*o = Outline(value)
	return err
}

func (r reading) half() uint32 { return binary.BigEndian.Uint32(r.Form[:]) }

// Outline returns that of a version, which is unknown if it or its references cannot be read.
func (v Version) Outline(find Finder) Outline {
	prints := NewPrints()
	text := prints.text(v.Definition)
	inlined := text
	if v.Language() == Avro && len(v.References) > 0 {
		source, err := Resolve(v.Subject, v.Definition, find)
		if err != nil {
			return 0
		}
		inlined = prints.inlined(source)
	}
	if !text.valid || !inlined.valid {
		return 0
	}
	return Outline(text.half())<<32 | Outline(inlined.half())
}

// Sieve returns a test that is true for the outline of every version that has a part in Match,
// but for the latest. The asked text is parsed when the first known outline is tested.
func (l Lookup) Sieve() func(Outline) bool {
	var forms []uint32
	var parsed bool
	return func(o Outline) bool {
		if o != 0 && !parsed {
			forms, parsed = l.start().forms(), true
		}
		return o == 0 || forms == nil || slices.Contains(forms, uint32(o>>32)) || slices.Contains(forms, uint32(o))
	}
}

// forms returns each form of the asked text that compare uses, or nil if the text has none.
func (s search) forms() []uint32 {
	if !s.asked().valid {
		return nil
	}
	forms := []uint32{s.asked().half()}
	if s.Asked.Language() == Avro {
		forms = append(forms, s.own.avro(s.Asked.Text, true).half(), s.own.inlined(Source{Text: s.Asked.Text}).half())
	}
	return forms
}
