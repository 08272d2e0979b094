package bundle

import (
	"strings"

	"github.com/tidwall/gjson"
)

// maxDepth is that of encoding/json.
const maxDepth = 10_000

// eachMember reports whether a text is a JSON object, and until it finds a fault hands each
// member to visit, the value as it is spelled. It is most of the work of a start, so unlike
// gjson it reads each byte once, and unescapes no value.
func eachMember(text string, visit func(name, value string)) bool {
	s := scanner{text: text}
	return s.take('{') && s.object(visit) && s.peek() == 0 && s.at == len(text)
}

type scanner struct {
	text      string
	at, depth int
}

// peek skips white space, and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			return c
		}
	}
	return 0
}

func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

// items reads the rest of an object or a list.
func (s *scanner) items(end byte, item func() bool) bool {
	s.depth++
	ok := s.take(end)
	for more := !ok; more && s.depth <= maxDepth && item(); more = !ok && s.take(',') {
		ok = s.take(end)
	}
	s.depth--
	return ok
}

func (s *scanner) object(visit func(name, value string)) bool {
	return s.items('}', func() bool {
		name := s.value()
		if !strings.HasPrefix(name, `"`) || !s.take(':') {
			return false
		}
		value := s.value()
		if value != "" && visit != nil {
			visit(unquote(name), value)
		}
		return value != ""
	})
}

// value returns the next value, or "" if there is none.
func (s *scanner) value() string {
	first, ok := s.peek(), false
	start := s.at
	s.at = min(s.at+1, len(s.text))
	switch first {
	case '"':
		ok = s.quoted()
	case '{':
		ok = s.object(nil)
	case '[':
		ok = s.items(']', func() bool { return s.value() != "" })
	default:
		for s.at < len(s.text) && s.text[s.at] != ',' && s.text[s.at] != '}' && s.text[s.at] != ']' && s.text[s.at] > ' ' {
			s.at++
		}
		ok = gjson.Valid(s.text[start:s.at])
	}
	if !ok {
		return ""
	}
	return s.text[start:s.at]
}

// The states of reading a string. Each is a shift, with which a byte's entry in afterByte gives the next state.
const (
	inText = 6 * iota
	inEscape
	inHex1
	inHex2
	inHex3
	inHex4
	pastQuote
	inFault
)

// afterByte lets a string be read without a branch for each byte. A schema has an escape in every few.
var afterByte = func() (next [256]uint64) {
	for c := range next {
		text, escape, hex := inText, inFault, [4]int{inFault, inFault, inFault, inFault}
		switch {
		case c == '"':
			text = pastQuote
		case c == '\\':
			text = inEscape
		case c < ' ':
			text = inFault
		}
		if c == 'u' {
			escape = inHex1
		} else if strings.IndexByte(`"\/bfnrt`, byte(c)) >= 0 {
			escape = inText
		}
		if strings.IndexByte("0123456789abcdefABCDEF", byte(c)) >= 0 {
			hex = [4]int{inHex2, inHex3, inHex4, inText}
		}
		for from, to := range []int{text, escape, hex[0], hex[1], hex[2], hex[3]} {
			next[c] |= uint64(to) << (6 * from)
		}
	}
	return next
}()

// quoted reads the rest of a string.
func (s *scanner) quoted() bool {
	state, rest := uint64(inText), s.text[s.at:]
	for i := range len(rest) {
		if state = afterByte[rest[i]] >> (state & 63); state&63 >= pastQuote {
			s.at += i + 1
			break
		}
	}
	return state&63 == pastQuote
}

// unquote returns the text of a JSON string, and "" for any other value.
func unquote(value string) string {
	if value[0] == '"' && strings.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	return gjson.Parse(value).Str
}
