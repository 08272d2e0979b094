package documents

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/schemacar/schemacar/internal/text/yamljson"
)

// A document is JSON text, which is good until the next is read. One that is
// past the limit on its size may be cut short, though never to within the limit.
type document struct {
	line       int
	text       []byte
	unreadable error // why there is no text
}

func whole(text io.Reader, limit int) iter.Seq2[document, error] {
	return func(yield func(document, error) bool) {
		all, err := io.ReadAll(io.LimitReader(text, int64(limit)+1))
		yield(document{text: all}, err)
	}
}

func splitLines(text io.Reader, limit int) iter.Seq2[document, error] {
	return func(yield func(document, error) bool) {
		reader := bufio.NewReaderSize(text, 64<<10)
		for d := (document{line: 1}); ; {
			part, more, err := reader.ReadLine()
			if err != nil && !errors.Is(err, io.EOF) {
				yield(d, err)
				return
			}
			if len(d.text) <= limit {
				d.text = append(d.text, part...)
			}
			if more {
				continue
			}
			blank := len(d.text) <= limit && len(bytes.TrimSpace(d.text)) == 0
			if !blank && !yield(d, nil) || err != nil {
				return
			}
			d = document{line: d.line + 1, text: d.text[:0]}
		}
	}
}

// yamlLookahead is more than the parser reads past the end of a document.
const yamlLookahead = 4 << 10

// splitYAML ends with the first document that cannot be read, since the parser does.
func splitYAML(text io.Reader, limit int) iter.Seq2[document, error] {
	return func(yield func(document, error) bool) {
		allowance := int64(limit) + yamlLookahead
		limited := &io.LimitedReader{R: text, N: allowance}
		for d, err := range yamljson.Documents(limited) {
			if limited.N == 0 {
				err = fmt.Errorf("a document is larger than --max-document, %d bytes", limit)
			}
			if err != nil {
				yield(document{unreadable: fmt.Errorf("%w; nothing from there on was checked", err)}, nil)
				return
			}
			if !yield(document{line: d.Line, text: []byte(d.JSON)}, nil) {
				return
			}
			limited.N = allowance
		}
	}
}
