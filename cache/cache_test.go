package cache

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// open starts a cache that closes with its test. Limits that are zero are roomy.
func open(t *testing.T, config Config) *Cache {
	t.Helper()
	if config.Memory == 0 {
		config.Memory = 1 << 20
	}
	if config.Disk == 0 {
		config.Disk = 1 << 20
	}
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	c, err := Open(config)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

// noMemory is a limit that no value fits, so every Get reads the disk.
const noMemory = 1

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(c *Cache, key, value string) { c.Update(key, func(string) string { return value }) }

// expect fails unless a key has the value, where the empty string is a miss.
func expect(t *testing.T, c *Cache, key, want string) {
	t.Helper()
	if got, _, ok := c.Get(key); got != want || ok != (want != "") {
		t.Fatalf("key %.40q has %.40q (found: %v), want %.40q", key, got, ok, want)
	}
}

func entryPath(dir, key string) string { return filepath.Join(dir, "entries", fileName(key)) }

// folderSize is what the entries take, in whole blocks.
func folderSize(t *testing.T, dir string) (size int64) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(dir, "entries"))
	must(t, err)
	for _, entry := range entries {
		info, err := entry.Info()
		must(t, err)
		size += onDisk(info.Size())
	}
	return size
}

func TestValuesOutliveTheProcess(t *testing.T) {
	dir := t.TempDir()
	first := open(t, Config{Dir: dir})
	put(first, "kept", "old")
	put(first, "kept", "new")
	put(first, "removed", "value")
	put(first, "removed", "")
	expect(t, first, "removed", "")

	second := open(t, Config{Dir: dir})
	for _, wantFromDisk := range []bool{true, false} {
		if value, fromDisk, _ := second.Get("kept"); value != "new" || fromDisk != wantFromDisk {
			t.Errorf("got %q, from disk: %v; want new, from disk: %v", value, fromDisk, wantFromDisk)
		}
	}
	expect(t, second, "removed", "")
}

func TestMemoryStaysUnderItsLimit(t *testing.T) {
	const limit = 64 << 10
	c := open(t, Config{Memory: limit})
	for i := range 500 {
		put(c, strconv.Itoa(i), strings.Repeat("x", 1000))
	}
	held := 0
	for i := range 500 {
		value, _, _ := c.Get(strconv.Itoa(i))
		held += len(value)
	}
	if reported, _ := c.Bytes(); held < limit/2 || int64(held) > reported || reported > limit {
		t.Errorf("it holds %d bytes and reports %d, under a limit of %d", held, reported, limit)
	}
}

// Ristretto alone would refuse most of the new values, since the old ones were read more often.
func TestFullMemoryKeepsTheNewest(t *testing.T) {
	c, value := open(t, Config{Memory: 128 << 10}), strings.Repeat("x", 1000)
	for i := range 300 {
		put(c, fmt.Sprint("old ", i), value)
		for range 200 {
			c.Get(fmt.Sprint("old ", i))
		}
	}
	for i := range 30 {
		put(c, fmt.Sprint("new ", i), value)
	}
	for i := range 30 {
		expect(t, c, fmt.Sprint("new ", i), value)
	}
}

func TestAValueThatLeftTheQueueIsStillReplaced(t *testing.T) {
	c, filler := open(t, Config{Memory: 64 << 10}), strings.Repeat("x", 20<<10)
	for _, value := range []string{"old", "new", ""} {
		put(c, "key", value)
		put(c, "first filler", filler)
		put(c, "second filler", filler)
		expect(t, c, "key", value)
		put(c, "first filler", "")
		put(c, "second filler", "")
	}
}

func TestDiskEvictsTheLeastRecentlyUsed(t *testing.T) {
	const files = 20
	dir := t.TempDir()
	c := open(t, Config{Dir: dir, Memory: noMemory, Disk: files * blockSize})
	put(c, "read often", "value")
	for i := range 5 * files {
		key := strconv.Itoa(i)
		put(c, key, "value")
		// File times are too coarse to order writes that are this quick.
		must(t, os.Chtimes(entryPath(dir, key), time.Time{}, time.Now().Add(time.Duration(i-1000)*time.Second)))
		expect(t, c, "read often", "value")
		_, reported := c.Bytes()
		if size := folderSize(t, dir); size > reported || reported > files*blockSize {
			t.Fatalf("after %d entries the folder has %d bytes and reports %d, under a limit of %d", i+1, size, reported, files*blockSize)
		}
	}
	expect(t, c, "0", "")
	for i := 5*files - files/2; i < 5*files; i++ {
		expect(t, c, strconv.Itoa(i), "value")
	}

	open(t, Config{Dir: dir, Disk: 5 * blockSize}).Close()
	if size := folderSize(t, dir); size == 0 || size > 5*blockSize {
		t.Errorf("a start with a limit of %d leaves %d bytes", 5*blockSize, size)
	}
}

