package build

import (
	"iter"
	"net/url"
	"slices"
	"strings"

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
	used := r.Name
	for _, name := range v.needs {
		// A full address may be a reference of its own, beside the short one.
		isKept := v.id != "" && slices.ContainsFunc(v.references, func(other schema.Reference) bool { return other.Name == name })
		if v.language == schema.JSON && v.apart(name, r) == r.Name && !isKept {
			v.respell(name, r.Name)
			used = name
		}
	}
	return used
}

// tellApart renames the found $refs that would clash below some new version.
func (p *project) tellApart() {
	if len(p.clashes(p.all)) == 0 {
		return
	}
	for top := range p.all {
		if top.locked || top.language != schema.JSON {
			continue
		}
		below := top.withImports()
		clashing := p.clashes(slices.Values(below))
		for _, v := range below {
			if v.found {
				v.rename(clashing)
			}
		}
	}
}

func (v *version) rename(clashing map[string]bool) {
	var renamed []schema.Reference
	for _, r := range v.references {
		if name := v.apart(r.Name, r); clashing[stem(r.Name)] && name != r.Name && !slices.Contains(v.References, r) {
			v.respell(r.Name, name)
			r.Name = name
		}
		if !slices.Contains(renamed, r) {
			renamed = append(renamed, r)
		}
	}
	v.references = renamed
}

// stem drops the ../ before a name, as nameOnward may.
func stem(name string) string { return strings.TrimLeft(name, "./") }

// clashes returns the stems of the $refs of some versions that lead to more than one subject. From
// draft 2019-09 on, Confluent also refuses two that lead to one $id, so those count too.
func (p *project) clashes(versions iter.Seq[*version]) map[string]bool {
	subjects, names, clashing := map[string]string{}, map[*version]string{}, map[string]bool{}
	for v := range versions {
		if v.language != schema.JSON {
			continue
		}
		for _, r := range v.references {
			if other, seen := subjects[stem(r.Name)]; seen && other != r.Subject {
				clashing[stem(r.Name)] = true
			}
			subjects[stem(r.Name)] = r.Subject
			if target := p.referred(v, r); target != nil && v.id != "" && strings.Contains(v.text, "json-schema.org/draft/20") {
				if other, seen := names[target]; seen && other != r.Name {
					clashing[stem(r.Name)], clashing[stem(other)] = true, true
				}
				names[target] = r.Name
			}
		}
	}
	return clashing
}

// withImports returns a version and its direct and indirect imports.
func (v *version) withImports() []*version {
	all, seen := []*version{v}, map[*version]bool{v: true}
	for i := 0; i < len(all); i++ {
		for _, imported := range all[i].imports {
			if !seen[imported] {
				seen[imported], all = true, append(all, imported)
			}
		}
	}
	return all
}
