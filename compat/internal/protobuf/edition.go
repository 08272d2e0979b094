package protobuf

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/schemacar/schemacar/schema"
)

// ErrUnsupported is the error of Parse for a file that may well be valid.
var ErrUnsupported = errors.New("only proto2, proto3 and edition 2023 can be compiled")

// unsupported returns ErrUnsupported if the source or an import is of a later edition.
func unsupported(source schema.Source) error {
	for _, s := range append([]schema.Source{source}, source.Imports...) {
		if edition := editionOf(s.Text); len(edition) == 4 && edition > "2023" {
			return fmt.Errorf("a file is of edition %s, and %w", edition, ErrUnsupported)
		}
	}
	return nil
}

var editionStatement = sync.OnceValue(func() *regexp.Regexp {
	const gap = `(?:\s|//[^\n]*\n|/\*(?:[^*]|\*+[^*/])*\*+/)*`
	return regexp.MustCompile(`^\x{FEFF}?` + gap + `edition` + gap + `=` + gap + `["'](\d+)["']`)
})

func editionOf(text string) string {
	if match := editionStatement().FindStringSubmatch(text); match != nil {
		return match[1]
	}
	var file descriptorpb.FileDescriptorProto
	if wire, err := base64.StdEncoding.DecodeString(text); err != nil || proto.Unmarshal(wire, &file) != nil {
		return ""
	}
	return strings.TrimPrefix(file.GetEdition().String(), "EDITION_")
}
