package protofile

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile/walk"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

const (
	maxNesting = 256
	// maxTokens bounds the time and memory of compiling, which follow tokens, not bytes.
	maxTokens = 100_000
	// What takes more memory than its tokens say counts as more.
	declarationSize = 4  // one in a descriptor, an opening brace, or a part of an option's name
	mapSize         = 16 // a map is a message with two fields
	levelsPerToken  = 4  // in an option, each level of nesting copies all below it
	// The parser keeps the offset of every line, and several copies of the text.
	maxLines, maxBytes = 500_000, 4 << 20
	// The linker goes through all imports for each file and name.
	maxFiles = 1000
	// maxNames bounds the longest full name times the number of declarations. Each
	// declaration holds its own full name, and a field that of its type too.
	maxNames, maxName = 2 << 20, 1024
)

// A size is that of a schema and its imports.
type size struct {
	tokens                    int // a comment is one
	files, lines, bytes       int
	declarations, longestName int
}

func pastLimit(limit int, what string) error {
	return fmt.Errorf("with its imports, the schema is past the limit of %d %s", limit, what)
}

func (s *size) add(tokens int) error {
	s.tokens += tokens
	if s.tokens > maxTokens {
		return pastLimit(maxTokens, fmt.Sprintf("tokens, which is about %d fields", maxTokens/5))
	}
	return nil
}

func (s *size) addFile(text string) error {
	s.files, s.lines, s.bytes = s.files+1, s.lines+strings.Count(text, "\n"), s.bytes+len(text)
	switch {
	case s.files > maxFiles:
		return pastLimit(maxFiles, "files")
	case s.lines > maxLines:
		return pastLimit(maxLines, "lines")
	case s.bytes > maxBytes:
		return pastLimit(maxBytes>>20, "MiB")
	}
	return nil
}

// addWire counts what a message of a descriptor holds, before a decoder spends
// memory on it. Its type is nil inside a custom option. Damage is left for the decoder to report.
func (s *size) addWire(wire []byte, message protoreflect.MessageDescriptor, depth int) error {
	tokens := declarationSize
	if message == nil {
		tokens += depth / levelsPerToken
	} else if message.Name() == "DescriptorProto" {
		tokens += declarationSize
	}
	err := s.add(tokens)
	for len(wire) > 0 && err == nil && depth <= 2*maxNesting {
		number, wireType, length := protowire.ConsumeField(wire)
		if length < 0 {
			break
		}
		_, _, tag := protowire.ConsumeTag(wire)
		content, _ := protowire.ConsumeBytes(wire[tag:length])
		var field protoreflect.FieldDescriptor
		if message != nil {
			field = message.Fields().ByNumber(number)
		}
		switch {
		case wireType == protowire.StartGroupType, field != nil && field.IsList() && field.Message() == nil && field.Kind() != protoreflect.StringKind:
			err = s.add(length)
		case field == nil && wireType == protowire.BytesType: // text, packed numbers or a message
			err = cmp.Or(s.add(length/8), s.addWire(content, nil, depth+1))
		case field != nil && field.Message() != nil:
			err = s.addWire(content, field.Message(), depth+1)
		case field == nil || field.IsList():
			err = s.add(1)
		}
		wire = wire[length:]
	}
	return err
}

// addNames measures the names of a parsed file, before the linker makes them full.
func (s *size) addNames(file *descriptorpb.FileDescriptorProto) error {
	return walk.DescriptorProtos(file, func(name protoreflect.FullName, _ proto.Message) error {
		s.declarations, s.longestName = s.declarations+1, max(s.longestName, len(name))
		if s.longestName > maxName || s.declarations*s.longestName > maxNames {
			return pastLimit(maxName, fmt.Sprintf("bytes for a full name, or of %d MiB for the longest times the number of declarations", maxNames>>20))
		}
		return nil
	})
}

// addText counts tokens and open brackets, before a parser spends memory on them.
func (s *size) addText(file File) error {
	text, depth := file.Text, 0
	word, parts := 0, 0 // where the last word began, and how many parts follow an option's ")"
	skipTo := func(from int, end string) int {
		if n := strings.Index(text[from:], end); n >= 0 {
			return from + n + len(end) - 1
		}
		return len(text)
	}
	for i := 0; i < len(text); i++ {
		tokens := 1
		switch c := text[i]; {
		case c <= ' ':
			continue
		case isWord(c) && (i == 0 || !isWord(text[i-1])):
			word = i
		case isWord(c) && i-word >= maxName:
			return pastLimit(maxName, "bytes for a name")
		case isWord(c):
			continue
		case strings.HasPrefix(text[i:], "//"):
			i = skipTo(i, "\n")
		case strings.HasPrefix(text[i:], "/*"):
			i = skipTo(i+2, "*/")
		case c == '"' || c == '\'':
			for i++; i < len(text) && text[i] != c && text[i] != '\n'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case strings.IndexByte("}]>)", c) >= 0:
			depth = max(depth-1, 0)
			if c == ')' {
				parts++
			}
		case c == '.' && parts > 0:
			parts++
			tokens = declarationSize + parts/levelsPerToken
		case c == '=' || c == ';':
			parts = 0
		case strings.IndexByte("{[<(", c) >= 0:
			depth++
			switch c {
			case '{':
				tokens, parts = declarationSize+depth/levelsPerToken, 0
			case '<':
				tokens = mapSize + depth/levelsPerToken
			}
			if depth > maxNesting {
				line, column := 1+strings.Count(text[:i], "\n"), i-strings.LastIndexByte(text[:i], '\n')
				return fmt.Errorf("%s:%d:%d: past the limit of %d levels of nesting", file.Name, line, column, maxNesting)
			}
		}
		if err := s.add(tokens); err != nil {
			return err
		}
	}
	return nil
}

func isWord(c byte) bool {
	return c == '_' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
