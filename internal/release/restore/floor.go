package restore

import (
	"fmt"
	"maps"
	"slices"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/schema"
)

// placeholderSubject holds, in each context that needs one, a soft-deleted version whose ID is above all that were
// given out. A registry's next ID is its highest plus one, and it may forget an ID that is hard-deleted.
const placeholderSubject = "schemacar-id-floor"

func isPlaceholder(subject string) bool { return subject == schema.Beside(subject, placeholderSubject) }

// placeholder is a schema that no application's record resolves to.
func placeholder(id int) schema.Definition {
	return schema.Definition{Text: fmt.Sprintf(`{"type":"enum","name":"IdFloor%d","namespace":"schemacar","symbols":["PLACEHOLDER"]}`, id)}
}

// planFloors sees to it that no ID is given out again. The placeholder takes the ID above the
// floor: one that a hard-deleted version had would be rebound.
func (p *planner) planFloors() {
	p.floors = maps.Clone(p.found.highest)
	for id, reply := range p.found.ids {
		if reply.OK() { // not every server tells its highest
			p.floors[id.context] = max(p.floors[id.context], id.id)
		}
	}
	for v, s := range p.imports {
		if id := v.contextID(); s.err == nil {
			p.floors[id.context] = max(p.floors[id.context], id.id)
		}
	}
	for _, context := range p.want.contexts() {
		subject, number := schema.Qualify(context, placeholderSubject), 0
		for _, v := range p.want.bySubject[subject] {
			number = max(number, v.Version.Version)
		}
		bundled, held := number, p.found.scopes[subject].versions
		for _, n := range slices.Sorted(maps.Keys(held)) {
			number, p.floors[context] = max(number, n), max(p.floors[context], held[n].ID)
			if !held[n].Deleted && n > bundled && held[n].Text == placeholder(held[n].ID).Text {
				p.hide(held[n], nil)
			}
		}
		if id := p.want.highest[context] + 1; p.floors[context] < id-1 {
			v := &version{Version: schema.Version{Subject: subject, Version: number + 1, ID: id, Definition: placeholder(id)}}
			if s := p.add(&step{Item: v.item(FloorItem), call: registry.Import(v.Version), imports: v, due: last}); s.err == nil {
				p.hide(v.Version, s)
				p.floors[context] = id
			}
		}
	}
}

func (p *planner) hide(v schema.Version, imported *step) {
	item := Item{Kind: DeleteItem, Subject: v.Subject, Version: v.Version, ID: v.ID}
	p.add(&step{Item: item, call: registry.SoftDelete(v.Subject, v.Version), needs: []*step{imported}})
}
