package pull

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/text/glob"
	"github.com/schemacar/schemacar/schema"
)

// A Census is the subjects that a registry has listed, deleted ones too.
type Census struct {
	Listed    []string // by its list of subjects
	Elsewhere []string // by the lists of its other contexts
	// Refused says that it would not give one of the latter.
	Refused bool
}

// Heard is for registry.Client.SubjectsOfContexts.
func (c *Census) Heard(_ registry.Call, reply registry.Reply) {
	c.Refused = c.Refused || reply.Refusal() != nil
}

// Coverage returns where some content has all that was listed. It claims nothing beyond the selection's
// globs, since credentials that are meant for those may not see the rest. It gives away no name that was left out.
func (c *Census) Coverage(s Selection, content bundle.Content) (coverage bundle.Coverage) {
	whole, hasContexts := wholeSubjectsOf(content), false
	exists := map[string]bool{}
	for _, subject := range slices.Concat(c.Listed, c.Elsewhere) {
		exists[bundle.FullName(subject)], hasContexts = whole[bundle.FullName(subject)], hasContexts || schema.Beside(subject, "") != ""
	}
	for _, v := range content.Versions { // the holders of an ID may show a subject that no list has
		if !v.Purged {
			exists[bundle.FullName(v.Subject)] = whole[bundle.FullName(v.Subject)]
		}
	}
	at := slices.IndexFunc(content.Snapshots, func(s bundle.Snapshot) bool { return s.URI == registry.Contexts().URI })
	if hasContexts && at >= 0 && gjson.Get(content.Snapshots[at].Body, "#").Int() < 2 {
		return coverage // to this registry ":.eu:orders" is a name like any other, so its lists are not ours
	}
	names, known := slices.Sorted(maps.Keys(exists)), ""
	if c.Refused || at < 0 {
		known = bundle.FullName("") // only the default context
	}
	for _, root := range s.prefixes() {
		if root = cmp.Or(root, known); strings.HasPrefix(root, known) {
			coverage.Prefixes = append(coverage.Prefixes, covered(root, under(root, names), exists)...)
		}
	}
	coverage.Prefixes = shortest(coverage.Prefixes)
	coverage.Apart = coverage.Prefixes != nil && hasContexts && !slices.ContainsFunc(c.Listed, func(subject string) bool { return schema.Beside(subject, "") != "" })
	return coverage
}

// wholeSubjectsOf returns the full names of the subjects that have every version in the registry's list of them.
func wholeSubjectsOf(content bundle.Content) map[string]bool {
	lists, held := map[string]string{}, map[string][]int{}
	for _, s := range content.Snapshots {
		lists[s.URI] = s.Body
	}
	for _, v := range content.Versions {
		if !v.Purged {
			held[v.Subject] = append(held[v.Subject], v.Version)
		}
	}
	whole := map[string]bool{}
	for _, s := range content.Subjects {
		list, numbers := gjson.Parse(lists[registry.Versions(s.Name).Deleted(true).URI]), held[s.Name]
		slices.Sort(numbers)
		// An alias's list is its target's, and hides any versions of its own.
		whole[bundle.FullName(s.Name)] = s.Alias == "" && list.IsArray() && !slices.ContainsFunc(list.Array(), func(number gjson.Result) bool {
			_, found := slices.BinarySearch(numbers, int(number.Int()))
			return !found
		})
	}
	return whole
}

// prefixes returns the starts of full names under which a glob chooses every subject.
func (s Selection) prefixes() (prefixes []string) {
	for _, pattern := range s.patterns() {
		switch start, ok := strings.CutSuffix(pattern, "*"); {
		case !ok || !glob.IsLiteral(start):
		case start == "":
			prefixes = append(prefixes, "")
		default:
			prefixes = append(prefixes, bundle.FullName(start))
		}
	}
	return prefixes
}

// under returns those of some sorted names that have a prefix.
func under(prefix string, names []string) []string {
	from, _ := slices.BinarySearch(names, prefix)
	to := from
	for to < len(names) && strings.HasPrefix(names[to], prefix) {
		to++
	}
	return names[from:to]
}

// covered returns a prefix if all the names under it are whole, and otherwise the longer ones of which that is true.
func covered(prefix string, names []string, whole map[string]bool) (prefixes []string) {
	if !slices.ContainsFunc(names, func(name string) bool { return !whole[name] }) {
		return []string{prefix}
	}
	for len(names) > 0 {
		_, size := utf8.DecodeRuneInString(names[0][len(prefix):])
		if size == 0 {
			names = names[1:]
			continue
		}
		longer := names[0][:len(prefix)+size]
		below := under(longer, names)
		prefixes, names = append(prefixes, covered(longer, below, whole)...), names[len(below):]
	}
	return prefixes
}

// shortest sorts prefixes, and leaves out those that another is the start of.
func shortest(prefixes []string) (kept []string) {
	slices.Sort(prefixes)
	for _, prefix := range prefixes {
		if len(kept) == 0 || !strings.HasPrefix(prefix, kept[len(kept)-1]) {
			kept = append(kept, prefix)
		}
	}
	return kept
}
