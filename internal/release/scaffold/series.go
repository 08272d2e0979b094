package scaffold

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/catalog/schemafile"
	"github.com/schemacar/schemacar/internal/syntax/protofile"
	"github.com/schemacar/schemacar/schema"
)

var (
	schemaEnding = regexp.MustCompile(`(?i)(\.schema)?\.(avsc|avro|proto|json|ya?ml)$`)
	// versionMark matches the end of a name: v2, order.v2, order-v1_1, 1.2.0, order-1-0-2, or a small number alone.
	// It does not match 404, IPV6, part_2 or iso-8859-1.
	versionMark = regexp.MustCompile(`(?:^|[._-])(?:[vV]\d{1,8}(?:[._-]\d{1,8})*|\d\d?(?:[._-]\d{1,8})+)$|^\d\d?$`)
	digits      = regexp.MustCompile(`\d+`)
)

const defaultDialect = "draft-07"

// An item is a schema file of the folder.
type item struct {
	*schemafile.File
	name    string   // its path from the folder, with slashes
	words   []string // the parts of that path, less the ending and the version marks
	numbers []int    // those of the marks
	dialect string   // that reads it, once it has failed a check
}

// newItem gives the project's name to a file whose path has only marks, such as v1.json.
func newItem(f *schemafile.File, name, project string) *item {
	it := &item{File: f, name: name}
	for part := range strings.SplitSeq(schemaEnding.ReplaceAllString(name, ""), "/") {
		mark := versionMark.FindString(part)
		for _, text := range digits.FindAllString(mark, -1) {
			number, _ := strconv.Atoi(text) // the pattern limits its length
			it.numbers = append(it.numbers, number)
		}
		if word := strings.TrimSuffix(part, mark); word != "" {
			it.words = append(it.words, word)
		}
	}
	if it.words == nil {
		it.words = []string{project}
	}
	return it
}

// declared returns the name that all versions of a schema share: an Avro type's, or a Protobuf package's.
// The packages shop.v1 and shop.v2 live side by side, so neither is a version of the other.
func (it *item) declared() string {
	if names := it.Defines(); it.Type == schema.Avro && len(names) > 0 {
		return names[0]
	}
	if it.Type == schema.Protobuf {
		file, _, _ := protofile.Unlinked(it.Text) // the build reports what is wrong with it
		return file.GetPackage()
	}
	return ""
}

// A series is the versions of one subject, oldest first.
type series []*item

// inSeries puts together the files whose paths differ only in a version mark, and that declare the same name.
func inSeries(items []*item) (all []series) {
	type key struct {
		words, ending, declared string
		format                  schema.Type
		marked                  bool
	}
	var keys []key
	groups := map[key]series{}
	for _, it := range items {
		k := key{path.Join(it.words...), schemaEnding.FindString(it.name), it.declared(), it.Type, it.numbers != nil}
		if groups[k] == nil {
			keys = append(keys, k)
		}
		groups[k] = append(groups[k], it)
	}
	for _, k := range keys {
		s := groups[k]
		slices.SortStableFunc(s, func(a, b *item) int { return slices.Compare(a.numbers, b.numbers) })
		if s.hasTie() || len(s.dialects()) > 1 {
			all = slices.AppendSeq(all, slices.Chunk(s, 1))
		} else {
			all = append(all, s)
		}
	}
	return all
}

// hasTie reports whether two files claim one place, which leaves the order unclear.
func (s series) hasTie() bool {
	for i := 1; i < len(s); i++ {
		if slices.Equal(s[i-1].numbers, s[i].numbers) {
			return true
		}
	}
	return false
}

// dialects returns those that the files need. A subject has only one.
func (s series) dialects() (dialects []string) {
	for _, it := range s {
		if it.dialect != "" && !slices.Contains(dialects, it.dialect) {
			dialects = append(dialects, it.dialect)
		}
	}
	return dialects
}

// subject numbers the files from 1, whatever their marks, as a registry will.
func (s series) subject(name string) *manifest.Subject {
	subject := &manifest.Subject{Name: name}
	if dialects := s.dialects(); dialects != nil && dialects[0] != defaultDialect {
		subject.Dialect = dialects[0]
	}
	for i, it := range s {
		subject.Versions = append(subject.Versions, &manifest.Version{Version: i + 1, File: it.name})
	}
	return subject
}
