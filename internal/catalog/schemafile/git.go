package schemafile

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

func gitCommand(ctx context.Context, folder string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "git", append([]string{"-C", folder}, args...)...)
	// A hook gets these for the top of its checkout, and with them Git takes any folder for the top.
	command.Env = slices.DeleteFunc(command.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_INDEX_FILE"
	})
	return command
}

func git(ctx context.Context, folder string, args ...string) (string, error) {
	out, err := gitCommand(ctx, folder, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = errors.New(cmp.Or(strings.TrimSpace(string(exit.Stderr)), exit.Error()))
	}
	return string(out), err
}

// ignoredBelow returns the files and folders that Git ignores below a folder. Without Git, there are none.
func ignoredBelow(folder string) map[string]bool {
	out, _ := git(context.Background(), folder, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	ignored := map[string]bool{}
	for path := range strings.SplitSeq(out, "\x00") {
		ignored[filepath.Join(folder, path)] = true
	}
	return ignored
}

// objects reads a repository's objects through one process, however many are asked for.
type objects struct {
	command *exec.Cmd
	ask     io.WriteCloser
	answers *bufio.Reader
}

func openObjects(ctx context.Context, folder string) (*objects, error) {
	o := &objects{command: gitCommand(ctx, folder, "cat-file", "--batch=%(objecttype) %(objectsize)", "--follow-symlinks")}
	var err error
	if o.ask, err = o.command.StdinPipe(); err != nil {
		return nil, err
	}
	answers, err := o.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	o.answers = bufio.NewReader(answers)
	return o, o.command.Start()
}

// maxRead is more than any text that is within the limit on a schema's file, in any encoding.
const maxRead = 32 << 20

// read returns an object's kind, such as blob, tree, dangling or missing, and its content.
func (o *objects) read(name string) (kind string, content *bytes.Buffer, err error) {
	if _, err := io.WriteString(o.ask, name+"\n"); err != nil {
		return "", nil, fmt.Errorf("git cat-file: %w", err)
	}
	header, err := o.answers.ReadString('\n')
	if err != nil {
		return "", nil, fmt.Errorf("git cat-file: %w", err)
	}
	kind, rest, _ := strings.Cut(strings.TrimSpace(header), " ")
	size, err := strconv.ParseInt(rest, 10, 64)
	if err != nil {
		return "missing", nil, nil //nolint:nilerr // only then is there no size
	}
	content = new(bytes.Buffer)
	if _, err = io.CopyN(content, o.answers, min(size, maxRead)); err == nil {
		_, err = io.CopyN(io.Discard, o.answers, size-int64(content.Len())+1)
	}
	return kind, content, err
}

func (o *objects) close() {
	o.ask.Close()
	_ = o.command.Wait() // all that was asked has been answered
}
