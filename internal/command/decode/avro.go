package decode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/schemacar/schemacar/internal/syntax/avrofile"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/internal/syntax/work"
	"github.com/schemacar/schemacar/schema"
)

// The Avro library does not serve here. It refuses a reader for values that the
// message does not hold, does not say what it drops, and builds a whole value
// before anything can count it.

const maxDefaults = 8 << 20 // the budget for all the defaults that fill one message

func (s schemas) parseAvro() (readFunc, error) {
	writer, reader, err := parseBoth(s, func(source schema.Source) (*avrofile.Type, error) { return avrofile.Parse(source.Texts()) })
	return func(frame Frame) (*Result, error) {
		payload := frame.Rest
		if writer.Kind == avrofile.Bytes && s.api == schema.Confluent { // for this schema alone, Confluent's serializers write the bytes with no length
			payload = append(binary.AppendVarint(nil, int64(len(payload))), payload...)
		}
		return decodeAvro(payload, reader, writer)
	}, err
}

func decodeAvro(payload []byte, reader, writer *avrofile.Type) (*Result, error) {
	result, err := readAvro(payload, writer, writer)
	if err != nil {
		return nil, MalformedError{err}
	}
	if reader == nil {
		return result, nil
	}
	if result, err = readAvro(payload, reader, writer); err != nil {
		return nil, refused(err)
	}
	return result, nil
}

func readAvro(payload []byte, reader, writer *avrofile.Type) (*Result, error) {
	d := avroDecoder{
		in: avroInput{rest: payload}, result: newResult(), values: maxValues, defaults: maxDefaults,
		plans: map[typePair]*recordPlan{}, branches: map[typePair]*avrofile.Type{},
	}
	if err := d.value(reader, writer, 0); err != nil {
		where := fmt.Sprintf("at byte %d of the payload", len(payload)-len(d.in.rest))
		if d.field != nil {
			where += ", in " + d.field.String()
		}
		return nil, fmt.Errorf("%s: %w", where, err)
	}
	if left := len(d.in.rest); left > 0 {
		return nil, trailing(payload[len(payload)-left:])
	}
	d.result.Value = d.out
	return d.result, nil
}

func trailing(rest []byte) error {
	if string(rest) == "\n" {
		return errors.New("a line break follows the value; the tool that saved the message may have added it")
	}
	if startsAnother(rest) {
		return errors.New("a line break and another message seem to follow the value; for several messages, give the output of kcat -J with --kcat")
	}
	return fmt.Errorf("the value ends before the payload does (bytes left: %d), so it is damaged or has another schema", len(rest))
}

// startsAnother reports whether bytes look like kcat's delimiter and the start of an id.
func startsAnother(rest []byte) bool { return bytes.HasPrefix(rest, []byte("\n\x00\x00")) }

type typePair struct{ reader, writer *avrofile.Type }

type avroDecoder struct {
	in               avroInput
	out              []byte
	result           *Result
	values, defaults work.Budget
	field            *avrofile.Field // the innermost that is being read
	skipping         bool
	plans            map[typePair]*recordPlan
	branches         map[typePair]*avrofile.Type
}

func (d *avroDecoder) note(kind NoteKind, detail string) {
	if d.skipping {
		return
	}
	where := "the value"
	if d.field != nil {
		where = d.field.String()
	}
	d.result.note(kind, where, detail)
}

// value reads a value that was written as w, and appends it as r sees it.
func (d *avroDecoder) value(r, w *avrofile.Type, depth int) error {
	if w.Kind == avrofile.Union {
		i, err := d.in.index(len(w.Branches), w)
		if err != nil {
			return err
		}
		w = w.Branches[i]
	}
	switch {
	case !d.values.Spend(1) || len(d.out) > maxOutput:
		return errTooMany
	case r.Kind == avrofile.Union:
		branch := d.branch(r, w)
		if branch == nil {
			return fmt.Errorf("%s was written, and %s has no branch for it", w, r)
		}
		return d.wrapped(r, branch, func() error { return d.value(branch, w, depth) })
	case r.Kind != w.Kind && !avrofile.Promotes(r.Kind, w.Kind) || !r.AnswersTo(w):
		return fmt.Errorf("%s was written, which cannot be read as %s", w, r)
	case r.Size != w.Size:
		return fmt.Errorf("%s was written with %d bytes, not %d", w, w.Size, r.Size)
	case w.Kind != avrofile.Record && w.Items == nil:
		return d.scalar(r, w)
	case depth == maxNesting:
		return errTooDeep
	case w.Kind == avrofile.Record:
		return d.record(r, w, depth+1)
	}
	return d.blocks(r, w, depth+1)
}

func (d *avroDecoder) branch(union, w *avrofile.Type) *avrofile.Type {
	branch := d.branches[typePair{union, w}]
	if branch == nil {
		candidates, _ := union.Candidates(w)
		branch = avrofile.Choose(candidates, w)
		d.branches[typePair{union, w}] = branch
	}
	return branch
}

// wrapped names the branch around its value, unless the union leaves no doubt.
func (d *avroDecoder) wrapped(union, branch *avrofile.Type, value func() error) error {
	if n := len(union.Branches); branch.Kind == avrofile.Null || n == 1 || n == 2 && union.Branch("null") != nil {
		return value()
	}
	d.out = append(d.out, '{')
	d.key(branch.Tag())
	err := value()
	d.out = append(d.out, '}')
	return err
}

// comma separates what comes next from what an array or object already holds.
func (d *avroDecoder) comma() {
	if last := d.out[len(d.out)-1]; last != '{' && last != '[' {
		d.out = append(d.out, ',')
	}
}

func (d *avroDecoder) key(name string) {
	d.comma()
	d.out = append(jsontree.AppendString(d.out, name), ':')
}

func brackets(t *avrofile.Type) string {
	if t.Kind == avrofile.Array {
		return "[]"
	}
	return "{}"
}

func (d *avroDecoder) blocks(r, w *avrofile.Type, depth int) error {
	d.out = append(d.out, brackets(w)[0])
	for {
		count, end, err := d.in.block()
		if err != nil {
			return err
		}
		if count == 0 {
			d.out = append(d.out, brackets(w)[1])
			return nil
		}
		for range count {
			if err := d.item(r, w, depth); err != nil {
				return err
			}
		}
		if end >= 0 && len(d.in.rest) != end {
			return errors.New("a block does not have the size that it declares")
		}
	}
}

func (d *avroDecoder) item(r, w *avrofile.Type, depth int) error {
	if w.Kind == avrofile.Array {
		d.comma()
	} else if key, err := d.in.bytes(); err != nil {
		return err
	} else {
		d.key(d.text(key))
	}
	return d.value(r.Items, w.Items, depth)
}

func (d *avroDecoder) text(data []byte) string {
	if !utf8.Valid(data) {
		d.note(Replaced, notUTF8)
	}
	return string(data)
}
