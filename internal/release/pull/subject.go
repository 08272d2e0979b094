package pull

import (
	"context"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/schema"
)

// subject queues a subject with all its versions, deleted ones too: messages
// written under those still exist, and other schemas may refer to them.
func (p *Puller) subject(name string) {
	p.enqueue(fmt.Sprintf("the versions of subject %q", name), func(ctx context.Context) error {
		p.Describe(name)
		all, err := p.list(ctx, registry.VersionsURI(name, true), p.get)
		for _, number := range gjson.Parse(all.body).Array() {
			if all.ok() {
				p.Version(name, int(number.Int()))
			}
		}
		if all.ok() {
			p.snapshot(registry.VersionsURI(name, true), all)
		}
		return err
	})
}

// Describe queues what the registry says about a subject: its config, its list
// of versions, and the associations of the topic that its name suggests.
func (p *Puller) Describe(name string) {
	p.enqueue(fmt.Sprintf("subject %q", name), func(ctx context.Context) error {
		own, err := p.snapshotOf(ctx, registry.ConfigURI(name, false))
		if err != nil {
			return err
		}
		effective, err := p.snapshotOf(ctx, registry.ConfigURI(name, true))
		if err != nil {
			return err
		}
		record := bundle.Subject{Name: name, Alias: gjson.Get(own.body, "alias").Str, Compatibility: gjson.Get(effective.body, "compatibilityLevel").Str}
		if context, _ := schema.SplitSubject(name); record.Alias != "" {
			p.subject(schema.Qualify(context, record.Alias))
		} else if record.Latest, err = p.latest(ctx, name); err != nil {
			return err
		}
		if topic := TopicOf(name); topic != "" {
			p.Topic(topic)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.subjects[name] = record
		return nil
	})
}

func (p *Puller) latest(ctx context.Context, subject string) (int, error) {
	live, err := p.list(ctx, registry.VersionsURI(subject, false), p.get)
	if !live.ok() {
		return 0, err
	}
	p.snapshot(registry.VersionsURI(subject, false), live)
	return highestIn(live.body), nil
}

// Highest returns the highest number that a subject has used, deleted or not, or 0.
func (p *Puller) Highest(ctx context.Context, subject string) (int, error) {
	all, err := p.list(ctx, registry.VersionsURI(subject, true), p.get)
	return highestIn(all.body), err
}

func highestIn(list string) (highest int) {
	for _, number := range gjson.Parse(list).Array() {
		highest = max(highest, int(number.Int())) // 0 for a 404
	}
	return highest
}

// TopicOf returns the topic of a subject that ends in -key or -value, or "".
func TopicOf(subject string) string {
	for _, ending := range []string{"-key", "-value"} {
		topic, found := strings.CutSuffix(subject, ending)
		if _, name := schema.SplitSubject(topic); found && name != "" {
			return topic
		}
	}
	return ""
}

// Topic queues a topic's associations, and the subjects that they name.
// Confluent's clients ask for these first, and do not start without an answer.
func (p *Puller) Topic(name string) {
	for _, part := range []string{"key", "value"} {
		p.enqueue(fmt.Sprintf("the %s associations of topic %q", part, name), func(ctx context.Context) error {
			found, err := p.snapshotOf(ctx, registry.AssociationsURI(name, part))
			context, _ := schema.SplitSubject(name)
			for _, subject := range gjson.Get(found.body, "#.subject").Array() {
				p.subject(schema.Qualify(context, subject.Str))
			}
			return err
		})
	}
}

func (p *Puller) pullSettings(ctx context.Context) error {
	for _, uri := range []string{registry.ConfigURI("", false), "/schemas/types"} {
		if _, err := p.snapshotOf(ctx, uri); err != nil {
			return err
		}
	}
	contexts, err := p.list(ctx, "/contexts", p.optional)
	p.snapshot("/contexts", contexts)
	return err
}

func (p *Puller) snapshotOf(ctx context.Context, uri string) (answer, error) {
	found, err := p.optional(ctx, uri)
	p.snapshot(uri, found)
	return found, err
}

func (p *Puller) snapshot(uri string, a answer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.ok() || a.missing() {
		p.snapshots = append(p.snapshots, bundle.Snapshot{URI: uri, Status: a.status, Body: a.body})
	}
}
