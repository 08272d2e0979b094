package pull

import (
	"context"
	"fmt"

	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/schema"
)

// A client may not know a schema's context, and then the registry searches them all for the bare name. This file records where that ends.

// bareNames queues the searches for a version's references, and one that the version may now end sooner.
func (p *Puller) bareNames(v schema.Version) {
	for _, reference := range v.References {
		if schema.Beside(v.Subject, reference.Subject) != reference.Subject {
			p.bareName(reference.Subject, reference.Version)
		}
	}
	if _, name := schema.SplitSubject(v.Subject); p.base.Namesake(name, v.Version) != nil {
		p.bareName(name, v.Version)
	}
}

func (p *Puller) bareName(name string, number int) {
	p.enqueue(fmt.Sprintf("subject %q, version %d, in any context", name, number), func(ctx context.Context) error {
		reply, err := p.Client.Read(ctx, registry.ByNumber(name, number).Deleted(true).IfKnown())
		found := schema.Qualify(schema.DefaultContext, reply.Schema().Subject)
		if !reply.OK() || found == "" {
			return err
		}
		p.Version(found, number)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.bare[catalog.Ref{Subject: name, Version: number}] = found
		return nil
	})
}

// bareID queues the question whether a consumer gets a version of a context by its ID.
func (p *Puller) bareID(v schema.Version) {
	_, name := schema.SplitSubject(v.Subject)
	if name == v.Subject {
		return
	}
	p.enqueue(fmt.Sprintf("subject %q, version %d, by its id in any context", v.Subject, v.Version), func(ctx context.Context) error {
		reply, err := p.Client.Read(ctx, registry.ByID(v.ID, name).IfKnown())
		named := reply.Schema().Subject
		p.mu.Lock()
		defer p.mu.Unlock()
		p.bareIDs[catalog.Ref{Subject: v.Subject, Version: v.Version}] = reply.OK() && reply.Gives(v.Definition) && (named == "" || named == v.Subject)
		return err
	})
}
