package cache

import (
	"bytes"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// FuzzDisk stores any value under any key, and then splices any bytes into its file.
func FuzzDisk(f *testing.F) {
	f.Add("registry\n/schemas/ids/1", "{}\n{}", uint16(0), uint16(0), []byte{})
	f.Add("../../key\x00", "\xff\n", uint16(20), uint16(1), []byte("0"))
	f.Add("key", "value", uint16(0), uint16(1000), seal("key", "another"))
	f.Add("key", "value", uint16(0), uint16(1000), seal("key", ""))
	f.Add("key", "value", uint16(0), uint16(1000), seal("key\"\n", "value"))
	f.Add("", "", uint16(0), uint16(0), []byte(fileMagic))
	ownName := regexp.MustCompile(`^/cache/entries/[0-9a-f]{32}$`)
	outer := f.TempDir()
	dir := filepath.Join(outer, "cache")
	d := openDisk(Config{Dir: dir, Disk: 1 << 30, Log: slog.New(slog.DiscardHandler)})
	d.opening.Wait()

	f.Fuzz(func(t *testing.T, key, value string, at, cut uint16, insert []byte) {
		path := entryPath(dir, key)
		defer os.Remove(path)
		d.write(key, value)
		if got, ok := d.read(key); got != value || ok != (value != "") {
			t.Fatalf("wrote %q, and read %q (found: %v)", value, got, ok)
		}
		must(t, filepath.WalkDir(outer, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && !ownName.MatchString(path[len(outer):]) {
				t.Errorf("key %q made the file %s", key, path)
			}
			return err
		}))

		file := seal(key, value)
		from := min(int(at), len(file))
		changed := bytes.Join([][]byte{file[:from], insert, file[min(from+int(cut), len(file)):]}, nil)
		must(t, os.WriteFile(path, changed, 0o600))
		got, ok := d.read(key)
		if ok && !bytes.Equal(changed, seal(key, got)) {
			t.Fatalf("%q is read as %q, though no writer makes that file", changed, got)
		}
		if _, err := os.Stat(path); !ok && (got != "" || err == nil || bytes.Equal(changed, file)) {
			t.Fatalf("%q is a miss, with the value %q, and its file is gone: %v", changed, got, err != nil)
		}
		if other, err := unseal(key+"x", changed); err == nil && ok {
			t.Fatalf("%q is %q for one key and %q for another", changed, got, other)
		}
	})
}
