package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/command/usage"
	"github.com/schemacar/schemacar/internal/text/textfile"
)

// usageFlags say where a command learns who uses which version.
type usageFlags struct {
	Prometheus          string         `group:"Usage" env:"SCHEMACAR_PROMETHEUS" placeholder:"URL" help:"A Prometheus that scrapes the sidecars. The URL may hold USER:PASSWORD@."`
	PrometheusTokenFile string         `group:"Usage" env:"SCHEMACAR_PROMETHEUS_TOKEN_FILE" placeholder:"FILE" help:"A file that holds a bearer token for Prometheus."`
	PrometheusHeader    []string       `group:"Usage" env:"SCHEMACAR_PROMETHEUS_HEADER" sep:"none" placeholder:"'NAME: VALUE'" help:"A header for Prometheus, such as Mimir's 'X-Scope-OrgID: TENANT'. Repeat it, or put one on each line. For a secret, use the variable."`
	Sidecar             []string       `group:"Usage" sep:"none" placeholder:"[WORKLOAD=]ADMIN_URL" help:"Ask one pod's admin listener, in place of --prometheus. Repeatable."`
	Since               *time.Duration `group:"Usage" placeholder:"DURATION" help:"How far to look back, such as 36h or 30d. If Prometheus has less, or a gap, no version is called unused. Default: 7d; without --retire or --unused, less is only a warning."`
	WorkloadLabel       []string       `group:"Usage" env:"SCHEMACAR_WORKLOAD_LABEL" default:"workload,app_kubernetes_io_name,app,job" help:"The labels that name a pod's workload. The first that it has counts."`
	Label               []string       `group:"Usage" sep:"none" placeholder:"NAME=VALUE" help:"Read only targets with this label, such as namespace=prod. Repeatable: of one name, any value will do."`
	MetricsTimeout      time.Duration  `group:"Usage" default:"2m" help:"The time for reading the metrics."`
}

// observer returns the source of metrics, or nil if the flags name none.
func (f usageFlags) observer() (usage.Observer, error) {
	var source usage.Observer
	var err error
	switch {
	case f.MetricsTimeout <= 0:
		err = errors.New("--metrics-timeout must be above zero")
	case f.Since != nil && *f.Since < time.Second:
		err = errors.New("--since must be a second or more")
	case (len(f.Sidecar) > 0 || f.Prometheus == "") && (f.Since != nil || len(f.Label) > 0):
		err = errors.New("--since and --label need --prometheus, and no --sidecar: a sidecar knows only its own pod")
	case len(f.Sidecar) > 0:
		source, err = usage.NewSidecars(f.Sidecar)
	case f.Prometheus != "":
		source, err = f.prometheus()
	default:
		return nil, nil
	}
	// The time spent on the registry is left out of --metrics-timeout.
	return func(ctx context.Context, globs []string) (usage.Observation, error) {
		ctx, cancel := context.WithTimeout(ctx, f.MetricsTimeout)
		defer cancel()
		return source(ctx, globs)
	}, badInput(err)
}

func (f usageFlags) prometheus() (usage.Observer, error) {
	config := usage.PrometheusConfig{URL: f.Prometheus, Headers: f.PrometheusHeader, WorkloadLabels: f.WorkloadLabel, Labels: f.Label}
	if f.Since != nil {
		config.Since = *f.Since
	}
	if f.PrometheusTokenFile != "" {
		text, err := textfile.Read(f.PrometheusTokenFile)
		if err != nil {
			return nil, err
		}
		words := strings.Fields(text)
		if len(words) != 1 {
			return nil, fmt.Errorf("%s must hold the token and nothing else", f.PrometheusTokenFile)
		}
		config.Token = words[0]
	}
	return usage.NewPrometheus(config)
}

