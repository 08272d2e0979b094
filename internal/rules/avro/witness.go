package avro

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	library "github.com/twmb/avro"

	"github.com/schemacar/schemacar/internal/syntax/avrofile"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/internal/syntax/work"
)

const maxLabWork = 4 << 20 // bytes of schemas and values, over all experiments of one check

var errLabSpent = errors.New("the limit on trying values was reached")

// An experiment tries to show that the reader gets a value wrong.
type experiment struct {
	at    *site
	value *jsontree.Value // what to write at the site; if nil, a sample
	field *field          // a field of the site's record, to be neither null nor empty
	reads *field          // the reader's field that the experiment is about, at a site of records
	// wrong says what happens to the value, or "" if it arrives well. If it is
	// nil, only a refusal confirms the experiment.
	wrong func(written, read decoded) string
}

// A lab runs experiments with the real encoder and decoder.
type lab struct {
	roots  pair
	codec  func() (codec, error)
	budget work.Budget
}

type codec struct {
	reader, writer *library.Schema
	resolved       *library.Schema // nil if the decoder refuses the pair
	readerSize     int
	// rejection is why the decoder refuses the reader's schema, and so every value.
	rejection string
}

func newLab(reader, writer *Schema) *lab {
	return &lab{pair{reader.root, writer.root}, sync.OnceValues(func() (c codec, err error) {
		if c.writer, err = new(printer).compile(writer.root); err != nil {
			return c, err
		}
		p := printer{reader: true}
		if c.reader, err = p.compile(reader.root); err != nil && p.ambiguous && !p.tooLarge {
			c.rejection = err.Error()
			return c, nil
		} else if err != nil {
			return c, err
		}
		c.readerSize = len(p.out)
		c.resolved, _ = library.Resolve(c.writer, c.reader)
		return c, nil
	}), maxLabWork}
}

// confirm returns a witness and what the reader makes of it, or the reason why there is none.
func (l *lab) confirm(e experiment) (witness json.RawMessage, seen string, err error) {
	for variant := range 2 {
		if l.budget < 0 {
			return nil, "", errLabSpent
		}
		s := sampler{variant: variant, budget: maxWitnessSize, open: map[*node]bool{}}
		value, err := s.witness(e)
		l.budget.Spend(1024 + maxWitnessSize - int(s.budget))
		if err != nil {
			return nil, "", err
		}
		witness = value.AppendJSON(nil, true)
		if seen, err = l.try(e, value, witness); seen != "" || err != nil {
			return witness, seen, err
		}
	}
	return nil, "", errors.New("the decoder that was tried reads it well; others may not")
}

// try returns "" if the reader gets the value right.
func (l *lab) try(e experiment, value datum, witness []byte) (string, error) {
	c, err := l.codec()
	if err != nil {
		return "", err
	}
	written, wire, err := encode(c.writer, witness)
	if err != nil || c.rejection != "" {
		return c.rejection, err
	}
	resolved := c.resolved
	if resolved == nil {
		// This decoder refuses a pair for any value that could fail, where Java's
		// waits for that value. To learn whether this one is to blame, narrow the
		// writer to the branches and symbols that it uses.
		p := printer{only: usage{}.add(value)}
		narrow, err := p.compile(l.roots.w)
		if l.budget.Spend(len(p.out) + c.readerSize); err != nil {
			return "", err
		}
		if _, wire, err = encode(narrow, witness); err != nil {
			return "", err
		}
		if resolved, err = library.Resolve(narrow, c.reader); err != nil {
			return cmp.Or(l.alone(e, narrow, written, wire), refusal(err)), nil
		}
	}
	return e.judge(resolved, written, wire), nil
}

// alone says what becomes of a value, which the reader refuses, if the reader
// has only the fields that lead to the site. Else one change would explain all findings.
func (l *lab) alone(e experiment, writer *library.Schema, written decoded, wire []byte) string {
	p := printer{reader: true, route: map[*node][]*field{}}
	if e.reads != nil {
		p.route[e.at.r] = []*field{e.reads}
	}
	for at := e.at; at != nil; at = at.parent {
		if at.rf != nil && !slices.Contains(p.route[at.rf.Record], at.rf) {
			p.route[at.rf.Record] = append(p.route[at.rf.Record], at.rf)
		}
	}
	if len(p.route) == 0 {
		return ""
	}
	reader, err := p.compile(l.roots.r)
	if l.budget.Spend(4 * len(p.out)); err != nil {
		return ""
	}
	resolved, err := library.Resolve(writer, reader)
	if err != nil {
		return refusal(err)
	}
	return e.judge(resolved, written, wire)
}

func (e experiment) judge(resolved *library.Schema, written decoded, wire []byte) string {
	var read decoded
	if _, err := resolved.Decode(wire, &read, library.TaggedUnions()); err != nil {
		return refusal(err)
	}
	if written, read, ok := e.at.follow(written, read); ok && e.wrong != nil {
		return e.wrong(written, read)
	}
	return ""
}

func encode(writer *library.Schema, document []byte) (value decoded, wire []byte, err error) {
	if err = writer.DecodeJSON(document, &value, library.TaggedUnions()); err == nil {
		wire, err = writer.Encode(value)
	}
	if err != nil {
		err = fmt.Errorf("the encoder does not take the value that should show it (%s)", libraryError(err))
	}
	return value, wire, err
}

func refusal(err error) string {
	why := libraryError(err)
	if mismatch, ok := errors.AsType[*library.CompatibilityError](err); ok {
		why = fmt.Sprintf("at %.200s: %s", mismatch.Path, mismatch.Detail)
	}
	return fmt.Sprintf("the reader refuses the value (%s)", why)
}

// follow goes from two whole values to their parts at the site.
func (s *site) follow(written, read decoded) (_, _ decoded, ok bool) {
	if s.parent == nil {
		return written, read, true
	}
	if written, read, ok = s.parent.follow(written, read); !ok {
		return nil, nil, false
	}
	switch above := s.parent; {
	case s.rf != nil:
		written, _ = member(written, s.wf.Name)
		read, ok = member(read, s.rf.Name)
	case above.w.Kind == avrofile.Union:
		written, ok = member(written, s.w.Tag())
	case above.r.Kind == avrofile.Union:
		read, ok = member(read, s.r.Tag())
	default:
		written, _ = member(written, "k")
		read, ok = member(read, "k")
	}
	return written, read, ok
}

// member returns a part of a record, map or union, or an array's first item.
func member(v decoded, name string) (part decoded, ok bool) {
	switch v := v.(type) {
	case map[string]decoded:
		part, ok = v[name]
	case []decoded:
		if ok = len(v) > 0; ok {
			part = v[0]
		}
	}
	return part, ok
}
