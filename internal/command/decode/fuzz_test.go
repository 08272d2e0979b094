package decode

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/schemacar/schemacar/schema"
)

// FuzzDecode reads any bytes as a message. Its id picks one of the examples' schemas.
func FuzzDecode(f *testing.F) {
	for i, e := range examples {
		f.Add(append([]byte{0, 0, 0, 0, byte(i)}, e.request().frame.Rest...))
	}
	f.Add([]byte("\x01sixteen byte id.\x0e\x00\x00"))
	f.Fuzz(func(t *testing.T, message []byte) {
		frame, err := Split(message)
		if err != nil {
			return
		}
		request := examples[max(frame.Ref.ID.Number(), 0)%len(examples)].request()
		request.frame = frame
		result, err := decode(request)
		if err != nil {
			return
		}
		if !json.Valid(result.Value) || strings.ContainsFunc(string(result.Value), func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Fatalf("the value is no printable JSON: %q", result.Value)
		}
		if request.writer.Type != schema.Avro || strings.HasPrefix(request.writer.Text, `{"type":"bytes"`) { // which has no length
			return
		}
		// An Avro value ends where it ends, so no longer payload can be one.
		request.frame.Rest = slices.Concat(frame.Rest, []byte{0})
		if _, err := decode(request); err == nil {
			t.Fatal("a trailing byte is accepted")
		}
	})
}
