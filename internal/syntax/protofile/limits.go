package protofile

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

const (
	maxNesting = 256
	// maxSize bounds the time and memory of compiling, which follow tokens, not bytes.
	maxSize = 100_000
	// declarationSize is that of the shortest declarations, "A = 1;" and "message M {}".
	declarationSize = 4
)

// A size counts the tokens of a schema and its imports. A comment is one.
type size int

func (s *size) add(tokens size) error {
	if *s += tokens; *s > maxSize {
		return fmt.Errorf("with its imports, the schema is past the limit of %d tokens, which is about %d fields", maxSize, maxSize/5)
	}
	return nil
}

func (s *size) addDescriptor(file *descriptorpb.FileDescriptorProto) error {
	return protorange.Range(file.ProtoReflect(), func(at protopath.Values) error {
		if _, ok := at.Index(-1).Value.Interface().(protoreflect.Message); ok {
			return s.add(declarationSize)
		}
		return nil
	})
}

// addText counts tokens and open brackets, before a parser spends memory on them.
func (s *size) addText(file File) error {
	text, depth := file.Text, 0
	skipTo := func(from int, end string) int {
		if n := strings.Index(text[from:], end); n >= 0 {
			return from + n + len(end) - 1
		}
		return len(text)
	}
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c <= ' ' || isWord(c) && i > 0 && isWord(text[i-1]):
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
		case strings.IndexByte("{[<(", c) >= 0:
			if depth++; depth > maxNesting {
				line, column := 1+strings.Count(text[:i], "\n"), i-strings.LastIndexByte(text[:i], '\n')
				return fmt.Errorf("%s:%d:%d: past the limit of %d levels of nesting", file.Name, line, column, maxNesting)
			}
		}
		if err := s.add(1); err != nil {
			return err
		}
	}
	return nil
}

func isWord(c byte) bool {
	return c == '_' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
