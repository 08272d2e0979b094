package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/release/publish"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/text/terminal"
)

type publishCmd struct {
	Key         string        `required:"" placeholder:"KEY" help:"The private key to sign with. What it has signed is trusted without --trust."`
	To          []string      `required:"" sep:"none" placeholder:"TARGET" help:"Where the mirror is: a file, oci://REF or configmap:NAMESPACE/NAME. Repeat it for copies."`
	Every       time.Duration `placeholder:"DURATION" help:"Keep running, with a round this often, such as 30s. Default: one round."`
	Sweep       time.Duration `default:"1h" help:"How often every subject is read again, for changed configs, associations and keys."`
	Name        string        `default:"mirror" help:"The bundle's name. A sidecar serves one bundle of each name."`
	AdminListen string        `env:"SCHEMACAR_ADMIN_LISTEN" default:"127.0.0.1:9081" help:"With --every, where /metrics, /healthz and /readyz are."`
	Supersede   bool          `help:"Give up the ids that were published, as after a registry was rebuilt. For one round only."`
	selectionFlags
	sensitiveFlag
	trustFlags
	registryFlags
	rateFlag
}

func (publishCmd) Help() string {
	return `It starts from what the target holds, asks the registry only for what has changed, and never drops an id.

Example:

    schemacar bundle publish --upstream https://registry.example.com --registry production \
        --key mirror.key --to oci://oci.example.com/schemas/mirror:production --every 30s`
}

func (p *publishCmd) Run(ctx context.Context, c console) error {
	config, err := p.config(c)
	if err != nil {
		return badInput(err)
	}
	client, registry, err := p.connect(ctx)
	if err != nil {
		return err
	}
	if config.Selection, err = p.selection(ctx, c, registry); err != nil {
		return err
	}
	if err := apis[p.API].admit(config.Selection); err != nil {
		return badInput(err)
	}
	warned := map[string]bool{}
	options := pull.Options{Rate: p.Rate, AllowSensitive: p.AllowSensitive, Warn: func(message string) {
		if !warned[message] {
			warned[message] = true
			config.Log.Warn(message)
		}
	}}
	config.Registry = registry
	mirror, err := apis[p.API].publisher(client, options, config)
	if err != nil {
		return badInput(err)
	}
	if p.Every > 0 {
		admin, err := net.Listen("tcp", p.AdminListen)
		if err != nil {
			return fmt.Errorf("--admin-listen: %w", err)
		}
		return mirror.Run(ctx, p.Every, admin)
	}
	return p.once(ctx, c, mirror)
}

func (p *publishCmd) once(ctx context.Context, c console, mirror *publish.Publisher) (err error) {
	last, published := bundle.Header{}, true
	if p.Supersede {
		last, err = mirror.Supersede(ctx)
	} else {
		last, published, err = mirror.Once(ctx)
	}
	if err != nil {
		return err
	}
	verb := map[bool]string{true: "Published to", false: "Nothing has changed in"}[published]
	_, err = fmt.Fprintln(c.out, terminal.Line(fmt.Sprintf("%s %s: bundle %q, sequence %d.", verb, mirror.Targets[0], last.Name, last.Sequence)))
	return err
}

func (p *publishCmd) config(c console) (config publish.Config, err error) {
	switch {
	case p.Every < 0 || p.Sweep < 0:
		return config, errors.New("--every and --sweep cannot be negative")
	case p.Supersede && p.Every > 0:
		return config, errors.New("--supersede would give up ids at every restart, so run it once, without --every")
	}
	level := map[bool]slog.Level{true: slog.LevelInfo, false: slog.LevelWarn}[p.Every > 0]
	config = publish.Config{Name: p.Name, Sweep: p.Sweep, MaxSize: int64(p.MaxBundle), Log: slog.New(slog.NewJSONHandler(c.err, &slog.HandlerOptions{Level: level}))}
	if config.Key, err = bundle.ReadSigner(p.Key); err != nil {
		return config, err
	}
	trust, err := bundle.ReadTrust(p.Trust...)
	if err != nil {
		return config, err
	}
	config.Trust = trust.With(config.Key)
	for _, name := range p.To {
		target, err := bundle.OpenTarget(name, p.BundleCAFile, config.MaxSize)
		if err != nil {
			return config, fmt.Errorf("--to: %w", err)
		}
		config.Targets = append(config.Targets, target)
	}
	return config, nil
}
