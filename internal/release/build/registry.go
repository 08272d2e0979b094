package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/schema"
)

const adviceOnLoss = "check --upstream, or restore the registry; if it was rebuilt and its old ids are to be given up, add --supersede"

// fromRegistry bundles the registry's own answers for the manifest's versions.
func (b *builder) fromRegistry(ctx context.Context) (content bundle.Content, err error) {
	// All is compared before anything is registered, since that cannot be undone.
	lacking, err := b.plan(ctx)
	if err != nil {
		return content, err
	}
	registered := 0
	defer func() {
		if err != nil && len(lacking) > 0 {
			err = fmt.Errorf("%w\n%d of %d new versions are known to be registered, and stay so", err, registered, len(lacking))
		}
	}()
	for _, v := range lacking {
		reply, err := b.puller.Client.Do(ctx, registry.Register(v.subject.name, v.definition))
		if err = cmp.Or(err, reply.Err()); err != nil {
			return content, v.blame(fmt.Errorf("register: %w", err))
		}
		registered++
		if err := b.confirm(ctx, v); err != nil {
			return content, v.blame(err)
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

// plan confirms the versions that the registry has, and returns those to register.
func (b *builder) plan(ctx context.Context) (lacking []*version, err error) {
	highest := b.lock.highestIDs(b.Registry) // before confirm adds to the lock
	next := map[*subject]int{}
	for _, v := range b.ordered {
		err := b.confirm(ctx, v)
		if errors.Is(err, registry.ErrNoVersion) {
			lacking, err = append(lacking, v), b.mayRegister(ctx, v, next)
		}
		if err != nil {
			return nil, v.blame(err)
		}
	}
	for _, s := range b.subjects {
		if err := b.checkGaps(ctx, s); err != nil {
			return nil, err
		}
	}
	for _, v := range lacking {
		context := schema.Beside(v.subject.name, "")
		if err := b.checkNextID(ctx, context, highest[context]); err != nil {
			return nil, v.blame(err)
		}
		delete(highest, context)
	}
	return lacking, nil
}

func (v *version) blame(err error) error {
	return v.at.errorf("version %d of subject %q: %w", v.Version, v.subject.name, err)
}

// lockedID returns the ID that a version must have in the registry, or 0 for any.
func (b *builder) lockedID(v *version) int {
	if b.Supersede {
		return 0
	}
	return b.lock.Registries[b.Registry][v.subject.name][v.Version].ID
}

// confirm checks that the registry has the file's schema under the manifest's number, and locks its ID.
func (b *builder) confirm(ctx context.Context, v *version) error {
	var found schema.Version
	theirs, err := b.puller.Confirm(ctx, v.ref(), b.lockedID(v), func(theirs schema.Version) (same bool, err error) {
		// A file says nothing of metadata and rules, so only the rest is compared.
		theirs.Metadata, theirs.RuleSet = nil, nil
		lookup := schema.Lookup{Subject: v.subject.name, Asked: v.definition, Find: b.finder(ctx)}
		if _, same := lookup.Match([]schema.Version{theirs}); same {
			return true, nil
		}
		found, err = b.lookUp(ctx, v)
		return found.Version != 0 && found.ID == theirs.ID, err
	})
	_, differs := errors.AsType[pull.Difference](err)
	switch {
	case differs && b.lockedID(v) != 0:
		return fmt.Errorf("%w, against %s; %s", err, lockName, adviceOnLoss)
	case err != nil:
		return fmt.Errorf("%w%s", err, elsewhere(found))
	case theirs.Deleted && v.subject.Active == v.Version:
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

// mayRegister refuses a registration that would not give the manifest's number, or the locked
// ID. next holds the number that each subject's next registration gets.
func (b *builder) mayRegister(ctx context.Context, v *version, next map[*subject]int) error {
	if id := b.lockedID(v); id != 0 {
		return fmt.Errorf("%s has id %d for it, and registry %q has lost it; %s", lockName, id, b.Registry, adviceOnLoss)
	}
	if next[v.subject] == 0 {
		numbers, _, err := b.puller.Client.Numbers(ctx, v.subject.name, true)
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
		return fmt.Errorf("%w%s", registry.ErrNoVersion, elsewhere(found))
	case !b.Register:
		return fmt.Errorf("%w; add --register to register it", registry.ErrNoVersion)
	case v.Version != next[v.subject]:
		return fmt.Errorf("%w, and would register it as version %d", registry.ErrNoVersion, next[v.subject])
	}
	next[v.subject]++
	return nil
}

// checkNextID refuses a context whose next ID may be a locked one, even of a version that has
// left the manifest. A registry that lacks the highest may have deleted it, and then still counts it.
func (b *builder) checkNextID(ctx context.Context, context string, highest int) error {
	if highest == 0 || b.Supersede {
		return nil
	}
	ids := []int{highest}
	for _, v := range b.ordered {
		if id := b.lockedID(v); id != 0 && schema.Beside(v.subject.name, "") == context {
			ids = []int{highest, id} // one that the registry has, so that it can tell
		}
	}
	for _, id := range ids {
		reply, err := b.puller.Client.Read(ctx, registry.HighestID(id, context))
		if err != nil || reply.OK() && max(id, reply.MaxID()) >= highest {
			return err
		}
	}
	return fmt.Errorf("registry %q has lost id %d of %s, and a new version could take it; %s", b.Registry, highest, lockName, adviceOnLoss)
}

// lookUp returns the version that the registry takes the file for, or a zero one.
func (b *builder) lookUp(ctx context.Context, v *version) (schema.Version, error) {
	reply, err := b.puller.Client.Do(ctx, registry.Lookup(v.subject.name, v.definition))
	// 422 is what a reference that is not yet registered gets.
	if err != nil || reply.Missing() || reply.Status == http.StatusUnprocessableEntity {
		return schema.Version{}, err
	}
	if found := reply.Schema(); schema.Beside(v.subject.name, found.Subject) == v.subject.name {
		return found, nil
	}
	return schema.Version{}, reply.Err()
}
