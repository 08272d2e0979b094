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
func (b *confluent) checkGaps(ctx context.Context, s *subject) error {
	first, last := s.versions[0].number(), s.versions[len(s.versions)-1].number()
	if last-first+1 == len(s.versions) {
		return nil
	}
	numbers, _, err := b.client.Numbers(ctx, s.Name, true)
	if err != nil {
		return s.At.Errorf("the versions of subject %q: %w", s.Name, err)
	}
	numbers = slices.DeleteFunc(numbers, func(number int) bool { return number < first || number > last })
	unlisted := slices.DeleteFunc(slices.Clone(numbers), func(number int) bool { return s.version(number) != nil })
	if len(unlisted) == 0 {
		return nil
	}
	where, err := b.findMigration(ctx, s, numbers)
	if err != nil {
		return s.At.Errorf("look for migration rules in subject %q: %w", s.Name, err)
	}
	if where != "" {
		s.versions[0].fail(Refused, "subject %q leaves out the versions %v, and %s has migration rules; a consumer reads every version between the writer's and its own, and would fail in an outage; list them, as retired if need be",
			s.Name, unlisted, where)
	}
	return nil
}

// findMigration names the first of these versions that has migration rules, or
// the config if that adds them to a version still to be registered, or nothing.
func (b *confluent) findMigration(ctx context.Context, s *subject, numbers []int) (where string, err error) {
	for _, number := range numbers {
		v, _, err := b.client.Version(ctx, s.Name, number)
		if err != nil && !errors.Is(err, registry.ErrHidden) {
			return "", err
		}
		if gjson.GetBytes(v.RuleSet, "migrationRules.0").Exists() {
			return fmt.Sprint("version ", number), nil
		}
	}
	for _, v := range s.versions {
		if gjson.Get(string(v.RuleSet), "migrationRules.0").Exists() {
			return fmt.Sprint("version ", v.number()), nil
		}
	}
	if slices.Contains(numbers, s.versions[len(s.versions)-1].number()) {
		return "", nil
	}
	config, err := b.client.Read(ctx, registry.Config(s.Name, true).IfKnown())
	if slices.ContainsFunc(gjson.GetManyBytes(config.Body, "defaultRuleSet.migrationRules.0", "overrideRuleSet.migrationRules.0"), gjson.Result.Exists) {
		return "its config", err
	}
	return "", err
}
