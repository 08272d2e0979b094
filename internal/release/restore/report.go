package restore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/schemacar/schemacar/internal/text/terminal"
)

// A Result says how a restore ended.
type Result string

// The results.
const (
	Restored   Result = "restored"   // all is there, and was read back
	Planned    Result = "planned"    // a dry run found no conflict
	Refused    Result = "refused"    // for a conflict, with nothing written
	Incomplete Result = "incomplete" // it ran to its end, and something is lacking
	Stopped    Result = "stopped"    // by a signal or a failure, with nothing read back
)

// A Kind is a sort of Item.
type Kind string

// The kinds.
const (
	VersionItem     Kind = "version"
	DeleteItem      Kind = "delete"
	ConfigItem      Kind = "config"
	AliasItem       Kind = "alias"
	AssociationItem Kind = "association"
	KeyItem         Kind = "key"
	FloorItem       Kind = "placeholder"
	ModeItem        Kind = "mode"
	RegistryItem    Kind = "registry"
)

// An Item is one thing that a registry holds.
type Item struct {
	Kind    Kind   `json:"kind"`
	Subject string `json:"subject,omitempty"` // or a context, such as ":.eu:"
	Version int    `json:"version,omitempty"`
	ID      int    `json:"id,omitempty"`
	Name    string `json:"name,omitempty"` // of a key or an association, in words
}

func describe(scope string) string {
	switch {
	case scope == "":
		return "the default context"
	case isContext(scope):
		return fmt.Sprintf("context %q", contextOf(scope))
	}
	return fmt.Sprintf("subject %q", scope)
}

func (i Item) String() string {
	var parts []string
	if i.Name != "" {
		parts = append(parts, i.Name)
	}
	if i.Subject != "" || i.Name == "" {
		parts = append(parts, describe(i.Subject))
	}
	if i.Version != 0 {
		parts = append(parts, fmt.Sprint("version ", i.Version))
	}
	if i.ID != 0 {
		parts = append(parts, fmt.Sprint("id ", i.ID))
	}
	switch where := strings.Join(parts, ", "); i.Kind {
	case RegistryItem:
		return "the registry"
	case VersionItem, KeyItem:
		return where
	default:
		return fmt.Sprintf("the %s of %s", i.Kind, where)
	}
}

// A Problem is why the registry differs from the bundles.
type Problem string

// The problems.
const (
	Conflict Problem = "conflict" // nothing may be written
	Dropped  Problem = "dropped"  // the server does not keep it
	Failed   Problem = "failed"   // it could not be written
	Kept     Problem = "kept"     // the registry's own stands, which is no failure
)

// A Finding is an item on which the registry and the bundles differ.
type Finding struct {
	Problem Problem `json:"problem"`
	Item
	Message string `json:"message"`
}

func (f Finding) fails() bool { return f.Problem != Kept }

// A Report says what a restore did.
type Report struct {
	Result Result `json:"result"`
	Cause  string `json:"cause,omitempty"` // why it stopped
	// Changes are the writes in their order: those made, or in a dry run those planned.
	Changes  []Item    `json:"changes"`
	Findings []Finding `json:"findings"`
	// Present counts the bundles' versions that the registry was last seen to have.
	Present int `json:"present"`
	// Floors has, for each context, the ID above which new ones start.
	Floors map[string]int `json:"idFloors,omitempty"`
}

// Passed reports whether nothing is lacking, or in a dry run whether nothing is known to.
func (r *Report) Passed() bool {
	return r.Result != Stopped && !slices.ContainsFunc(r.Findings, Finding.fails)
}

// Text is the report for a person.
func (r *Report) Text() string {
	var page terminal.Page
	if r.Result == Planned {
		for _, change := range r.Changes {
			page.Line("write: %s", change)
		}
	}
	for _, f := range r.Findings {
		page.Line("%s: %s: %s", f.Problem, f.Item, f.Message)
	}
	switch present := humanize.Comma(int64(r.Present)); r.Result {
	case Refused:
		page.Line("Refused, and nothing was written.")
	case Stopped:
		page.Line("Stopped, since %s. Wrote %s.", r.Cause, r.counts())
		page.Line("Run it again to finish. Until then, a registration may take an id that the bundles hold.")
	case Planned:
		page.Line("Would write %s. The registry has %s of the bundles' versions.", r.counts(), present)
	case Incomplete:
		page.Line("Restored in part. Wrote %s, and read back %s of the bundles' versions.", r.counts(), present)
	case Restored:
		page.Line("Restored. Wrote %s, and read back %s of the bundles' versions.", r.counts(), present)
	}
	for _, context := range slices.Sorted(maps.Keys(r.Floors)) {
		page.Line("In %s, new ids start above %d.", describe(scopeOf(context)), r.Floors[context])
	}
	return page.String()
}

func (r *Report) counts() string {
	count := map[Kind]int{}
	for _, change := range r.Changes {
		count[change.Kind]++
	}
	var parts []string
	for _, kind := range []Kind{VersionItem, DeleteItem, ConfigItem, AliasItem, AssociationItem, KeyItem, FloorItem} {
		if count[kind] > 0 {
			parts = append(parts, english.Plural(count[kind], string(kind), ""))
		}
	}
	return cmp.Or(english.WordSeries(parts, "and"), "nothing")
}
