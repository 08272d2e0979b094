package pull

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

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
	take := func(context string, names []gjson.Result) {
		for _, name := range names {
			subject := schema.Qualify(context, name.Str)
			if slices.ContainsFunc(patterns, func(pattern string) bool { return glob.Match(pattern, subject) }) {
				p.subject(subject)
				p.listed = append(p.listed, subject)
			}
		}
	}
	for _, deleted := range []bool{false, true} {
		subjects, err := p.list(ctx, registry.SubjectsURI(deleted), p.get)
		if !subjects.ok() {
			return cmp.Or(err, subjects.refusal)
		}
		take(schema.DefaultContext, gjson.Parse(subjects.body).Array())
		if slices.Contains(patterns, "*") { // otherwise it would show a pod names that are not its business
			p.snapshot(registry.SubjectsURI(deleted), subjects)
		}
	}
	// Confluent lists the subjects of all contexts together. Others do not.
	contexts, err := p.list(ctx, "/contexts", p.optional)
	for _, context := range gjson.Parse(contexts.body).Array() {
		if err == nil && contexts.ok() && context.Str != schema.DefaultContext {
			var subjects answer
			if subjects, err = p.list(ctx, registry.ContextPrefix(context.Str)+registry.SubjectsURI(true), p.optional); subjects.ok() {
				take(context.Str, gjson.Parse(subjects.body).Array())
			}
		}
	}
	if err != nil {
		return err
	}
	// An alias has no version, so this is the one list that names it.
	latest, err := p.list(ctx, "/schemas?aliases=true&latestOnly=true&subjectPrefix=%3A%2A%3A", p.optional)
	if errors.Is(err, upstream.ErrTooLarge) {
		p.warn("aliases are not bundled, since their list is past --max-answer; name them with --subject")
		return nil
	}
	take(schema.DefaultContext, gjson.Get(latest.body, "#.aliases|@flatten").Array())
	return err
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
			found, err := p.list(ctx, "/schemas/guids/"+registry.Escape(guid)+"/ids", p.optional)
			if err == nil && !found.ok() {
				p.warn("GUID %q was asked for, but the registry names no id for it", guid)
				return nil
			}
			for _, id := range gjson.Parse(found.body).Array() {
				p.id(status.ID{Context: cmp.Or(id.Get("context").Str, schema.DefaultContext), ID: int(id.Get("id").Int())})
			}
			return err
		})
	}
}

func (p *Puller) id(id status.ID) {
	p.enqueue(fmt.Sprintf("id %d of context %q", id.ID, id.Context), func(ctx context.Context) error {
		uri := registry.WithQuery(registry.IDURI(id.ID, "/versions", schema.Qualify(id.Context, "")), "deleted=true")
		found, err := p.list(ctx, uri, p.optional)
		subjects := gjson.Get(found.body, "#.subject").Array()
		if err == nil && len(subjects) == 0 {
			p.warn("id %d was asked for, but the registry names no subject that holds it", id.ID)
		}
		for _, subject := range subjects {
			p.subject(schema.Qualify(id.Context, subject.Str))
		}
		return err
	})
}
