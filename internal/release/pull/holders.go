package pull

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/schema"
)

// fewHolders is how many versions of one ID are still read one by one. Equal
// schemas share an ID, so every topic with a "string" key may be among them.
const fewHolders = 16

// A sharedID is an ID in a context, which is spelled as the prefix of its subjects.
type sharedID struct {
	prefix string
	id     int
}

type holders struct {
	list     string               // as the registry gave it
	versions []catalog.Ref        // those in it that the base lacks
	listed   map[catalog.Ref]bool // all in it; nil unless it was just read
}

// holdersOf queues the list of the versions that have an ID. franz-go reads them all after it registers.
func (p *Puller) holdersOf(v bundle.Version) {
	shared := sharedID{schema.Beside(v.Subject, ""), v.ID}
	p.enqueue(fmt.Sprintf("the versions of id %s%d", shared.prefix, shared.id), func(ctx context.Context) error {
		listed, reply, err := p.reader.Holders(ctx, v.ID, refOf(v))
		if err != nil {
			return err
		}
		p.warnIfRefused(registry.Holders(shared.id, shared.prefix), reply)
		found := holders{listed: map[catalog.Ref]bool{}}
		for _, holder := range listed {
			ref := catalog.Ref{Subject: schema.Beside(v.Subject, holder.Subject), Version: holder.Version}
			found.listed[ref] = true
			if known := p.base.Version(ref.Subject, ref.Version); p.excludes(ref.Subject) || known != nil && known.ID == v.ID && !known.Deleted {
				continue
			} else if found.versions = append(found.versions, ref); len(listed) <= fewHolders || known != nil {
				p.Version(ref.Subject, ref.Version)
			}
		}
		if reply.OK() {
			found.list = string(reply.Body)
		} else {
			found.listed = nil
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.holders[shared] = found
		return nil
	})
}

// withHolders gives each list of holders to the first version of its ID, and adds those in it that were not read.
func (p *Puller) withHolders(read []bundle.Version) []bundle.Version {
	var inferred []bundle.Version
	for i, v := range read {
		shared := sharedID{schema.Beside(v.Subject, ""), v.ID}
		if read[i].Holders = ""; v.Purged {
			continue
		}
		if list := p.holders[shared].list; !p.namesExcluded(shared, list) {
			read[i].Holders = list
		}
		for _, ref := range p.holders[shared].versions {
			if _, wasRead := p.versions[ref]; !wasRead {
				inferred = append(inferred, bundle.Version{
					Subject: ref.Subject, Version: ref.Version, ID: v.ID, GUID: v.GUID, Inferred: true,
					Answer: placed(v.Answer, ref), ByID: placed(v.ByID, ref), Schema: v.Schema, Serialized: v.Serialized,
				})
			}
		}
		delete(p.holders, shared)
	}
	return append(read, inferred...)
}

// namesExcluded reports whether a list of holders would give away a subject that is left out. Then none of
// the list is bundled, since a part of it would pass for the registry's whole answer.
func (p *Puller) namesExcluded(shared sharedID, list string) bool {
	return slices.ContainsFunc(gjson.Get(list, "#.subject").Array(), func(holder gjson.Result) bool {
		subject := schema.Beside(shared.prefix, holder.Str)
		_, bundled := p.subjects[subject]
		return !bundled && p.excludes(subject)
	})
}

// placed turns one version's answer into that of another, live one with the same ID.
func placed(answer string, ref catalog.Ref) string {
	for _, member := range [][2]string{{"subject", registryjson.Quote(ref.Subject)}, {"version", strconv.Itoa(ref.Version)}, {"deleted", "false"}} {
		if gjson.Get(answer, member[0]).Exists() {
			answer = registryjson.With(answer, member[0], member[1])
		}
	}
	return registryjson.Without(answer, "ts", "compatibility")
}
