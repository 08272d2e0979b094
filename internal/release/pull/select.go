package pull

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/release/pull/bulk"
	"github.com/schemacar/schemacar/internal/status"
	"github.com/schemacar/schemacar/internal/text/glob"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// A Selection says what to pull. With neither Subjects nor Used, it is the whole registry.
type Selection struct {
	Subjects  []string // globs
	Exclude   []string // globs; a subject that a selected one refers to is pulled all the same
	Topics    []string
	Used      []status.Demand
	Spellings []bundle.Spelling // of the schemas that those applications have posted
	Pin       bool              // make each subject's latest version its active one
}

// patterns returns the globs, each with its context spelled as in a bundle.
func (s Selection) patterns() []string {
	if len(s.Subjects)+len(s.Used) == 0 {
		return []string{"*"}
	}
	return qualified(s.Subjects)
}

func qualified(globs []string) (patterns []string) {
	for _, pattern := range globs {
		patterns = append(patterns, schema.Qualify(schema.DefaultContext, pattern))
	}
	return patterns
}

func matchesAny(patterns []string, subject string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return glob.Match(pattern, subject) })
}

// Selects reports whether the globs choose a subject.
func (s Selection) Selects(subject string) bool {
	return matchesAny(s.patterns(), subject) && !s.Excludes(subject)
}

// Excludes reports whether one of those globs matches a subject.
func (s Selection) Excludes(subject string) bool { return matchesAny(qualified(s.Exclude), subject) }

// Literals returns the subjects that it names with no glob. A registry may not list them, as AxonOps does not an alias.
func (s Selection) Literals() []string {
	return slices.DeleteFunc(s.patterns(), func(pattern string) bool { return !glob.IsLiteral(pattern) || !s.Selects(pattern) })
}

// IsWhole reports whether it leaves no subject out. Otherwise a list of subjects would show a pod names that are not its business.
func (s Selection) IsWhole() bool { return slices.Contains(s.patterns(), "*") && len(s.Exclude) == 0 }

// Check fails if a glob matches nothing: a typing mistake or an emptied registry must not yield a bundle that is released.
func (s Selection) Check(content bundle.Content) error {
	for _, pattern := range s.patterns() {
		if !slices.ContainsFunc(content.Subjects, func(s bundle.Subject) bool { return glob.Match(pattern, s.Name) }) {
			return fmt.Errorf("the registry has no subject that matches %q%s", pattern, map[bool]string{true: ", but for those excluded"}[len(s.Exclude) > 0])
		}
	}
	if len(content.Versions) == 0 {
		return errors.New("the application has used no schema that the registry has")
	}
	return nil
}

func (p *Puller) excludes(subject string) bool { return matchesAny(p.exclude, subject) }

// selected is subject, for one that the selection may exclude.
func (p *Puller) selected(name string) {
	switch {
	case p.excludes(name) || Follows(p.base.Set, name):
	case p.base.isMirror:
		p.mu.Lock()
		defer p.mu.Unlock()
		p.found = append(p.found, name)
	default:
		p.subject(name)
	}
}

// named queues what a selection names besides its globs.
func (p *Puller) named(s Selection) {
	for _, topic := range s.Topics {
		p.Topic(topic)
	}
	for _, used := range s.Used {
		p.demand(used)
	}
	for _, spelling := range s.Spellings {
		if !p.excludes(spelling.Subject) {
			p.spelling(spelling)
		}
	}
}

// Pull returns the selection's content.
func (p *Puller) Pull(ctx context.Context, s Selection) (bundle.Content, error) {
	p.exclude = qualified(s.Exclude)
	subjects := s.Literals() // which need no right to list the subjects
	var census Census
	if slices.ContainsFunc(s.patterns(), func(pattern string) bool { return !glob.IsLiteral(pattern) }) {
		if err := p.listMatches(ctx, s, &census); err != nil {
			return bundle.Content{}, fmt.Errorf("the list of subjects: %w", err)
		}
	}
	subjects = append(subjects, p.listed...)
	for _, used := range s.Used {
		subjects = append(subjects, used.Subjects...)
	}
	subjects = slices.Compact(slices.Sorted(slices.Values(subjects)))
	for _, subject := range subjects {
		p.selected(subject)
	}
	p.reader = bulk.List(ctx, p.Client, subjects)
	p.reader.NeedsDescriptors = true
	p.named(s)
	content, err := p.Content(ctx)
	if err != nil {
		return content, err
	}
	held := dropEmpty(&content)
	content.Traits.Coverage = census.Coverage(s, content)
	for i := 0; i < len(content.Subjects) && s.Pin; i++ {
		content.Subjects[i].Active = content.Subjects[i].Latest
	}
	for _, subject := range slices.Compact(slices.Sorted(slices.Values(p.listed))) {
		if !held[subject] {
			p.warn("subject %q is not bundled: the registry lists it, and then says that it has no versions", subject)
		}
	}
	return content, s.Check(content)
}

