package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// An outFile is a kind of file that a command writes. It replaces only a file of
// that kind, by ending or by content, so a slip cannot cost a key or an input.
type outFile struct {
	what    string
	endings []string
	starts  []string
	streams bool // it may go to a device or a pipe, since it is not renamed into place
}

var (
	bundleFile = outFile{what: "bundle", endings: []string{".gz", ".tgz"}, starts: []string{"\x1f\x8b"}}
	bytesFile  = outFile{what: "file of bytes to sign", endings: []string{".bin"}, starts: []string{"DSSEv1 "}, streams: true}
	reportFile = outFile{what: "report", endings: []string{".html", ".htm", ".md", ".markdown", ".json"}, starts: []string{"<!", "## Schema"}, streams: true}
)

func (kind outFile) check(path string) error {
	if folder, err := os.Stat(filepath.Dir(path)); err != nil || !folder.IsDir() {
		return badInput(fmt.Errorf("cannot write %s: there is no folder %s", path, filepath.Dir(path)))
	}
	info, err := os.Stat(path)
	switch {
	case err != nil: // it is new, or writing it will say what is wrong
		return nil
	case info.IsDir() || !info.Mode().IsRegular() && !kind.streams:
		return badInput(fmt.Errorf("cannot write %s: give the name of a file", path))
	case info.Size() == 0 || !info.Mode().IsRegular() || slices.Contains(kind.endings, strings.ToLower(filepath.Ext(path))):
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return badInput(err)
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 16))
	if !slices.ContainsFunc(kind.starts, func(start string) bool { return strings.HasPrefix(string(head), start) }) {
		return badInput(fmt.Errorf("%s exists and is no %s, so it is not replaced; give another name", path, kind.what))
	}
	return nil
}
