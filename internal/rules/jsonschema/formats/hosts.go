package formats

import (
	"strings"
	"unicode"

	"golang.org/x/net/idna"
	"golang.org/x/text/secure/bidirule"
	"golang.org/x/text/secure/precis"
	"golang.org/x/text/unicode/bidi"
	"golang.org/x/text/unicode/norm"
)

const maxHostname, maxLocalPart, maxEmail = 253, 64, 254 // in bytes

var (
	isLabel = matches(`[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?`)
	// The idna package takes symbols that RFC 5892 forbids, and lacks its rules on
	// what may stand beside what. The identifiers of RFC 8264 have both from there.
	letters = precis.NewIdentifier()
)

// isHostname follows RFC 1123, and RFC 5890 for a label that is not ASCII or starts with xn--.
func isHostname(text string) bool {
	if len(text) > 4*maxHostname {
		return false
	}
	length, rightToLeft, ordered := -1, false, true
	for label := range strings.SplitSeq(strings.Map(foldHostname, text), ".") {
		stored, shown, ok := labelForms(label)
		if !ok {
			return false
		}
		length += 1 + len(stored)
		rightToLeft = rightToLeft || bidirule.DirectionString(shown) == bidi.RightToLeft
		ordered = ordered && bidirule.ValidString(shown)
	}
	return length <= maxHostname && (ordered || !rightToLeft)
}

func foldHostname(r rune) rune {
	switch {
	case r <= unicode.MaxASCII:
		return unicode.ToLower(r)
	case r == '。' || r == '．' || r == '｡':
		return '.'
	}
	return r
}

// labelForms returns a valid label as DNS stores it and as people read it.
func labelForms(label string) (stored, shown string, ok bool) {
	if isASCII(label) && !strings.HasPrefix(label, "xn--") {
		return label, label, isLabel(label)
	}
	shown, err := idna.Punycode.ToUnicode(label)
	if err != nil {
		return "", "", false
	}
	if _, err := letters.String(shown); err != nil {
		return "", "", false
	}
	stored, err = idna.Registration.ToASCII(shown)
	return stored, shown, err == nil && isLabel(stored) && (label == stored || label == shown)
}

const atom = `(?:[\w!#$%&'*+/=?^{|}~` + "`" + `-]|[[:^ascii:]])+`

var isLocalPart = matches(atom + `(?:\.` + atom + `)*|"(?:[^"\\[:cntrl:]]|\\[ -~])*"`)

// isEmail follows RFC 5321's mailbox, as RFC 6531 extends it beyond ASCII. net/mail
// does not serve: it reads the addresses of a header, with their names and comments.
func isEmail(text string) bool {
	at := strings.LastIndexByte(text, '@')
	if at < 0 || at > maxLocalPart || len(text) > maxEmail || !isLocalPart(text[:at]) {
		return false
	}
	domain := text[at+1:]
	if !strings.HasPrefix(domain, "[") {
		return isHostname(norm.NFC.String(domain))
	}
	address, closed := strings.CutSuffix(strings.ToLower(domain[1:]), "]")
	if address, tagged := strings.CutPrefix(address, "ipv6:"); tagged {
		return closed && isIPv6(address)
	}
	return closed && isIPv4(address)
}
