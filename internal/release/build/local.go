package build

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/schema"
)

// local makes the answers that a registry would give, with IDs of our own.
func (b *builder) local() (bundle.Content, error) {
	if err := b.assignIDs(); err != nil {
		return bundle.Content{}, err
	}
	var content bundle.Content
	contexts, topics := map[string]bool{schema.DefaultContext: true}, map[string]bool{}
	for _, topic := range b.topics {
		topics[topic] = true
	}
	for _, s := range b.subjects {
		context, _ := schema.SplitSubject(s.name)
		contexts[context], topics[pull.TopicOf(s.name)] = true, true
		content.Subjects = append(content.Subjects, bundle.Subject{Name: s.name, Latest: s.Versions[len(s.Versions)-1].Version})
		for _, v := range s.Versions {
			entry := b.lock.Registries[b.Registry][s.name][v.Version]
			answer := registryjson.Without(encode(schema.Version{Subject: s.name, Version: v.Version, ID: entry.ID, GUID: entry.GUID, Definition: v.definition}), "schema")
			// With a subject in the answer by ID, Confluent's Python client cannot produce with use.schema.id.
			byID := registryjson.Without(answer, "id", "subject", "version")
			content.Versions = append(content.Versions, bundle.Version{
				Subject: s.name, Version: v.Version, ID: entry.ID, GUID: entry.GUID,
				Answer: answer, ByID: byID, Schema: registryjson.Quote(v.definition.Text),
			})
		}
	}
	content.Snapshots = []bundle.Snapshot{{URI: "/contexts", Status: http.StatusOK, Body: encode(slices.Sorted(maps.Keys(contexts)))}}
	delete(topics, "")
	for topic := range topics {
		for _, part := range []string{"key", "value"} {
			content.Snapshots = append(content.Snapshots, bundle.Snapshot{URI: registry.Associations(topic, part).URI, Status: http.StatusOK, Body: "[]"})
		}
	}
	return content, pull.Serialize(content, b.Pull.Warn)
}

// assignIDs locks each new version under the next ID, or as a registry does,
// under the ID that the same schema has in another subject of its context.
func (b *builder) assignIDs() error {
	identity := func(subject, digest string, references []schema.Reference) string {
		context, _ := schema.SplitSubject(subject)
		return fmt.Sprintf("%q %s %v", context, digest, references)
	}
	known, digests, highest := map[string]locked{}, map[int]string{}, 0
	// All local names share their IDs, so renaming a project renumbers nothing.
	for name, subjects := range b.lock.Registries {
		if !strings.HasPrefix(name, release.Local) {
			continue
		}
		for subject, versions := range subjects {
			for _, entry := range versions {
				if other, taken := digests[entry.ID]; taken && other != entry.Digest {
					return fmt.Errorf("%s gives id %d to two schemas, as after a merge of two branches; remove the entry that was never released", b.lock.path, entry.ID)
				}
				known[identity(subject, entry.Digest, entry.References)], digests[entry.ID], highest = entry, entry.Digest, max(highest, entry.ID)
			}
		}
	}
	for _, v := range b.ordered {
		if _, held := b.lock.Registries[b.Registry][v.subject.name][v.Version]; held {
			continue
		}
		key := identity(v.subject.name, v.digest, v.References)
		if _, ok := known[key]; !ok {
			highest++
			known[key] = locked{ID: highest, GUID: v.definition.GUID()}
		}
		b.lock.set(b.Registry, v, known[key].ID, known[key].GUID)
	}
	return nil
}

func encode[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}
