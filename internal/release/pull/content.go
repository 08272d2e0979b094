package pull

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/syntax/protofile"
	"github.com/schemacar/schemacar/schema"
)

// Content does the queued work and returns all that was gathered.
func (p *Puller) Content(ctx context.Context) (bundle.Content, error) {
	if err := p.drainWithSettings(ctx); err != nil {
		return bundle.Content{}, err
	}
	return p.assemble(nil)
}

func (p *Puller) drainWithSettings(ctx context.Context) error {
	p.enqueue("the registry's settings", p.pullSettings)
	if err := p.drain(ctx); err != nil {
		return err
	}
	p.modes()
	if err := p.drain(ctx); err != nil {
		return err
	}
	p.enqueue("the registry's traits", p.findTraits)
	return p.drain(ctx)
}

func refOf(v bundle.Version) catalog.Ref { return catalog.Ref{Subject: v.Subject, Version: v.Version} }

func (p *Puller) sortedVersions() []bundle.Version {
	return slices.SortedFunc(maps.Values(p.versions), func(a, b bundle.Version) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), a.Version-b.Version)
	})
}

// assemble makes content of what was gathered, and of some versions that have no number any more.
func (p *Puller) assemble(replaced []bundle.Version) (bundle.Content, error) {
	content := bundle.Content{Traits: p.traits}
	for _, snapshot := range p.snapshots {
		if snapshot.Status != 0 {
			content.Snapshots = append(content.Snapshots, snapshot)
		}
	}
	taken := map[sharedID]bool{} // the bare names and IDs that are now known to lead to one version
	for ref, found := range p.bareIDs {
		if _, name := schema.SplitSubject(ref.Subject); found {
			taken[sharedID{name, p.versions[ref].ID}] = true
		}
	}
	for _, v := range p.withHolders(p.sortedVersions()) {
		_, name := schema.SplitSubject(v.Subject)
		v.Bare = v.Subject != name && p.bare[catalog.Ref{Subject: name, Version: v.Version}] == v.Subject
		if found, asked := p.bareIDs[refOf(v)]; asked || taken[sharedID{name, v.ID}] {
			v.BareID = found
		}
		subject := p.subjects[v.Subject]
		if subject.Name = v.Subject; !v.Deleted && v.Version > subject.Latest {
			subject.Latest = 0 // it was registered during the pull
		}
		p.subjects[v.Subject] = subject
		content.Versions = append(content.Versions, v)
	}
	content.Versions = append(content.Versions, replaced...)
	for _, subject := range slices.SortedFunc(maps.Values(p.subjects), func(a, b bundle.Subject) int { return cmp.Compare(a.Name, b.Name) }) {
		if v, bundled := p.versions[catalog.Ref{Subject: subject.Name, Version: subject.Latest}]; !bundled || v.Deleted {
			subject.Latest = 0
		}
		content.Subjects = append(content.Subjects, subject)
	}
	return content, serialize(content, p.options.Warn)
}

// dropEmpty takes out the subjects that are no alias and have no version. It returns the names of the rest.
func dropEmpty(content *bundle.Content) map[string]bool {
	held := map[string]bool{}
	for _, v := range content.Versions {
		held[v.Subject] = true
	}
	for _, s := range content.Subjects {
		held[s.Name] = held[s.Name] || s.Alias != ""
	}
	content.Subjects = slices.DeleteFunc(content.Subjects, func(s bundle.Subject) bool { return !held[s.Name] })
	return held
}

// serialize derives the descriptor of each Protobuf version that has none, so
// that no sidecar has to compile one.
func serialize(content bundle.Content, warn func(string)) error {
	index := sync.OnceValues(func() (*bundle.Set, error) { return bundle.NewSet(&bundle.Bundle{Content: content}) })
	for i := range content.Versions {
		v := &content.Versions[i]
		if v.Serialized != "" || v.Purged || gjson.Get(v.Answer, "schemaType").Str != string(schema.Protobuf) {
			continue
		}
		decoded, err := v.Decode()
		if err != nil {
			return err
		}
		set, err := index()
		if err != nil {
			return err
		}
		source, err := schema.Resolve(v.Subject, decoded.Definition, set.Find)
		if err == nil {
			source.Text, err = source.Format("serialized")
		}
		if err != nil || !protofile.IsDescriptor(source.Text) {
			warn(fmt.Sprintf("subject %q, version %d is bundled as text only, which Python and JS clients cannot use: %v", v.Subject, v.Version, err))
			continue
		}
		v.Serialized = registryjson.Quote(source.Text)
	}
	return nil
}
