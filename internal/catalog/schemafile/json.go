package schemafile

import (
	"cmp"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/schema"
)

// jsonNames holds the $ids and $refs of a file.
type jsonNames struct {
	ids    map[string]bool
	uses   []use
	refs   map[*jsontree.Value]bool // the values of the uses
	nested map[string]bool          // names that are used below an $id other than the file's
	root   string                   // the file's own $id
}

func readJSONNames(root *jsontree.Value) *jsonNames {
	n := &jsonNames{ids: map[string]bool{}, refs: map[*jsontree.Value]bool{}, nested: map[string]bool{}, root: rebase(root, "")}
	n.visit(root, "")
	return n
}

func (f *File) scanJSON(root *jsontree.Value) {
	n := readJSONNames(root)
	if n.root != "" {
		f.defines, f.outermost = []string{n.root}, 1
	}
	for _, u := range distinct(n.uses) {
		switch {
		case n.ids[u.alias], metaschema.MatchString(u.alias):
		case (path.Clean(u.name) == "." || slices.Contains(withEndings(besideFile(f, u.name)), f.at)) && !n.nested[u.name]:
			f.Text, f.ownNames = Respell(f.Text, u.name, ""), append(f.ownNames, u.name)
		default:
			f.uses = append(f.uses, u)
		}
	}
}

var metaschema = regexp.MustCompile(`^https?://json-schema\.org/(draft[-/]|schema$)`)

// visit takes a schema or a list of them, and the $id that references start from.
func (n *jsonNames) visit(v *jsontree.Value, base string) {
	if own := rebase(v, base); own != base {
		base, n.ids[own] = own, true
	}
	for _, item := range v.Items {
		switch item.Key {
		case "const", "default", "enum", "examples": // data
		case "$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties":
			for _, named := range item.Items {
				n.visit(named, base)
			}
		case "$ref", "$dynamicRef":
			if name, _, _ := strings.Cut(item.Text, "#"); name != "" && item.Shape == jsontree.String {
				n.uses = append(n.uses, use{name: name, alias: resolve(base, name), line: int(item.Line)})
				n.refs[item] = true
				n.nested[name] = n.nested[name] || base != n.root
			}
		default:
			n.visit(item, base)
		}
	}
}

func rebase(v *jsontree.Value, base string) string {
	id, ok := v.GetString("$id")
	if !ok {
		id, _ = v.GetString("id")
	}
	if id, _, _ = strings.Cut(id, "#"); id == "" || len(base)+len(id) > 2*maxName {
		return base
	}
	return resolve(base, id)
}

// resolve returns the address that a reference stands for. With no host it is a path from /.
func resolve(base, reference string) string {
	from, err := url.Parse(base)
	if err != nil || from.Opaque != "" || base == "" {
		from = &url.URL{Path: "/"}
	}
	if to, err := from.Parse(reference); err == nil {
		return to.String()
	}
	return reference
}

var refValue = regexp.MustCompile(`("\$(?:ref|dynamicRef)"\s*:\s*)("(?:[^"\\]|\\.)*")`)

// Respell changes the name in each $ref that has it, and nothing else in the text.
func Respell(text, from, to string) string {
	isData := refsInData(text)
	return refValue.ReplaceAllStringFunc(text, func(member string) string {
		skip := len(isData) > 0 && isData[0]
		if isData = isData[min(1, len(isData)):]; skip {
			return member
		}
		parts := refValue.FindStringSubmatch(member)
		if value, err := jsontree.Read(parts[2]); err == nil {
			if name, fragment, _ := strings.Cut(value.Text, "#"); name == from {
				return string(jsontree.AppendString([]byte(parts[1]), to+"#"+fragment))
			}
		}
		return member
	})
}

// refsInData says of each $ref in a text, in their order, whether it is only part of a value such as a const.
func refsInData(text string) (isData []bool) {
	root, err := jsontree.Read(text)
	if err != nil {
		return nil
	}
	n := readJSONNames(root)
	var visit func(v *jsontree.Value)
	visit = func(v *jsontree.Value) {
		if (v.Key == "$ref" || v.Key == "$dynamicRef") && v.Shape == jsontree.String {
			isData = append(isData, !n.refs[v])
		}
		for _, item := range v.Items {
			visit(item)
		}
	}
	visit(root)
	return isData
}

// pathOf returns a $ref as a file's path, or nothing if it is another kind of URL.
func pathOf(name string) string {
	if address, err := url.Parse(name); err == nil && (address.Scheme == "file" || address.Scheme+address.Host == "") {
		return cmp.Or(address.Host+address.Path, address.Opaque) // people write file://money.json
	}
	return ""
}

// besideFile returns the path that a relative $ref leads to from a file, or nothing.
func besideFile(f *File, name string) string {
	if relative := pathOf(name); relative != "" && !path.IsAbs(relative) {
		return filepath.Join(f.folder(), relative)
	}
	return ""
}

// withEndings returns the paths that may be meant by one that leaves its ending out.
func withEndings(at string) []string {
	switch {
	case at == "":
		return nil
	case TypeOf(at) != "":
		return []string{at}
	}
	return []string{at, at + ".json", at + ".yaml", at + ".yml"}
}

// jsonCandidates takes a $ref for a path from the file, then for an $id, then for a path from a folder above.
func (t *Tree) jsonCandidates(f *File, u use) (*candidates, error) {
	beside := besideFile(f, u.name)
	// What a repository's schemas refer to may be published with them, so it must be the repository's.
	if top := t.top(f.folder()); top == "" || within(top, beside) {
		if found := t.firstOf(withEndings(beside), schema.JSON); found != nil {
			return found, nil
		}
	}
	if found, err := t.nearest(f, u.alias); found != nil || err != nil {
		return found, err
	}
	name, isURL := pathOf(u.name), false
	if address, err := url.Parse(u.name); err == nil && name == "" && strings.Count(address.Path, "/") > 1 {
		name, isURL = address.Path, true // as where the repository is published as a site
	}
	var paths []string
	for _, at := range below(slices.Concat(t.scopes(f.folder()), t.importPaths), strings.TrimPrefix(name, "/")) {
		paths = append(paths, withEndings(at)...)
	}
	found := t.firstOf(slices.DeleteFunc(paths, func(at string) bool { return at == f.at }), schema.JSON)
	if found != nil && isURL && found.files[0].defines != nil {
		return nil, nil //nolint:nilnil // it says that its address is another
	}
	return found, nil
}

// namedAfter reports whether a file has the name that its $id ends in, as a working copy of it does not.
func namedAfter(f *File, id string) bool {
	return slices.Contains(withEndings(path.Base(id)), filepath.Base(f.at))
}
