package pull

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

// A Difference is a bundled version on which the registry disagrees.
type Difference struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
	ID      int    `json:"id"`
	Kind    string `json:"kind"` // drift, missing or deleted
	Message string `json:"message"`
}

// Compare asks the registry for every version of a bundle, by ID and by number.
// The registry may have deleted a version that the bundle lets nobody write.
func (p *Puller) Compare(ctx context.Context, b *bundle.Bundle) ([]Difference, error) {
	differences := []Difference{}
	for i := range b.Versions {
		v := &b.Versions[i]
		p.enqueue(fmt.Sprintf("subject %q, version %d", v.Subject, v.Version), func(ctx context.Context) error {
			kind, message, err := p.compare(ctx, v)
			p.mu.Lock()
			defer p.mu.Unlock()
			if kind != "" {
				differences = append(differences, Difference{v.Subject, v.Version, v.ID, kind, message})
			}
			return err
		})
	}
	err := p.drain(ctx)
	slices.SortFunc(differences, func(a, b Difference) int { return cmp.Or(cmp.Compare(a.Subject, b.Subject), a.Version-b.Version) })
	return differences, err
}

func (p *Puller) compare(ctx context.Context, v *bundle.Version) (kind, message string, err error) {
	ours, err := v.Decode()
	if err != nil {
		return "", "", err
	}
	context, _ := schema.SplitSubject(v.Subject)
	byID, err := p.get(ctx, registry.IDURI(v.ID, "", schema.Qualify(context, "")))
	if err != nil {
		return "", "", err
	}
	if byID.ok() && !sameByID(byID.body, ours.Definition) {
		return "drift", fmt.Sprintf("the registry binds id %d to another schema", v.ID), nil
	}
	theirs, err := p.Read(ctx, v.Subject, v.Version)
	writable := !v.Deleted && v.State != bundle.Retired
	switch {
	case errors.Is(err, ErrNoVersion) && writable:
		return "missing", "the registry does not have this version", nil
	case errors.Is(err, ErrNoVersion):
		if byID.missing() {
			p.warn("the registry lacks id %d (subject %q, version %d), so only a bundle can read the messages that carry it", v.ID, v.Subject, v.Version)
		}
		return "", "", nil
	case err == nil && theirs.ID != v.ID:
		return "drift", fmt.Sprintf("the registry has id %d under this number", theirs.ID), nil
	case err == nil && theirs.Deleted && writable:
		return "deleted", "the registry has deleted this version, and the bundle still lets it be written", nil
	}
	return "", "", err
}
