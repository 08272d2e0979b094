// Package azurepull is what package pull is, for the registry of Azure Event Hubs. That
// has no list of schemas, so subjects are named, or are those that an application has used.
package azurepull

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry/azure"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/text/glob"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

const concurrency = 8

// A Puller reads one namespace. Any failure fails the whole, so no bundle is ever partial.
type Puller struct {
	Client  *azure.Client // keeps to the rate
	options pull.Options
	mu      sync.Mutex // held while the options' functions are called
}

// New returns a Puller.
func New(client *upstream.Client, options pull.Options) *Puller {
	return &Puller{Client: azure.New(pull.Paced(client, options.Rate)), options: options}
}

// Admit refuses a selection that this API cannot follow.
func Admit(s pull.Selection) error {
	switch {
	case len(s.Topics) > 0:
		return errors.New("--topic records associations, which Azure's registry does not have")
	case s.Pin:
		return errors.New("--pin chooses what latest means, and Azure's clients cannot ask for latest")
	case len(s.Subjects)+len(s.Used) == 0 || slices.ContainsFunc(s.Subjects, func(name string) bool { return !glob.IsLiteral(name) }):
		return fmt.Errorf("%w, so name each one, as --subject GROUP/NAME with no * or ?, or give --used-by", azure.ErrNoList)
	}
	for _, subject := range s.Subjects {
		if err := azure.CheckSubject(subject); err != nil {
			return fmt.Errorf("--subject: %w", err)
		}
	}
	return nil
}

// Pull returns every version of the selected subjects.
func (p *Puller) Pull(ctx context.Context, s pull.Selection) (bundle.Content, error) {
	nothing, _ := bundle.NewSet()
	subjects, err := p.used(ctx, nothing, s)
	if err != nil {
		return bundle.Content{}, err
	}
	subjects = slices.Compact(slices.Sorted(slices.Values(append(subjects, s.Literals()...))))
	content, _, err := p.Refresh(ctx, &release.Release{Bundle: new(bundle.Bundle), Set: nothing}, s, pull.Change{Subjects: subjects})
	if err != nil {
		return content, err
	}
	return content, s.Check(content)
}

// used returns the subjects that the applications have used, by name or through an ID that the set lacks.
func (p *Puller) used(ctx context.Context, set *bundle.Set, s pull.Selection) (subjects []string, err error) {
	var ids []schema.ID
	for _, used := range s.Used {
		subjects = append(subjects, used.Subjects...)
		for _, id := range used.IDs {
			if set.FirstHolder(schema.DefaultContext, id.ID.Number()) == nil {
				ids = append(ids, id.ID)
			}
		}
	}
	holders, err := each(ctx, p, ids, func(ctx context.Context, id schema.ID) (string, error) {
		v, err := p.Client.ByID(ctx, id)
		if azure.IsMissing(err) {
			p.warn("id %s was asked for, but the registry does not have it; if a bundle does, give that to `bundle pull --keep`", id)
		} else if err != nil {
			return "", fmt.Errorf("id %s: %w", id, err)
		}
		return v.Subject, nil
	})
	if err != nil {
		return nil, err
	}
	subjects, err = p.ownSpellings(ctx, slices.DeleteFunc(append(subjects, holders...), func(subject string) bool { return azure.CheckSubject(subject) != nil }))
	return slices.DeleteFunc(subjects, s.Excludes), err
}

// ownSpellings leaves out the names that the registry takes for one in other letter case. A sidecar lists both.
func (p *Puller) ownSpellings(ctx context.Context, subjects []string) (own []string, _ error) {
	subjects = slices.Compact(slices.Sorted(slices.Values(subjects)))
	spellings := map[string]int{}
	for _, subject := range subjects {
		spellings[strings.ToLower(subject)]++
	}
	for _, subject := range subjects {
		if spellings[strings.ToLower(subject)] > 1 {
			numbers, err := p.Client.Numbers(ctx, subject)
			if len(numbers) > 0 {
				_, err = p.Client.Version(ctx, subject, numbers[0])
			}
			if errors.Is(err, azure.ErrOtherName) {
				continue
			} else if err != nil {
				return nil, fmt.Errorf("subject %q: %w", subject, err)
			}
		}
		own = append(own, subject)
	}
	return own, nil
}

// Record returns a version as a bundle has it. Azure says nothing of one but its place, type and text.
func Record(v schema.Version) bundle.Version {
	answer := `{"schemaType":` + registryjson.Quote(string(v.Language())) + "}"
	return bundle.Version{Subject: v.Subject, Version: v.Version, ID: v.ID, OpaqueID: v.OpaqueID, Answer: answer, ByID: answer, Schema: registryjson.Quote(v.Text)}
}

// each works on several items at a time, and returns the results in the items' order.
func each[T, R any](ctx context.Context, p *Puller, items []T, work func(context.Context, T) (R, error)) ([]R, error) {
	results, done := make([]R, len(items)), 0
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for i, item := range items {
		group.Go(func() (err error) {
			results[i], err = work(ctx, item)
			p.mu.Lock()
			defer p.mu.Unlock()
			if done++; p.options.Progress != nil {
				p.options.Progress(done, len(items))
			}
			return err
		})
	}
	return results, group.Wait()
}

func (p *Puller) warn(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.options.Warn(fmt.Sprintf(format, args...))
}
