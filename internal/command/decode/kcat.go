package decode

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/schema"
)

// A Part is the half of a Kafka message that is read.
type Part string

// The parts.
const (
	Key   Part = "key"
	Value Part = "value"
)

// A Place says which message of a stream is meant.
type Place struct {
	Number int `json:"number"` // from 1
	*Position
}

// A Position is where a message lies in Kafka.
type Position struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

func (p Place) String() string {
	if p.Position == nil {
		return fmt.Sprintf("message %d", p.Number)
	}
	return fmt.Sprintf("%s partition %d offset %d", p.Topic, p.Partition, p.Offset)
}

// A record is one part of one message, as kcat printed it.
type record struct {
	Place
	data   []byte    // nil for Kafka's null
	header []byte    // the one that names the part's schema, if any
	id     schema.ID // from the content type, if that has one
	// suspect counts the U+FFFD in data, where a tool for text may have put them in the place of other bytes.
	suspect int
	damage  error // why there is no data, where the stream can go on
}

var errNotKcat = errors.New("run kcat with -J or with -f '%R%s', and pipe its output unchanged; the line breaks that it prints otherwise can occur within a message too")

// records splits kcat's output. An error means that nothing after it can be found.
func records(in io.Reader, part Part) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		reader := bufio.NewReader(in)
		next, err := chooseForm(reader, part)
		for number := 1; err == nil; number++ {
			var r record
			r, err = next()
			r.Number = number
			if err == nil && !yield(r, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(record{}, err)
		}
	}
}

// chooseForm goes by the first byte: no size within the limit starts with a brace.
func chooseForm(in *bufio.Reader, part Part) (next func() (record, error), err error) {
	first, err := in.Peek(1)
	switch {
	case err != nil:
		return nil, err
	case first[0] == '{':
		return envelopes(in, part), nil
	case part == Key:
		return nil, errors.New("keys can be read only from the output of kcat -J")
	}
	return func() (record, error) { return sized(in) }, nil
}

// sized reads a value that follows its size, as %R%s prints it.
func sized(in io.Reader) (r record, err error) {
	var size int32
	switch err = binary.Read(in, binary.BigEndian, &size); {
	case err != nil, size == -1:
	case size < 0 || size > MaxMessage:
		err = fmt.Errorf("what should be the size of a message is negative or past the limit of %d MiB: %w", MaxMessage>>20, errNotKcat)
	default:
		r.data = make([]byte, size)
		if _, err = io.ReadFull(in, r.data); errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the input ends within a message: %w", errNotKcat)
	}
	return r, err
}

const maxEnvelope = 8 * MaxMessage // a byte may take six

// envelopes reads the lines of -J.
func envelopes(in io.Reader, part Part) func() (record, error) {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxEnvelope)
	return func() (record, error) {
		for lines.Scan() {
			if line := bytes.TrimSpace(lines.Bytes()); len(line) > 0 {
				return openEnvelope(line, part), nil
			}
		}
		if err := lines.Err(); err != nil {
			return record{}, fmt.Errorf("cannot read a line of up to %d MiB: %w", maxEnvelope>>20, err)
		}
		return record{}, io.EOF
	}
}

// In its strings kcat escapes only some of ASCII, and leaves all other bytes as they are. JSON
// parsers replace those that are not UTF-8, so each is carried through as a private character.
const carrier = 0xf700

func carried(line []byte) []byte {
	text := make([]byte, 0, len(line))
	for _, b := range line {
		if b < utf8.RuneSelf {
			text = append(text, b)
		} else {
			text = utf8.AppendRune(text, carrier+rune(b))
		}
	}
	return text
}

// kcatBytes reads a string or null of a line that was carried.
func kcatBytes(member json.RawMessage) ([]byte, error) {
	var text *string
	if err := json.Unmarshal(member, &text); err != nil {
		return nil, errors.New("its line lacks its bytes; run kcat -J without -s")
	} else if text == nil {
		return nil, nil
	}
	data := make([]byte, 0, len(*text))
	for _, r := range *text {
		if r >= utf8.RuneSelf && (r < carrier+utf8.RuneSelf || r > carrier+0xff) {
			return nil, errRewritten
		}
		data = append(data, byte(r))
	}
	return data, nil
}

var (
	errRewritten = errors.New("a tool for text, such as jq, seems to have changed its bytes; pipe kcat's output unchanged")
	replacement  = []byte("\ufffd")
)

func openEnvelope(line []byte, part Part) (r record) {
	var envelope struct {
		Position
		Headers      []json.RawMessage // names and values in turn
		Key, Payload json.RawMessage
	}
	if err := json.Unmarshal(carried(line), &envelope); err != nil || envelope.Topic == "" {
		return record{damage: errors.New("its line is cut off, or is not as kcat -J prints it")}
	}
	r.Position = &envelope.Position
	for i := 1; i < len(envelope.Headers) && r.damage == nil; i += 2 {
		if string(envelope.Headers[i-1]) == `"__`+string(part)+`_schema_id"` { // of several, clients take the last
			r.header, r.damage = kcatBytes(envelope.Headers[i])
		} else if part == Value && string(envelope.Headers[i-1]) == `"content-type"` {
			r.id = inContentType(gjson.ParseBytes(envelope.Headers[i]).Str)
		}
	}
	if r.damage != nil {
		return r
	}
	if part == Key {
		r.data, r.damage = kcatBytes(envelope.Key)
	} else {
		r.data, r.damage = kcatBytes(envelope.Payload)
	}
	if utf8.Valid(line) {
		r.suspect = bytes.Count(r.data, replacement) + bytes.Count(r.header, replacement)
	}
	return r
}
