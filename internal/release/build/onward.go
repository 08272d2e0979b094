package build

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/schema"
)

// Confluent resolves a $ref in an import against that import's address, and then looks
// for a reference of that name. So a schema that reaches common.json through a/x.json needs a/common.json.

// nameOnward adds those names to the new versions whose references were found.
func (p *project) nameOnward() {
	for _, v := range slices.Concat(p.byHeight()...) {
		if v.language == schema.JSON && v.found && v.height > 1 && !v.failed() {
			p.nameBelow(v)
		}
	}
}

func (p *project) nameBelow(top *version) {
	base, known := top.id, map[string]*version{}
	for _, v := range top.withImports() {
		for _, r := range v.references {
			known[resolve(base, r.Name)] = p.referred(v, r)
		}
	}
	seen := map[string]bool{}
	var visit func(v *version, base string)
	visit = func(v *version, base string) {
		for _, r := range v.references {
			address, imported := resolve(base, r.Name), p.referred(v, r)
			if imported == nil || !slices.Contains(v.needs, r.Name) {
				continue
			}
			if other := known[address]; other == nil {
				known[address] = imported
				top.references = append(top.references, top.referenceTo(imported, address))
			} else if other.text != imported.text && other.subject != imported.subject {
				top.fail(Invalid, "%v: a registry would take %s for %s, since both are called %q; rename one", top, other.path, imported.path, address)
			}
			if !seen[address] {
				seen[address] = true
				visit(imported, cmp.Or(imported.id, address))
			}
		}
	}
	visit(top, base)
}

// resolve leaves an address relative if its base is, and as it is if there is no base.
func resolve(base, name string) string {
	switch {
	case base == "" || strings.Contains(name, ":"):
		return name
	case !strings.Contains(base, "://"):
		if path.IsAbs(name) {
			return name
		}
		return path.Join(path.Dir(base), name)
	}
	from, err := url.Parse(base)
	if err == nil {
		from, err = from.Parse(name)
	}
	if err != nil {
		return name
	}
	return from.String()
}
