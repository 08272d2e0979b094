// Package glob matches subjects against the patterns that --subject takes.
package glob

import (
	"path"
	"strings"
)

var asPath = strings.NewReplacer("/", "\x00", `\`, `\\`, "[", `\[`)

// Match reports whether a name fits a pattern, in which * is any run of
// characters and ? any one, slashes included. All else stands for itself.
func Match(pattern, name string) bool {
	matched, _ := path.Match(asPath.Replace(pattern), strings.ReplaceAll(name, "/", "\x00"))
	return matched
}

// IsLiteral reports whether a pattern fits only itself.
func IsLiteral(pattern string) bool { return !strings.ContainsAny(pattern, "*?") }
