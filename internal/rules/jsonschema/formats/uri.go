package formats

import (
	"strings"

	"github.com/yosida95/uritemplate/v3"
)

// The grammars of RFC 3986 (URI) and RFC 3987 (IRI). net/url does
// not serve: it takes blanks and braces, and refuses some hosts that are valid.
const (
	// These three go between the brackets of a class.
	plain         = `A-Za-z0-9\-._~!$&'()*+,;=`
	international = `\x{A0}-\x{D7FF}\x{F900}-\x{FDCF}\x{FDF0}-\x{FFEF}\x{10000}-\x{1FFFD}\x{20000}-\x{2FFFD}\x{30000}-\x{3FFFD}` +
		`\x{40000}-\x{4FFFD}\x{50000}-\x{5FFFD}\x{60000}-\x{6FFFD}\x{70000}-\x{7FFFD}\x{80000}-\x{8FFFD}\x{90000}-\x{9FFFD}` +
		`\x{A0000}-\x{AFFFD}\x{B0000}-\x{BFFFD}\x{C0000}-\x{CFFFD}\x{D0000}-\x{DFFFD}\x{E1000}-\x{EFFFD}`
	private = `\x{E000}-\x{F8FF}\x{F0000}-\x{FFFFD}\x{100000}-\x{10FFFD}`

	escaped = `%[[:xdigit:]]{2}`
)

type uriKind int

const (
	absolute  uriKind = iota
	reference         // which may lack the scheme
)

var isFutureAddress = matches(`[vV][[:xdigit:]]+\.[` + plain + `:]+`)

// uri returns a check that allows more characters than those of a URI: some anywhere, and some in the query.
func uri(kind uriKind, anywhere, inQuery string) func(string) bool {
	char := func(more string) string { return `(?:[` + plain + anywhere + more + `]|` + escaped + `)` }
	authority := `//(?:` + char(":") + `*@)?(?:\[[^\]]*\]|` + char("") + `*)(?::\d*)?`
	segments := `(?:/` + char(":@/") + `*)?`
	// What follows the scheme, given the characters of a first segment with no slash before it.
	hierarchy := func(first string) string {
		return `(?:(?:` + authority + `|/` + char(":@") + `+|` + first + `+)` + segments + `|/?)`
	}
	start := `[A-Za-z][A-Za-z0-9+.-]*:` + hierarchy(char(":@"))
	if kind == reference {
		start += `|` + hierarchy(char("@"))
	}
	wellFormed := matches(`(?:` + start + `)(?:\?` + char(":@/?"+inQuery) + `*)?(?:#` + char(":@/?") + `*)?`)
	return func(text string) bool {
		_, rest, bracketed := strings.Cut(text, "[") // which only a host can be
		address, _, _ := strings.Cut(rest, "]")
		return wellFormed(text) && (!bracketed || isIPv6(address) || isFutureAddress(address))
	}
}

func isTemplate(text string) bool {
	_, err := uritemplate.New(text)
	return err == nil
}
