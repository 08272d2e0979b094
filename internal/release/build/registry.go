package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/schema"
)

const adviceOnLoss = "check --upstream, or restore the registry; if it was rebuilt and its old ids are to be given up, add --supersede"

// register writes the versions that the plan has left to it, and counts them.
func (b *builder) register(ctx context.Context) (registered int, err error) {
	for _, v := range b.lacking {
		reply, err := b.theirs.client.Do(ctx, registry.Register(v.subject.Name, v.definition()))
		if err = cmp.Or(err, reply.Err()); err != nil {
			return registered, v.blame(fmt.Errorf("register: %w", err))
		}
		registered++
		if err := b.confirm(ctx, v); err != nil {
			return registered, v.blame(err)
		}
	}
	return registered, nil
}

// pull bundles the registry's own answers for the versions that it has, and for all that those still to come refer to.
func (b *builder) pull(ctx context.Context) (bundle.Content, error) {
	puller := b.theirs.puller
	for _, v := range b.ordered {
		if v.entry.ID != 0 {
			puller.Version(v.subject.Name, v.number())
			puller.Describe(v.subject.Name)
			continue
		}
		for _, r := range v.references {
			if name := schema.Beside(v.subject.Name, r.Subject); b.target(name, r.Version) == nil {
				puller.Version(name, r.Version)
			}
		}
	}
	for _, s := range b.subjects {
		if s.Alias != "" {
			puller.Describe(s.Name)
		}
	}
	for _, topic := range b.manifest.Topics {
		puller.Topic(topic)
	}
	return puller.Content(ctx)
}

// lockedID returns the ID that a version must have in the registry, or 0 for any.
func (b *builder) lockedID(v *version) int {
	if b.Supersede {
		return 0
	}
	return b.lock.Registries[b.Registry][v.subject.Name][v.number()].ID
}

// confirm checks that the registry has the file's schema under the manifest's number, and locks its ID.
func (b *builder) confirm(ctx context.Context, v *version) error {
	var found schema.Version
	theirs, err := b.theirs.puller.Confirm(ctx, v.ref(), b.lockedID(v), func(theirs schema.Version) (same bool, err error) {
		ours, plain := v.definition(), theirs
		ours.Metadata, ours.RuleSet, plain.Metadata, plain.RuleSet = nil, nil, nil, nil
		if _, same = (schema.Lookup{Subject: v.subject.Name, Asked: ours, Find: b.finder(ctx)}).Match([]schema.Version{plain}); !same {
			if found, err = b.lookUp(ctx, v); found.Version == 0 || found.ID != theirs.ID {
				return false, err
			}
		}
		if same, err = b.sameContract(ctx, v, theirs); !same && err == nil {
			err = errors.New("the registry has this schema under that number, with other metadata or another ruleSet; Confluent's community edition drops a ruleSet")
		}
		return same, err
	})
	_, differs := errors.AsType[pull.Difference](err)
	switch {
	case differs && b.lockedID(v) != 0:
		return fmt.Errorf("%w, against %s; %s", err, manifest.LockName, adviceOnLoss)
	case err != nil:
		return fmt.Errorf("%w%s", err, v.elsewhere(found))
	case theirs.Deleted && v.subject.Active == v.number():
		return errors.New("it is active, and the registry has deleted it")
	}
	v.entry.ID = theirs.ID
	b.lockAs(v, Lock)
	return nil
}

// sameContract reports whether the registry has the manifest's metadata and rule set for a version, as
// they are or with what its config adds. Of one that the manifest leaves out, the registry may have any.
func (b *builder) sameContract(ctx context.Context, v *version, theirs schema.Version) (bool, error) {
	ours := theirs.Definition
	if v.Metadata != "" {
		ours.Metadata = v.Metadata.Raw()
	}
	if v.RuleSet != "" {
		ours.RuleSet = v.RuleSet.Raw()
	}
	if manifest.ContractDigest(ours) == manifest.ContractDigest(theirs.Definition) {
		return true, nil
	}
	config, err := b.theirs.config(ctx, v.subject.Name)
	_, same := schema.Lookup{Subject: v.subject.Name, Asked: ours, Config: config, Latest: &theirs.Definition}.Match([]schema.Version{theirs})
	return same, err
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

// lookUp returns the version that the registry takes the file for, or a zero one.
func (b *builder) lookUp(ctx context.Context, v *version) (schema.Version, error) {
	reply, err := b.theirs.client.Do(ctx, registry.Lookup(v.subject.Name, v.definition()))
	// 422 is what a reference that is not yet registered gets.
	if err != nil || reply.Missing() || reply.Status == http.StatusUnprocessableEntity {
		return schema.Version{}, err
	}
	found := reply.Schema()
	if schema.Beside(v.subject.Name, found.Subject) != v.subject.Name {
		return schema.Version{}, reply.Err()
	}
	if same, err := b.sameContract(ctx, v, found); !same { // AxonOps looks only at the text
		return schema.Version{}, err
	}
	return found, nil
}
