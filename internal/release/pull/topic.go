package pull

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/schema"
)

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

// Topic queues a topic's associations, and the subjects that they name. Confluent's clients ask for these
// first, and do not start without an answer. Java's leaves the context out, unless that is in its URL.
func (p *Puller) Topic(qualified string) {
	_, bare := schema.SplitSubject(qualified)
	for _, name := range slices.Compact([]string{qualified, bare}) {
		for _, part := range []string{"key", "value"} {
			p.enqueue(fmt.Sprintf("the %s associations of topic %q", part, name), func(ctx context.Context) error {
				return p.keepAssociations(ctx, name, part, name == bare)
			})
		}
	}
}

func (p *Puller) keepAssociations(ctx context.Context, topic, part string, inDefault bool) error {
	call := registry.Associations(topic, part)
	reply, err := p.reader.Associations(ctx, call)
	if err != nil {
		return err
	}
	p.warnIfRefused(call, reply)
	p.keep(call, reply)
	for _, subject := range registry.SubjectsIn(reply.Body) {
		p.selected(schema.Beside(topic, subject))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if inDefault && reply.Refusal() == nil {
		p.traits.NoAssociations = reply.NoRoute()
	}
	return nil
}
