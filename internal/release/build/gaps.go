package build

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/registry"
)

// checkGaps refuses a subject with migration rules if the manifest leaves out a version between two that
// it has. A consumer reads every version from the writer's to its own, deleted or not, to find the rules.
func (b *builder) checkGaps(ctx context.Context, s *subject) error {
	first, last := s.Versions[0].Version, s.Versions[len(s.Versions)-1].Version
	if last-first+1 == len(s.Versions) {
		return nil
	}
	numbers, _, err := b.puller.Client.Numbers(ctx, s.name, true)
	if err != nil {
		return s.at.errorf("the versions of subject %q: %w", s.name, err)
	}
	numbers = slices.DeleteFunc(numbers, func(number int) bool { return number < first || number > last })
	unlisted := slices.DeleteFunc(slices.Clone(numbers), func(number int) bool { return b.version(s.name, number) != nil })
	if len(unlisted) == 0 {
		return nil
	}
	where, err := b.findMigration(ctx, s, numbers)
	if err != nil {
		return s.at.errorf("look for migration rules in subject %q: %w", s.name, err)
	}
	if where == "" {
		return nil
	}
	return s.at.in("versions").errorf("subject %q leaves out the versions %v, and %s has migration rules; a consumer reads every version between the writer's and its own, and would fail in an outage; list them, as retired if need be",
		s.name, unlisted, where)
}

// findMigration names the first of these versions that has migration rules, or
// the config if that adds them to a version still to be registered, or nothing.
func (b *builder) findMigration(ctx context.Context, s *subject, numbers []int) (where string, err error) {
	for _, number := range numbers {
		v, _, err := b.puller.Client.Version(ctx, s.name, number)
		if err != nil && !errors.Is(err, registry.ErrHidden) {
			return "", err
		}
		if gjson.GetBytes(v.RuleSet, "migrationRules.0").Exists() {
			return fmt.Sprint("version ", number), nil
		}
	}
	if slices.Contains(numbers, s.Versions[len(s.Versions)-1].Version) {
		return "", nil
	}
	config, err := b.puller.Client.Read(ctx, registry.Config(s.name, true).IfKnown())
	if slices.ContainsFunc(gjson.GetManyBytes(config.Body, "defaultRuleSet.migrationRules.0", "overrideRuleSet.migrationRules.0"), gjson.Result.Exists) {
		return "its config", err
	}
	return "", err
}
