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

// subject queues a subject with all its versions, deleted ones too: messages
// written under those still exist, and other schemas may refer to them.
func (p *Puller) subject(name string) {
	if !Follows(p.base.Set, name) {
		p.subjectAgain(name, true)
	}
}

// subjectAgain is subject, whatever the base holds. Unless it is thorough, it reads only the versions that may have changed.
func (p *Puller) subjectAgain(name string, thorough bool) {
	p.enqueue(fmt.Sprintf("the %sversions of subject %q", map[bool]string{false: "new "}[thorough], name), func(ctx context.Context) error {
		live, err := p.describe(ctx, name, thorough)
		if err != nil {
			return err
		}
		numbers, err := p.keepNumbers(ctx, name, true)
		for _, v := range p.base.Versions(name) {
			if !v.Purged && !slices.Contains(numbers, v.Version) {
				p.holdersOf(*v)
			}
		}
		for _, number := range p.base.unsure(name, numbers, live, thorough) {
			p.Version(name, number)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.numbers[name] = numbers
		return err
	})
}

// hidden warns, once, of a subject whose versions are all registry.ErrHidden.
func (p *Puller) hidden(name string) {
	p.enqueue(fmt.Sprintf("the hidden subject %q", name), func(context.Context) error {
		p.warn("subject %q is not bundled: it is soft-deleted, and this registry then hides its versions; in an outage, an id that only it holds gets 503", name)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.listed = slices.DeleteFunc(p.listed, func(listed string) bool { return listed == name }) // which has a vaguer warning
		return nil
	})
}

// Describe queues what the registry says about a subject: its config, its lists
// of versions, and the associations of the topic that its name suggests.
func (p *Puller) Describe(name string) {
	p.enqueue(fmt.Sprintf("subject %q", name), func(ctx context.Context) error {
		if _, err := p.describe(ctx, name, true); err != nil {
			return err
		}
		_, err := p.keepNumbers(ctx, name, true)
		return err
	})
}

// describe returns the live versions. Unless it is thorough, it leaves out the topic and the context.
func (p *Puller) describe(ctx context.Context, name string, thorough bool) (live []int, err error) {
	own, err := p.keepConfig(ctx, name, false)
	if err != nil {
		return nil, err
	}
	effective, err := p.keepConfig(ctx, name, true)
	if err != nil {
		return nil, err
	}
	if own.Alias != "" {
		p.subject(schema.Beside(name, own.Alias))
	} else if live, err = p.keepNumbers(ctx, name, false); err != nil {
		return nil, err
	}
	if topic := TopicOf(name); topic != "" && thorough {
		p.Topic(topic)
	}
	if prefix := schema.Beside(name, ""); prefix != "" && thorough {
		p.enqueue("the context "+prefix, func(ctx context.Context) error {
			p.keepMode(ctx, prefix, false)
			p.keepMode(ctx, prefix, true)
			_, ownErr := p.keepConfig(ctx, prefix, false)
			_, err := p.keepConfig(ctx, prefix, true)
			return cmp.Or(ownErr, err)
		})
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.subjects[name] = bundle.Subject{Name: name, Alias: own.Alias, Compatibility: effective.CompatibilityLevel, Latest: slices.Max(append(live, 0))}
	return live, nil
}

// keepConfig reads a config, and bundles it.
func (p *Puller) keepConfig(ctx context.Context, subject string, effective bool) (registry.Settings, error) {
	call := registry.Config(subject, effective).IfKnown()
	reply, err := p.reader.Config(ctx, subject, effective)
	if err = errors.Join(err, p.maySee(string(reply.Body))); err != nil {
		return registry.Settings{}, fmt.Errorf("the config: %w", err)
	}
	p.warnIfRefused(call, reply)
	p.keep(call, reply)
	return registry.SettingsIn(reply.Body), nil
}

// keepNumbers returns all of a subject's numbers, and bundles the list as the registry gives it.
func (p *Puller) keepNumbers(ctx context.Context, subject string, deletedToo bool) ([]int, error) {
	numbers, listed, err := p.reader.Numbers(ctx, subject, deletedToo)
	p.keep(registry.Versions(subject).Deleted(deletedToo), listed)
	return numbers, err
}

// keepList reads a list, and bundles it.
func keepList[T any](ctx context.Context, p *Puller, call registry.Call) ([]T, error) {
	items, reply, err := list[T](ctx, p, call)
	p.keep(call, reply)
	return items, err
}

func list[T any](ctx context.Context, p *Puller, call registry.Call) ([]T, registry.Reply, error) {
	items, reply, err := registry.ReadAll[T](ctx, p.Client, call)
	if err == nil {
		p.warnIfRefused(call, reply)
	}
	return items, reply, err
}

// warnIfRefused is for a route that an older registry lacks, or that the credentials may not reach.
func (p *Puller) warnIfRefused(call registry.Call, reply registry.Reply) {
	if !reply.OK() && !reply.Missing() {
		p.warn("%s is not bundled, so in an outage it gets 503: %v", call.URI, reply.Err())
	}
}

// keep makes a snapshot of an answer, and of a 404 from an optional route, which clients take as one.
func (p *Puller) keep(call registry.Call, reply registry.Reply) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.snapshots[call.URI] = (bundle.Snapshot{}); reply.OK() || reply.Missing() && call.Optional {
		p.snapshots[call.URI] = bundle.Snapshot{URI: call.URI, Status: reply.Status, Body: string(reply.Body)}
	}
}