func TestValueTooLargeToKeepEndsTheOldOne(t *testing.T) {
	c := open(t, Config{Dir: t.TempDir(), Memory: 8 << 10, Disk: 8 << 10})
	put(c, "other", "value")
	put(c, "key", "old")
	put(c, "key", strings.Repeat("x", 16<<10))
	expect(t, c, "key", "")
	expect(t, c, "other", "value")
}

func TestDamageIsAMiss(t *testing.T) {
	good := seal("key", "value")
	damaged := map[string][]byte{
		"another key's file": seal("other", "value"),
		"a later format":     bytes.Replace(good, []byte("cache 1"), []byte("cache 2"), 1),
		"zeros":              make([]byte, len(good)),
		"a longer file":      append(bytes.Clone(good), '\n'),
	}
	for i := range good {
		flipped := bytes.Clone(good)
		flipped[i] ^= 1
		damaged[fmt.Sprint("byte ", i, " flipped")], damaged[fmt.Sprint("cut at ", i)] = flipped, good[:i]
	}
	dir := t.TempDir()
	c := open(t, Config{Dir: dir, Memory: noMemory})
	for name, file := range damaged {
		must(t, os.WriteFile(entryPath(dir, "key"), file, 0o600))
		if value, _, ok := c.Get("key"); ok {
			t.Errorf("%s: read as %q", name, value)
		}
		put(c, "key", "mended")
		expect(t, c, "key", "mended")
	}
}

func TestUnwritableFolderCostsOnlyPersistence(t *testing.T) {
	// Modes do not bind root, but nobody can make a folder below a file.
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	var log bytes.Buffer
	c := open(t, Config{Dir: filepath.Join(file, "cache"), Log: slog.New(slog.NewTextHandler(&log, nil))})
	for _, value := range []string{"old", "new"} {
		put(c, "key", value)
		expect(t, c, "key", value)
	}
	if c.SaveState("key", "value") {
		t.Error("SaveState reports a value as safe that it could not write")
	}
	if value, err := c.LoadState("key"); value != "" || err != nil {
		t.Errorf("LoadState gives %q and %v, want nothing", value, err)
	}
	if warnings := strings.Count(log.String(), "cannot write to the cache folder"); warnings != 1 {
		t.Errorf("%d warnings, want one:\n%s", warnings, &log)
	}
}

func TestRemovedFolderIsMadeAgain(t *testing.T) {
	dir := t.TempDir()
	c := open(t, Config{Dir: dir, Memory: noMemory})
	must(t, os.RemoveAll(dir))
	put(c, "key", "value")
	expect(t, c, "key", "value")
}

func TestOnlyWhatAKilledProcessLeftIsRemoved(t *testing.T) {
	dir, temp := t.TempDir(), "."+fileName("key")
	ages := map[string]time.Duration{temp + "1": 0, temp + "2": time.Hour, ".env": time.Hour, "notes.txt": time.Hour}
	for _, folder := range []string{"entries", "state"} {
		must(t, os.Mkdir(filepath.Join(dir, folder), 0o700))
		for name, age := range ages {
			must(t, os.WriteFile(filepath.Join(dir, folder, name), []byte("content"), 0o600))
			must(t, os.Chtimes(filepath.Join(dir, folder, name), time.Time{}, time.Now().Add(-age)))
		}
	}
	c := open(t, Config{Dir: dir})
	for i := range 300 { // more than the disk's limit
		put(c, strconv.Itoa(i), "value")
	}
	c.Close()
	for _, name := range []string{"state/" + temp + "1", "state/.env", "state/notes.txt", "entries/.env", "entries/notes.txt"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			t.Error(err)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(dir, "*", temp+"2")); len(left) > 0 {
		t.Errorf("%q are left", left)
	}
}

func increment(old string) string {
	n, _ := strconv.Atoi(old)
	return strconv.Itoa(n + 1)
}

func TestNewerValueWins(t *testing.T) {
	const writers, updates = 4, 150
	for name, config := range map[string]Config{
		"memory": {}, "disk": {Dir: t.TempDir(), Memory: noMemory}, "both": {Dir: t.TempDir()}, "no room on disk": {Dir: t.TempDir(), Disk: 1},
	} {
		t.Run(name, func(t *testing.T) {
			c := open(t, config)
			var done atomic.Int64
			var group sync.WaitGroup
			for range writers {
				group.Go(func() {
					for range updates {
						c.Update("count", increment)
						least := done.Add(1)
						value, _, _ := c.Get("count")
						if got, _ := strconv.ParseInt(value, 10, 64); got < least {
							t.Errorf("after %d updates, Get gives %q", least, value)
							return
						}
					}
				})
			}
			group.Wait()
			expect(t, c, "count", strconv.Itoa(writers*updates))
		})
	}
}

