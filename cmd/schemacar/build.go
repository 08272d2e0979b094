package main

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/release/build"
)

type buildCmd struct {
	Dir      string `arg:"" optional:"" default:"." help:"The folder that holds schemacar.yaml."`
	Register bool   `help:"Register the versions that the registry lacks."`
	Gate     string `enum:"all,registry" default:"all" help:"Fail a new version on any finding (all), or only if the registry would refuse it (registry)."`
	sensitiveFlag
	releaseFlags
	registryFlags
	rateFlag
}

func (buildCmd) Help() string {
	return `With --upstream the ids are that registry's. Without it they are assigned here, and the bundle is for the registry local:NAME.

Example:

    schemacar bundle build contracts --upstream https://registry.example.com --registry production \
        --register --key release.key --out orders.tar.gz`
}

func (b *buildCmd) Run(ctx context.Context, c console) error {
	publish, err := b.publisher(c)
	if err != nil {
		return err
	}
	manifest, err := build.Load(b.Dir)
	if err != nil {
		return badInput(err)
	}
	options := build.Options{
		Registry: release.Local + strings.TrimPrefix(cmp.Or(b.Registry, manifest.Name), release.Local),
		Register: b.Register, Supersede: b.Supersede, RegistryGate: b.Gate == "registry",
	}
	if len(b.Upstream) > 0 || b.Register {
		if options.Client, options.Registry, err = b.connect(ctx); err != nil {
			return err
		}
	}
	observed := time.Now()
	var finish func()
	options.Pull, finish = b.pullOptions(c)
	options.Pull.AllowSensitive = b.AllowSensitive
	content, err := manifest.Build(ctx, options)
	finish()
	if _, unreadable := errors.AsType[build.InputError](err); unreadable {
		return badInput(err)
	} else if err != nil {
		return err
	}
	return publish(bundle.Header{Name: manifest.Name, Registry: options.Registry, Observed: observed}, content)
}
