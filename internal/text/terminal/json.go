package terminal

import (
	"bytes"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
)

// JSON returns a writer of JSON that also escapes what encoding/json leaves in
// strings and a terminal would act on. No write may end within a character.
func JSON(w io.Writer) io.Writer { return jsonWriter{w} }

type jsonWriter struct{ to io.Writer }

func (w jsonWriter) Write(text []byte) (int, error) {
	acts := func(r rune) bool { return r > '~' && !unicode.IsGraphic(r) }
	safe := text
	if bytes.ContainsFunc(text, acts) {
		safe = nil
		for _, r := range string(text) {
			if !acts(r) {
				safe = append(safe, string(r)...)
				continue
			}
			for _, unit := range utf16.AppendRune(nil, r) {
				safe = fmt.Appendf(safe, `\u%04x`, unit)
			}
		}
	}
	if _, err := w.to.Write(safe); err != nil {
		return 0, err
	}
	return len(text), nil
}
