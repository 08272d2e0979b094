package main

import (
	"context"
	"fmt"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/status"
)

type pullCmd struct {
	Subject []string `sep:"none" placeholder:"GLOB" help:"Pull the subjects that match; * and ? match any character. Repeatable. Default: all."`
	Topic   []string `placeholder:"NAME" help:"Also record this topic's associations. Subjects that end in -key or -value name theirs. Repeatable."`
	UsedBy  []string `placeholder:"ADMIN_URL" help:"Pull what the application beside this sidecar has used. Repeatable."`
	Pin     bool     `help:"Make each subject's latest version its active one, so that latest never waits for the registry."`
	Name    string   `default:"default" help:"The bundle's name. A sidecar serves one bundle of each name."`
	releaseFlags
	registryFlags
	rateFlag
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
	content, err := pull.New(client, options).Pull(ctx, selection)
	if finish(); err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}
	return publish(bundle.Header{Name: p.Name, Registry: registry, Observed: observed}, content)
}
