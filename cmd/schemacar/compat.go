package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/catalog/schemafile"
	command "github.com/schemacar/schemacar/internal/command/compat"
)

type compatCmd struct {
	New string   `arg:"" help:"The new schema's file, or with --against a folder of schemas."`
	Old []string `arg:"" optional:"" help:"The older schemas' files, oldest first."`

	Mode    string `placeholder:"MODE" help:"NONE, BACKWARD, FORWARD or FULL, the last three with or without _TRANSITIVE. Default: the subject's, else BACKWARD."`
	Gate    string `enum:"all,registry" default:"all" help:"What can fail the check: all verdicts, or only the registry's."`
	Level   string `placeholder:"LEVEL" help:"What a Protobuf change must keep working: wire, wire-json, package or file. Default: wire."`
	Lenient bool   `help:"Let an open JSON Schema object gain optional properties, as a registry whose compatibilityPolicy is LENIENT does."`
	schemaFileFlags
	OldRef  []schemafile.Ref `sep:"none" placeholder:"NAME=FILE" help:"As --ref, for the older schemas."`
	Against []string         `sep:"none" placeholder:"git:REF" help:"Read the older schema from a Git commit: NEW's path there, or OLD. git:REF... is where this branch left REF. Repeatable, oldest first."`
	Exclude []string         `sep:"none" placeholder:"GLOB" help:"With a folder: leave out the files or folders whose path from it fits, where * matches slashes too. Repeatable."`
	Subject string           `placeholder:"SUBJECT" help:"Compare with this subject's versions, from --bundle or --upstream."`
	catalogFlags
	InUse bool `help:"With --subject: also check every version that is in use or declared, and name the workloads that would break."`
	usageFlags
	JSON   bool `xor:"output" help:"Print JSON."`
	GitHub bool `xor:"output" name:"github" help:"Print GitHub Actions annotations."`
}

func (compatCmd) Help() string {
	return `Examples:

    schemacar compat v3/order.proto v1/order.proto v2/order.proto --mode FULL_TRANSITIVE
    schemacar compat order.proto --against git:origin/main --level wire-json
    schemacar compat schemas --against git:origin/main
    schemacar compat order.avsc --subject orders-value --upstream https://registry.example
    schemacar compat order.avsc --subject orders-value --upstream https://registry.example --in-use --prometheus http://prometheus:9090`
}

func (k compatCmd) Run(ctx context.Context, c console) error {
	loader, err := k.loader()
	if err != nil {
		return err
	}
	options := k.options()
	options.Mode, options.Level, options.Lenient = compat.Mode(k.Mode), k.Level, k.Lenient
	if info, err := os.Stat(k.New); err == nil && info.IsDir() {
		return k.runOnFolder(ctx, c, options)
	} else if len(k.Exclude) > 0 {
		return badInput(errors.New("--exclude is for a folder"))
	}
	candidate, err := command.Open(k.New, loader, options)
	if err != nil {
		return badInput(err)
	}
	open := sync.OnceValues(func() (*catalog.Catalog, error) { return k.catalog(ctx) })
	if err := k.addOlder(ctx, candidate, open); err != nil {
		return err
	}
	report, err := candidate.Judge(command.Gate(k.Gate))
	if err != nil {
		return badInput(err)
	}
	if err := k.judgeInUse(ctx, candidate, open, &report); err != nil {
		return err
	}
	return k.print(c, report, report.Passed)
}

func (k compatCmd) runOnFolder(ctx context.Context, c console, options compat.Options) error {
	switch {
	case len(k.Against) == 0:
		return badInput(fmt.Errorf("%s is a folder: say which commit to compare it with, such as --against git:origin/main", k.New))
	case len(k.Old)+len(k.Ref)+len(k.OldRef)+len(k.Bundle)+len(k.Sidecar) > 0, k.Subject != "", k.Type != "", k.InUse:
		return badInput(fmt.Errorf("%s is a folder, and OLD, --type, --ref, --old-ref, --subject, --bundle, --sidecar and --in-use are for one file", k.New))
	}
	refs, err := k.commits()
	if err != nil {
		return err
	}
	summary, err := command.Folder{Dir: k.New, Against: refs, Exclude: k.Exclude, ImportPaths: k.ImportPath, Options: options, Gate: command.Gate(k.Gate)}.Judge(ctx)
	if err != nil {
		return badInput(err)
	}
	if err = k.print(c, summary, summary.Passed); summary.Unreadable() {
		return badInput(err)
	}
	return err
}

// A judgement is that of one file or of a folder.
type judgement interface {
	Text() string
	Annotations(workspace string) string
}

func (k compatCmd) print(c console, report judgement, passed bool) (err error) {
	switch {
	case k.JSON:
		err = printJSON(c.out, report)
	case k.GitHub:
		_, err = io.WriteString(c.out, report.Annotations(os.Getenv("GITHUB_WORKSPACE")))
	default:
		_, err = io.WriteString(c.out, report.Text())
	}
	if err == nil && !passed {
		return errCheckFailed
	}
	return err
}

func (k compatCmd) addOlder(ctx context.Context, candidate *command.Change, open func() (*catalog.Catalog, error)) error {
	files := len(k.Old) > 0 || len(k.Against) > 0
	switch {
	case k.Subject != "" && (files || len(k.OldRef) > 0):
		return badInput(errors.New("--subject gives the older versions, so it cannot go with OLD, --old-ref or --against"))
	case k.Subject != "":
		versions, err := open()
		if err != nil {
			return err
		}
		if err = candidate.AddSubject(ctx, versions, k.Subject); errors.Is(err, command.ErrNoMode) {
			return badInput(err)
		}
		return err
	case len(k.Bundle) > 0, len(k.Upstream) > 0 && !files: // beside files, an upstream is just the environment's
		return badInput(errors.New("say which subject to compare with: --subject"))
	case len(k.Against) == 0:
		return badInput(candidate.AddFiles(k.Old, k.OldRef))
	}
	refs, err := k.commits()
	for _, ref := range refs {
		if err := candidate.AddCommit(ctx, ref, k.Old, k.OldRef); err != nil {
			return badInput(err)
		}
	}
	return err
}

// commits returns the refs of --against.
func (k compatCmd) commits() (refs []string, _ error) {
	for _, against := range k.Against {
		ref, ok := strings.CutPrefix(against, "git:")
		if !ok || ref == "" {
			return nil, badInput(fmt.Errorf("--against takes git:REF, such as git:main, not %q", against))
		}
		refs = append(refs, ref)
	}
	return refs, nil
}
