package release

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/text/terminal"
	"github.com/schemacar/schemacar/schema"
)

// A Diff is what changes when one release replaces another.
type Diff struct {
	Old     Identity `json:"old"`
	New     Identity `json:"new"`
	Changes []Change `json:"changes"`
	// Safe means that every ID of the old release still gives the same schema, that every
	// pinned subject is still pinned, and that no candidate or retired version is freed unless it is activated.
	Safe bool `json:"safe"`
}

// A Change is one difference.
type Change struct {
	// Kind is added, dropped, rebound, activated, unpinned, state, alias or registry.
	Kind    string    `json:"kind"`
	Subject string    `json:"subject,omitempty"`
	Version int       `json:"version,omitempty"`
	ID      schema.ID `json:"id,omitempty"`
	Detail  string    `json:"detail,omitempty"`
	Unsafe  bool      `json:"unsafe,omitempty"`
}

// Compare returns the changes from one release to the next.
func Compare(older, newer *Release) Diff {
	before, after := older.Set, newer.Set
	d := Diff{Old: Identify(older.Bundle), New: Identify(newer.Bundle), Changes: []Change{}}
	if older.Registry != newer.Registry || older.API != newer.API {
		d.Changes = append(d.Changes, Change{Kind: "registry", Detail: "the bundles are for different registries, whose ids are unrelated", Unsafe: true})
	}
	for i := range older.Versions {
		d.compareVersion(&older.Versions[i], after)
	}
	for i := range newer.Versions {
		if v := &newer.Versions[i]; before.Version(v.Subject, v.Version) == nil {
			d.add("added", v, stateOf(v, 0), false)
		}
	}
	for _, now := range newer.Subjects {
		d.compareSubject(now.Name, before, after)
	}
	for _, was := range older.Subjects {
		if after.Subject(was.Name) == nil {
			d.compareSubject(was.Name, before, after)
		}
	}
	slices.SortStableFunc(d.Changes, func(a, b Change) int { return cmp.Or(cmp.Compare(a.Subject, b.Subject), a.Version-b.Version) })
	d.Safe = !slices.ContainsFunc(d.Changes, func(c Change) bool { return c.Unsafe })
	return d
}

func (d *Diff) compareSubject(name string, before, after *bundle.Set) {
	was, now := cmp.Or(before.Subject(name), &bundle.Subject{}), cmp.Or(after.Subject(name), &bundle.Subject{})
	switch {
	case now.Active == was.Active:
	case now.Active == 0:
		d.add("unpinned", before.Version(name, was.Active), "latest now follows the registry", true)
	case was.Active == 0:
		d.add("activated", after.Version(name, now.Active), "", false)
	default:
		d.add("activated", after.Version(name, now.Active), fmt.Sprintf("was version %d", was.Active), false)
	}
	if now.Alias != was.Alias {
		d.Changes = append(d.Changes, Change{Kind: "alias", Subject: name, Detail: fmt.Sprintf("from %q to %q", was.Alias, now.Alias)})
	}
}

func (d *Diff) compareVersion(was *bundle.Version, after *bundle.Set) {
	context, _ := schema.SplitSubject(was.Subject)
	now, holders := after.Version(was.Subject, was.Version), after.Holders(context, was.ID)
	switch {
	case len(holders) > 0 && !holders[0].SameSchema(was):
		d.add("rebound", was, "the id now means another schema", true)
	case was.Replaced && len(holders) > 0:
	case slices.ContainsFunc(holders, func(v *bundle.Version) bool {
		return v.Replaced && v.Subject == was.Subject && v.Version == was.Version
	}) && now != nil && now.ID != was.ID:
		d.add("dropped", was, fmt.Sprintf("its id stays, and its number now has id %s", now.SchemaID()), false)
	case now != nil && now.ID != was.ID && !was.Replaced:
		d.add("rebound", was, fmt.Sprintf("the version now has id %s", now.SchemaID()), true)
	case len(holders) == 0:
		d.add("dropped", was, "in an outage, a new pod cannot read messages with this id", true)
	case now == nil && was.State != "":
		d.add("dropped", was, fmt.Sprintf("it was %s, and now nothing stops a producer from writing it", was.State), true)
	case now == nil:
		d.add("dropped", was, fmt.Sprintf("its id stays, in subject %q", holders[0].Subject), false)
	case stateOf(now, 0) != stateOf(was, 0):
		// A delete is no limit: a producer can register the schema again.
		freed := was.State != "" && now.State == "" && after.Subject(now.Subject).Active != now.Version
		d.add("state", now, fmt.Sprintf("from %s to %s", cmp.Or(stateOf(was, 0), "writable"), cmp.Or(stateOf(now, 0), "writable")), freed)
	}
}

func (d *Diff) add(kind string, v *bundle.Version, detail string, unsafe bool) {
	d.Changes = append(d.Changes, Change{kind, v.Subject, v.Version, v.SchemaID(), detail, unsafe})
}

// Text returns the diff for a person.
func (d Diff) Text() string {
	var page terminal.Page
	page.Line("old: %s; %s", d.Old, d.Old.trust())
	page.Line("new: %s; %s", d.New, d.New.trust())
	page.Line("")
	for _, c := range d.Changes {
		line := fmt.Sprintf("%-9s %s", c.Kind, c.Subject)
		if c.Version != 0 {
			line += fmt.Sprintf(" version %d (id %s)", c.Version, c.ID)
		}
		if c.Detail != "" {
			line += ": " + c.Detail
		}
		if c.Unsafe {
			line += " (UNSAFE)"
		}
		page.Line("%s", line)
	}
	switch {
	case !d.Safe:
		page.Line("")
		page.Line("The new release drops or rebinds an id, loses a pin, or frees a candidate or retired version without activating it.")
	case len(d.Changes) == 0:
		page.Line("No version is added, dropped or activated.")
	}
	return page.String()
}
