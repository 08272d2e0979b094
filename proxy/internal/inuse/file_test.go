package inuse

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/schemacar/schemacar/cache"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

func TestOnlyAChangeIsSaved(t *testing.T) {
	dir := t.TempDir()
	folder, err := cache.Open(cache.Config{Dir: dir, Disk: 1 << 20, Log: slog.Default()})
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	record := NewRecord()
	file := OpenFile(record, folder, "r", slog.Default())
	expect := func(when string, encoded bool, lookups int64) {
		t.Helper()
		length, restarted := file.save(), NewRecord()
		OpenFile(restarted, folder, "r", slog.Default())
		if totals, _ := restarted.Totals(); length > 0 != encoded || len(totals) != 1 || totals[0].Lookups != lookups {
			t.Errorf("%s, %d items were encoded, and a restart has %+v", when, length, totals)
		}
	}
	tally := record.count(Total{Use{Place: query.Place{Subject: "a", Version: 1}, Via: query.ByNumber}, 1, time.Now()})
	expect("after a new use", true, 1)
	expect("with no change", false, 1)
	tally.Count(time.Now())
	expect("after a hit", true, 2)
	if err := os.RemoveAll(filepath.Join(dir, "state")); err != nil {
		t.Fatal(err)
	}
	expect("after the file was removed", true, 2)
}
