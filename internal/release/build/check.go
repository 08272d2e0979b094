package build

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/schema"
)

// check finds every version that changed, breaks its subject's rule, or fails its examples.
func (b *builder) check(ctx context.Context) error {
	rows := b.byHeight()
	for _, row := range slices.Backward(rows) {
		for _, v := range row {
			for _, imported := range v.imports {
				imported.imported = imported.imported || (v.imported || !v.locked) && !v.failed()
			}
		}
	}
	valid := !b.failed()
	if err := inParallel(ctx, b.subjects, b.checkSubject); err != nil {
		return err
	}
	if valid && !slices.ContainsFunc(b.ordered, (*version).invalid) {
		return nil
	}
	// The fault may be in an import, which was only parsed as a part of its importer.
	err := inParallel(ctx, b.ordered, func(ctx context.Context, v *version) error {
		if !v.imported || v.locked || v.invalid() {
			return nil
		}
		return b.compare(ctx, v, nil, v.subject.Options())
	})
	b.blameImports(rows)
	return err
}

func (b *builder) checkSubject(ctx context.Context, s *subject) error {
	options, err := b.rules(ctx, s)
	if err != nil {
		return err
	}
	var older []*version // the live ones
	twins, afterNew := map[string]*version{}, false
	for i, v := range s.versions {
		if v.failed() {
			continue
		}
		b.checkUnchanged(v)
		b.checkContract(v, s.versions[:i])
		identity := identityOf(s.Name, v.entry)
		if twin := twins[identity]; twin != nil && !v.failed() && (!v.locked || !twin.locked) && !b.AcceptPast {
			v.fail(Incompatible, "%v is the same schema as version %d; to go back to that one, make it active", v, twin.number())
		}
		// A locked version was never compared with one that is put in before it.
		if afterNew = afterNew || !v.locked; afterNew && !v.failed() {
			err = b.checkNew(ctx, v, older, options)
		}
		if err == nil && v.Examples != nil && !v.invalid() {
			err = b.checkExamples(ctx, v, options)
		}
		if err != nil {
			return v.blame(err)
		}
		if !v.Deleted && !v.invalid() {
			older, twins[identity] = append(older, v), v
		}
	}
	return nil
}

// rules returns what the manifest says of a subject, and for the rest what the registry does.
func (b *builder) rules(ctx context.Context, s *subject) (compat.Options, error) {
	if b.theirs == nil || !slices.ContainsFunc(s.versions, func(v *version) bool { return !v.locked }) {
		return s.Options(), nil
	}
	settings, err := b.theirs.Settings(ctx, s.Name)
	if isOutage(err) {
		return compat.Options{}, err
	} else if err != nil && s.Compatibility == "" {
		s.versions[0].warn(nil, "subject %q is checked as %s: %v", s.Name, compat.Backward, err)
	}
	return settings.Fill(s.Options()), nil
}

// checkUnchanged refuses a version that differs from what is locked for any registry.
func (b *builder) checkUnchanged(v *version) {
	for _, registry := range b.lock.Names() {
		entry, ok := b.lock.Registries[registry][v.subject.Name][v.number()]
		var what string
		switch {
		case !ok:
			continue
		case !slices.Equal(entry.References, v.references):
			what = "its references"
		case entry.Contract != v.entry.Contract:
			what = "its metadata and ruleSet"
		case entry.Digest != v.entry.Digest && v.subject.unlisted:
			what = fmt.Sprintf("%s, list the subject with it,", v.path)
		case entry.Digest != v.entry.Digest && len(v.references) > 0:
			what = v.File + " and what it refers to,"
		case entry.Digest != v.entry.Digest:
			what = v.File
		default:
			continue
		}
		v.fail(Changed, "%v has changed since it was locked in %s for registry %q; a released version never changes, so restore %s and add a new version", v, manifest.LockName, registry, what)
		return
	}
}

