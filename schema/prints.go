package schema

import (
	"strconv"
	"sync"

	"github.com/schemacar/schemacar/internal/syntax/canon"
)

// maxPrints keeps a Prints under 4 MiB.
const maxPrints = 14_000

// Prints remembers fingerprints of the texts that lookups have parsed, so that
// a held version is parsed once and not on each miss. Its size is bounded, and
// any number of goroutines may use it.
type Prints struct {
	mu    sync.Mutex
	known map[canon.Print]reading // by the hash of all that was read
}

// A reading is what parsing gave.
type reading struct {
	canon.Traits
	valid bool
}

func (r reading) sameForm(other reading) bool { return r.valid && other.valid && r.Form == other.Form }

// NewPrints returns an empty Prints.
func NewPrints() *Prints { return &Prints{known: map[canon.Print]reading{}} }

// read calls parse unless it remembers the result. The key names the kind of
// parsing, and holds all that the result depends on.
func (p *Prints) read(parse func() (canon.Traits, error), key ...string) reading {
	hash := canon.Hash(key...)
	p.mu.Lock()
	found, ok := p.known[hash]
	p.mu.Unlock()
	if ok {
		return found
	}
	traits, err := parse()
	found = reading{traits, err == nil}

	p.mu.Lock()
	defer p.mu.Unlock()
	for other := range p.known { // in random order
		if len(p.known) < maxPrints {
			break
		}
		delete(p.known, other)
	}
	p.known[hash] = found
	return found
}

// form is read for parsing that gives only a form.
func (p *Prints) form(parse func() (canon.Print, error), key ...string) reading {
	return p.read(func() (traits canon.Traits, err error) {
		traits.Form, err = parse()
		return traits, err
	}, key...)
}

// text reads a definition's text without its references. For Protobuf that gives only an outline.
func (p *Prints) text(d Definition) reading {
	switch d.Language() {
	case Avro:
		return p.avro(d.Text, false)
	case JSON:
		return p.read(func() (canon.Traits, error) { return canon.JSONSchema(d.Text) }, "json", d.Text)
	case Protobuf:
		return p.read(func() (canon.Traits, error) {
			file, err := canon.ParseUnlinked(d.Text)
			if err != nil {
				return canon.Traits{}, err
			}
			return file.Traits(), nil
		}, "protobuf", d.Text)
	}
	return reading{}
}

func (p *Prints) avro(text string, normalize bool) reading {
	return p.read(func() (canon.Traits, error) { return canon.Avro(text, normalize) }, "avro", strconv.FormatBool(normalize), text)
}

// inlined reads an Avro schema with the types of its imports written into it.
func (p *Prints) inlined(s Source) reading {
	imports := s.importTexts()
	return p.form(func() (canon.Print, error) { return canon.AvroInlined(s.Text, imports) }, append([]string{"inlined", s.Text}, imports...)...)
}

// linked compiles a Protobuf file against its imports.
func (p *Prints) linked(s Source, normalize bool) reading {
	key := []string{"linked", strconv.FormatBool(normalize), s.Text}
	for _, imported := range s.Imports {
		key = append(key, imported.Name, imported.Text)
	}
	return p.form(func() (canon.Print, error) { return s.protobufForm(normalize) }, key...)
}

// contract returns the print of a definition's metadata and rule set, with and without confluent:version.
func (p *Prints) contract(d Definition) (stored, unversioned canon.Print) {
	parse, metadata, rules := sync.OnceValue(d.contract), string(d.Metadata), string(d.RuleSet)
	stored = p.form(func() (canon.Print, error) { return parse().Print(), nil }, "contract", metadata, rules).Form
	unversioned = p.form(func() (canon.Print, error) { return parse().Unversioned().Print(), nil }, "unversioned", metadata, rules).Form
	return stored, unversioned
}
