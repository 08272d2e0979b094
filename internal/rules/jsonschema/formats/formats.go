// Package formats checks the values of JSON Schema's `format` that the validator
// lacks, or for which it does not keep to the RFC.
package formats

import (
	"errors"
	"net/netip"
	"regexp"
	"sync"

	lib "github.com/santhosh-tekuri/jsonschema/v6"
)

var checks = sync.OnceValue(func() map[string]func(string) bool {
	return map[string]func(string) bool{
		"uri":           uri(absolute, "", ""),
		"uri-reference": uri(reference, "", ""),
		"iri":           uri(absolute, international, private),
		"iri-reference": uri(reference, international, private),
		"uri-template":  isTemplate,
		"email":         onlyASCII(isEmail),
		"idn-email":     isEmail,
		"hostname":      onlyASCII(isHostname),
		"idn-hostname":  isHostname,
		"ipv4":          isIPv4,
		"time":          isTime,
		"date-time":     isDateTime,
		"duration":      matches(duration),
	}
})

var errMismatch = errors.New("it does not have the format")

// Register puts the checks in the place of a compiler's own.
func Register(compiler *lib.Compiler) {
	for name, check := range checks() {
		compiler.RegisterFormat(&lib.Format{Name: name, Validate: func(value any) error {
			if text, ok := value.(string); ok && !check(text) {
				return errMismatch
			}
			return nil
		}})
	}
}

// matches tests a whole text. It compiles the pattern on first use, which spares a sidecar the memory.
func matches(pattern string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) })
	return func(text string) bool { return compiled().MatchString(text) }
}

var isASCII = matches(`[[:ascii:]]*`)

func onlyASCII(check func(string) bool) func(string) bool {
	return func(text string) bool { return isASCII(text) && check(text) }
}

func isIPv4(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Is4()
}

func isIPv6(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Is6() && address.Zone() == ""
}
