package main

import (
	"context"
	"errors"

	"github.com/schemacar/schemacar/internal/catalog"
	command "github.com/schemacar/schemacar/internal/command/compat"
)

// judgeInUse is the --in-use part of compat.
func (k compatCmd) judgeInUse(ctx context.Context, candidate *command.Change, open func() (*catalog.Catalog, error), report *command.Report) error {
	observer, err := k.observer()
	switch {
	case !k.InUse && len(k.Sidecar) > 0:
		return badInput(errors.New("--sidecar is read only with --in-use"))
	case !k.InUse:
		if k.Prometheus != "" && k.Subject != "" { // no error, since it may be the environment's
			report.Notes = append(report.Notes, "Prometheus is read only with --in-use")
		}
		return nil
	case err != nil:
		return err
	case k.Subject == "":
		return badInput(errors.New("--in-use needs --subject, with --bundle or --upstream"))
	}
	versions, err := open()
	if err != nil {
		return err
	}
	return candidate.JudgeInUse(ctx, report, versions, observer, k.Subject)
}
