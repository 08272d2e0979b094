package main

import (
	"context"

	"github.com/schemacar/schemacar/internal/release"
)

type inspectCmd struct {
	File string `arg:"" help:"The bundle: a file, oci://REF or https://URL."`
	jsonFlag
	trustFlags
}

func (inspectCmd) Help() string {
	return "Example:\n\n    schemacar bundle inspect orders.tar.gz --trust release.pub"
}

func (i *inspectCmd) Run(ctx context.Context, c console) error {
	b, err := i.inspect(ctx, i.File, "")
	if err != nil {
		return err
	}
	summary, err := release.Summarize(b)
	if err != nil {
		return err
	}
	return i.show(c, summary, true)
}