type usageCmd struct {
	Subject []string          `sep:"none" xor:"subject" placeholder:"GLOB" help:"Only the subjects that match. Repeatable."`
	Owner   []string          `sep:"none" placeholder:"NAME" help:"Only the subjects that a --bundle gives this owner. Repeatable."`
	All     bool              `xor:"question" help:"Print every subject's table, however many there are."`
	Unused  bool              `xor:"question" help:"List the versions that can all be retired, for bundle reissue --retire-from."`
	Retire  []catalog.Pattern `sep:"none" xor:"subject,question" placeholder:"SUBJECT:VERSION" help:"Exit 1 unless these versions can all be retired. SUBJECT may be a glob, and VERSION may be *. Repeatable."`
	jsonFlag
	usageFlags
	catalogFlags
}

func (usageCmd) Help() string {
	return `With --bundle or --upstream it also lists the versions that nobody was seen to use.

Examples:

    schemacar usage --prometheus http://prometheus:9090 --subject 'orders-*'
    schemacar usage --sidecar billing=http://127.0.0.1:9081
    schemacar usage --prometheus http://prometheus:9090 --since 14d --retire 'orders-*:1' --bundle orders.tar.gz --trust release.pub
    schemacar usage --prometheus http://prometheus:9090 --unused --owner checkout --bundle orders.tar.gz --trust release.pub > unused.txt`
}

func (u usageCmd) Run(ctx context.Context, c console) error {
	found, err := u.gather(ctx)
	if err != nil {
		return err
	}
	if unmatched := found.Unmatched(u.Subject); u.Unused && len(unmatched) > 0 {
		return badInput(fmt.Errorf("no subject matches %q", unmatched[0]))
	}
	if len(u.Owner) > 0 {
		if err := found.KeepOwners(u.Owner); err != nil {
			return badInput(err)
		}
	}
	switch {
	case u.Unused:
		return u.listUnused(c, &found)
	case len(u.Retire) > 0:
		verdicts, err := found.Retire(u.Retire)
		if err != nil {
			return badInput(err)
		}
		return u.show(c, verdicts, len(verdicts.Allowed()) == len(verdicts.Verdicts))
	case u.All:
		return u.show(c, &found, true)
	}
	return u.show(c, usage.Overview{Report: &found}, true)
}

func (u usageCmd) gather(ctx context.Context) (none usage.Report, err error) {
	if (u.Unused || len(u.Retire) > 0) && u.Prometheus != "" && len(u.Sidecar) == 0 {
		u.Since = cmp.Or(u.Since, new(usage.DefaultWindow)) // a verdict takes the whole window
	}
	observer, err := u.observer()
	switch {
	case err != nil:
		return none, err
	case observer == nil:
		return none, badInput(errors.New("say where the metrics are: --prometheus URL, or --sidecar ADMIN_URL for one pod"))
	case len(u.Owner) > 0 && len(u.Bundle) == 0:
		return none, badInput(errors.New("--owner needs --bundle, since only a bundle names owners"))
	case u.Unused && len(u.Bundle)+len(u.Upstream) == 0:
		return none, badInput(errors.New("--unused needs --bundle or --upstream, since metrics show only the versions in use"))
	}
	var versions *catalog.Catalog
	if len(u.Bundle)+len(u.Upstream) > 0 {
		if versions, err = u.catalog(ctx); err != nil {
			return none, err
		}
	}
	globs := u.Subject
	for _, pattern := range u.Retire {
		globs = append(globs, pattern.Subject)
	}
	return usage.Gather(ctx, versions, observer, globs)
}

// listUnused keeps standard output for the list alone, so that it can be piped.
func (u usageCmd) listUnused(c console, found *usage.Report) error {
	if len(u.Bundle) == 0 {
		found.Warnings = append(found.Warnings, "A registry does not show what is active, a candidate, retired or declared; --bundle does.")
	}
	unused := found.Unused()
	if u.JSON {
		return u.show(c, unused, !found.InDoubt())
	}
	if _, err := io.WriteString(c.out, catalog.FormatList(unused.Allowed())); err != nil {
		return err
	}
	fmt.Fprint(c.err, unused.Remarks())
	if found.InDoubt() {
		return errCheckFailed
	}
	return nil
}
