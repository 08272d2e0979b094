// Package canon reduces a schema to a form that is equal for all its spellings,
// and returns the hash of that form.
//
// Lock files store digests of these hashes, so the forms that Avro, JSONSchema
// and Protobuf write must never change. For that reason no library prints them.
package canon

import (
	"bufio"
	"crypto/sha256"
	"io"
	"strconv"
)

// A Print is the SHA-256 hash of a form.
type Print [sha256.Size]byte

// Traits are what a lookup needs to know of a text.
type Traits struct {
	Form Print
	// Spelling covers what the registry keeps of a spelling when it prints a schema: a
	// JSON Schema's key order, or the type names in Protobuf or Avro as written.
	Spelling Print
	Normal   Normal

	// The rest sum up a protofile.Style.
	JSONNames, Statements                  Mark
	Descriptor, Syntax, ByHand, ShortLists bool
}

// A Mark is the start of a Print. It is enough to tell apart texts that have one form.
type Mark [8]byte

func markOf(parts []string) Mark {
	hash := Hash(parts...)
	return Mark(hash[:])
}

// Normal says how much a text looks like one that the registry has normalized.
// A Protobuf file that is in order gets one more for each further sign of it.
type Normal int8

// InOrder is the least for a normalized text. Its keys, or its fields and imports, are
// sorted. In Avro, the default of a float or a double is written as a fraction.
const InOrder Normal = 1

// Hash returns a print that differs for any two lists of strings.
func Hash(parts ...string) Print {
	return printOf(func(w writer) {
		for _, part := range parts {
			w.string(part)
		}
	})
}

// printOf hashes a form while it is written, so that it is never in memory whole.
func printOf(write func(writer)) Print {
	hash := sha256.New()
	buffer := bufio.NewWriterSize(hash, 512)
	write(writer{buffer})
	_ = buffer.Flush() // a hash takes any bytes
	return Print(hash.Sum(nil))
}

// A writer writes a form to a hash or to memory, which cannot fail.
type writer struct{ out io.StringWriter }

func (w writer) raw(text string) { _, _ = w.out.WriteString(text) }

// string writes a string as its length and its bytes.
func (w writer) string(text string) {
	w.raw(`"` + strconv.Itoa(len(text)) + ":")
	w.raw(text)
}
