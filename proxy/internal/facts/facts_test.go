package facts

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/schemacar/schemacar/cache"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

const damageTime = 1_000_000

func openFolder(t *testing.T, dir string) *cache.Cache {
	folder, err := cache.Open(cache.Config{Dir: dir, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(folder.Close)
	return folder
}

func open(t *testing.T, dir string) *Book {
	return Open(openFolder(t, dir), "r", func() int64 { return damageTime }, func() {}, slog.New(slog.DiscardHandler))
}

func TestDeletion(t *testing.T) {
	version, other := query.Place{Subject: "s", Version: 2, ID: "7"}, query.Place{Subject: "s", Version: 2, ID: "8"}
	const knownSince = 10
	for _, c := range []struct {
		name            string
		facts           []Fact
		cached, bundled Deletion
	}{
		{"nothing has happened", nil, Live, Live},
		{"a later delete", Deleted("s", 2, Soft, 11), Soft, Soft},
		{"an earlier delete", Deleted("s", 2, Hard, 9), Live, Live},
		{"another version's", Deleted("s", 3, Hard, 11), Live, Live},
		{"the whole subject's", Deleted("s", 0, Hard, 11), Hard, Hard},
		{"a hard delete outlasts a soft one", slices.Concat(Deleted("s", 2, Hard, 11), Deleted("s", 2, Soft, 12)), Hard, Hard},
		{"a number that is used again", Deleted("s", 2, Replaced, 11), Replaced, Replaced},
		{"an earlier delete of this very ID", []Fact{State(version, Soft, 9)}, Live, Soft},
		{"an earlier delete of another ID", []Fact{State(other, Hard, 9)}, Live, Live},
		{"seen live since", append(Deleted("s", 0, Hard, 11), State(version, Live, 12)), Hard, Live},
		{"superseded since", append(Deleted("s", 2, Hard, 11), State(version, Hard, 11), Of(Superseded, "", 12)), Live, Live},
	} {
		b := open(t, "")
		b.Record(c.facts...)
		if cached, bundled := b.DeletedSince("s", 2, knownSince), b.BundledDeletion(version, knownSince); cached != c.cached || bundled != c.bundled {
			t.Errorf("%s: %q if cached and %q if bundled, want %q and %q", c.name, cached, bundled, c.cached, c.bundled)
		}
	}
}

func TestOverflowDoubtsTheCacheAndKeepsWhatOverrulesABundle(t *testing.T) {
	b := open(t, "")
	b.Keep(func(f Fact) bool { return f.Name == "bundled" })
	b.Record(Deleted("bundled", 1, Soft, 1)...)
	b.Record(Deleted("cached", 1, Soft, 2)...)
	for i := range 2 * capacity {
		b.Record(Of(VersionsChanged, fmt.Sprint(i), int64(3+i)))
	}
	if len(b.all) > capacity+10 || b.DeletedSince("bundled", 1, 0) != Soft || b.DeletedSince("cached", 1, 0) != Live || b.At(CacheDoubted, "") < 2 {
		t.Errorf("%d facts; the cache is doubted until %d; the bundled version is %q", len(b.all), b.At(CacheDoubted, ""), b.DeletedSince("bundled", 1, 0))
	}
}

func journalOf(t *testing.T, dir string) (path string, size int64) {
	paths, _ := filepath.Glob(filepath.Join(dir, "state", "*"))
	info, err := os.Stat(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	return paths[0], info.Size()
}

func TestAWriteStoresOnlyItsOwnFactsAndTheJournalStaysShort(t *testing.T) {
	dir := t.TempDir()
	b := open(t, dir)
	round := func(at int64) (news []Fact) {
		for i := range 500 {
			news = append(news, Of(VersionsChanged, fmt.Sprint(i), at))
		}
		return news
	}
	b.Record(round(1)...)
	_, whole := journalOf(t, dir)
	b.Record(Of(ListsChanged, "", 2))
	if _, size := journalOf(t, dir); size <= whole || size > whole+100 {
		t.Errorf("one fact took the journal from %d to %d bytes", whole, size)
	}
	for at := range int64(50) {
		b.Record(round(3 + at)...)
	}
	if _, size := journalOf(t, dir); size > 6*whole || open(t, dir).At(VersionsChanged, "499") != 52 {
		t.Errorf("the journal has %d bytes for facts of %d", size, whole)
	}
}

func TestSidecarsShareAFolder(t *testing.T) {
	dir := t.TempDir()
	one, other := open(t, dir), open(t, dir)
	one.Record(Of(ConfigChanged, "a", 1))
	other.Record(Of(ConfigChanged, "b", 2))
	path, _ := journalOf(t, dir)
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	other.Record(Of(ConfigChanged, "c", 3))
	one.Record()
	for name, b := range map[string]*Book{"the first": one, "the second": other, "a new one": open(t, dir)} {
		if got := []int64{b.At(ConfigChanged, "a"), b.At(ConfigChanged, "b"), b.At(ConfigChanged, "c")}; !slices.Equal(got, []int64{1, 2, 3}) {
			t.Errorf("%s has the times %v", name, got)
		}
	}
}

func TestDamageDoubtsTheCacheAndKeepsTheGoodFacts(t *testing.T) {
	dir := t.TempDir()
	b := open(t, dir)
	b.Record(Of(ConfigChanged, "a", 1))
	b.Record(Of(ConfigChanged, "b", 2))
	path, size := journalOf(t, dir)
	if err := os.Truncate(path, size-3); err != nil {
		t.Fatal(err)
	}
	for range 2 { // the second reads what the first has mended
		if b = open(t, dir); b.At(ConfigChanged, "a") != 1 || b.At(CacheDoubted, "") != damageTime {
			t.Errorf("the facts are %v", b.all)
		}
	}
}

func TestFormat1IsMigrated(t *testing.T) {
	dir := t.TempDir()
	openFolder(t, dir).SaveState("facts r", `[{"kind":"drift","name":".","number":3,"at":5,"value":"abc"},{"kind":"rebound","number":3,"at":4},`+
		`{"kind":"deleted","name":"s","number":2,"at":6,"value":"hard"},{"kind":"purged","name":"s","number":2,"at":6,"value":"9"},`+
		`{"kind":"deleted","name":"t","number":1,"at":7,"value":"soft"},{"kind":"deleted","name":"back","number":1,"at":8}]`)
	for _, migrated := range []bool{true, false} {
		b := open(t, dir)
		got := fmt.Sprint(b.Migrated(), b.Drift(), b.Get(OfID(Rebound, "", "3", 0).Key).At, b.At(Rebuilt, ""), []Deletion{
			b.BundledDeletion(query.Place{Subject: "s", Version: 2, ID: "4"}, 1), b.BundledDeletion(query.Place{Subject: "s", Version: 2, ID: "9"}, 1),
			b.DeletedSince("t", 1, 1), b.DeletedSince("back", 1, 1),
		})
		if want := fmt.Sprint(migrated, " [{{drift . 0 3} 5 abc}] 4 5 [replaced  soft ]"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
