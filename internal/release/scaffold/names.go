package scaffold

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/schemacar/schemacar/internal/catalog/schemafile"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/schema"
)

// fillers are the names of folders that say nothing about a schema.
var fillers = []string{"schema", "schemas", "jsonschema", "json-schema", "json", "avro", "proto", "protos", "protobuf", "src", "main", "resources"}

// A colon could name a context, and a registry refuses control characters and what is not UTF-8.
var unfitForSubject = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[:\pC\x{FFFD}]`) })

// A namer chooses subject names, where it can those that Kafka's clients would use.
type namer struct {
	shared     int                           // how many folders begin the path of every file
	importedAs map[*schemafile.File][]string // the paths by which Protobuf files are imported
	roots      map[string]bool               // the folders that those paths start from, each with its final slash
}

func newNamer(tree *schemafile.Tree, items []*item) namer {
	n := namer{shared: len(items[0].words), importedAs: map[*schemafile.File][]string{}, roots: map[string]bool{}}
	for _, it := range items {
		for n.shared > 0 && (n.shared >= len(it.words) || !slices.Equal(it.words[:n.shared], items[0].words[:n.shared])) {
			n.shared--
		}
		if it.Type != schema.Protobuf {
			continue
		}
		for _, r := range tree.References(it.File) {
			n.importedAs[r.File] = append(n.importedAs[r.File], r.Name)
		}
	}
	for _, it := range items {
		for _, name := range n.importedAs[it.File] {
			if root, ok := strings.CutSuffix(it.name, "/"+name); ok {
				n.roots[root+"/"] = true
			}
		}
	}
	return n
}

// names returns a different subject for each series. Each rule in turn names those that
// have no name yet, unless it gives two of them the same one.
func (n namer) names(all []series) []string {
	names, taken := make([]string, len(all)), map[string]bool{"": true}
	for _, rule := range []func(series) string{topicName, n.declaredName, n.shortPath, wholePath} {
		claims := map[string][]int{}
		for i, s := range all {
			if names[i] == "" {
				name := unfitForSubject().ReplaceAllString(rule(s), "_")
				claims[name] = append(claims[name], i)
			}
		}
		for name, by := range claims {
			if len(by) == 1 && !taken[name] {
				names[by[0]], taken[name] = name, true
			}
		}
	}
	for i, s := range all {
		names[i] = cmp.Or(names[i], "./"+s[0].name) // which no rule gives, and no other series has
	}
	return names
}

func topicName(s series) string {
	if last := s[0].words[len(s[0].words)-1]; pull.TopicOf(last) != "" {
		return last
	}
	return ""
}

func (n namer) declaredName(s series) string {
	if s[0].Type == schema.Protobuf {
		return n.importPath(s)
	}
	return s[0].declared()
}

func (n namer) shortPath(s series) string {
	words := slices.DeleteFunc(slices.Clone(s[0].words[n.shared:]), func(word string) bool { return slices.Contains(fillers, strings.ToLower(word)) })
	return strings.Join(slices.Compact(words), ".")
}

func wholePath(s series) string {
	if len(s) > 1 {
		return strings.Join(s[0].words, ".")
	}
	return strings.ReplaceAll(s[0].name, "/", ".")
}

// importPath returns the one path by which the series is imported, or would be, or nothing.
// A producer looks each import up under that subject.
func (n namer) importPath(s series) string {
	var paths []string
	for _, it := range s {
		paths = append(paths, n.importedAs[it.File]...)
	}
	slices.Sort(paths)
	if paths = slices.Compact(paths); len(paths) == 1 {
		return paths[0]
	}
	if len(s) > 1 {
		return ""
	}
	inside := s[0].name
	for root := range n.roots {
		if rest, ok := strings.CutPrefix(s[0].name, root); ok && len(rest) < len(inside) {
			inside = rest
		}
	}
	return inside
}
