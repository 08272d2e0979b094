package restore

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/schema"
)

// This file plans all but the versions: configs, associations and keys.

// planConfigs puts a config after the versions that it governs, since it may change what an import
// stores. It names members and never their values, since metadata may be sensitive.
func (p *planner) planConfigs(shared map[string]bool) {
	for _, name := range p.want.scopes() {
		ours, theirs := cmp.Or(p.want.configs[name], "{}"), p.found.scopes[name]
		var lacking, extra []string
		for _, member := range registryjson.Changed(ours, cmp.Or(theirs.config, "{}")) {
			if gjson.Get(ours, gjson.Escape(member)).Type != gjson.Null {
				lacking = append(lacking, member)
			} else if !isContext(name) || p.want.configs[name] != "" {
				extra = append(extra, member)
			}
		}
		s := &step{Item: Item{Kind: ConfigItem, Subject: name}, call: registry.SetConfig(name, ours), due: p.whole[name]}
		alias := registry.SettingsIn([]byte(ours)).Alias
		if alias != "" {
			s.Kind = AliasItem
		}
		if isContext(name) {
			s.due = last
		}
		if len(extra) > 0 {
			p.find(Kept, s.Item, "the registry sets %s, and the bundles do not", strings.Join(extra, ", "))
		}
		switch tried := p.tried[s.Item]; {
		case len(lacking) == 0:
		case isContext(name) && shared[contextOf(name)]:
			p.find(Kept, s.Item, "it also governs subjects that the bundles do not hold, so it still differs in %s", strings.Join(lacking, ", "))
		case alias != "" && p.want.bySubject[name] == nil && slices.Contains(p.found.subjects, name):
			p.find(Conflict, s.Item, "the registry has a subject of this name, which the alias would hide")
		case len(tried) == attempts && tried[attempts-1] == nil:
			p.find(Dropped, s.Item, "the registry accepted it, and has not kept its %s", strings.Join(lacking, ", "))
		default:
			p.add(s)
		}
	}
}

func associationItem(a registry.Association) Item {
	return Item{Kind: AssociationItem, Subject: schema.Qualify(schema.DefaultContext, a.Subject), Name: fmt.Sprintf("the %s of topic %q in cluster %q", a.Part, a.Name, a.Namespace)}
}

func (p *planner) planAssociations() {
	for _, item := range slices.SortedFunc(maps.Keys(p.want.associations), func(a, b Item) int { return cmp.Compare(a.String(), b.String()) }) {
		ours, reply := p.want.associations[item], p.found.associations[item]
		var listed []registry.Association
		_ = json.Unmarshal(reply.Body, &listed) // a 404 names none
		switch at := slices.IndexFunc(listed, func(a registry.Association) bool { return associationItem(a).Name == item.Name }); {
		case reply.NoRoute():
			p.find(Dropped, item, "this server has no associations")
		case at < 0:
			p.add(&step{Item: item, call: registry.Associate(ours), due: p.whole[item.Subject]})
		case associationItem(listed[at]) != item:
			p.find(Kept, item, "the registry binds it to subject %q, and that stands", listed[at].Subject)
		case listed[at] != ours:
			p.find(Kept, item, "the registry has it with another lifecycle or topic id, and that stands")
		}
	}
}

func keyItem(kind Kind, key registry.Key) Item {
	if key.Subject == "" {
		return Item{Kind: kind, Name: fmt.Sprintf("key %q", key.KEK)}
	}
	return Item{Kind: kind, Subject: key.Subject, Version: key.Version, Name: fmt.Sprintf("the %s data key under key %q", key.Algorithm, key.KEK)}
}

// planKeys never replaces a key, since messages may have been encrypted with the registry's.
func (p *planner) planKeys() {
	// A key that wraps others has no subject, so it sorts before them.
	keys := slices.SortedFunc(maps.Keys(p.want.keys), func(a, b registry.Key) int {
		return cmp.Or(cmp.Compare(a.KEK, b.KEK), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Algorithm, b.Algorithm), a.Version-b.Version)
	})
	created, taken := map[registry.Key]*step{}, map[registry.Key]bool{}
	var deletes []*step
	for _, key := range keys {
		item, ours, reply, wrapper := keyItem(KeyItem, key), p.want.keys[key], p.found.keys[key], registry.Key{KEK: key.KEK}
		switch {
		case reply.NoRoute():
			p.find(Dropped, item, "this server keeps no keys, so only a sidecar with these bundles can decrypt what this one encrypted")
			continue
		case taken[wrapper] || reply.OK() && !registry.SameKey(ours, string(reply.Body)):
			taken[key] = true
			p.find(Failed, item, "the registry has another key in its place; keep these bundles, since messages may need either")
			continue
		case !reply.OK():
			created[key] = p.add(&step{Item: item, call: key.Create(ours), needs: []*step{created[wrapper]}})
		}
		if gjson.Get(ours, "deleted").Bool() && !gjson.GetBytes(reply.Body, "deleted").Bool() {
			deletes = append(deletes, &step{Item: keyItem(DeleteItem, key), call: key.SoftDelete(), needs: []*step{created[key]}})
		}
	}
	for _, s := range slices.Backward(deletes) {
		p.add(s)
	}
}
