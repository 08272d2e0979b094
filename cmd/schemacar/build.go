package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/release/build"
)

type buildCmd struct {
	Dir      string    `arg:"" optional:"" default:"." help:"The folder that holds schemacar.yaml."`
	Check    checkFlag `help:"Only run the checks, and print what a build would change. It writes nothing, and needs no --key or --out."`
	JSON     bool      `xor:"output" help:"With --check: print JSON."`
	GitHub   bool      `xor:"output" name:"github" help:"With --check: print GitHub Actions annotations."`
	Register bool      `help:"Register the versions that the registry lacks."`
	Gate     string    `enum:"all,registry" default:"all" help:"Fail a new version on any finding (all), or only if the registry would refuse it (registry)."`
	sensitiveFlag
	releaseFlags
	registryFlags
	rateFlag
}

// A checkFlag makes the flags of a release optional, so that it can be added to a release's own command.
type checkFlag bool

func (checkFlag) BeforeApply(parsed *kong.Context, path *kong.Path) error { //nolint:unparam // kong's hooks return one
	if on, _ := parsed.FlagValue(path.Flag).(checkFlag); on {
		for _, flag := range parsed.Flags() {
			flag.Required = false
		}
	}
	return nil
}

func (buildCmd) Help() string {
	return `With --upstream the ids are that registry's. Without it they are assigned here, and the bundle is for the registry local:NAME.

Examples:

    schemacar bundle build contracts --check
    schemacar bundle build contracts --upstream https://registry.example.com --registry production \
        --register --key release.key --out orders.tar.gz`
}

func (b *buildCmd) Run(ctx context.Context, c console) error {
	run := b.release
	if b.Check {
		run = b.check
	}
	err := run(ctx, c)
	if _, unreadable := errors.AsType[build.InputError](err); unreadable {
		return badInput(err)
	}
	return err
}

func (b *buildCmd) release(ctx context.Context, c console) error {
	if b.JSON || b.GitHub {
		return badInput(errors.New("--json and --github go with --check"))
	}
	publish, err := b.publisher(c)
	if err != nil {
		return err
	}
	m, err := manifest.LoadRoot(b.Dir)
	if err != nil {
		return badInput(err)
	}
	options, finish, err := b.options(ctx, c, m)
	if err != nil {
		return err
	}
	header := bundle.Header{Name: m.Name, Registry: options.Registry, Observed: time.Now()}
	content, err := build.Build(ctx, m, options)
	if finish(); err != nil {
		return err
	}
	return publish(header, content)
}

func (b *buildCmd) check(ctx context.Context, c console) error {
	report, err := b.report(ctx, c)
	if err != nil {
		return err
	}
	if b.GitHub {
		_, err = io.WriteString(c.out, report.Annotations(os.Getenv("GITHUB_WORKSPACE")))
	} else {
		err = jsonFlag{b.JSON}.show(c, report, true)
	}
	switch {
	case err != nil || report.Passed:
		return err
	case report.Unreadable():
		return badInput(errCheckFailed)
	}
	return errCheckFailed
}

func (b *buildCmd) report(ctx context.Context, c console) (build.Report, error) {
	m, err := manifest.LoadRoot(b.Dir)
	if err != nil {
		return build.Unloadable(err), nil
	}
	options, finish, err := b.options(ctx, c, m)
	if err != nil {
		return build.Report{}, err
	}
	defer finish()
	return build.Check(ctx, m, options)
}

func (b *buildCmd) options(ctx context.Context, c console, m *manifest.Manifest) (o build.Options, finish func(), err error) {
	versions := 0
	for _, s := range m.Subjects {
		versions += len(s.Versions)
	}
	if versions > 20_000 { // a smaller build would pay in time, and gain little
		collectAt(25)
	}
	o = build.Options{
		Registry: release.Local + strings.TrimPrefix(cmp.Or(b.Registry, m.Name), release.Local),
		API:      b.API, Register: b.Register, Supersede: b.Supersede, RegistryGate: b.Gate == "registry",
	}
	if len(b.Upstream) > 0 || b.Register {
		o.Client, o.Registry, err = b.connect(ctx)
	}
	o.Pull, finish = b.pullOptions(c)
	o.Pull.AllowSensitive = b.AllowSensitive
	return o, finish, err
}
