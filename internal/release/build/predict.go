package build

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/schema"
)

// wouldTake refuses what the registry would, under its own mode and config, which may be stricter than the
// manifest's. The registry is asked if it has all that the question needs. Otherwise its answer is predicted.
func (b *confluent) wouldTake(ctx context.Context, v *version) error {
	if mode, err := b.mode(ctx, v.subject.Name); err != nil {
		return err
	} else if mode != registry.NoMode && mode != registry.ReadWrite {
		return fmt.Errorf("the registry takes no new version there, since its mode is %s", mode)
	}
	if mangles, err := b.client.Mangles(ctx, v.subject.Name); mangles || err != nil {
		return cmp.Or(err, fmt.Errorf("this registry cannot keep a slash in a subject's name; list %s under a subject that has none", v.path))
	}
	at, _ := v.subject.search(v.number())
	earlier, isLacking := v.subject.versions[:at], func(other *version) bool { return other.entry.ID == "" }
	if !slices.ContainsFunc(earlier, isLacking) && !slices.ContainsFunc(v.imports, isLacking) {
		reasons, told, err := b.client.WouldRefuse(ctx, v.subject.Name, v.definition())
		if len(reasons) > 0 {
			return fmt.Errorf("the registry would refuse it: %s", strings.Join(reasons, "; "))
		} else if told || err != nil {
			return err
		}
	}
	return b.predict(ctx, v, slices.DeleteFunc(slices.Clone(earlier), func(other *version) bool { return !isLacking(other) }))
}

// predict judges a version as Confluent would, once the pending versions of its subject are registered.
func (b *confluent) predict(ctx context.Context, v *version, pending []*version) error {
	config, err := b.config(ctx, v.subject.Name)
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

func (b *confluent) checkPlan(ctx context.Context) error {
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
		if err := v.refuse(b.checkNextID(ctx, context, b.highest[context])); err != nil {
			return err
		}
		delete(b.highest, context)
	}
	return nil
}

// checkAlias refuses an alias that the registry does not have. A build sets no config.
func (b *confluent) checkAlias(ctx context.Context, s *subject) error {
	reply, err := b.client.Read(ctx, registry.Config(s.Name, false).IfKnown())
	if theirs := registry.SettingsIn(reply.Body).Alias; err == nil && schema.Beside(s.Name, theirs) != schema.Beside(s.Name, s.Alias) {
		b.refuseAlias(s, "subject %q is no alias of %q in the registry; set that in its config, which a build never changes")
	}
	return err
}

// checkNextID refuses a context whose next ID may be a locked one, even of a version that has
// left the manifest. A registry that lacks the highest may have deleted it, and then still counts it.
func (b *confluent) checkNextID(ctx context.Context, context string, highest int) error {
	if highest == 0 || b.Supersede {
		return nil
	}
	ids := []int{highest}
	for _, v := range b.ordered {
		if id := b.lockedID(v).Number(); id > 0 && schema.Beside(v.subject.Name, "") == context {
			ids = []int{highest, id} // one that the registry has, so that it can tell
		}
	}
	for _, id := range ids {
		reply, err := b.client.Read(ctx, registry.HighestID(id, context))
		if err != nil || reply.OK() && max(id, reply.MaxID()) >= highest {
			return err
		}
	}
	return fmt.Errorf("registry %q has lost id %d of %s, and a new version could take it; %s", b.Registry, highest, manifest.LockName, adviceOnLoss)
}

// highestIDs returns the highest ID that is locked in each context of the registry, by the context's empty subject.
func (b *confluent) highestIDs() map[string]int {
	highest := map[string]int{}
	for subject, versions := range b.lock.Registries[b.Registry] {
		context := schema.Beside(subject, "")
		for _, entry := range versions {
			highest[context] = max(highest[context], entry.ID.Number())
		}
	}
	return highest
}
