package main

import (
	"context"
	"fmt"

	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/status"
)

// selectionFlags say which part of a registry goes into a bundle.
type selectionFlags struct {
	Subject []string `sep:"none" placeholder:"GLOB" help:"Pull the subjects that match; * and ? match any character. Repeatable. Default: all."`
	Exclude []string `sep:"none" placeholder:"GLOB" help:"Leave out the subjects that match, unless a pulled schema refers to them. Repeatable."`
	Topic   []string `placeholder:"NAME" help:"Also record this topic's associations. Subjects that end in -key or -value name theirs. Repeatable."`
	UsedBy  []string `placeholder:"ADMIN_URL" help:"Pull what the application beside this sidecar has used: its admin listener, as a URL or unix:PATH. Repeatable."`
	Pin     bool     `help:"Make each subject's latest version its active one, so that latest never waits for the registry."`
}

// sensitiveFlag is for the commands that read a registry into a bundle.
type sensitiveFlag struct {
	AllowSensitive bool `help:"Bundle metadata that the registry marks as sensitive. Whoever can read the bundle sees it."`
}

func (f selectionFlags) selection(ctx context.Context, c console, registry string) (pull.Selection, error) {
	selection := pull.Selection{Subjects: f.Subject, Exclude: f.Exclude, Topics: f.Topic, Pin: f.Pin}
	for _, admin := range f.UsedBy {
		sidecar, err := status.Fetch(ctx, admin)
		switch {
		case err != nil:
			return selection, fmt.Errorf("--used-by: %w", err)
		case sidecar.Registry != registry:
			return selection, fmt.Errorf("--used-by: that sidecar serves registry %q, not %q, and IDs differ between registries; check --registry", sidecar.Registry, registry)
		case sidecar.Used.Truncated:
			warn(c, "that sidecar was asked for more than it remembers, so the bundle may lack some of it")
		}
		for _, gap := range sidecar.Readiness.Gaps {
			if gap.Count > 0 && !gap.Pullable {
				warn(c, "this pull does not close a gap of that sidecar: "+gap.Summary())
			}
		}
		selection.Used, selection.Spellings = append(selection.Used, sidecar.Used), append(selection.Spellings, sidecar.Spellings...)
	}
	return selection, nil
}
