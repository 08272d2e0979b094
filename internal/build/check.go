package build

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/textfile"
	"github.com/schemacar/schemacar/schema"
)

// check reports every version that changed, breaks its subject's rule, or fails its examples.
func (b *builder) check() error {
	var failures []error
	for _, s := range b.subjects {
		options := compat.Options{Mode: s.mode, Level: s.Level, Dialect: s.Dialect, AssertFormat: s.AssertFormat}
		var older []schema.Source
		digests := map[string]*version{}
		for _, v := range s.Versions {
			held, err := b.lock.holds(v)
			if twin := digests[v.digest]; err == nil && twin != nil && slices.Equal(twin.References, v.References) {
				err = v.at.errorf("version %d of subject %q is the same schema as version %d; to go back to that one, make it active", v.Version, s.name, twin.Version)
			}
			if err == nil && !held {
				err = b.checkCompatibility(v, older, options)
			}
			failures = append(failures, err, b.checkExamples(v, options))
			older, digests[v.digest] = append(older, v.source), v
		}
	}
	return errors.Join(failures...)
}

func (b *builder) checkCompatibility(v *version, older []schema.Source, options compat.Options) error {
	result, err := compat.Check(v.source, older, options)
	if err != nil {
		return InputError{v.at.errorf("%w", err)}
	}
	findings := slices.Concat(result.Registry.Findings, result.Data.Findings)
	if result.Level != nil {
		findings = append(findings, result.Level.Findings...)
	}
	switch {
	case result.Registry.Refuses() || result.Failed() && !b.RegistryGate:
		return v.at.errorf("version %d of subject %q is not %s compatible:%s", v.Version, v.subject.name, result.Mode, indented(findings))
	case len(findings) > 0:
		b.Pull.Warn(fmt.Sprintf("version %d of subject %q is not proved safe:%s", v.Version, v.subject.name, indented(findings)))
	}
	return nil
}

func indented(findings []compat.Finding) string {
	var lines strings.Builder
	for _, finding := range findings {
		lines.WriteString("\n  " + finding.String())
	}
	return lines.String()
}

func (b *builder) checkExamples(v *version, options compat.Options) error {
	if v.Examples.Valid == "" && v.Examples.Invalid == "" {
		return nil
	}
	validate, err := compat.Validator(v.source, options)
	if err != nil {
		return InputError{v.at.errorf("%w", err)}
	}
	var failures []error
	for _, set := range []struct{ key, path string }{{"valid", v.Examples.Valid}, {"invalid", v.Examples.Invalid}} {
		if set.path == "" {
			continue
		}
		at := v.at.in("examples").in(set.key)
		err := eachExample(b.beside(set.path), func(path, document string) {
			switch findings := validate([]byte(document)); {
			case set.key == "valid" && len(findings) > 0:
				failures = append(failures, at.errorf("version %d of subject %q refuses the valid example %s:%s", v.Version, v.subject.name, path, indented(findings)))
			case set.key == "invalid" && len(findings) == 0:
				failures = append(failures, at.errorf("version %d of subject %q accepts the invalid example %s", v.Version, v.subject.name, path))
			}
		})
		if err != nil {
			return InputError{at.errorf("%w", err)}
		}
	}
	return errors.Join(failures...)
}

// eachExample visits one file, or the .json files below a folder, which must have some.
func eachExample(root string, visit func(path, document string)) error {
	found := false
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path != root && !strings.EqualFold(filepath.Ext(path), ".json") {
			return err
		}
		document, err := textfile.Read(path)
		if found = true; err == nil {
			visit(path, document)
		}
		return err
	})
	if err == nil && !found {
		return fmt.Errorf("%s holds no .json file", root)
	}
	return err
}
