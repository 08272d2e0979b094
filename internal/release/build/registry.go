package build

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// fromRegistry bundles the registry's own answers for the manifest's versions.
func (b *builder) fromRegistry(ctx context.Context) (bundle.Content, error) {
	// All is compared before anything is registered, since that cannot be undone.
	var lacking []*version
	next := map[*subject]int{}
	for _, v := range b.ordered {
		err := b.confirm(ctx, v)
		if errors.Is(err, pull.ErrNoVersion) {
			lacking, err = append(lacking, v), b.mayRegister(ctx, v, next)
		}
		if err != nil {
			return bundle.Content{}, v.blame(err)
		}
	}
	for done, v := range lacking {
		_, err := b.post(ctx, v, "/versions")
		if err == nil {
			err = b.confirm(ctx, v)
		}
		if err != nil {
			return bundle.Content{}, v.blame(fmt.Errorf("register, after %d of %d new versions, which stay registered: %w", done, len(lacking), err))
		}
	}
	for _, v := range b.ordered {
		b.puller.Version(v.subject.name, v.Version)
		b.puller.Describe(v.subject.name)
	}
	for _, topic := range b.topics {
		b.puller.Topic(topic)
	}
	return b.puller.Content(ctx)
}

func (v *version) blame(err error) error {
	return v.at.errorf("version %d of subject %q: %w", v.Version, v.subject.name, err)
}

// confirm checks that the registry has the file's schema under the manifest's number, and locks its ID.
func (b *builder) confirm(ctx context.Context, v *version) error {
	theirs, err := b.puller.Read(ctx, v.subject.name, v.Version)
	if err != nil {
		return err
	}
	if theirs.Subject != v.subject.name {
		return fmt.Errorf("the registry answers for it with subject %q; use that name", theirs.Subject)
	}
	// A file says nothing of metadata and rules, so only the rest is compared.
	theirs.Metadata, theirs.RuleSet = nil, nil
	lookup := schema.Lookup{Subject: v.subject.name, Asked: v.definition, Find: b.finder(ctx)}
	if _, same := lookup.Match([]schema.Version{theirs}); !same {
		found, err := b.lookUp(ctx, v)
		if err != nil {
			return err
		}
		if found.ID != theirs.ID || found.Version == 0 {
			return fmt.Errorf("the registry has another schema under that number than %s%s", v.File, elsewhere(found))
		}
	}
	if entry, held := b.lock.Registries[b.Registry][v.subject.name][v.Version]; held && entry.ID != theirs.ID && !b.Supersede {
		return fmt.Errorf("%s has id %d for it, and registry %q now has id %d; check --upstream, or if that registry was rebuilt, add --supersede", lockName, entry.ID, b.Registry, theirs.ID)
	}
	if theirs.Deleted && v.subject.Active == v.Version {
		return errors.New("it is active, and the registry has deleted it")
	}
	b.lock.set(b.Registry, v, theirs.ID, "")
	return nil
}

func elsewhere(found schema.Version) string {
	if found.Version == 0 {
		return ""
	}
	return fmt.Sprintf("; it has the file's schema as version %d", found.Version)
}

// mayRegister refuses a registration that would not give the manifest's number.
// next holds the number that each subject's next registration gets.
func (b *builder) mayRegister(ctx context.Context, v *version, next map[*subject]int) error {
	if next[v.subject] == 0 {
		highest, err := b.puller.Highest(ctx, v.subject.name)
		if err != nil {
			return err
		}
		next[v.subject] = highest + 1
	}
	found, err := b.lookUp(ctx, v)
	switch {
	case err != nil:
		return err
	case found.Version != 0:
		return fmt.Errorf("%w%s", pull.ErrNoVersion, elsewhere(found))
	case !b.Register:
		return fmt.Errorf("%w; add --register to register it", pull.ErrNoVersion)
	case v.Version != next[v.subject]:
		return fmt.Errorf("%w, and would register it as version %d", pull.ErrNoVersion, next[v.subject])
	}
	next[v.subject]++
	return nil
}

// lookUp returns the version that the registry takes the file for, or a zero one.
func (b *builder) lookUp(ctx context.Context, v *version) (schema.Version, error) {
	found, err := b.post(ctx, v, "")
	// 422 is what a reference that is not yet registered gets.
	if hasStatus(err, http.StatusNotFound) || hasStatus(err, http.StatusUnprocessableEntity) || found.Subject != v.subject.name && err == nil {
		return schema.Version{}, nil
	}
	return found, err
}

func (b *builder) post(ctx context.Context, v *version, below string) (found schema.Version, err error) {
	response, err := b.Client.Do(ctx, upstream.Request{
		Method: http.MethodPost, URI: "/subjects/" + registry.Escape(v.subject.name) + below, Body: []byte(encode(v.definition)), Repeatable: true,
		Check: func(body []byte) error { return json.Unmarshal(body, &found) },
	})
	if err != nil {
		return found, err
	}
	context, _ := schema.SplitSubject(v.subject.name)
	found.Subject = schema.Qualify(context, found.Subject)
	return found, response.Err()
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*schema.Error](err)
	return ok && refusal.Status() == status
}
