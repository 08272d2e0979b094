package main

import (
	"context"
	"errors"

	"github.com/schemacar/schemacar/internal/status"
)

type statusCmd struct {
	Admin string `arg:"" optional:"" name:"admin-url" env:"SCHEMACAR_ADMIN_LISTEN" default:"127.0.0.1:9081" help:"The sidecar's admin listener: a URL, HOST:PORT or unix:PATH."`
	Check bool   `help:"Exit with 1 unless a new pod would start with the registry down."`
	jsonFlag
}

func (statusCmd) Help() string {
	return `Example:

    kubectl exec deploy/billing -c schemacar -- schemacar status --check`
}

func (s *statusCmd) Run(ctx context.Context, c console) error {
	sidecar, err := status.Fetch(ctx, s.Admin)
	if errors.Is(err, status.ErrAddress) {
		return badInput(err)
	} else if err != nil {
		return err
	}
	return s.show(c, sidecar, !s.Check || sidecar.Readiness.Verdict == status.Ready)
}
