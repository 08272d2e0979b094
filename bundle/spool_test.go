package bundle

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// diskFolder returns an empty folder that is not in memory.
func diskFolder(t *testing.T) string {
	t.Helper()
	folder := t.TempDir()
	if !hasRoomOnDisk(folder, 0) {
		t.Skip("the temporary folder is in memory; set TMPDIR to one on a disk")
	}
	return folder
}

func spoolContent() []byte {
	random := rand.New(rand.NewPCG(1, 2))
	var content []byte
	for len(content) < 5*blockSize {
		content = append(content, []string{"secret", "order", "price", "zone"}[random.IntN(4)]...)
	}
	return content
}

func TestSpoolGivesBackWhatItGot(t *testing.T) {
	cache, temporary, content := diskFolder(t), diskFolder(t), spoolContent()
	missing, unwritable := filepath.Join(temporary, "missing"), filepath.Join(os.DevNull, "cache")
	for name, c := range map[string]struct {
		cache, temporary, want string
		expected               int64
		fillsUp                bool
	}{
		"a cache folder":             {cache: cache, temporary: temporary, want: filepath.Join(cache, "bundles")},
		"no cache folder":            {temporary: temporary, want: temporary},
		"an unwritable cache folder": {cache: unwritable, temporary: temporary, want: temporary},
		"no folder":                  {temporary: missing, want: "memory"},
		"too little room":            {cache: cache, temporary: temporary, expected: 1 << 60, want: "memory"},
		"a disk that fills up":       {temporary: temporary, fillsUp: true, want: temporary + " and memory"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("TMPDIR", c.temporary)
			s, half := &spool{cacheDir: c.cache, expected: c.expected}, len(content)/2
			_, _ = s.Write(content[:half])
			file := s.file
			if c.fillsUp {
				s.file, _ = os.Open(os.DevNull) // which takes no write
			}
			_, _ = s.Write(content[half:])
			s.file = file
			s.uncache()
			if s.place() != c.want {
				t.Errorf("it is kept in %q, want %q", s.place(), c.want)
			}
			if named, _ := filepath.Glob(filepath.Join(c.want, "*")); len(named) > 0 {
				t.Errorf("a kill would leave %q behind", named)
			}
			if all, err := io.ReadAll(s.reader()); err != nil || !bytes.Equal(all, content) {
				t.Fatalf("the whole differs: %v", err)
			}
			for _, edge := range []int{pieceSize, blockSize, 2 * blockSize, 5*blockSize - 1} {
				for _, at := range []span{{int64(edge), 1}, {int64(edge - 1), 2}, {int64(edge - pieceSize), pieceSize}, {3, int64(edge - 2)}} {
					if got, err := s.text(at); err != nil || got != string(content[at.offset:][:at.length]) {
						t.Errorf("%+v differs: %v", at, err)
					}
				}
			}
		})
	}
}

func TestSpoolRefusesAChangedFile(t *testing.T) {
	content := spoolContent()
	for name, change := range map[string]func(sealed []byte) []byte{
		"a flipped bit": func(sealed []byte) []byte { sealed[pageSize+9] ^= 1; return sealed },
		"a moved page":  func(sealed []byte) []byte { copy(sealed[pageSize:], sealed[:pageSize]); return sealed },
		"a cut file":    func(sealed []byte) []byte { return sealed[:pageSize+9] },
	} {
		t.Run(name, func(t *testing.T) {
			alarm := make(chan struct{}, 1)
			s, second := &spool{cacheDir: diskFolder(t), alarm: alarm}, span{pieceSize, 100}
			_, _ = s.Write(content)
			if _, err := s.text(second); err != nil {
				t.Fatal(err)
			}
			sealed, _ := io.ReadAll(io.NewSectionReader(s.file, 0, 1<<30))
			if len(sealed) < 5*blockSize || strings.Contains(string(sealed), "secret") {
				t.Errorf("the file has %d bytes, or shows its content", len(sealed))
			}
			sealed = change(sealed)
			if _, err := s.file.WriteAt(sealed, 0); errors.Join(err, s.file.Truncate(int64(len(sealed)))) != nil {
				t.Fatal("cannot change the file")
			}
			if _, err := s.text(second); !errors.Is(err, ErrDamaged) || errors.Is(err, io.EOF) || s.err() == nil || len(alarm) != 1 {
				t.Errorf("the read gives %v, the spool %v, and %d alarms", err, s.err(), len(alarm))
			}
		})
	}
}
