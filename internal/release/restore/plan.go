package restore

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/schema"
)

// A step is one write.
type step struct {
	Item
	call    registry.Call
	imports *version // what it imports, if anything
	needs   []*step  // without which it is not made
	due     int      // it is made after this many imports
	err     error    // once it has been made
}

// last is when a step is due that follows every import.
const last = math.MaxInt

// A plan is the difference between what is wanted and a survey.
type plan struct {
	steps    []*step
	findings []Finding
	present  int            // the wanted versions that the registry has
	floors   map[string]int // the ID above which new ones start, in each context, once the steps are made
}

func refusedPlan(why error) *plan {
	return &plan{findings: []Finding{{Problem: Conflict, Item: Item{Kind: RegistryItem}, Message: why.Error()}}}
}

func (p *plan) has(problem Problem) bool {
	return slices.ContainsFunc(p.findings, func(f Finding) bool { return f.Problem == problem })
}

type planner struct {
	plan
	want    *wanted
	found   *survey
	tried   map[Item][]error
	imports map[*version]*step
	whole   map[string]int // when each subject has all its versions and deletes

	lacksGUIDs bool
}

// plan makes each write as early as it can be made, so that a subject is not long seen with a deleted version live.
func (r *run) plan(found *survey) *plan {
	p := &planner{want: r.want, found: found, tried: r.tried, imports: map[*version]*step{}, whole: map[string]int{}}
	shared := p.sharedContexts()
	if len(shared) > 0 && !r.Named {
		p.find(Conflict, Item{Kind: RegistryItem}, "it holds subjects that the bundles do not, and they were made for a registry named %q; if they belong in this one, add --registry with that name", r.want.registry)
	}
	p.planKeys() // first, since a producer that finds none makes a new one
	p.planImports()
	p.planDeletes()
	p.planConfigs(shared)
	p.planAssociations()
	p.planFloors()
	p.checkIDs()
	p.checkModes()
	if p.lacksGUIDs {
		p.find(Dropped, Item{Kind: RegistryItem}, "it gives no GUIDs, so only a sidecar with these bundles can read a message that carries one")
	}
	slices.SortStableFunc(p.steps, func(a, b *step) int { return cmp.Compare(a.due, b.due) })
	return &p.plan
}

func (p *planner) find(problem Problem, item Item, format string, args ...any) {
	p.findings = append(p.findings, Finding{problem, item, fmt.Sprintf(format, args...)})
}

// add plans a step, unless it has been made in vain too often. It then has its error already.
func (p *planner) add(s *step) *step {
	s.needs = slices.DeleteFunc(s.needs, func(needed *step) bool { return needed == nil })
	for _, needed := range s.needs {
		s.due = max(s.due, needed.due)
	}
	if tried := p.tried[s.Item]; len(tried) >= attempts {
		s.err = cmp.Or(tried[len(tried)-1], registry.ErrNotKept)
		p.find(Failed, s.Item, "%v", s.err)
	} else {
		p.steps = append(p.steps, s)
	}
	return s
}

// sharedContexts returns those in which the registry has subjects that the bundles know nothing of.
func (p *planner) sharedContexts() map[string]bool {
	shared := map[string]bool{}
	for _, subject := range p.found.subjects {
		if _, known := p.found.scopes[schema.Qualify(schema.DefaultContext, subject)]; !known {
			shared[contextOf(subject)] = true
		}
	}
	return shared
}

// theirs returns what the registry has under a version's number.
func (p *planner) theirs(v *version) (schema.Version, bool) {
	theirs, has := p.found.scopes[v.Subject].versions[v.Version.Version]
	return theirs, has
}

func (p *planner) planImports() {
	for _, v := range p.want.versions {
		theirs, has := p.theirs(v)
		alias := p.found.scopes[v.Subject].alias()
		switch {
		case v.purged:
		case alias != "" && alias != registry.SettingsIn([]byte(p.want.configs[v.Subject])).Alias:
			p.find(Conflict, v.item(VersionItem), "the registry has made its subject an alias of %q", alias)
		case alias != "": // which hides the subject's own versions, as it did
		case has:
			p.checkVersion(v, theirs)
		default:
			s := &step{Item: v.item(VersionItem), call: registry.Import(v.Version), imports: v, due: len(p.imports) + 1}
			for _, target := range v.refersTo {
				s.needs = append(s.needs, p.imports[target])
			}
			p.imports[v], p.whole[v.Subject] = p.add(s), s.due
		}
	}
}

