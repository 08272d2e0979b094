package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	Since               *time.Duration `group:"Usage" placeholder:"DURATION" help:"How far to look back, such as 36h or 30d. If Prometheus has less, or a gap, no version is called unused. Default: 7d; without --retire, less is only a warning."`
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
	Subject []string      `sep:"none" xor:"subject" placeholder:"GLOB" help:"Only the subjects that match. Repeatable."`
	Retire  []catalog.Ref `sep:"none" xor:"subject" placeholder:"SUBJECT:VERSION" help:"Exit 1 unless this version is known to be unused. Repeatable."`
	jsonFlag
	usageFlags
	catalogFlags
}

func (usageCmd) Help() string {
	return `With --bundle or --upstream it also lists the versions that nobody was seen to use.

Examples:

    schemacar usage --prometheus http://prometheus:9090 --subject 'orders-*'
    schemacar usage --sidecar billing=http://127.0.0.1:9081
    schemacar usage --prometheus http://prometheus:9090 --since 14d --retire orders-value:1 --bundle orders.tar.gz --trust release.pub`
}

func (u usageCmd) Run(ctx context.Context, c console) error {
	globs := u.Subject
	for _, ref := range u.Retire {
		globs = append(globs, ref.Subject)
	}
	if len(u.Retire) > 0 && u.Prometheus != "" && len(u.Sidecar) == 0 {
		u.Since = cmp.Or(u.Since, new(usage.DefaultWindow)) // a verdict takes the whole window
	}
	observer, err := u.observer()
	if err != nil {
		return err
	}
	if observer == nil {
		return badInput(errors.New("say where the metrics are: --prometheus URL, or --sidecar ADMIN_URL for one pod"))
	}
	var versions *catalog.Catalog
	if len(u.Bundle)+len(u.Upstream) > 0 {
		if versions, err = u.catalog(ctx); err != nil {
			return err
		}
	}
	found, err := usage.Gather(ctx, versions, observer, globs)
	switch {
	case err != nil:
		return err
	case len(u.Retire) > 0:
		return u.retire(c, &found)
	}
	return u.show(c, &found, true)
}

func (u usageCmd) retire(c console, found *usage.Report) error {
	report, allowed := usage.Retirements{Report: found}, true
	for _, ref := range u.Retire {
		verdict, err := found.Retire(ref)
		if err != nil {
			return badInput(err)
		}
		report.Verdicts = append(report.Verdicts, verdict)
		allowed = allowed && verdict.Allowed
	}
	return u.show(c, report, allowed)
}