func (p *Puller) listMatches(ctx context.Context, s Selection, census *Census) (err error) {
	for _, call := range []registry.Call{registry.Subjects(), registry.Subjects().Deleted(true)} {
		listed, reply, err := list[string](ctx, p, call)
		if !reply.OK() || err != nil {
			return cmp.Or(err, reply.Err())
		}
		census.Listed = append(census.Listed, listed...)
		if s.IsWhole() {
			p.keep(call, reply)
		}
	}
	census.Elsewhere, err = p.Client.SubjectsOfContexts(ctx, func(call registry.Call, reply registry.Reply) {
		p.warnIfRefused(call, reply)
		census.Heard(call, reply)
	})
	if err != nil {
		return err
	}
	aliases, err := p.aliases(ctx)
	if _, refused := errors.AsType[*schema.Error](err); refused || errors.Is(err, upstream.ErrTooLarge) {
		p.warn("aliases are not bundled unless --subject names them, since they cannot be listed: %v", err)
	} else if err != nil {
		return err
	}
	for _, name := range slices.Concat(census.Listed, census.Elsewhere, aliases) {
		subject := schema.Qualify(schema.DefaultContext, name)
		if s.Selects(subject) {
			p.listed = append(p.listed, subject)
		}
	}
	return nil
}

// demand queues what an application used: whole subjects, so that its next pod
// also reads what its neighbours write under other versions.
func (p *Puller) demand(used status.Demand) {
	for _, subject := range used.Subjects {
		p.selected(subject)
		if _, name := schema.SplitSubject(subject); name != subject && slices.Contains(used.Subjects, name) && !p.excludes(subject) {
			p.namesakes(subject, name)
		}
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

// namesakes is for a subject of another context that the application may have reached by its bare name.
func (p *Puller) namesakes(subject, name string) {
	p.enqueue(fmt.Sprintf("subject %q by its bare name", subject), func(ctx context.Context) error {
		numbers, _, err := p.reader.Numbers(ctx, subject, true)
		for _, number := range numbers {
			p.bareName(name, number)
		}
		return err
	})
}

func (p *Puller) id(id status.ID) {
	p.enqueue(fmt.Sprintf("id %s of context %q", id.ID, id.Context), func(ctx context.Context) error {
		holders, _, err := registry.ReadAll[schema.Version](ctx, p.Client, registry.Holders(id.ID.Number(), schema.Qualify(id.Context, "")).Deleted(true))
		if err == nil && len(holders) == 0 {
			p.warn("id %s was asked for, but the registry names no subject that holds it", id.ID)
		}
		for _, holder := range holders {
			p.selected(schema.Qualify(id.Context, holder.Subject))
		}
		return err
	})
}

// spelling bundles a sidecar's word on a posted schema, if the version that it names is still the one that the sidecar saw.
func (p *Puller) spelling(s bundle.Spelling) {
	p.enqueue(fmt.Sprintf("the spelling %s of subject %q, version %d", s.Request, s.Subject, s.Version), func(ctx context.Context) error {
		isSame := func(reply registry.Reply) bool {
			got := reply.Schema()
			return reply.OK() && got.ID == s.ID.Number() && bundle.TextDigest(got.Text) == s.Schema
		}
		reply, err := p.Client.Read(ctx, registry.ByNumber(s.Subject, s.Version).Deleted(true).IfKnown())
		if err == nil && !isSame(reply) && reply.Schema().Type == schema.Protobuf {
			reply, err = p.Client.Descriptor(ctx, s.Subject, s.Version, true)
		}
		if err != nil {
			return err
		}
		if !isSame(reply) {
			p.warn("version %d of subject %q is no longer the schema that the application was given, so its spelling of that is not bundled", s.Version, s.Subject)
			return nil
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.snapshots[s.Snapshot().URI] = s.Snapshot()
		return nil
	})
}