func (p *planner) checkVersion(v *version, theirs schema.Version) {
	item := v.item(VersionItem)
	dropped, same := v.compare(theirs.Definition)
	switch {
	case theirs.ID != v.ID:
		p.find(Conflict, item, "the registry has id %d under this number", theirs.ID)
		return
	case !same:
		p.find(Conflict, item, "the registry has another schema under this number")
		return
	case !theirs.Deleted && !p.found.ids[v.contextID()].OK():
		p.find(Failed, item, "the registry gives it by its number, and not by its id")
	case dropped != "":
		p.find(Dropped, item, "the registry has it without its %s", dropped)
	case v.GUID != "" && theirs.GUID == "":
		p.lacksGUIDs = true
	case v.GUID != "" && theirs.GUID != v.GUID:
		p.find(Dropped, item, "its GUID is now %s, so only a sidecar with these bundles can read a message that carries %s", theirs.GUID, v.GUID)
	}
	if p.present++; theirs.Deleted && !v.Deleted {
		p.find(Kept, item, "the registry has soft-deleted it, and that stands")
	}
}

// planDeletes goes from referrers to what they refer to. AxonOps takes no reference
// to a deleted version, and Confluent deletes none that a live one refers to.
func (p *planner) planDeletes() {
	deletes := map[*version]*step{}
	for _, v := range slices.Backward(p.want.versions) {
		theirs, has := p.theirs(v)
		has = has && theirs.ID == v.ID
		if v.purged && has {
			p.find(Kept, v.item(VersionItem), "it had been deleted for good, and the registry has it again; a restore only soft-deletes")
		}
		if !v.Deleted || p.imports[v] == nil && (!has || theirs.Deleted) {
			continue
		}
		s := &step{Item: v.item(DeleteItem), call: registry.SoftDelete(v.Subject, v.Version.Version), needs: []*step{p.imports[v]}}
		for _, referrer := range v.referrers {
			s.needs = append(s.needs, p.imports[referrer], deletes[referrer])
		}
		deletes[v] = p.add(s)
		p.whole[v.Subject] = max(p.whole[v.Subject], s.due)
	}
}

// checkIDs finds the IDs that are taken, those of hard-deleted versions too.
func (p *planner) checkIDs() {
	toImport, placed := map[contextID]bool{}, map[contextID]bool{}
	for _, v := range p.want.versions {
		theirs, has := p.theirs(v)
		toImport[v.contextID()] = toImport[v.contextID()] || p.imports[v] != nil
		placed[v.contextID()] = placed[v.contextID()] || has && theirs.ID == v.ID
	}
	for _, id := range slices.SortedFunc(maps.Keys(p.want.byID), func(a, b contextID) int { return cmp.Or(cmp.Compare(a.context, b.context), a.id-b.id) }) {
		v, reply := p.want.byID[id], p.found.ids[id]
		if !reply.OK() {
			continue
		}
		// By ID, some servers give no metadata and rules, or any holder's. So those count only if no version vouches for the ID.
		theirs := reply.Schema().Definition
		if placed[id] || !toImport[id] {
			theirs.Metadata, theirs.RuleSet = v.Metadata, v.RuleSet
		}
		switch {
		case schema.Same(v.Definition, theirs):
		case theirs.Text == placeholder(id.id).Text:
			p.find(Conflict, v.item(VersionItem), "an earlier restore has given this id to its placeholder; hard-delete subject %q, and run this again", schema.Qualify(id.context, placeholderSubject))
		default:
			p.find(Conflict, v.item(VersionItem), "the registry has given this id to another schema")
		}
	}
}

func (p *planner) checkModes() {
	for _, name := range scopesToImport(p.steps, p.found) {
		if mode := p.found.scopes[name].mode; mode != registry.NoMode && mode != registry.ReadWrite && mode != registry.ReadOnly {
			p.find(Conflict, Item{Kind: ModeItem, Subject: name}, "it is %s, which a restore does not overrule; set it to READONLY", mode)
		}
	}
}
