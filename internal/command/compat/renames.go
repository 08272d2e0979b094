package compat

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/catalog/schemafile"
	"github.com/schemacar/schemacar/schema"
)

type files = map[string]*schemafile.File

// renames pairs files that are gone with files that are new, and returns the old path of
// each new one. It takes the pairs out of both maps. Git's own pairing would miss a file that has not been added yet.
func renames(gone, added files) map[string]string {
	from := map[string]string{}
	pair := func(old, now string) {
		from[now] = old
		delete(gone, old)
		delete(added, now)
	}
	for _, mark := range []func(*schemafile.File) string{
		func(f *schemafile.File) string { return f.Text },
		identity,
		func(f *schemafile.File) string { return filepath.Base(f.Path) },
	} {
		olds := groupBy(gone, mark)
		for key, news := range groupBy(added, mark) {
			if key != "" && len(news) == 1 && len(olds[key]) == 1 {
				pair(olds[key][0], news[0])
			}
		}
	}
	for _, l := range likenesses(gone, added) {
		if gone[l.old] != nil && added[l.now] != nil {
			pair(l.old, l.now)
		}
	}
	return from
}

func groupBy(all files, mark func(*schemafile.File) string) map[string][]string {
	groups := map[string][]string{}
	for name, f := range all {
		key := mark(f)
		groups[key] = append(groups[key], name)
	}
	return groups
}

var (
	protoPackage = regexp.MustCompile(`\bpackage\s+[\w.]+\s*;`)
	protoType    = regexp.MustCompile(`\b(message|enum|service)\s+\w+\s*\{`)
)

// identity is what a schema calls itself: its outermost type's full name, or its $id.
func identity(f *schemafile.File) string {
	if first := protoType.FindString(f.Text); f.Type == schema.Protobuf && first != "" {
		return protoPackage.FindString(f.Text) + first
	}
	return strings.Join(f.Defines()[:min(1, len(f.Defines()))], "")
}

type likeness struct {
	old, now string
	percent  int
}

// maxLikenesses bounds the pairs whose lines are compared, as diff.renameLimit does in Git.
const maxLikenesses = 250_000

// likenesses returns the pairs that share at least half their text in whole lines, the most alike first.
func likenesses(gone, added files) (pairs []likeness) {
	if len(gone)*len(added) > maxLikenesses {
		return nil
	}
	names := slices.Sorted(maps.Keys(added))
	for _, old := range slices.Sorted(maps.Keys(gone)) {
		counts := map[string]int{}
		for line := range strings.Lines(gone[old].Text) {
			counts[line]++
		}
		for _, now := range names {
			left, shared := maps.Clone(counts), 0
			for line := range strings.Lines(added[now].Text) {
				if left[line]--; left[line] >= 0 {
					shared += len(line)
				}
			}
			if percent := 100 * shared / max(1, len(gone[old].Text), len(added[now].Text)); percent >= 50 && gone[old].Type == added[now].Type {
				pairs = append(pairs, likeness{old, now, percent})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b likeness) int { return b.percent - a.percent })
	return pairs
}
