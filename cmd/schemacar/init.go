package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/release/scaffold"
	"github.com/schemacar/schemacar/internal/text/terminal"
	"github.com/schemacar/schemacar/schema"
)

type initCmd struct {
	Dir  string `arg:"" optional:"" default:"." help:"The folder that holds the schema files, or with --upstream the folder to write them to."`
	Name string `placeholder:"NAME" help:"The bundle's name. Default: the folder's."`
	selectionFlags
	sensitiveFlag
	registryFlags
	rateFlag
}

func (initCmd) Help() string {
	return `It overwrites nothing. With --upstream it also writes a file for each version, and a lock with the registry's ids.

Examples:

    schemacar init contracts
    schemacar init contracts --upstream https://registry.example.com --registry production --subject 'orders-*'`
}

func (i *initCmd) Run(ctx context.Context, c console) error {
	absolute, err := filepath.Abs(i.Dir)
	if err = cmp.Or(err, scaffold.CheckNew(i.Dir)); err != nil {
		return badInput(err)
	}
	if i.API != schema.Confluent {
		return badInput(errors.New("init names subjects as Confluent's clients do, with no group, and uses references, which Azure's registry lacks; " +
			"write schemacar.yaml by hand, with subjects spelled GROUP/NAME, and `schemacar bundle build --api azure` locks the registry's ids"))
	}
	i.Name = cmp.Or(i.Name, filepath.Base(absolute))
	from := i.fromFolder
	if len(i.Upstream)+len(i.Subject)+len(i.Exclude)+len(i.Topic)+len(i.UsedBy) > 0 || i.Pin {
		from = i.fromRegistry
	}
	result, err := from(ctx, c)
	for _, line := range result.LeftOut {
		warn(c, "left out "+terminal.Line(line))
	}
	if err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}
	_, err = io.WriteString(c.out, i.summary(result))
	return err
}

func (i *initCmd) fromFolder(ctx context.Context, _ console) (scaffold.Result, error) {
	result, err := scaffold.FromFolder(ctx, i.Dir, i.Name)
	if errors.Is(err, scaffold.ErrNoSchemas) {
		err = fmt.Errorf("%w in %s; to start from a registry, give --upstream", err, i.Dir)
	}
	return result, badInput(err)
}

func (i *initCmd) fromRegistry(ctx context.Context, c console) (none scaffold.Result, err error) {
	client, registry, err := i.connect(ctx)
	if err != nil {
		return none, err
	}
	i.Registry = registry
	selection, err := i.selection(ctx, c, registry)
	if err != nil {
		return none, err
	}
	options, finish := i.pullOptions(c)
	options.AllowSensitive = i.AllowSensitive
	content, err := pull.New(client, options).Pull(ctx, selection)
	if finish(); err != nil {
		return none, err
	}
	return scaffold.FromRegistry(ctx, i.Dir, i.Name, scaffold.Pulled{Registry: registry, Selection: selection, Content: content})
}

// summary says what was written, and what to run next.
func (i *initCmd) summary(result scaffold.Result) string {
	var page terminal.Page
	page.Line("Wrote %s: %s, %s.", filepath.Join(i.Dir, manifest.Name), english.Plural(result.Subjects, "subject", ""), english.Plural(result.Versions, "version", ""))
	if result.Locked {
		page.Line("Wrote %s: these versions count as released, so only new ones are checked.", filepath.Join(i.Dir, manifest.LockName))
	}
	if len(result.Broken) > 0 {
		page.Line("Without that, these subjects would fail the compatibility check:")
	}
	for _, subject := range result.Broken {
		page.Line("    %s", subject)
	}
	build := shellWords(i.buildArgs())
	page.Line("")
	page.Line("Check a pull request:")
	page.Line("    schemacar bundle build %s --check", build)
	page.Line("Make a bundle:")
	page.Line("    schemacar keygen --out release")
	page.Line("    schemacar bundle build %s --key release.key --out schemas.tar.gz", build)
	return page.String()
}

// buildArgs returns what a build needs of this call's arguments, but for credentials.
func (i *initCmd) buildArgs() []string {
	args := []string{i.Dir}
	if strings.HasPrefix(i.Dir, "-") {
		args[0] = "./" + i.Dir
	}
	if len(i.Upstream) == 0 {
		return args
	}
	args = append(args, "--upstream", withoutPasswords(strings.Join(i.Upstream, ",")), "--registry", i.Registry)
	if i.TargetSRCluster != "" {
		args = append(args, "--target-sr-cluster", i.TargetSRCluster)
	}
	if i.AllowSensitive {
		args = append(args, "--allow-sensitive")
	}
	return args
}

// shellWords spells arguments so that they can be pasted into a shell.
func shellWords(args []string) string {
	plain := regexp.MustCompile(`^[\w./:,@%+-]+$`)
	for i, arg := range args {
		if !plain.MatchString(arg) {
			args[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(args, " ")
}
