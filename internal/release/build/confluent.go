package build

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/schema"
)

// confluent is the api of Confluent's registry and of those like it.
type confluent struct {
	*builder
	puller  *pull.Puller
	client  *registry.Client
	highest map[string]int // as highestIDs gave it, before the build added to the lock

	configs memo[string, []byte]
	modes   memo[string, registry.Mode]
}

func newConfluent(b *builder) api {
	c := &confluent{builder: b}
	if b.Client != nil {
		c.puller, c.highest = pull.New(b.Client, b.Pull), c.highestIDs()
		c.client, b.theirs = c.puller.Client, &theirs{Catalog: catalog.FromRegistry(c.puller.Client)}
	}
	return c
}

func (b *confluent) admit() {
	for v := range b.all {
		if v.language == schema.Custom {
			v.fail(Invalid, "%v: only Azure's registry has the type custom; add --api azure", v)
		}
	}
}

func (b *confluent) taken(ctx context.Context, subject string) ([]int, error) {
	numbers, _, err := b.client.Numbers(ctx, subject, true)
	return numbers, err
}

func (b *confluent) register(ctx context.Context, v *version) error {
	reply, err := b.client.Do(ctx, registry.Register(v.subject.Name, v.definition()))
	return cmp.Or(err, reply.Err())
}

// pull also bundles all that the versions still to come refer to.
func (b *confluent) pull(ctx context.Context) (bundle.Content, error) {
	puller := b.puller
	for _, v := range b.ordered {
		if v.entry.ID != "" {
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

func (b *confluent) match(ctx context.Context, v *version) (theirs, found schema.Version, err error) {
	locked, _ := b.lockedID(v).Parts()
	theirs, err = b.puller.Confirm(ctx, v.ref(), locked, func(theirs schema.Version) (same bool, err error) {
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
	return theirs, found, err
}

// sameContract reports whether the registry has the manifest's metadata and rule set for a version, as
// they are or with what its config adds. Of one that the manifest leaves out, the registry may have any.
func (b *confluent) sameContract(ctx context.Context, v *version, theirs schema.Version) (bool, error) {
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
	config, err := b.config(ctx, v.subject.Name)
	_, same := schema.Lookup{Subject: v.subject.Name, Asked: ours, Config: config, Latest: &theirs.Definition}.Match([]schema.Version{theirs})
	return same, err
}

func (b *confluent) lookUp(ctx context.Context, v *version) (schema.Version, error) {
	reply, err := b.client.Do(ctx, registry.Lookup(v.subject.Name, v.definition()))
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

// config returns a subject's config with what it inherits, or nothing if the registry does not tell.
func (b *confluent) config(ctx context.Context, subject string) ([]byte, error) {
	return b.configs.get(subject, func() ([]byte, error) {
		reply, err := b.client.Read(ctx, registry.Config(subject, true).IfKnown())
		switch {
		case reply.OK():
			return reply.Body, err
		case reply.Missing() && subject != "":
			return b.config(ctx, "")
		}
		return nil, err
	})
}

// mode returns the mode that holds for a subject, or none if the registry does not tell.
func (b *confluent) mode(ctx context.Context, subject string) (registry.Mode, error) {
	for _, scope := range []string{subject, schema.Beside(subject, "")} {
		mode, err := b.modes.get(scope, func() (registry.Mode, error) { return b.client.Mode(ctx, scope) })
		if isOutage(err) {
			return registry.NoMode, err
		}
		if mode != registry.NoMode {
			return mode, nil
		}
	}
	return registry.NoMode, nil
}
