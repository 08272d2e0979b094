package manifest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"

	"github.com/schemacar/schemacar/internal/registry/azure"
	"github.com/schemacar/schemacar/internal/syntax/canon"
	"github.com/schemacar/schemacar/schema"
)

// LockName is what the lock is called, beside its manifest.
const LockName = "schemacar.lock"

// A Lock is every version that was ever built. No entry is ever removed, so no local ID is ever used twice.
type Lock struct {
	Path string
	// Registries has the entries by registry, subject and number. Only Set changes it.
	Registries map[string]map[string]map[int]Entry

	changed bool
}

// An Entry is what a version was when it was released.
type Entry struct {
	ID schema.ID `yaml:"id"`
	// GUID is kept for a local ID, since a new comment in the file would change the hash.
	GUID   string `yaml:"guid,omitempty"`
	Digest string `yaml:"digest"`
	// Contract is a digest of the metadata and the rule set, or empty for none. Format 1 lacks it.
	Contract   string             `yaml:"contract,omitempty"`
	References []schema.Reference `yaml:"references,omitempty,flow"`
}

// API returns that of the registry which gave the ID.
func (e Entry) API() schema.API {
	if azure.IsID(e.ID) {
		return schema.Azure
	}
	return schema.Confluent
}

// NewEntry returns the entry of a definition and its source, with no ID yet. It fails if the schema is not valid.
func NewEntry(d schema.Definition, source schema.Source) (Entry, error) {
	reading, err := source.Read()
	if err != nil {
		return Entry{}, err
	}
	return EntryOf(d, reading), nil
}

// EntryOf is NewEntry for a source that has been read.
func EntryOf(d schema.Definition, reading *schema.Reading) Entry {
	return Entry{Digest: reading.Digest(), Contract: ContractDigest(d), References: d.References}
}

// ContractDigest is equal for all spellings of a definition's metadata and rule set, in every
// release, and empty if they say nothing. The confluent:version property does not count.
func ContractDigest(d schema.Definition) string {
	forms := canon.ParseContract(d.Metadata, d.RuleSet).Unversioned().Forms()
	if len(forms) == 0 {
		return ""
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(strings.Join(forms, "\n"))))
}

// ReadLock reads a lock. If there is no such file, the lock is empty.
func ReadLock(path string) (*Lock, error) {
	l := &Lock{Path: path, Registries: map[string]map[string]map[int]Entry{}}
	switch err := l.read(); {
	case err == nil || errors.Is(err, fs.ErrNotExist):
		l.changed = false
		return l, nil
	case errors.Is(err, errNewer):
		return nil, err
	default:
		return nil, fmt.Errorf("%w; restore it from version control, since without it ids would be given out again", err)
	}
}

func (l *Lock) read() error {
	text, err := readText(l.Path)
	if err != nil {
		return err
	}
	root, err := parseYAML(l.Path, text)
	if err != nil {
		return err
	}
	if root.format(3) < 1 {
		root.fail("there is no format")
	}
	for key, member := range root.members() {
		switch key {
		case "format":
		case "registries":
			for registry, subjects := range member.members() {
				l.readRegistry(registry, subjects)
			}
		default:
			member.unknown()
		}
	}
	return root.err
}

func (l *Lock) readRegistry(registry string, subjects value) {
	for subject, versions := range subjects.members() {
		for key, entry := range versions.members() {
			number, _ := strconv.Atoi(key)
			if strconv.Itoa(number) != key {
				entry.fail("%q is no version", key)
			}
			l.Set(registry, subject, number, readEntry(entry))
		}
	}
}

func readEntry(v value) (e Entry) {
	for key, member := range v.members() {
		switch key {
		case "id":
			e.ID = readID(member)
		case "guid":
			e.GUID = member.text()
		case "digest":
			e.Digest = member.text()
		case "contract":
			e.Contract = member.text()
		case "references":
			e.References = readReferences(member)
		default:
			member.unknown()
		}
	}
	return e
}

func readID(v value) schema.ID {
	if id := schema.ID(v.node.Value); azure.IsID(id) {
		return id
	}
	return schema.Numbered(v.number())
}

// Find returns a version's entry in the first registry, by name, that has one.
func (l *Lock) Find(subject string, number int) (_ Entry, found bool) {
	for _, registry := range l.Names() {
		if entry, ok := l.Registries[registry][subject][number]; ok {
			return entry, true
		}
	}
	return Entry{}, false
}

// Names returns those of the registries, sorted.
func (l *Lock) Names() []string { return slices.Sorted(maps.Keys(l.Registries)) }

// Numbers returns a subject's versions in any registry, in ascending order.
func (l *Lock) Numbers(subject string) (numbers []int) {
	for _, subjects := range l.Registries {
		numbers = slices.AppendSeq(numbers, maps.Keys(subjects[subject]))
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// Set locks a version, unless it is locked under that ID already.
func (l *Lock) Set(registry, subject string, number int, entry Entry) {
	if l.Registries[registry] == nil {
		l.Registries[registry] = map[string]map[int]Entry{}
	}
	subjects := l.Registries[registry]
	if subjects[subject] == nil {
		subjects[subject] = map[int]Entry{}
	}
	if old, ok := subjects[subject][number]; !ok || old.ID != entry.ID {
		subjects[subject][number], l.changed = entry, true
	}
}

// Save writes the lock if it has changed, in the oldest format that can hold it.
func (l *Lock) Save() error {
	if !l.changed {
		return nil
	}
	var text writer
	fmt.Fprintf(&text, "# Written by `schemacar bundle build`. Commit it, and do not edit it.\nformat: %d\nregistries:\n", l.format())
	for _, registry := range inYAMLOrder(l.Registries) {
		subjects := l.Registries[registry]
		text.put("  ", map[string]*yaml.Node{registry: {Kind: yaml.ScalarNode, Tag: "!!null"}})
		for _, subject := range inYAMLOrder(subjects) {
			text.put("    ", map[string]map[int]Entry{subject: subjects[subject]})
		}
	}
	if text.err != nil {
		return text.err
	}
	return renameio.WriteFile(l.Path, text.Bytes(), 0o644)
}

func (l *Lock) format() int {
	format := 1
	for _, subjects := range l.Registries {
		for _, versions := range subjects {
			for _, entry := range versions {
				if entry.API() != schema.Confluent {
					return 3
				} else if entry.Contract != "" {
					format = 2
				}
			}
		}
	}
	return format
}

// inYAMLOrder returns a map's keys as the library sorts them, with "a2" before "a10".
func inYAMLOrder[V any](m map[string]V) (sorted []string) {
	keys, positions := slices.Collect(maps.Keys(m)), map[string]int{}
	for i, key := range keys {
		positions[key] = i
	}
	var node yaml.Node
	_ = node.Encode(positions) // which always works for these types
	for i := 1; i < len(node.Content); i += 2 {
		position, _ := strconv.Atoi(node.Content[i].Value)
		sorted = append(sorted, keys[position])
	}
	return sorted
}
