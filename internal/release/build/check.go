package build

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/schema"
)

// check reports every version that changed, breaks its subject's rule, or fails its examples.
func (b *builder) check(ctx context.Context) error {
	var failures []error
	for _, s := range b.subjects {
		options := b.rules(ctx, s)
		live := sync.OnceValues(func() ([]int, error) { return b.theirs.Numbers(ctx, s.name) })
		digests, afterNew := map[string]*version{}, false
		for i, v := range s.Versions {
			err := b.lock.unchanged(v)
			if twin := digests[v.digest]; err == nil && twin != nil && slices.Equal(twin.References, v.References) {
				err = v.at.errorf("version %d of subject %q is the same schema as version %d; to go back to that one, make it active", v.Version, s.name, twin.Version)
			}
			// A locked version was never compared with one that is put in before it.
			if afterNew = afterNew || b.lock.lacks(v); err == nil && afterNew {
				var older []schema.Source
				if older, err = b.older(ctx, v, s.Versions[:i], live, options.Mode); err != nil {
					return v.blame(err)
				}
				err = b.checkCompatibility(v, older, options)
			}
			failures, digests[v.digest] = append(failures, err, b.checkExamples(ctx, v, options)), v
		}
	}
	return errors.Join(failures...)
}

// rules returns what the manifest says of a subject, and for the rest what the registry does.
func (b *builder) rules(ctx context.Context, s *subject) compat.Options {
	options := compat.Options{Mode: s.mode, Level: s.Level, Dialect: s.Dialect, AssertFormat: s.AssertFormat}
	if b.theirs == nil || !slices.ContainsFunc(s.Versions, b.lock.lacks) {
		return options
	}
	settings, err := b.theirs.Settings(ctx, s.name)
	if err != nil && s.mode == "" {
		b.Pull.Warn(fmt.Sprintf("subject %q is checked as %s: %v", s.name, compat.Backward, err))
	}
	return settings.Fill(options)
}

// older returns the versions before v: the manifest's, and if v is still to be
// registered, the registry's too. Leaving one out of the manifest ends no message's life.
func (b *builder) older(ctx context.Context, v *version, listed []*version, live func() ([]int, error), mode compat.Mode) ([]schema.Source, error) {
	sources := map[int]schema.Source{}
	for _, earlier := range listed {
		sources[earlier.Version] = earlier.source
	}
	if b.theirs == nil {
		b.warnOfUnlisted(v, sources, mode)
	} else if numbers, err := live(); err != nil && !catalog.IsNotFound(err) {
		return nil, err
	} else if len(numbers) > 0 && slices.Max(numbers) < v.Version {
		for _, number := range numbers {
			if _, isListed := sources[number]; !isListed {
				entry, err := b.theirs.Version(ctx, v.subject.name, number)
				if err != nil {
					return nil, err
				}
				sources[number] = entry.Source
			}
		}
	}
	return slices.SortedFunc(maps.Values(sources), func(a, b schema.Source) int { return a.Version - b.Version }), nil
}

// warnOfUnlisted names the locked versions that a mode would compare v with, if the manifest still had them.
func (b *builder) warnOfUnlisted(v *version, listed map[int]schema.Source, mode compat.Mode) {
	before := slices.DeleteFunc(b.lock.numbers(v.subject.name), func(number int) bool { return number >= v.Version })
	if !mode.Transitive() {
		before = slices.DeleteFunc(before, func(number int) bool { return number < v.Version-1 })
	}
	unlisted := slices.DeleteFunc(before, func(number int) bool { _, ok := listed[number]; return ok })
	if len(unlisted) > 0 && mode != compat.None {
		b.Pull.Warn(fmt.Sprintf("version %d of subject %q is not compared with %v, which %s has and %s lacks; while their messages exist, list them, as retired if need be",
			v.Version, v.subject.name, unlisted, lockName, manifestName))
	}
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
	case result.Registry.Fails() || result.Failed() && !b.RegistryGate:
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
