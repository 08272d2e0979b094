package cache

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Every file is three lines and then the value:
//
//	schemacar-cache 1
//	the SHA-256 of all that follows this line
//	the key, quoted
const fileMagic = "schemacar-cache 1\n"

var errDamaged = errors.New("the file is damaged, or a later schemacar wrote it")

// seal copies the value only once, since the state can be megabytes.
func seal(key, value string) []byte {
	const head = len(fileMagic) + 2*sha256.Size + len("\n")
	file := append(make([]byte, head), strconv.Quote(key)+"\n"...)
	file = append(file, value...)
	copy(file, fmt.Sprintf("%s%x\n", fileMagic, sha256.Sum256(file[head:])))
	return file
}

func unseal(key string, file []byte) (string, error) {
	rest, known := strings.CutPrefix(string(file), fileMagic)
	sum, content, _ := strings.Cut(rest, "\n")
	value, mine := strings.CutPrefix(content, strconv.Quote(key)+"\n")
	if !known || !mine || sum != fmt.Sprintf("%x", sha256.Sum256(file[len(file)-len(content):])) {
		return "", errDamaged
	}
	return value, nil
}

const nameBytes = 16

// fileName never holds a user's text, so no key can name a path.
func fileName(key string) string {
	sum := sha256.Sum256([]byte(key))
	return fmt.Sprintf("%x", sum[:nameBytes])
}
