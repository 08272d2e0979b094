package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/schema"
)

// plan confirms the versions that the registry has, and finds those to register.
// All is compared before anything is registered, since that cannot be undone.
func (b *builder) plan(ctx context.Context) error {
	highest := b.highestIDs() // before confirm adds to the lock
	next := map[*subject]int{}
	for _, v := range b.ordered {
		if v.waitsOnFailure() {
			continue
		}
		err := b.confirm(ctx, v)
		if errors.Is(err, registry.ErrNoVersion) {
			if err = b.mayRegister(ctx, v, next); err == nil {
				err = b.wouldTake(ctx, v)
			}
			v.action, b.lacking = Register, append(b.lacking, v)
		}
		if err := v.refuse(err); err != nil {
			return err
		}
	}
	for _, s := range b.subjects {
		check := b.checkGaps
		if s.Alias != "" {
			check = b.checkAlias
		}
		if err := check(ctx, s); err != nil {
			return err
		}
	}
	if b.failed() {
		return nil
	}
	for _, v := range b.lacking {
		context := schema.Beside(v.subject.Name, "")
		if err := v.refuse(b.checkNextID(ctx, context, highest[context])); err != nil {
			return err
		}
		delete(highest, context)
	}
	return nil
}

// waitsOnFailure reports whether the subject has a failure already, from which more would only follow.
func (v *version) waitsOnFailure() bool {
	at, _ := v.subject.search(v.number())
	return at > 0 && (v.subject.versions[at-1].failed() || v.subject.versions[at-1].skipped())
}

func (v *version) skipped() bool { return v.entry.ID == 0 && v.action == "" }

// refuse makes a problem of an error, and returns one that says nothing of the version.
func (v *version) refuse(err error) error {
	if refusal, ok := errors.AsType[*schema.Error](err); isOutage(err) || ok && slices.Contains([]int{401, 403}, refusal.Status()) {
		return v.blame(err)
	} else if err != nil {
		v.fail(Refused, "%v: %v", v, err)
	}
	return nil
}

// highestIDs returns the highest ID that is locked in each context of the registry, by the context's empty subject.
func (b *builder) highestIDs() map[string]int {
	highest := map[string]int{}
	for subject, versions := range b.lock.Registries[b.Registry] {
		context := schema.Beside(subject, "")
		for _, entry := range versions {
			highest[context] = max(highest[context], entry.ID)
		}
	}
	return highest
}

// mayRegister refuses a registration that would not give the manifest's number, or the locked
// ID. next holds the number that each subject's next registration gets.
func (b *builder) mayRegister(ctx context.Context, v *version, next map[*subject]int) error {
	if id := b.lockedID(v); id != 0 {
		return fmt.Errorf("%s has id %d for it, and registry %q has lost it; %s", manifest.LockName, id, b.Registry, adviceOnLoss)
	}
	if next[v.subject] == 0 {
		numbers, _, err := b.theirs.client.Numbers(ctx, v.subject.Name, true)
		if err != nil {
			return err
		}
		next[v.subject] = slices.Max(append(numbers, 0)) + 1
	}
	found, err := b.lookUp(ctx, v)
	switch {
	case err != nil:
		return err
	case found.Version != 0:
		return fmt.Errorf("%w%s", registry.ErrNoVersion, v.elsewhere(found))
	case v.Deleted:
		return fmt.Errorf("%w, and a deleted version is never registered; take it out of the manifest", registry.ErrNoVersion)
	case !b.Register:
		return fmt.Errorf("%w; add --register to register it", registry.ErrNoVersion)
	case v.number() != next[v.subject]:
		return fmt.Errorf("%w, and would register it as version %d", registry.ErrNoVersion, next[v.subject])
	}
	for _, imported := range v.imports {
		if imported.skipped() && !imported.failed() && !imported.waitsOnFailure() {
			return fmt.Errorf("it refers to %v, which can only be registered after it", imported)
		}
	}
	next[v.subject]++
	return nil
}

