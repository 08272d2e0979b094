package decode

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/internal/registry/azure"
	"github.com/schemacar/schemacar/schema"
)

// A Ref names a schema by its ID or, if GUID is set, by that.
type Ref struct {
	ID   schema.ID
	GUID string // in lower case, with dashes
}

func (r Ref) String() string {
	if r.GUID != "" {
		return "GUID " + r.GUID
	}
	return fmt.Sprintf("id %s", r.ID)
}

// A Frame is a message taken apart.
type Frame struct {
	Ref Ref
	// Rest follows the ID or GUID in the message: Protobuf's message indexes, then the payload.
	Rest []byte
	// Detached is set if the Ref did not come from the message. Rest is then
	// the bare payload, and Indexes is what followed the Ref in a header.
	Detached bool
	Indexes  []byte
}

// Split reads the prefix of a message in Confluent's wire format.
func Split(message []byte) (Frame, error) {
	if len(message) == 0 {
		return Frame{}, errors.New("it is empty, as a tombstone is, and names no schema")
	}
	switch magic, rest := message[0], message[1:]; {
	case magic == 0 && len(rest) >= 4:
		id := int32(binary.BigEndian.Uint32(rest))
		if id < 0 {
			return Frame{}, fmt.Errorf("its id is %d, and no id is negative", id)
		}
		return Frame{Ref: Ref{ID: schema.Numbered(int(id))}, Rest: rest[4:]}, nil
	case magic == 1 && len(rest) >= 16:
		return Frame{Ref: Ref{GUID: uuid(rest[:16])}, Rest: rest[16:]}, nil
	case magic == 0:
		return Frame{}, fmt.Errorf("it is cut off after %d of the 4 bytes of its id", len(rest))
	case magic == 1:
		return Frame{}, fmt.Errorf("it is cut off after %d of the 16 bytes of its GUID", len(rest))
	default:
		return Frame{}, fmt.Errorf("it starts with the byte 0x%02x, where Confluent's wire format has 0 or 1", magic)
	}
}

// Of returns a detached frame with its payload.
func (f Frame) Of(payload []byte) Frame {
	f.Rest = payload
	return f
}

// SplitHeader returns the detached frame that the value of a Kafka header names.
func SplitHeader(value []byte) (Frame, error) {
	frame, err := Split(value)
	return Frame{Ref: frame.Ref, Detached: true, Indexes: frame.Rest}, err
}

// ParseHeader is SplitHeader for a value in hex or base64.
func ParseHeader(header string) (Frame, error) {
	decode := FromBase64
	if strings.HasPrefix(strings.TrimLeft(header, ` \x`), "0") { // in base64, either magic byte gives "A"
		decode = FromHex
	}
	value, err := decode(header)
	if err != nil {
		return Frame{}, err
	}
	return SplitHeader(value)
}

// ParseID reads a number, or an id of Azure's registry.
func ParseID(text string) (Ref, error) {
	id := schema.ID(strings.ToLower(strings.TrimSpace(text)))
	if azure.IsID(id) {
		return Ref{ID: id}, nil
	}
	number, err := strconv.ParseUint(string(id), 10, 31)
	if err != nil {
		return Ref{}, fmt.Errorf("%.60q is no id, which is a number that is not negative, or for Azure 32 hex digits", text)
	}
	return Ref{ID: schema.Numbered(int(number))}, nil
}

// inContentType returns the id that Azure's encoders put at the end of a content type, as in avro/binary+ID, or none.
func inContentType(contentType string) schema.ID {
	if _, id, _ := strings.Cut(contentType, "+"); azure.IsID(schema.ID(id)) {
		return schema.ID(id)
	}
	return ""
}

// ParseGUID reads a UUID in either letter case, with or without dashes.
func ParseGUID(text string) (Ref, error) {
	guid, err := hex.DecodeString(strings.ReplaceAll(strings.TrimSpace(text), "-", ""))
	if err != nil || len(guid) != 16 {
		return Ref{}, fmt.Errorf("%.60q is no GUID, which has 32 hex digits", text)
	}
	return Ref{GUID: uuid(guid)}, nil
}

func uuid(b []byte) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

var hexNoise = strings.NewReplacer("0x", "", "0X", "", `\x`, "", ":", "", ",", "")

// FromHex reads hex as tools print it: with blanks, colons, commas, 0x or \x.
func FromHex(text string) ([]byte, error) {
	data, err := hex.DecodeString(withoutBlanks(hexNoise.Replace(text)))
	if err != nil {
		return nil, fmt.Errorf("it is not hex: %s", strings.TrimPrefix(err.Error(), "encoding/hex: "))
	}
	return data, nil
}

var urlAlphabet = strings.NewReplacer("-", "+", "_", "/")

// FromBase64 reads either alphabet, with or without padding and line breaks.
func FromBase64(text string) ([]byte, error) {
	data, err := base64.RawStdEncoding.DecodeString(urlAlphabet.Replace(strings.TrimRight(withoutBlanks(text), "=")))
	if err != nil {
		return nil, fmt.Errorf("it is not base64: %w", err)
	}
	return data, nil
}

var blanks = strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "")

func withoutBlanks(text string) string { return blanks.Replace(text) }