// Two caches share nothing but their folder, so they stand for two processes.
func TestTwoProcessesLoseNoUpdate(t *testing.T) {
	const updates = 50
	dir := t.TempDir()
	var group sync.WaitGroup
	for range 2 {
		c := open(t, Config{Dir: dir})
		c.disk.entriesLock.patience, c.disk.stateLock.patience = time.Hour, time.Hour
		group.Go(func() {
			for range updates {
				c.Update("count", increment)
				unlock := c.LockState()
				old, _ := c.LoadState("count")
				c.SaveState("count", increment(old))
				unlock()
			}
		})
	}
	group.Wait()
	c := open(t, Config{Dir: dir})
	expect(t, c, "count", strconv.Itoa(2*updates))
	if state, err := c.LoadState("count"); state != strconv.Itoa(2*updates) {
		t.Errorf("the state is %q (%v) after %d updates", state, err, 2*updates)
	}
}

func TestFrozenProcessBlocksNoUpdate(t *testing.T) {
	dir := t.TempDir()
	frozen, c := open(t, Config{Dir: dir}), open(t, Config{Dir: dir, Memory: noMemory})
	defer frozen.disk.entriesLock.acquire(frozen.disk.entries)()
	put(c, "key", "value")
	expect(t, c, "key", "value")
}

func TestTwoProcessesShareOneLimit(t *testing.T) {
	const limit = 50 * blockSize
	dir := t.TempDir()
	caches := []*Cache{open(t, Config{Dir: dir, Memory: noMemory, Disk: limit}), open(t, Config{Dir: dir, Memory: noMemory, Disk: limit})}
	for i := range 300 {
		key := strconv.Itoa(i)
		put(caches[i%2], key, key)
		expect(t, caches[1-i%2], key, key)
		// Each learns of the other's files when it has written a tenth of the limit.
		if size := folderSize(t, dir); size > limit+limit/10+2*blockSize {
			t.Fatalf("the folder has %d bytes, under a limit of %d", size, limit)
		}
	}
}

func TestState(t *testing.T) {
	dir := t.TempDir()
	c := open(t, Config{Dir: dir, Disk: 2 * blockSize})
	if value, err := c.LoadState("key"); value != "" || err != nil {
		t.Fatalf("before a save: %q, %v", value, err)
	}
	if !c.SaveState("key", "old") || !c.SaveState("key", "new") {
		t.Fatal("SaveState failed")
	}
	for i := range 10 {
		put(c, strconv.Itoa(i), "this evicts entries, and no state")
	}
	expect(t, c, "key", "")
	if value, err := open(t, Config{Dir: dir}).LoadState("key"); value != "new" || err != nil {
		t.Fatalf("after a restart: %q, %v", value, err)
	}
	must(t, os.Truncate(c.disk.statePath("key"), 0))
	if value, err := c.LoadState("key"); value != "" || err == nil {
		t.Fatalf("after damage: %q, %v; want an error", value, err)
	}
}

// The folder in testdata is format 1, which every later release must read.
func TestFormat1(t *testing.T) {
	const key, value, state = "production\n/schemas/ids/7 \"é\"", "{\"status\":200}\n{\"schema\":\"\\\"string\\\"\"}", `[{"kind":"doubt","at":1}]`
	golden, written := os.DirFS("testdata/format1"), t.TempDir()
	copied := filepath.Join(t.TempDir(), "cache")
	must(t, os.CopyFS(copied, golden))
	reader := open(t, Config{Dir: copied})
	expect(t, reader, key, value)
	if got, err := reader.LoadState("facts production"); got != state || err != nil {
		t.Errorf("the state is %q, %v", got, err)
	}

	writer := open(t, Config{Dir: written})
	put(writer, key, value)
	writer.SaveState("facts production", state)
	for _, name := range []string{"entries/" + fileName(key), "state/" + fileName("facts production")} {
		want, err := os.ReadFile(filepath.Join(copied, name))
		must(t, err)
		if got, err := os.ReadFile(filepath.Join(written, name)); !bytes.Equal(got, want) {
			t.Errorf("%s is written as %q (%v), want %q", name, got, err, want)
		}
	}
}
