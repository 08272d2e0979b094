package documents

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
)

// splitJSON finds documents that follow each other, each on one line or on
// many. json.Decoder does not serve: it stops for good at a broken one.
func splitJSON(text io.Reader, limit int) iter.Seq2[document, error] {
	return func(yield func(document, error) bool) {
		reader := bufio.NewReaderSize(text, 64<<10)
		s := sequence{limit: limit, line: 1}
		for {
			c, err := reader.ReadByte()
			switch {
			case err == nil:
				s.add(c)
			case errors.Is(err, io.EOF):
				s.breakUp()
			default:
				yield(document{}, err)
				return
			}
			for _, d := range s.found {
				if !yield(d, nil) {
					return
				}
			}
			if err != nil {
				return
			}
			s.found = s.found[:0]
		}
	}
}

// A sequence ends a document with the line on which its brackets close. If they never do, as
// after a line of JSON Lines that was cut off, the lines that start like a document are documents.
type sequence struct {
	limit int
	found []document

	line, column int
	started      bool // the line has more than blanks

	held            []byte
	starts          []start // of the document in held, and then of what may be others
	indent, depth   int     // of that document
	quoted, escaped bool
	last            byte // that is neither blank nor within a string
}

type start struct{ offset, line int }

func (s *sequence) add(c byte) {
	switch {
	case c == '\n':
		s.endLine()
		return
	case s.quoted:
		s.quoted, s.escaped = s.escaped || c != '"', !s.escaped && c == '\\'
	case c != ' ' && c != '\t' && c != '\r':
		s.token(c)
	}
	s.column++
	s.hold(c)
}

func (s *sequence) hold(c byte) {
	if len(s.starts) > 0 && len(s.held) <= s.limit {
		s.held = append(s.held, c)
	}
}

func (s *sequence) endLine() {
	if s.depth <= 0 {
		s.finish()
	}
	s.hold('\n')
	s.line, s.column = s.line+1, 0
	s.started, s.quoted, s.escaped = false, false, false // no string has a line break
}

func (s *sequence) token(c byte) {
	opens := c == '{' || c == '['
	switch {
	case !opens || len(s.starts) == 0:
	case s.depth <= 0 && (s.last == '}' || s.last == ']'): // as cat joins files that lack a last line break
		s.finish()
	case s.started || s.column > s.indent:
	case s.last == '[' || s.last == ',' || s.last == ':': // where a value may follow
		if len(s.held) <= s.limit {
			s.starts = append(s.starts, start{len(s.held), s.line})
		}
	default:
		s.breakUp()
	}
	if len(s.starts) == 0 {
		s.starts, s.indent = append(s.starts, start{0, s.line}), s.column
	}
	if opens {
		s.depth++
	} else if c == '}' || c == ']' {
		s.depth--
	}
	s.started, s.quoted, s.last = true, c == '"', c
}

// finish takes what is held as one document.
func (s *sequence) finish() {
	s.starts = s.starts[:min(len(s.starts), 1)]
	s.release()
}

// breakUp ends a document whose brackets may still be open. One that was cut short at the limit stays whole.
func (s *sequence) breakUp() {
	if s.depth <= 0 || len(s.held) > s.limit {
		s.finish()
	} else {
		s.release()
	}
}

func (s *sequence) release() {
	for i, from := range s.starts {
		text := s.held[from.offset:]
		if i+1 < len(s.starts) {
			text = s.held[from.offset:s.starts[i+1].offset]
		}
		if len(text) <= s.limit {
			text = bytes.TrimRight(text, " \t\r\n")
		}
		s.found = append(s.found, document{line: from.line, text: text})
	}
	s.held, s.starts, s.depth = nil, s.starts[:0], 0
}
