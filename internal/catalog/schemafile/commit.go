package schemafile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/schemacar/schemacar/internal/text/textfile"
)

// A Commit reads files as Git holds them. A nil Commit is the disk. It is for one goroutine.
type Commit struct {
	ref string // as the user knows it
	id  string
	top string // the repository's folder, with no link in its path

	objects *objects
	entries map[string]entry   // by their path from the top
	folders map[string][]entry // what each holds
	modules map[string]func() (*Commit, error)
	failure error             // the first that is no fault of a file
	opened  []*Commit         // of the modules
	places  map[string]string // what inside has found
}

// An entry is a file, a link or a folder.
type entry struct {
	name string
	kind fs.FileMode
	id   string // in a commit
}

// OpenCommit finds a ref in the repository that holds a folder. As in `git diff`,
// "main..." is the commit at which HEAD left main. It calls no remote.
func OpenCommit(ctx context.Context, folder, ref string) (*Commit, error) {
	top, err := git(ctx, folder, "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, fmt.Errorf("find the Git repository of %s: %w", folder, err)
	}
	top = strings.TrimSuffix(top, "\n")
	branch, forked := strings.CutSuffix(ref, "...")
	id, err := git(ctx, top, "rev-parse", "--verify", "--quiet", "--end-of-options", branch+"^{commit}")
	if err != nil || strings.HasPrefix(id, "^") {
		return nil, fmt.Errorf("the repository has no commit %q; a shallow clone needs `git fetch` first, and may know a branch only as origin/NAME", branch)
	}
	if forked {
		if id, err = git(ctx, top, "merge-base", strings.TrimSpace(id), "HEAD"); err != nil {
			return nil, fmt.Errorf("%s and HEAD have no commit in common; a shallow clone needs `git fetch --unshallow` first", branch)
		}
	}
	return openCommit(ctx, top, ref, strings.TrimSpace(id))
}

func openCommit(ctx context.Context, top, ref, id string) (*Commit, error) {
	listing, err := git(ctx, top, "ls-tree", "-r", "-t", "-z", "--full-tree", id)
	if err != nil {
		return nil, err
	}
	c := &Commit{
		ref: ref, id: id, top: top, entries: map[string]entry{}, folders: map[string][]entry{},
		modules: map[string]func() (*Commit, error){}, places: map[string]string{},
	}
	for line := range strings.SplitSeq(listing, "\x00") {
		about, path, ok := strings.Cut(line, "\t")
		if !ok {
			continue
		}
		fields, path := strings.Fields(about), filepath.FromSlash(path)
		e := entry{name: filepath.Base(path), id: fields[2]}
		switch fields[0] {
		case "120000":
			e.kind = fs.ModeSymlink
		case "160000":
			e.kind, c.modules[path] = fs.ModeDir, c.module(ctx, path, e.id)
		case "040000":
			e.kind = fs.ModeDir
		}
		c.entries[path], c.folders[filepath.Dir(path)] = e, append(c.folders[filepath.Dir(path)], e)
	}
	c.objects, err = openObjects(ctx, top)
	return c, err
}

// module returns a function that opens a submodule as the commit pins it. One that is not checked out has no files.
func (c *Commit) module(ctx context.Context, path, id string) func() (*Commit, error) {
	return sync.OnceValues(func() (*Commit, error) {
		top := filepath.Join(c.top, path)
		if present, _ := os.ReadDir(top); len(present) == 0 {
			return nil, fmt.Errorf("submodule %s is not checked out: %w", path, fs.ErrNotExist)
		}
		module, err := openCommit(ctx, top, c.ref, id)
		if err != nil {
			return nil, c.fail(fmt.Errorf("submodule %s lacks its commit %.12s: check the submodule out, and run `git fetch` in it", path, id))
		}
		c.opened = append(c.opened, module)
		return module, nil
	})
}

func (c *Commit) fail(err error) error {
	c.failure = cmp.Or(c.failure, err)
	return err
}

// Err says whether Git failed to give something that the commit holds.
func (c *Commit) Err() error {
	err := c.failure
	for _, module := range c.opened {
		err = cmp.Or(err, module.Err())
	}
	return err
}

