package main

import (
	"context"
	"fmt"

	"github.com/schemacar/schemacar/internal/release"
)

type diffCmd struct {
	Old string `arg:"" help:"The release that is served now: a file, oci://REF or https://URL."`
	New string `arg:"" help:"The release that replaces it."`
	jsonFlag
	trustFlags
}

func (diffCmd) Help() string {
	return "It exits with 1 if NEW drops or rebinds an id, loses a pin, or lets a candidate or retired version be written without making it active.\n\nExample:\n\n    schemacar bundle diff served.tar.gz next.tar.gz --trust release.pub"
}

func (d *diffCmd) Run(ctx context.Context, c console) error {
	older, err := d.inspect(ctx, d.Old, "")
	if err != nil {
		return err
	}
	newer, err := d.inspect(ctx, d.New, "")
	if err != nil {
		return err
	}
	if older.Name != newer.Name {
		warn(c, fmt.Sprintf("the name changes from %q to %q, so neither the order of sequences nor --min-sequence carries over", older.Name, newer.Name))
	} else if newer.Sequence < older.Sequence || newer.Sequence == older.Sequence && newer.Digest != older.Digest {
		warn(c, "NEW's sequence is not above OLD's, so a sidecar that has served OLD refuses it; to roll back, use `schemacar bundle reissue`")
	}
	diff := release.Compare(older, newer)
	return d.show(c, diff, diff.Safe)
}
