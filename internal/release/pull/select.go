package pull

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/status"
	"github.com/schemacar/schemacar/internal/text/glob"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// A Selection says what to pull. With neither Subjects nor Used, it is the whole registry.
type Selection struct {
	Subjects []string // globs
	Topics   []string
	Used     []status.Demand
	Pin      bool // make each subject's latest version its active one
}

// Pull returns the selection's content. It fails if a glob matches nothing: a
// typing mistake or an emptied registry must not yield a bundle that is released.
func (p *Puller) Pull(ctx context.Context, s Selection) (bundle.Content, error) {
	patterns := slices.Clone(s.Subjects)
	if len(patterns)+len(s.Used) == 0 {
		patterns = []string{"*"}
	}
	for i, pattern := range patterns {
		if patterns[i] = schema.Qualify(schema.DefaultContext, pattern); glob.IsLiteral(pattern) {
			p.subject(patterns[i]) // which needs no right to list the subjects
		}
	}
	if slices.ContainsFunc(patterns, func(pattern string) bool { return !glob.IsLiteral(pattern) }) {
		p.enqueue("the list of subjects", func(ctx context.Context) error { return p.pullMatches(ctx, patterns) })
	}
	for _, topic := range s.Topics {
		p.Topic(topic)
	}
	for _, used := range s.Used {
		p.demand(used)
	}
	content, err := p.Content(ctx)
	if err != nil {
		return content, err
	}
	held := map[string]bool{}
	for _, v := range content.Versions {
		held[v.Subject] = true
	}
	content.Subjects = slices.DeleteFunc(content.Subjects, func(s bundle.Subject) bool { return !held[s.Name] && s.Alias == "" })
	for i := range content.Subjects {
		subject := &content.Subjects[i]
		if held[subject.Name] = true; s.Pin {
			subject.Active = subject.Latest
		}
	}
	for _, subject := range slices.Compact(slices.Sorted(slices.Values(p.listed))) {
		if !held[subject] {
			p.warn("subject %q is not bundled: the registry lists it, and then says that it has no versions", subject)
		}
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(content.Subjects, func(s bundle.Subject) bool { return glob.Match(pattern, s.Name) }) {
			return content, fmt.Errorf("the registry has no subject that matches %q", pattern)
		}
	}
	if len(content.Versions) == 0 {
		return content, errors.New("the application has used no schema that the registry has")
	}
	return content, nil
}

func (p *Puller) pullMatches(ctx context.Context, patterns []string) error {
	var names []string
	for _, call := range []registry.Call{registry.Subjects(), registry.Subjects().Deleted(true)} {
		listed, reply, err := list[string](ctx, p, call)
		if !reply.OK() || err != nil {
			return cmp.Or(err, reply.Err())
		}
		names = append(names, listed...)
		if slices.Contains(patterns, "*") { // otherwise it would show a pod names that are not its business
			p.keep(call, reply)
		}
	}
	elsewhere, err := p.Client.SubjectsOfContexts(ctx, p.warnIfRefused)
	if err != nil {
		return err
	}
	aliases, err := p.aliases(ctx)
	if _, refused := errors.AsType[*schema.Error](err); refused || errors.Is(err, upstream.ErrTooLarge) {
		p.warn("aliases are not bundled unless --subject names them, since they cannot be listed: %v", err)
	} else if err != nil {
		return err
	}
	for _, name := range slices.Concat(names, elsewhere, aliases) {
		subject := schema.Qualify(schema.DefaultContext, name)
		if slices.ContainsFunc(patterns, func(pattern string) bool { return glob.Match(pattern, subject) }) {
			p.subject(subject)
			p.listed = append(p.listed, subject)
		}
	}
	return nil
}

// demand queues what an application used: whole subjects, so that its next pod
// also reads what its neighbours write under other versions.
func (p *Puller) demand(used status.Demand) {
	for _, subject := range used.Subjects {
		p.subject(subject)
	}
	for _, topic := range used.Topics {
		p.Topic(topic)
	}
	for _, id := range used.IDs {
		p.id(id)
	}
	for _, guid := range used.GUIDs {
		p.enqueue(fmt.Sprintf("GUID %q", guid), func(ctx context.Context) error {
			ids, _, err := registry.ReadAll[status.ID](ctx, p.Client, registry.GUIDIDs(guid))
			if err == nil && len(ids) == 0 {
				p.warn("GUID %q was asked for, but the registry names no id for it", guid)
			}
			for _, id := range ids {
				p.id(status.ID{Context: cmp.Or(id.Context, schema.DefaultContext), ID: id.ID})
			}
			return err
		})
	}
}

func (p *Puller) id(id status.ID) {
	p.enqueue(fmt.Sprintf("id %d of context %q", id.ID, id.Context), func(ctx context.Context) error {
		holders, _, err := registry.ReadAll[schema.Version](ctx, p.Client, registry.Holders(id.ID, schema.Qualify(id.Context, "")).Deleted(true))
		if err == nil && len(holders) == 0 {
			p.warn("id %d was asked for, but the registry names no subject that holds it", id.ID)
		}
		for _, holder := range holders {
			p.subject(schema.Qualify(id.Context, holder.Subject))
		}
		return err
	})
}
