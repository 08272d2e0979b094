package protofile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"sync"
)

// ErrUnsupported is the error for a file that may well be valid.
var ErrUnsupported = errors.New("only proto2, proto3 and edition 2023 can be compiled")

// checkEdition returns ErrUnsupported for a later edition, which is a year.
func checkEdition(edition string) error {
	if len(edition) == 4 && edition > "2023" {
		return fmt.Errorf("a file is of edition %s, and %w", edition, ErrUnsupported)
	}
	return nil
}

var editionStatement = sync.OnceValue(func() *regexp.Regexp {
	const gap = `(?:\s|//[^\n]*\n|/\*(?:[^*]|\*+[^*/])*\*+/)*`
	return regexp.MustCompile(`^\x{FEFF}?` + gap + `edition` + gap + `=` + gap + `["'](\d+)["']`)
})

// explain returns ErrUnsupported in place of the parser's error, if the text's edition is the cause.
func explain(text string, err error) error {
	if match := editionStatement().FindStringSubmatch(text); match != nil {
		return cmp.Or(checkEdition(match[1]), err)
	}
	return err
}
