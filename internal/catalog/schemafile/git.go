package schemafile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/schemacar/schemacar/internal/text/textfile"
	"github.com/schemacar/schemacar/schema"
)

// A Commit reads files as Git holds them.
type Commit struct {
	git func(input string, args ...string) (string, error)
	ref string // as the user knows it
	id  string
	top string // the repository's folder, with no link in its path

	files func() (string, error) // the paths of all that the commit holds, each ended by a zero byte
}

// OpenCommit finds a ref in the repository that holds a file. It calls no remote.
func OpenCommit(ctx context.Context, file, ref string) (*Commit, error) {
	c := &Commit{ref: ref, git: func(input string, args ...string) (string, error) {
		command := exec.CommandContext(ctx, "git", args...)
		command.Stdin = strings.NewReader(input)
		// A hook gets these for the top of its checkout, and with them Git takes any folder for the top.
		command.Env = slices.DeleteFunc(command.Environ(), func(variable string) bool {
			return strings.HasPrefix(variable, "GIT_DIR=") || strings.HasPrefix(variable, "GIT_WORK_TREE=")
		})
		out, err := command.Output()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			err = errors.New(cmp.Or(strings.TrimSpace(string(exit.Stderr)), exit.Error()))
		}
		return string(out), err
	}}
	top, err := c.git("", "-C", filepath.Dir(file), "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, fmt.Errorf("find the Git repository of %s: %w", file, err)
	}
	c.top = strings.TrimSuffix(top, "\n")
	id, err := c.git("", "-C", c.top, "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	if err != nil || strings.HasPrefix(id, "^") {
		return nil, fmt.Errorf("the repository has no commit %q; a shallow clone needs `git fetch` first, and may know a branch only as origin/NAME", ref)
	}
	c.id = strings.TrimSpace(id)
	c.files = sync.OnceValues(func() (string, error) { return c.git("", "-C", c.top, "ls-tree", "-r", "-z", "--name-only", c.id) })
	return c, nil
}

// Has reports whether the commit holds a path on disk.
func (c *Commit) Has(path string) bool {
	_, err := c.read(path)
	return err == nil
}

// read returns the text of a path on disk as the commit has it. A nil Commit is the disk itself.
func (c *Commit) read(path string) (schema.Source, error) {
	if c == nil {
		return readDisk(path)
	}
	absolute := path
	if !filepath.IsAbs(path) {
		here, err := syscall.Getwd() // which, unlike os.Getwd, names no link, so ".." means what it does on disk
		if err != nil {
			return schema.Source{}, err
		}
		absolute = filepath.Join(here, path)
	}
	inside, ok := c.inside(filepath.Clean(absolute))
	if !ok {
		return readDisk(path)
	}
	if strings.ContainsAny(inside, "\r\n") {
		return schema.Source{}, fmt.Errorf("%q cannot be read from Git: its name has a line break", path)
	}
	return c.blob(inside, c.ref+":"+path)
}

// lacks fails if the commit has an import in some folder, where the search for it did not look.
func (c *Commit) lacks(name string) error {
	files, err := c.files()
	if err != nil {
		return err
	}
	for file := range strings.SplitSeq(files, "\x00") {
		if strings.HasSuffix("/"+file, "/"+name) {
			return fmt.Errorf("%s has it as %s, outside the folders that were searched: add its folder with --import-path, or name the file with --old-ref", c.ref, file)
		}
	}
	return nil
}

// inside returns a path from the top of the repository. Links are resolved on
// disk only until they lead into it; from there on they are the commit's.
func (c *Commit) inside(absolute string) (string, bool) {
	if parent := filepath.Dir(absolute); parent != absolute {
		if folder, ok := c.inside(parent); ok {
			return filepath.Join(folder, filepath.Base(absolute)), true
		}
	}
	resolved, _ := filepath.EvalSymlinks(absolute)
	relative, err := filepath.Rel(c.top, resolved)
	return relative, err == nil && filepath.IsLocal(relative)
}

func (c *Commit) blob(inside, name string) (schema.Source, error) {
	answer, err := c.git(c.id+":"+inside+"\n", "-C", c.top, "cat-file", "--batch=%(objecttype)", "--follow-symlinks")
	if err != nil {
		return schema.Source{}, fmt.Errorf("read %s: %w", name, err)
	}
	kind, content, _ := strings.Cut(answer, "\n")
	switch {
	case kind == "blob":
		text, err := textfile.ReadFrom(name, strings.NewReader(strings.TrimSuffix(content, "\n")))
		return schema.Source{File: name, Text: text}, err
	case strings.HasSuffix(kind, " missing"), strings.HasPrefix(kind, "notdir "):
		return c.inSubmodule(inside, name)
	}
	return schema.Source{}, fmt.Errorf("%s is a folder, or a link that leads to no file in the commit", name)
}

// inSubmodule reads a file that the commit lacks from the submodule above it, as the commit pins that.
func (c *Commit) inSubmodule(inside, name string) (schema.Source, error) {
	for folder := filepath.Dir(inside); folder != "."; folder = filepath.Dir(folder) {
		entry, err := c.git("", "-C", c.top, "--literal-pathspecs", "ls-tree", c.id, "--", folder)
		if err != nil {
			return schema.Source{}, fmt.Errorf("read %s: %w", name, err)
		}
		if pinned, ok := strings.CutPrefix(entry, "160000 commit "); ok {
			module := &Commit{git: c.git, id: strings.Fields(pinned)[0], top: filepath.Join(c.top, folder)}
			if _, err := c.git("", "-C", module.top, "cat-file", "-e", module.id); err != nil {
				return schema.Source{}, fmt.Errorf("%s is in submodule %s, whose commit %.12s is not here: check the submodule out, and run `git fetch` in it", name, folder, module.id)
			}
			return module.blob(inside[len(folder)+1:], name)
		}
	}
	return schema.Source{}, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
}
