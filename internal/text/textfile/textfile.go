// Package textfile reads the text files that people write by hand.
package textfile

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSize equals the default limit on a request body: no larger schema could be registered.
const maxSize = 8 << 20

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
	return strings.ReplaceAll(string(text), "\r\n", "\n"), nil
}

// NewReader applies and removes a byte order mark, for input of any length.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}
