package pull

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/syntax/protofile"
	"github.com/schemacar/schemacar/schema"
)

// Version queues one version, what it refers to, its keys, and the other versions with its ID.
func (p *Puller) Version(subject string, number int) {
	p.enqueue(fmt.Sprintf("subject %q, version %d", subject, number), func(ctx context.Context) error {
		defer p.reader.Forget(catalog.Ref{Subject: subject, Version: number})
		got, reply, err := p.reader.Version(ctx, subject, number)
		known := p.base.stored(subject, number)
		switch hidden := errors.Is(err, registry.ErrHidden); {
		case hidden && known != nil:
			v := *known
			v.Deleted = true
			p.add(v)
			return nil
		case hidden:
			p.hidden(subject)
			return nil
		case err != nil:
			return err
		}
		if got.Subject != subject { // an alias, or a subject of another context
			p.Version(got.Subject, number)
			return nil
		}
		v := bundle.Version{
			Subject: subject, Version: number, ID: got.ID, GUID: got.GUID, Deleted: got.Deleted,
			Answer: registryjson.Without(string(reply.Body), "schema"), Schema: reply.QuotedText(),
		}
		p.bareID(got)
		p.bareNames(got)
		if known != nil && known.ID != v.ID { // the numbers below it may have been used again too
			p.subjectAgain(subject, true)
		}
		if known != nil && known.Schema == v.Schema && known.Deleted == v.Deleted && len(registryjson.Changed(known.Answer, v.Answer)) == 0 {
			p.keysOf(v)
			if context, _ := schema.SplitSubject(subject); slices.ContainsFunc(p.base.Holders(context, v.ID), p.base.onlyShares) {
				p.holdersOf(v)
			}
			return nil
		}
		if err := p.addByID(ctx, &v, got.Definition); err != nil {
			return err
		}
		if err := p.maySee(v.Answer, v.ByID); err != nil {
			return err
		}
		if got.Type == schema.Protobuf {
			if err := p.addSerialized(ctx, &v); err != nil {
				return err
			}
		}
		for _, reference := range got.References {
			p.Version(schema.Beside(subject, reference.Subject), reference.Version)
			p.subject(schema.Beside(subject, reference.Subject)) // Java's serializer asks for the latest version of each import
		}
		p.holdersOf(v)
		p.keysOf(v)
		p.add(v)
		return nil
	})
}

func (p *Puller) add(v bundle.Version) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.versions[refOf(v)] = v
}

func (p *Puller) addByID(ctx context.Context, v *bundle.Version, want schema.Definition) error {
	reply, err := p.reader.ByID(ctx, v.ID, v.Subject, refOf(*v))
	if err != nil {
		return err
	}
	if reply.Missing() { // some registries hide a deleted version's ID
		v.ByID = registryjson.Without(v.Answer, "id", "subject", "version")
		return nil
	}
	if !reply.Gives(want) {
		return fmt.Errorf("the registry gives another schema, or other metadata or rules, for its id, %d; if it was changed meanwhile, pull again", v.ID)
	}
	v.ByID, v.GUID = registryjson.Without(string(reply.Body), "schema"), cmp.Or(v.GUID, reply.Schema().GUID)
	return nil
}

// addSerialized leaves the descriptor to Serialize if the registry ignores or refuses the format.
func (p *Puller) addSerialized(ctx context.Context, v *bundle.Version) error {
	reply, err := p.reader.Descriptor(ctx, refOf(*v))
	if got := reply.Schema(); reply.OK() && got.ID == v.ID && protofile.IsDescriptor(got.Text) {
		v.Serialized = reply.QuotedText()
	}
	return err
}
