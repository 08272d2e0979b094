package build

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/schema"
)

// plan confirms the versions that the registry has, and finds those to register.
// All is compared before anything is registered, since that cannot be undone.
func (b *builder) plan(ctx context.Context) error {
	next := map[*subject]int{}
	for _, v := range b.ordered {
		if v.waitsOnFailure() {
			continue
		}
		err := b.confirm(ctx, v)
		if errors.Is(err, registry.ErrNoVersion) {
			if err = b.mayRegister(ctx, v, next); err == nil {
				err = b.api.wouldTake(ctx, v)
			}
			v.action, b.lacking = Register, append(b.lacking, v)
		}
		if err := v.refuse(err); err != nil {
			return err
		}
	}
	return b.api.checkPlan(ctx)
}

// waitsOnFailure reports whether the subject has a failure already, from which more would only follow.
func (v *version) waitsOnFailure() bool {
	at, _ := v.subject.search(v.number())
	return at > 0 && (v.subject.versions[at-1].failed() || v.subject.versions[at-1].skipped())
}

func (v *version) skipped() bool { return v.entry.ID == "" && v.action == "" }

// refuse makes a problem of an error, and returns one that says nothing of the version.
func (v *version) refuse(err error) error {
	if refusal, ok := errors.AsType[*schema.Error](err); isOutage(err) || ok && slices.Contains([]int{401, 403}, refusal.Status()) {
		return v.blame(err)
	} else if err != nil {
		v.fail(Refused, "%v: %v", v, err)
	}
	return nil
}

// mayRegister refuses a registration that would not give the manifest's number, or the locked
// ID. next holds the number that each subject's next registration gets.
func (b *builder) mayRegister(ctx context.Context, v *version, next map[*subject]int) error {
	if id := b.lockedID(v); id != "" {
		return fmt.Errorf("%s has id %s for it, and registry %q has lost it; %s", manifest.LockName, id, b.Registry, adviceOnLoss)
	}
	if next[v.subject] == 0 {
		numbers, err := b.api.taken(ctx, v.subject.Name)
		if err != nil {
			return err
		}
		next[v.subject] = slices.Max(append(numbers, 0)) + 1
	}
	found, err := b.api.lookUp(ctx, v)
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

const adviceOnLoss = "check --upstream, or restore the registry; if it was rebuilt and its old ids are to be given up, add --supersede"

// lockedID returns the ID that a version must have in the registry, or none for any.
func (b *builder) lockedID(v *version) schema.ID {
	if b.Supersede {
		return ""
	}
	return b.lock.Registries[b.Registry][v.subject.Name][v.number()].ID
}

// confirm checks that the registry has the file's schema under the manifest's number, and locks its ID.
func (b *builder) confirm(ctx context.Context, v *version) error {
	theirs, found, err := b.api.match(ctx, v)
	_, differs := errors.AsType[pull.Difference](err)
	switch {
	case differs && b.lockedID(v) != "":
		return fmt.Errorf("%w, against %s; %s", err, manifest.LockName, adviceOnLoss)
	case err != nil:
		return fmt.Errorf("%w%s", err, v.elsewhere(found))
	case theirs.Deleted && v.subject.Active == v.number():
		return errors.New("it is active, and the registry has deleted it")
	}
	v.entry.ID = theirs.SchemaID()
	b.lockAs(v, Lock)
	return nil
}

func (v *version) elsewhere(found schema.Version) string {
	switch {
	case found.Version == 0:
		return ""
	case v.subject.unlisted:
		return fmt.Sprintf("; it has the schema of %s as version %d, so list that file under that number", v.path, found.Version)
	}
	return fmt.Sprintf("; it has the file's schema as version %d", found.Version)
}

// registerLacking writes the versions that the plan has left to it, and counts them.
func (b *builder) registerLacking(ctx context.Context) (registered int, err error) {
	for _, v := range b.lacking {
		if err := b.api.register(ctx, v); err != nil {
			return registered, v.blame(fmt.Errorf("register: %w", err))
		}
		registered++
		if err := b.confirm(ctx, v); err != nil {
			return registered, v.blame(err)
		}
	}
	return registered, nil
}