// wouldTake refuses what the registry would, under its own mode and config, which may be stricter than the
// manifest's. The registry is asked if it has all that the question needs. Otherwise its answer is predicted.
func (b *builder) wouldTake(ctx context.Context, v *version) error {
	if mode, err := b.theirs.mode(ctx, v.subject.Name); err != nil {
		return err
	} else if mode != registry.NoMode && mode != registry.ReadWrite {
		return fmt.Errorf("the registry takes no new version there, since its mode is %s", mode)
	}
	if mangles, err := b.theirs.client.Mangles(ctx, v.subject.Name); mangles || err != nil {
		return cmp.Or(err, fmt.Errorf("this registry cannot keep a slash in a subject's name; list %s under a subject that has none", v.path))
	}
	at, _ := v.subject.search(v.number())
	earlier, isLacking := v.subject.versions[:at], func(other *version) bool { return other.entry.ID == 0 }
	if !slices.ContainsFunc(earlier, isLacking) && !slices.ContainsFunc(v.imports, isLacking) {
		reasons, told, err := b.theirs.client.WouldRefuse(ctx, v.subject.Name, v.definition())
		if len(reasons) > 0 {
			return fmt.Errorf("the registry would refuse it: %s", strings.Join(reasons, "; "))
		} else if told || err != nil {
			return err
		}
	}
	return b.predict(ctx, v, slices.DeleteFunc(slices.Clone(earlier), func(other *version) bool { return !isLacking(other) }))
}

// predict judges a version as Confluent would, once the pending versions of its subject are registered.
func (b *builder) predict(ctx context.Context, v *version, pending []*version) error {
	config, err := b.theirs.config(ctx, v.subject.Name)
	settings := registry.SettingsIn(config)
	if err != nil || settings.CompatibilityLevel == "" || gjson.GetBytes(config, "compatibilityGroup").Str != "" {
		return err
	}
	sources, err := b.sources(ctx, append(pending, v))
	if err != nil {
		return err
	}
	older, err := b.theirs.before(ctx, v.ref(), sources[:len(pending)])
	if err != nil || len(older) == 0 {
		return err
	}
	result, err := compat.Check(sources[len(pending)], older, compat.Options{
		Mode: compat.Mode(settings.CompatibilityLevel), Lenient: strings.EqualFold(settings.CompatibilityPolicy, "LENIENT"), Dialect: v.subject.Dialect, RegistryOnly: true,
	})
	if err == nil && result.Registry.Refuses() {
		v.failFor(result.Registry.Findings, Refused, "%v: the registry would refuse it, under its own %s", v, result.Mode)
	}
	return err
}

// checkAlias refuses an alias that the registry does not have. A build sets no config.
func (b *builder) checkAlias(ctx context.Context, s *subject) error {
	reply, err := b.theirs.client.Read(ctx, registry.Config(s.Name, false).IfKnown())
	if theirs := registry.SettingsIn(reply.Body).Alias; err == nil && schema.Beside(s.Name, theirs) != schema.Beside(s.Name, s.Alias) {
		b.refuseAlias(s, "subject %q is no alias of %q in the registry; set that in its config, which a build never changes")
	}
	return err
}

// checkNextID refuses a context whose next ID may be a locked one, even of a version that has
// left the manifest. A registry that lacks the highest may have deleted it, and then still counts it.
func (b *builder) checkNextID(ctx context.Context, context string, highest int) error {
	if highest == 0 || b.Supersede {
		return nil
	}
	ids := []int{highest}
	for _, v := range b.ordered {
		if id := b.lockedID(v); id != 0 && schema.Beside(v.subject.Name, "") == context {
			ids = []int{highest, id} // one that the registry has, so that it can tell
		}
	}
	for _, id := range ids {
		reply, err := b.theirs.client.Read(ctx, registry.HighestID(id, context))
		if err != nil || reply.OK() && max(id, reply.MaxID()) >= highest {
			return err
		}
	}
	return fmt.Errorf("registry %q has lost id %d of %s, and a new version could take it; %s", b.Registry, highest, manifest.LockName, adviceOnLoss)
}
