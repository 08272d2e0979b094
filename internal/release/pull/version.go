package pull

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/syntax/protofile"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// ErrNoVersion reports a version that the registry lacks, deleted or not.
var ErrNoVersion = errors.New("the registry has no such version")

// Read returns a version, deleted or not, without queueing anything.
func (p *Puller) Read(ctx context.Context, subject string, number int) (schema.Version, error) {
	v, _, err := p.read(ctx, subject, number)
	return v, err
}

// read tries the plain route first, since not every registry marks a deleted version.
func (p *Puller) read(ctx context.Context, subject string, number int) (v schema.Version, body string, err error) {
	uri := registry.VersionURI(subject, number)
	found, err := p.get(ctx, uri)
	// Past a deleted version, the registry goes on to the same name in another context.
	answered := gjson.Get(found.body, "subject").Str
	_, name := schema.SplitSubject(answered)
	namesake := name == subject && answered != subject
	deleted := found.missing()
	if deleted || namesake {
		found, err = p.get(ctx, registry.WithQuery(uri, "deleted=true"))
		deleted = deleted || gjson.Get(found.body, "subject").Str != answered
	}
	switch {
	case err != nil:
		return v, "", err
	case found.missing():
		return v, "", ErrNoVersion
	case json.Unmarshal([]byte(found.body), &v) != nil || v.Text == "" || v.Version != number || !gjson.Get(found.body, "id").Exists():
		return v, "", errors.New("the registry's answer is not that version")
	}
	context, _ := schema.SplitSubject(subject)
	v.Subject, v.Deleted = schema.Qualify(context, cmp.Or(v.Subject, subject)), deleted || v.Deleted
	return v, found.body, nil
}

// Version queues one version, what it refers to, and the other versions with its
// ID, which franz-go reads after it registers.
func (p *Puller) Version(subject string, number int) {
	p.enqueue(fmt.Sprintf("subject %q, version %d", subject, number), func(ctx context.Context) error {
		got, body, err := p.read(ctx, subject, number)
		if err != nil {
			return err
		}
		if got.Subject != subject { // an alias, or a subject of another context
			p.Version(got.Subject, number)
			return nil
		}
		v := bundle.Version{
			Subject: subject, Version: number, ID: got.ID, GUID: got.GUID, Deleted: got.Deleted,
			Answer: registryjson.Without(body, "schema"), Schema: gjson.Get(body, "schema").Raw,
		}
		if err := errors.Join(p.addByID(ctx, &v, got.Definition), p.addHolders(ctx, &v)); err != nil {
			return err
		}
		if got.Type == schema.Protobuf {
			if err := p.addSerialized(ctx, &v); err != nil {
				return err
			}
		}
		context, _ := schema.SplitSubject(subject)
		for _, reference := range got.References {
			p.referenced(schema.Qualify(context, reference.Subject), reference.Version)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.versions[versionKey{subject, number}] = v
		return nil
	})
}

// referenced takes the whole subject, since Java's serializer asks for the latest version of each import.
func (p *Puller) referenced(subject string, number int) {
	p.Version(subject, number)
	p.subject(subject)
}

func (p *Puller) addByID(ctx context.Context, v *bundle.Version, want schema.Definition) error {
	found, err := p.get(ctx, registry.IDURI(v.ID, "", v.Subject))
	if err != nil {
		return err
	}
	if found.missing() { // some registries hide a deleted version's ID
		v.ByID = registryjson.Without(v.Answer, "id", "subject", "version")
		return nil
	}
	if !sameByID(found.body, want) {
		return fmt.Errorf("the registry gives another schema, or other metadata or rules, for its id, %d; if it was changed meanwhile, pull again", v.ID)
	}
	v.ByID, v.GUID = registryjson.Without(found.body, "schema"), cmp.Or(v.GUID, gjson.Get(found.body, "guid").Str)
	return nil
}

// sameByID compares an answer by ID, from which some registries leave metadata and rules out.
func sameByID(body string, want schema.Definition) bool {
	var got schema.Definition
	err := json.Unmarshal([]byte(body), &got)
	if got.Metadata == nil && got.RuleSet == nil {
		got.Metadata, got.RuleSet = want.Metadata, want.RuleSet
	}
	return err == nil && schema.Same(got, want)
}

func (p *Puller) addHolders(ctx context.Context, v *bundle.Version) error {
	context, _ := schema.SplitSubject(v.Subject)
	found, err := p.list(ctx, registry.IDURI(v.ID, "/versions", schema.Qualify(context, "")), p.optional)
	if !found.ok() {
		return err
	}
	v.Holders = found.body
	for _, holder := range gjson.Parse(found.body).Array() {
		p.Version(schema.Qualify(context, holder.Get("subject").Str), int(holder.Get("version").Int()))
	}
	return nil
}

// addSerialized leaves the descriptor to Serialize if the registry ignores or refuses the format.
func (p *Puller) addSerialized(ctx context.Context, v *bundle.Version) error {
	found, err := p.call(ctx, upstream.Request{URI: registry.VersionURI(v.Subject, v.Version) + "?deleted=true&format=serialized"})
	if text := gjson.Get(found.body, "schema"); found.ok() && int(gjson.Get(found.body, "id").Int()) == v.ID && protofile.IsDescriptor(text.Str) {
		v.Serialized = text.Raw
	}
	return err
}
