package avrofile

import "fmt"

// The limits on a schema together with its references. Two such schemas fit the sidecar's memory.
const (
	MaxValues = 1 << 18 // of JSON
	maxParts  = 50_000  // types, as often as they are written, and fields
	maxName   = 1024
	maxNames  = 4 << 20
)

// Names counts the bytes of full names. Each definition, use and alias of a type
// takes on a namespace that was written only once, so a long one multiplies.
type Names int

// Add counts one more name, and fails past the limit.
func (n *Names) Add(name, namespace string) error {
	*n += Names(len(name) + len(namespace))
	if *n > maxNames {
		return fmt.Errorf("the names of its types, each with its namespace, are together past the limit of %d MiB", maxNames>>20)
	}
	return nil
}

// count admits one more type or field.
func (p *parser) count(at Place) error {
	p.parts++
	if p.parts > maxParts {
		return at.errorf("with its references, the schema is past the limit of %d types and fields", maxParts)
	}
	return nil
}
