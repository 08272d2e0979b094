package build

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"

	"github.com/schemacar/schemacar/schema"
)

const lockName = "schemacar.lock"

// A lock is every version that was ever built, by registry, subject and number.
// No entry is ever removed, so no local ID is ever used twice.
type lock struct {
	Format     int                                  `yaml:"format"`
	Registries map[string]map[string]map[int]locked `yaml:"registries"`

	path    string
	changed bool
}

type locked struct {
	ID int `yaml:"id"`
	// GUID is kept for a local ID, since a new comment in the file would change the hash.
	GUID       string             `yaml:"guid,omitempty"`
	Digest     string             `yaml:"digest"`
	References []schema.Reference `yaml:"references,omitempty,flow"`
}

func readLock(path string) (*lock, error) {
	l, _, err := decodeYAML[lock](path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		l.Format = 1
	case l.Format > 1:
		return nil, fmt.Errorf("%s has format %d, and this schemacar reads format 1; upgrade it", path, l.Format)
	case err != nil:
		return nil, fmt.Errorf("%w; restore it from version control, since without it ids would be given out again", err)
	case l.Format != 1:
		return nil, fmt.Errorf("%s has no format; restore it from version control", path)
	}
	if l.path = path; l.Registries == nil {
		l.Registries = map[string]map[string]map[int]locked{}
	}
	return &l, nil
}

// unchanged refuses a version whose content differs from what is locked for any registry.
func (l *lock) unchanged(v *version) error {
	for _, registry := range slices.Sorted(maps.Keys(l.Registries)) {
		entry, ok := l.Registries[registry][v.subject.name][v.Version]
		if ok && (entry.Digest != v.digest || !slices.Equal(entry.References, v.References)) {
			return v.at.errorf("version %d of subject %q has changed since it was locked in %s for registry %q; a released version never changes, so restore %s and add a new version",
				v.Version, v.subject.name, lockName, registry, v.File)
		}
	}
	return nil
}

func (l *lock) lacks(v *version) bool {
	return !slices.Contains(l.numbers(v.subject.name), v.Version)
}

// numbers returns a subject's versions in any registry, in ascending order.
func (l *lock) numbers(subject string) (numbers []int) {
	for _, subjects := range l.Registries {
		numbers = slices.AppendSeq(numbers, maps.Keys(subjects[subject]))
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// highestIDs returns the highest ID that is locked in each context of a registry, by the context's empty subject.
func (l *lock) highestIDs(registry string) map[string]int {
	highest := map[string]int{}
	for subject, versions := range l.Registries[registry] {
		context := schema.Beside(subject, "")
		for _, entry := range versions {
			highest[context] = max(highest[context], entry.ID)
		}
	}
	return highest
}

func (l *lock) set(registry string, v *version, id int, guid string) {
	if l.Registries[registry] == nil {
		l.Registries[registry] = map[string]map[int]locked{}
	}
	subjects := l.Registries[registry]
	if subjects[v.subject.name] == nil {
		subjects[v.subject.name] = map[int]locked{}
	}
	if old, ok := subjects[v.subject.name][v.Version]; !ok || old.ID != id {
		subjects[v.subject.name][v.Version], l.changed = locked{id, guid, v.digest, v.References}, true
	}
}

func (l *lock) save() error {
	if !l.changed {
		return nil
	}
	text := bytes.NewBufferString("# Written by `schemacar bundle build`. Commit it, and do not edit it.\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(l), encoder.Close()); err != nil {
		return err
	}
	return renameio.WriteFile(l.path, text.Bytes(), 0o644)
}
