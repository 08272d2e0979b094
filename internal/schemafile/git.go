package schemafile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/schemacar/schemacar/internal/textfile"
	"github.com/schemacar/schemacar/schema"
)

// A Commit reads files as Git holds them.
type Commit struct {
	git    func(input string, args ...string) (string, error)
	ref    string
	id     string
	folder string // absolute; where git runs
	prefix string // the folder's path in the repository
}

// OpenCommit finds a ref in the repository that holds a file. It calls no remote.
func OpenCommit(ctx context.Context, file, ref string) (*Commit, error) {
	folder, err := filepath.Abs(filepath.Dir(file))
	if err != nil {
		return nil, err
	}
	c := &Commit{ref: ref, folder: folder, git: func(input string, args ...string) (string, error) {
		command := exec.CommandContext(ctx, "git", args...)
		command.Dir, command.Stdin = folder, strings.NewReader(input)
		out, err := command.Output()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			err = errors.New(cmp.Or(strings.TrimSpace(string(exit.Stderr)), exit.Error()))
		}
		return string(out), err
	}}
	prefix, err := c.git("", "rev-parse", "--show-prefix")
	if err != nil {
		return nil, fmt.Errorf("find the Git repository of %s: %w", file, err)
	}
	id, err := c.git("", "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	if err != nil || strings.HasPrefix(id, "^") {
		return nil, fmt.Errorf("the repository has no commit %q; a shallow clone needs `git fetch` first, and may know a branch only as origin/NAME", ref)
	}
	c.prefix, c.id = strings.TrimSuffix(prefix, "\n"), strings.TrimSpace(id)
	return c, nil
}

// read returns the text of a path on disk as the commit has it. A nil Commit is the disk itself.
func (c *Commit) read(path string) (schema.Source, error) {
	if c == nil {
		return readDisk(path)
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return schema.Source{}, err
	}
	relative, err := filepath.Rel(c.folder, absolute)
	if err != nil {
		return schema.Source{}, err
	}
	inside, name := filepath.Join(c.prefix, relative), c.ref+":"+path
	if strings.ContainsAny(inside, "\r\n") {
		return schema.Source{}, fmt.Errorf("%q cannot be read from Git: its name has a line break", path)
	}
	if !filepath.IsLocal(inside) {
		return readDisk(path)
	}
	answer, err := c.git(c.id+":"+filepath.ToSlash(inside)+"\n", "cat-file", "--batch=%(objecttype)", "--follow-symlinks")
	if err != nil {
		return schema.Source{}, fmt.Errorf("read %s: %w", name, err)
	}
	kind, content, _ := strings.Cut(answer, "\n")
	switch {
	case kind == "blob":
		text, err := textfile.ReadFrom(name, strings.NewReader(strings.TrimSuffix(content, "\n")))
		return schema.Source{File: name, Text: text}, err
	case strings.HasSuffix(kind, " missing"), strings.HasPrefix(kind, "notdir "):
		return schema.Source{}, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return schema.Source{}, fmt.Errorf("%s is a folder, or a link that leads to no file in the commit", name)
}
