package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/schema"
)

// FromBundles returns a catalog for which the bundles are the whole registry.
func FromBundles(set *bundle.Set) *Catalog {
	return &Catalog{store: bundles{set}, set: set, api: set.API()}
}

type bundles struct{ set *bundle.Set }

func (b bundles) target(subject string) string {
	if s := b.set.Subject(subject); s != nil && s.Alias != "" && len(b.set.Versions(subject)) == 0 {
		return schema.Beside(subject, s.Alias)
	}
	return subject
}

func (b bundles) live(subject string) (numbers []int) {
	for _, v := range b.set.Versions(b.target(subject)) {
		if !v.Deleted {
			numbers = append(numbers, v.Version)
		}
	}
	return numbers
}

func (b bundles) subjects(context.Context) ([]string, error) {
	return slices.DeleteFunc(b.set.Subjects(), func(subject string) bool { return b.live(subject) == nil }), nil
}

func (b bundles) numbers(_ context.Context, subject string) ([]int, error) {
	numbers := b.live(subject)
	if numbers == nil {
		return nil, noSubject(subject)
	}
	return numbers, nil
}

func noSubject(subject string) error {
	return &schema.Error{Code: schema.CodeSubjectNotFound, Message: fmt.Sprintf("no bundle holds a live version of subject %q", subject)}
}

func (b bundles) version(_ context.Context, subject string, number int) (schema.Version, error) {
	if v := b.set.Version(b.target(subject), number); v != nil {
		return decode(v)
	}
	if len(b.set.Versions(b.target(subject))) == 0 {
		return schema.Version{}, noSubject(subject)
	}
	return schema.Version{}, &schema.Error{Code: schema.CodeVersionNotFound, Message: fmt.Sprintf("no bundle holds version %d of subject %q", number, subject)}
}

func (b bundles) byID(_ context.Context, id schema.ID, subject string) (schema.Version, error) {
	subject = b.target(subject)
	preferred := b.set.Versions(subject)
	within, name := schema.SplitSubject(subject)
	if within == schema.DefaultContext && name != "" {
		// The registry looks for an unqualified subject in the other contexts too.
		for _, other := range b.set.Subjects() {
			if _, otherName := schema.SplitSubject(other); otherName == name {
				preferred = slices.Concat(preferred, b.set.Versions(other))
			}
		}
	}
	for _, v := range slices.Concat(preferred, b.set.Holders(within, id.Number())) {
		if v.SchemaID() == id {
			return decode(v)
		}
	}
	return schema.Version{}, &schema.Error{Code: schema.CodeSchemaNotFound, Message: fmt.Sprintf("no bundle holds id %s", id)}
}

func (b bundles) byGUID(_ context.Context, guid string) (schema.Version, error) {
	if v := b.set.ByGUID(guid); v != nil {
		return decode(v)
	}
	return schema.Version{}, &schema.Error{Code: schema.CodeSchemaNotFound, Message: fmt.Sprintf("no bundle holds GUID %s", guid)}
}

func (b bundles) settings(_ context.Context, subject string) (settings Settings, err error) {
	subject = b.target(subject)
	for _, call := range []registry.Call{registry.Config(subject, true), registry.Config(subject, false), registry.Config("", false)} {
		if snapshot := b.set.Snapshot(call.URI); snapshot != nil {
			settings.inherit([]byte(snapshot.Body))
		}
	}
	if s := b.set.Subject(subject); s != nil {
		settings.Compatibility = cmp.Or(s.Compatibility, settings.Compatibility)
		settings.Level, settings.Dialect, settings.AssertFormat = s.Level, s.Dialect, s.AssertFormat
		settings.Lenient = settings.Lenient || s.Lenient
	}
	return settings, nil
}

func (bundles) referrers(context.Context, string, int) ([]string, error) {
	return nil, errors.ErrUnsupported
}

func decode(v *bundle.Version) (schema.Version, error) {
	if v.Dangling {
		return schema.Version{}, fmt.Errorf("id %d cannot be read: %w", v.ID, bundle.ErrDangling)
	}
	return v.Decode()
}
