// Package catalog reads versions from verified bundles or from a registry, for
// commands that work with either. What does not exist is a *schema.Error with
// the registry's code; any other error says nothing about existence.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/schema"
)

// A Catalog is read-only, and safe for concurrent use.
type Catalog struct {
	store store
	set   *bundle.Set
	api   schema.API
}

// A store is bundles or a registry. Subjects are spelled as schema.Qualify spells them.
type store interface {
	subjects(ctx context.Context) ([]string, error)
	numbers(ctx context.Context, subject string) ([]int, error)
	version(ctx context.Context, subject string, number int) (schema.Version, error)
	byID(ctx context.Context, id schema.ID, subject string) (schema.Version, error)
	byGUID(ctx context.Context, guid string) (schema.Version, error)
	settings(ctx context.Context, subject string) (Settings, error)
	referrers(ctx context.Context, subject string, number int) ([]string, error)
}

// An Entry is a version with the text of all that it refers to.
type Entry struct {
	Version schema.Version
	Source  schema.Source
}

// Settings are what decides a subject's verdicts. Each is zero when nothing sets it.
type Settings struct {
	Compatibility string
	Level         string
	Lenient       bool
	Dialect       string
	AssertFormat  bool
}

// Fill returns the options with the settings in place of those that are not set.
func (s Settings) Fill(o compat.Options) compat.Options {
	o.Mode, o.Level, o.Dialect = cmp.Or(o.Mode, compat.Mode(s.Compatibility)), cmp.Or(o.Level, s.Level), cmp.Or(o.Dialect, s.Dialect)
	o.Lenient, o.AssertFormat = o.Lenient || s.Lenient, o.AssertFormat || s.AssertFormat
	return o
}

// inherit reads a config, unless a more specific one has set the mode.
func (s *Settings) inherit(body []byte) {
	if config := registry.SettingsIn(body); s.Compatibility == "" {
		s.Compatibility, s.Lenient = config.CompatibilityLevel, s.Lenient || strings.EqualFold(config.CompatibilityPolicy, "LENIENT")
	}
}

// IsNotFound reports whether err says that a subject, version or schema does not
// exist. A bare 404 does not: a wrong URL gets one too.
func IsNotFound(err error) bool {
	refusal, ok := errors.AsType[*schema.Error](err)
	return ok && refusal.Status() == http.StatusNotFound && refusal.Code != http.StatusNotFound
}

// Set returns the bundles, or nil if the catalog reads a registry.
func (c *Catalog) Set() *bundle.Set { return c.set }

// API returns that of the registry, or of the bundles' registry.
func (c *Catalog) API() schema.API { return c.api }

// Subjects returns the subjects that have a live version, sorted.
func (c *Catalog) Subjects(ctx context.Context) ([]string, error) { return c.store.subjects(ctx) }

// Numbers returns the numbers of a subject's live versions, in ascending order.
func (c *Catalog) Numbers(ctx context.Context, subject string) ([]int, error) {
	return c.store.numbers(ctx, qualified(subject))
}

// Versions returns a subject's live versions, oldest first.
func (c *Catalog) Versions(ctx context.Context, subject string) ([]Entry, error) {
	numbers, err := c.Numbers(ctx, subject)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(numbers))
	for i, number := range numbers {
		if entries[i], err = c.Version(ctx, subject, number); IsNotFound(err) {
			return nil, fmt.Errorf("subject %q lists version %d, but: %s", subject, number, err.Error())
		} else if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// Version returns one version, even a soft-deleted one.
func (c *Catalog) Version(ctx context.Context, subject string, number int) (Entry, error) {
	if number < 1 {
		return Entry{}, &schema.Error{Code: schema.CodeInvalidVersion, Message: fmt.Sprintf("%d is no version: they start at 1", number)}
	}
	v, err := c.store.version(ctx, qualified(subject), number)
	if err != nil {
		return Entry{}, err
	}
	return c.resolve(ctx, v)
}

// Definition is Version without what that refers to.
func (c *Catalog) Definition(ctx context.Context, subject string, number int) (schema.Definition, error) {
	v, err := c.store.version(ctx, qualified(subject), number)
	return v.Definition, err
}

// ByID returns the schema of an ID. The subject may be empty or only a context
// such as ":.staging:"; it selects the context, and the version if it holds the
// ID. The entry has no subject and version if the registry names no holder.
func (c *Catalog) ByID(ctx context.Context, id schema.ID, subject string) (Entry, error) {
	v, err := c.store.byID(ctx, id, qualified(subject))
	if err != nil {
		return Entry{}, err
	}
	return c.resolve(ctx, v)
}

// ByGUID returns the schema of a GUID, given as a UUID.
func (c *Catalog) ByGUID(ctx context.Context, guid string) (Entry, error) {
	v, err := c.store.byGUID(ctx, guid)
	if err != nil {
		return Entry{}, err
	}
	return c.resolve(ctx, v)
}

// Settings returns a subject's settings, with what it inherits.
func (c *Catalog) Settings(ctx context.Context, subject string) (Settings, error) {
	return c.store.settings(ctx, qualified(subject))
}

// Referrers returns the subjects that refer to a version of a registry. One that cannot tell gives a *schema.Error.
func (c *Catalog) Referrers(ctx context.Context, subject string, number int) ([]string, error) {
	return c.store.referrers(ctx, qualified(subject), number)
}

func (c *Catalog) resolve(ctx context.Context, v schema.Version) (Entry, error) {
	source, err := schema.Resolve(v.Subject, v.Definition, func(subject string, number int) (schema.Definition, error) {
		found, err := c.store.version(ctx, subject, number)
		if IsNotFound(err) {
			err = errors.New(err.Error()) // what was asked for does exist
		}
		return found.Definition, err
	})
	if err != nil {
		return Entry{}, fmt.Errorf("the schema with id %s: %w", v.SchemaID(), err)
	}
	source.Version = v.Version
	return Entry{v, source}, nil
}

func qualified(subject string) string { return schema.Qualify(schema.DefaultContext, subject) }
