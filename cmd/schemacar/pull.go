package main

import (
	"context"
	"fmt"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/status"
)

type pullCmd struct {
	Subject []string `sep:"none" placeholder:"GLOB" help:"Pull the subjects that match; * and ? match any character. Repeatable. Default: all."`
	Topic   []string `placeholder:"NAME" help:"Also record this topic's associations. Subjects that end in -key or -value name theirs. Repeatable."`
	UsedBy  []string `placeholder:"ADMIN_URL" help:"Pull what the application beside this sidecar has used. Repeatable."`
	Pin     bool     `help:"Make each subject's latest version its active one, so that latest never waits for the registry."`
	Name    string   `default:"default" help:"The bundle's name. A sidecar serves one bundle of each name."`
	Keep    string   `placeholder:"BUNDLE" help:"Keep the pins and states of this release, such as a rollback: a file or oci://REF. Needs --trust."`
	sensitiveFlag
	trustFlags
	releaseFlags
	registryFlags
	rateFlag
}

// sensitiveFlag is for the commands that read a registry into a bundle.
type sensitiveFlag struct {
	AllowSensitive bool `help:"Bundle metadata that the registry marks as sensitive. Whoever can read the bundle sees it."`
}

func (pullCmd) Help() string {
	return `Example:

    schemacar bundle pull --upstream https://registry.example.com --registry production \
        --subject 'orders-*' --pin --key release.key --out orders.tar.gz`
}

func (p *pullCmd) Run(ctx context.Context, c console) error {
	publish, err := p.publisher(c)
	if err != nil {
		return err
	}
	client, registry, err := p.connect(ctx)
	if err != nil {
		return err
	}
	selection := pull.Selection{Subjects: p.Subject, Topics: p.Topic, Pin: p.Pin}
	for _, admin := range p.UsedBy {
		sidecar, err := status.Fetch(ctx, admin)
		switch {
		case err != nil:
			return fmt.Errorf("--used-by: %w", err)
		case sidecar.Registry != registry:
			return fmt.Errorf("--used-by: that sidecar serves registry %q, not %q, and IDs differ between registries; check --registry", sidecar.Registry, registry)
		case sidecar.Used.Truncated:
			warn(c, "that sidecar was asked for more than it remembers, so the bundle may lack some of it")
		}
		selection.Used = append(selection.Used, sidecar.Used)
	}
	observed := time.Now()
	options, finish := p.pullOptions(c)
	options.AllowSensitive = p.AllowSensitive
	content, err := pull.New(client, options).Pull(ctx, selection)
	if finish(); err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}
	if p.Keep != "" {
		// It is read last, so that a rollback during the pull is kept too.
		before, err := p.open(p.Keep, registry)
		if err != nil {
			return err
		}
		if content, err = release.Keep(before.Content, content).Apply(content); err != nil {
			return fmt.Errorf("nothing was written, since the pins and states of %s cannot be kept: %w", before.Name, err)
		}
	}
	return publish(bundle.Header{Name: p.Name, Registry: registry, Observed: observed}, content)
}