// Close ends the Git processes.
func (c *Commit) Close() {
	c.objects.close()
	for _, module := range c.opened {
		module.Close()
	}
}

// Text returns a file as the commit has it.
func (c *Commit) Text(path string) (string, error) {
	content, label, err := c.open(path, absolute(path))
	if err != nil {
		return "", err
	}
	defer content.Close()
	return textfile.ReadFrom(label, content)
}

// Has reports whether the commit holds a text file that has a path on disk.
func (c *Commit) Has(path string) bool {
	_, err := c.Text(path)
	return err == nil
}

// inside returns a path from the top of the repository, or nothing. Links are resolved
// on disk only until they lead into it; from there on they are the commit's.
func (c *Commit) inside(at string) string {
	if c == nil {
		return ""
	}
	if parent := filepath.Dir(at); parent != at {
		folder, known := c.places[parent]
		if !known {
			folder = c.inside(parent)
			c.places[parent] = folder
		}
		if folder != "" {
			return filepath.Join(folder, filepath.Base(at))
		}
	}
	resolved, _ := filepath.EvalSymlinks(at)
	if relative, err := filepath.Rel(c.top, resolved); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return ""
}

// holder returns the commit that holds a path, this or a submodule's, and the path within that.
func (c *Commit) holder(inside string) (*Commit, string, error) {
	for folder := inside; folder != "."; folder = filepath.Dir(folder) {
		if open := c.modules[folder]; open != nil {
			module, err := open()
			if err != nil {
				return nil, "", err
			}
			return module.holder(filepath.Join(".", inside[len(folder):]))
		}
	}
	return c, inside, nil
}

// open takes a path and its absolute form, and also returns the file's name for messages.
// A folder counts as missing. What lies outside the repository comes from the disk.
func (c *Commit) open(path, at string) (_ io.ReadCloser, label string, _ error) {
	inside := c.inside(at)
	if inside == "" {
		if info, err := os.Stat(path); errors.Is(err, syscall.ENOTDIR) || err == nil && info.IsDir() {
			return nil, path, notFile(path)
		}
		file, err := os.Open(path)
		return file, path, err
	}
	label = c.ref + ":" + path
	holder, inside, err := c.holder(inside)
	if err != nil {
		return nil, label, fmt.Errorf("read %s: %w", label, err)
	}
	content, err := holder.blob(inside, label)
	return io.NopCloser(content), label, err
}

func notFile(label string) error { return fmt.Errorf("%s: %w", label, fs.ErrNotExist) }

func (c *Commit) blob(inside, label string) (io.Reader, error) {
	nearest := inside
	for nearest != "." && c.entries[nearest].id == "" {
		nearest = filepath.Dir(nearest)
	}
	name := c.entries[inside].id
	switch kind := c.entries[nearest].kind; {
	case kind == fs.ModeSymlink && strings.ContainsAny(inside, "\r\n"):
		return nil, fmt.Errorf("%q cannot be read from Git: its name has a line break", label)
	case kind == fs.ModeSymlink:
		name = c.id + ":" + filepath.ToSlash(inside)
	case name == "", kind.IsDir():
		return nil, notFile(label)
	}
	switch kind, content, err := c.objects.read(name); {
	case err != nil:
		return nil, c.fail(fmt.Errorf("read %s: %w", label, err))
	case kind == "blob":
		return content, nil
	case kind == "symlink":
		return nil, fmt.Errorf("%s is a link that leads out of the commit", label)
	case name == c.entries[inside].id:
		return nil, c.fail(fmt.Errorf("read %s: the clone lacks its content", label))
	}
	return nil, notFile(label)
}

// list returns what a folder holds. A folder that a commit lacks holds nothing.
func (c *Commit) list(folder string) (entries []entry, _ error) {
	inside := c.inside(folder)
	if inside == "" {
		found, err := os.ReadDir(folder)
		for _, e := range found {
			entries = append(entries, entry{name: e.Name(), kind: e.Type()})
		}
		return entries, err
	}
	holder, inside, err := c.holder(inside)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return holder.folders[inside], nil
}