// checkContract refuses to leave open whether a new version keeps its predecessor's rules. A registry
// copies them and a build without one does not, and the rule that is lost may be one that encrypts.
func (b *builder) checkContract(v *version, before []*version) {
	if !b.Pull.AllowSensitive && v.Metadata != "" && registryjson.Sensitive(`{"metadata":`+string(v.Metadata)+"}") {
		v.fail(Refused, "%v: its metadata is marked sensitive, and whoever can read a bundle would see it; to bundle it anyway, add --allow-sensitive", v)
	}
	if v.locked || len(before) == 0 {
		return
	}
	last := before[len(before)-1]
	for _, part := range []struct {
		key     string
		is, was manifest.JSON
	}{{"metadata", v.Metadata, last.Metadata}, {"ruleSet", v.RuleSet, last.RuleSet}} {
		if part.is == "" && part.was != "" && part.was != "{}" {
			v.fail(Refused, "%v has no %s, and version %d has; repeat it, or write `%[2]s: {}` to end it", v, part.key, last.number())
		}
	}
}

// checkNew compares a version with the manifest's earlier ones, and if it is still to be
// registered, with the registry's too. Leaving one out of the manifest ends no message's life.
func (b *builder) checkNew(ctx context.Context, v *version, listed []*version, options compat.Options) error {
	compared := !b.AcceptPast && (!v.Deleted || b.theirs == nil) // only a registry can show that it was deleted
	if !compared {
		listed = nil
	} else if b.theirs == nil && !options.Mode.Transitive() && v.language != schema.Protobuf { // whose check looks for reused numbers in all
		listed = listed[max(len(listed)-1, 0):]
	}
	older, err := b.sources(ctx, listed)
	if compared && b.theirs == nil {
		b.warnOfUnlisted(v, options.Mode)
	} else if compared && err == nil {
		older, err = b.theirs.before(ctx, v.ref(), older)
	}
	if err != nil || len(older) == 0 && v.imported && b.parsesAlone(v, options) {
		return err
	}
	return b.compare(ctx, v, older, options)
}

var outwardRef = regexp.MustCompile(`"\$ref"(\s*:\s*"[^#"])`)

// parsesAlone reports whether what its importer's parse leaves out of a version is valid. That is nothing, but for the
// parts of a JSON Schema that the importer does not use. Those are tried with the direct imports, cut off from their own.
func (p *project) parsesAlone(v *version, options compat.Options) bool {
	if v.language != schema.JSON {
		return true
	}
	source := schema.Source{Type: v.language, Text: v.text}
	for _, r := range v.references {
		if imported := p.referred(v, r); imported != nil && slices.Contains(v.needs, r.Name) {
			source.Imports = append(source.Imports, schema.Source{Type: v.language, Name: r.Name, Text: outwardRef.ReplaceAllString(imported.text, `"cut off"$1`)})
		}
	}
	_, err := compat.Check(source, nil, options)
	return err == nil
}

// warnOfUnlisted names the locked versions that a mode would compare v with, if the manifest still had them.
func (b *builder) warnOfUnlisted(v *version, mode compat.Mode) {
	var unlisted []int
	for _, number := range b.lock.Numbers(v.subject.Name) {
		if number < v.number() && (mode.Transitive() || number == v.number()-1) && v.subject.version(number) == nil {
			unlisted = append(unlisted, number)
		}
	}
	if len(unlisted) > 0 && mode != compat.None {
		v.warn(nil, "%v is not compared with %v, which %s has and %s lacks; while their messages exist, list them, as retired if need be", v, unlisted, manifest.LockName, manifest.Name)
	}
}

func (b *builder) compare(ctx context.Context, v *version, older []schema.Source, options compat.Options) error {
	if v.language == schema.Custom { // which has no rules
		return nil
	}
	source, err := b.source(ctx, v)
	if err != nil {
		return err
	}
	result, err := compat.Check(source, older, options)
	if err != nil {
		for _, unfound := range v.unfound {
			v.failToFind(unfound)
		}
		if len(v.unfound) == 0 {
			v.fail(Invalid, "%v: %v", v, err)
		}
		return nil
	}
	findings := slices.Concat(result.Registry.Findings, result.Data.Findings)
	if result.Level != nil {
		findings = append(findings, result.Level.Findings...)
	}
	switch {
	case result.Registry.Fails() || result.Failed() && !b.RegistryGate:
		v.failFor(findings, Incompatible, "%v is not %s compatible", v, result.Mode)
	case slices.ContainsFunc(findings, func(f compat.Finding) bool { return !f.Excused() }):
		v.warn(findings, "%v is not proved safe", v)
	case len(findings) > 0:
		v.warn(findings, "%v passes because the subject is lenient", v)
	}
	return nil
}
