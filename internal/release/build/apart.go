package build

import (
	"iter"
	"net/url"
	"slices"

	"github.com/schemacar/schemacar/internal/catalog/schemafile"
	"github.com/schemacar/schemacar/schema"
)

// In a registry, a schema and all that it refers to share one set of names. On disk, the $ref
// "common.json" is another file in each folder. Where two such meet, each is renamed.

// apart returns the name for a $ref that only this target has: its full address, or else the $ref with the subject added.
func (v *version) apart(name string, target schema.Reference) string {
	if v.id != "" {
		return resolve(v.id, name)
	}
	return name + "?subject=" + url.QueryEscape(target.Subject)
}

func (v *version) respell(from, to string) {
	v.text = schemafile.Respell(v.text, from, to)
	v.asWritten = v.text
	v.needs[slices.Index(v.needs, from)] = to
}

// respellAsLocked repeats what tellApart did when the version was new. It returns the name that the file has for a reference.
func (v *version) respellAsLocked(r schema.Reference) string {
	for _, name := range v.needs {
		isKept := func(other schema.Reference) bool { return other.Name == name }
		if v.language == schema.JSON && v.apart(name, r) == r.Name && !slices.ContainsFunc(v.references, isKept) {
			v.respell(name, r.Name)
			return name
		}
	}
	return r.Name
}

// tellApart renames the found $refs that would clash below some new version.
func (p *project) tellApart() {
	if len(clashes(p.all)) == 0 {
		return
	}
	for top := range p.all {
		if top.locked || top.language != schema.JSON {
			continue
		}
		below := top.withImports()
		clashing := clashes(slices.Values(below))
		for _, v := range below {
			for i, r := range v.references {
				if clashing[r.Name] && !v.locked && !slices.Contains(v.References, r) {
					v.references[i].Name = v.apart(r.Name, r)
					v.respell(r.Name, v.references[i].Name)
				}
			}
		}
	}
}

// clashes returns the $refs that lead to more than one subject from some versions.
func clashes(versions iter.Seq[*version]) map[string]bool {
	subjects, clashing := map[string]string{}, map[string]bool{}
	for v := range versions {
		for _, r := range v.references {
			if other, seen := subjects[r.Name]; seen && other != r.Subject && v.language == schema.JSON {
				clashing[r.Name] = true
			}
			subjects[r.Name] = r.Subject
		}
	}
	return clashing
}

// withImports returns a version and its direct and indirect imports.
func (v *version) withImports() []*version {
	all, seen := []*version{v}, map[*version]bool{v: true}
	for i := 0; i < len(all); i++ { //nolint:intrange // it grows
		for _, imported := range all[i].imports {
			if !seen[imported] {
				seen[imported], all = true, append(all, imported)
			}
		}
	}
	return all
}
