package build

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/schema"
)

// local makes the answers that a registry would give, with IDs of our own. The texts move there, so that none is held twice.
func (b *confluent) local() bundle.Content {
	content := bundle.Content{Versions: make([]bundle.Version, 0, len(b.ordered))}
	contexts, topics := map[string]bool{schema.DefaultContext: true}, map[string]bool{}
	for _, topic := range b.manifest.Topics {
		topics[topic] = true
	}
	for _, s := range b.subjects {
		context, _ := schema.SplitSubject(s.Name)
		contexts[context], topics[pull.TopicOf(s.Name)] = true, true
		record := bundle.Subject{Name: s.Name, Alias: s.Alias}
		for _, v := range s.versions {
			content.Versions = append(content.Versions, v.takeAnswers())
			if !v.Deleted {
				record.Latest = v.number()
			}
		}
		content.Subjects = append(content.Subjects, record)
	}
	content.Snapshots = []bundle.Snapshot{{URI: "/contexts", Status: http.StatusOK, Body: encode(slices.Sorted(maps.Keys(contexts)))}}
	delete(topics, "")
	for topic := range topics {
		for _, part := range []string{"key", "value"} {
			content.Snapshots = append(content.Snapshots, bundle.Snapshot{URI: registry.Associations(topic, part).URI, Status: http.StatusOK, Body: "[]"})
		}
	}
	return content
}

func (v *version) takeAnswers() bundle.Version {
	text := strings.Clone(registryjson.Quote(v.text)) // without the room that it had to grow
	v.text, v.asWritten = "", ""
	answer := registryjson.Without(encode(schema.Version{
		Subject: v.subject.Name, Version: v.number(), ID: v.entry.ID.Number(), GUID: v.entry.GUID, Deleted: v.Deleted, Definition: v.definition(),
	}), "schema")
	return bundle.Version{
		Subject: v.subject.Name, Version: v.number(), ID: v.entry.ID.Number(), GUID: v.entry.GUID, Deleted: v.Deleted,
		// With a subject in the answer by ID, Confluent's Python client cannot produce with use.schema.id.
		Answer: answer, ByID: registryjson.Without(answer, "id", "subject", "version", "deleted"), Schema: text, Serialized: v.descriptor,
	}
}

// checkTargets refuses an alias that would lead nowhere. A real registry may have
// such an alias, so in a project that is built for one, that build judges it.
func (b *confluent) checkTargets() {
	if slices.ContainsFunc(b.lock.Names(), func(name string) bool { return !strings.HasPrefix(name, release.Local) }) {
		return
	}
	for _, s := range b.subjects {
		if target := b.byName[schema.Beside(s.Name, s.Alias)]; s.Alias != "" && target == nil {
			b.refuseAlias(s, "subject %q is an alias of %q, which is not in the manifest")
		}
	}
}

// identityOf is equal for the versions to which a registry gives one ID.
func identityOf(subject string, entry manifest.Entry) string {
	return fmt.Sprintf("%q %s %s %v", schema.Beside(subject, ""), entry.Digest, entry.Contract, entry.References)
}

// localIDs are those given out. All local names share them, so renaming a project renumbers nothing.
type localIDs struct {
	byIdentity map[string]localID
	identities map[contextID]string
	highest    int
}

type localID struct {
	id   int
	guid string
}

type contextID struct {
	prefix string
	id     int
}

// take reports whether the entry's ID is free in its context, or already means this schema.
func (ids *localIDs) take(subject string, entry manifest.Entry) bool {
	key, identity := contextID{schema.Beside(subject, ""), entry.ID.Number()}, identityOf(subject, entry)
	if other, taken := ids.identities[key]; taken && other != identity {
		return false
	}
	ids.identities[key], ids.highest = identity, max(ids.highest, key.id)
	if known, ok := ids.byIdentity[identity]; !ok || key.id < known.id {
		ids.byIdentity[identity] = localID{key.id, entry.GUID}
	}
	return true
}

// assignIDs gives each version the ID that it is locked under, for this registry or else for any other
// if that is free. The rest get the next ID, or as in a registry, that of the same schema in their context.
func (b *confluent) assignIDs() error {
	b.checkTargets()
	ids := localIDs{byIdentity: map[string]localID{}, identities: map[contextID]string{}}
	var local, others []string
	for _, name := range b.lock.Names() {
		if !strings.HasPrefix(name, release.Local) {
			others = append(others, name)
			continue
		}
		local = append(local, name)
		for subject, versions := range b.lock.Registries[name] {
			for _, entry := range versions {
				if entry.API() == schema.Confluent && !ids.take(subject, entry) {
					return fmt.Errorf("%s gives id %s to two schemas, as after a merge of two branches; remove the entry that was never released", b.lock.Path, entry.ID)
				}
			}
		}
	}
	registries := slices.Concat([]string{b.Registry}, local, others)
	for _, v := range b.ordered {
		for _, name := range registries {
			entry, ok := b.lock.Registries[name][v.subject.Name][v.number()]
			if ok && entry.GUID == "" {
				entry.GUID = v.definition().GUID()
			}
			if ok && entry.API() == schema.Confluent && ids.take(v.subject.Name, entry) {
				v.entry = entry
				break
			}
		}
	}
	for _, v := range b.ordered {
		if v.entry.ID == "" {
			known := ids.byIdentity[identityOf(v.subject.Name, v.entry)]
			v.entry.ID, v.entry.GUID = schema.Numbered(cmp.Or(known.id, ids.highest+1)), cmp.Or(known.guid, v.definition().GUID())
			ids.take(v.subject.Name, v.entry)
		}
		b.lockAs(v, Add)
	}
	return nil
}

// lockAs puts a version that has its ID in the lock, and notes the action if that is news.
func (b *builder) lockAs(v *version, action Action) {
	if b.lock.Registries[b.Registry][v.subject.Name][v.number()].ID != v.entry.ID {
		v.action = action
		b.lock.Set(b.Registry, v.subject.Name, v.number(), v.entry)
	}
}

func encode[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}
