package schema

import (
	"cmp"
	"crypto/md5"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"github.com/schemacar/schemacar/internal/syntax/canon"
)

// Digest returns "sha256:" and a hash that is equal for all spellings of a
// schema, in every release. It covers the type, the text, and the name and text
// of each import, but not their order, subjects or versions.
// It fails if the schema or an import is not valid.
func (s Source) Digest() (string, error) {
	reading, err := s.Read()
	if err != nil {
		return "", err
	}
	return reading.Digest(), nil
}

// blame says which text an error is about, if that has a name.
func (s Source) blame(err error) error {
	if position, found := strings.CutPrefix(err.Error(), cmp.Or(s.Name, "default")+":"); found && s.File != "" {
		return errors.New(s.File + ":" + position) // the Protobuf compiler knows it by another name
	}
	if where := cmp.Or(s.File, s.Name); where != "" && !strings.HasPrefix(err.Error(), where+":") {
		return fmt.Errorf("%s: %w", where, err)
	}
	return err
}

// avroAsOne returns one text for all: with imports, a record that has them and then the schema as its fields, if they are all JSON.
func (s Source) avroAsOne() (_ string, ok bool) {
	if len(s.Imports) == 0 {
		return s.Text, true
	}
	var fields []string
	seen := map[string]bool{}
	for i, part := range append(slices.Clone(s.Imports), s) {
		if !json.Valid([]byte(part.Text)) {
			return "", false
		}
		if !seen[part.Text] {
			seen[part.Text], fields = true, append(fields, fmt.Sprintf(`{"name":"f%d","type":%s}`, i, part.Text))
		}
	}
	return `{"type":"record","name":"_schemacar_all","fields":[` + strings.Join(fields, ",") + "]}", true
}

func (s Source) validateAvro() error {
	// The library's cache copies into each schema all that it refers to, which for a chain takes the square of its length.
	if text, ok := s.avroAsOne(); ok {
		if _, err := avro.Parse(text); err == nil {
			return nil
		}
	}
	var cache avro.SchemaCache
	// Imports may come in any order, so those that fail get another turn.
	for pending := append(slices.Clone(s.Imports), s); len(pending) > 0; {
		var failed []Source
		var first error
		for _, part := range pending {
			if _, err := cache.Parse(strings.TrimPrefix(part.Text, "\ufeff")); err != nil {
				failed, first = append(failed, part), cmp.Or(first, err)
			}
		}
		if len(failed) == len(pending) {
			return failed[0].blame(cmp.Or(s.explainAvro(failed[0].Text), first))
		}
		pending = failed
	}
	return nil
}

// explainAvro finds the commonest faults, for which the library gives no line or cause.
func (s Source) explainAvro(text string) error {
	if !json.Valid([]byte(strings.TrimPrefix(text, "\ufeff"))) { // and yet it has a form
		return errors.New(`most Avro libraries cannot read comments; remove them, or move them to "doc"`)
	}
	_, err := canon.AvroInlined(text, slices.DeleteFunc(s.importTexts(), func(other string) bool { return other == text }))
	return err
}

// importTexts returns each distinct text of the imports.
func (s Source) importTexts() []string {
	var texts []string
	for _, imported := range s.Imports {
		texts = append(texts, imported.Text)
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// GUID returns the hash that the registry derives from a stored definition. It
// depends on the exact text, so it agrees with a registry only for the text
// that one stores, and only without metadata and rule set.
func (d Definition) GUID() string {
	input := []byte(d.Text)
	for _, r := range d.References {
		input = binary.BigEndian.AppendUint32(append(input, r.Name+r.Subject...), uint32(r.Version))
	}
	for _, form := range d.contract().Forms() {
		input = append(append(input, 1), form...)
	}
	sum := md5.Sum(input)
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:])
}
