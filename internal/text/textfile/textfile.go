// Package textfile reads the text files that people write by hand.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSize equals the default limit on a request body: no larger schema could be registered.
const maxSize = 8 << 20

// ErrNotUTF8 is the error for text in an encoding such as Windows-1252, which cannot be told from its bytes.
var ErrNotUTF8 = errors.New("the text is not UTF-8; save it as UTF-8")

// LineNotUTF8 returns the first line, from 1, that is not UTF-8, or 0.
func LineNotUTF8(text string) int {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) {
			return number
		}
	}
	return 0
}

// Read returns a file's text with no byte order mark and with LF line ends,
// so that a checkout on any system gives the same result.
func Read(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return ReadFrom(path, f)
}

// ReadFrom is Read for text that is not in a file. The name is used in errors.
func ReadFrom(name string, r io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(NewReader(r), maxSize+1))
	if err != nil {
		return "", fmt.Errorf("read %s: %w", name, err)
	}
	if len(text) > maxSize {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB", name, maxSize>>20)
	}
	if line := LineNotUTF8(string(text)); line > 0 {
		return "", fmt.Errorf("%s:%d: %w", name, line, ErrNotUTF8)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n"), nil
}

// NewReader applies and removes a byte order mark, for input of any length.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}
