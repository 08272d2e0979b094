package cache

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unsafe"
)

// Every file is three lines and then the value:
//
//	schemacar-cache 1
//	the SHA-256 of all that follows this line
//	the key, quoted
const fileMagic = "schemacar-cache 1\n"

var errDamaged = errors.New("the file is damaged, or a later schemacar wrote it")

// header returns the three lines. Neither it nor unseal copies the value, which can be megabytes.
func header(key, value string) string {
	quoted, sum := strconv.Quote(key)+"\n", sha256.New()
	sum.Write([]byte(quoted))
	sum.Write(unsafe.Slice(unsafe.StringData(value), len(value)))
	return fmt.Sprintf("%s%x\n%s", fileMagic, sum.Sum(nil), quoted)
}

func seal(key, value string) []byte { return append([]byte(header(key, value)), value...) }

// unseal returns a part of the file, which must not change afterwards.
func unseal(key string, file []byte) (string, error) {
	lines := strings.SplitAfterN(unsafe.String(unsafe.SliceData(file), len(file)), "\n", 4)
	if len(lines) < 4 || strings.Join(lines[:3], "") != header(key, lines[3]) {
		return "", errDamaged
	}
	return lines[3], nil
}

const nameBytes = 16

// fileName never holds a user's text, so no key can name a path.
func fileName(key string) string {
	sum := sha256.Sum256([]byte(key))
	return fmt.Sprintf("%x", sum[:nameBytes])
}
