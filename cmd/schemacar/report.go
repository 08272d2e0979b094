package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/command/report"
	"github.com/schemacar/schemacar/internal/command/usage"
)

type reportCmd struct {
	Subject  []string `sep:"none" placeholder:"GLOB" help:"Only the subjects that match. Repeatable."`
	Out      string   `placeholder:"FILE" help:"The file to write. Default: standard output."`
	Markdown bool     `xor:"format" help:"Write Markdown that fits in a pull request's comment. An --out that ends in .md does so too."`
	JSON     bool     `xor:"format" help:"Write JSON. An --out that ends in .json does so too."`
	Versions int      `default:"6" placeholder:"N" help:"Compare the newest N versions of each subject, besides those in use, declared or active. Default: ${default}."`
	usageFlags
	catalogFlags
}

func (reportCmd) Help() string {
	return `The report leads with what is broken now: readers that cannot read what is written. The page is one HTML file that loads nothing. Without --prometheus or --sidecar it shows only the users that the bundles declare.

Examples:

    schemacar report --bundle orders.tar.gz --trust release.pub --prometheus http://prometheus:9090 --out report.html
    schemacar report --upstream http://registry:8081 --subject orders-value --markdown`
}

func (r reportCmd) Run(ctx context.Context, c console) error {
	if r.Versions < 2 || r.Versions > report.MaxVersions {
		return badInput(fmt.Errorf("--versions must be from 2 to %d", report.MaxVersions))
	}
	if err := reportFile.check(r.Out); err != nil {
		return err
	}
	observer, err := r.observer()
	if err != nil {
		return err
	}
	collectAt(35)
	versions, err := r.catalog(ctx)
	if err != nil {
		return err
	}
	found, err := usage.Gather(ctx, versions, observer, r.Subject)
	if err != nil {
		return err
	}
	if len(found.Subjects) == 0 && len(r.Subject) > 0 {
		return badInput(errors.New("no subject matches --subject"))
	}
	made, err := report.New(ctx, r.origin(versions), versions, &found, r.Versions)
	if err != nil {
		return err
	}
	if r.Out == "" {
		return r.write(ctx, c.out, made)
	}
	file, err := os.OpenFile(r.Out, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	return cmp.Or(r.write(ctx, file, made), file.Close())
}

// origin names the bundles or the registry. It leaves out a URL, which may hold credentials.
func (r reportCmd) origin(versions *catalog.Catalog) string {
	if versions.Set() == nil {
		return strings.TrimSpace("the registry " + r.Registry)
	}
	var names []string
	for _, b := range versions.Set().Bundles() {
		names = append(names, fmt.Sprintf("bundle %s (sequence %d)", b.Name, b.Sequence))
	}
	return usage.List(names)
}

func (r reportCmd) write(ctx context.Context, out io.Writer, made *report.Report) (err error) {
	w := bufio.NewWriter(out)
	switch extension := strings.ToLower(filepath.Ext(r.Out)); {
	case r.Markdown || !r.JSON && (extension == ".md" || extension == ".markdown"):
		_, err = w.WriteString(made.Markdown(ctx))
	case r.JSON || extension == ".json":
		err = made.WriteJSON(ctx, w)
	default:
		err = made.WriteHTML(ctx, w)
	}
	return cmp.Or(err, w.Flush())
}
