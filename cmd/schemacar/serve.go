package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy"
)

type serveCmd struct {
	Listen      string `group:"Listeners" env:"SCHEMACAR_LISTEN" default:"127.0.0.1:8081" help:"Where the application connects: HOST:PORT or unix:PATH. 127.0.0.1 includes ::1."`
	AdminListen string `group:"Listeners" env:"SCHEMACAR_ADMIN_LISTEN" default:"127.0.0.1:9081" help:"Where /metrics, /healthz, /readyz and /status are. It may be any address."`
	AllowRemote bool   `group:"Listeners" env:"SCHEMACAR_ALLOW_REMOTE" help:"Allow a --listen address that is not loopback, and any Host header."`

	ListenCert       string `group:"Listeners" env:"SCHEMACAR_LISTEN_CERT" placeholder:"FILE" help:"Serve HTTPS at --listen, with this PEM certificate and its chain. The file may be replaced at any time."`
	ListenKey        string `group:"Listeners" env:"SCHEMACAR_LISTEN_KEY" placeholder:"FILE" help:"Its PEM key, unless the certificate's file holds that too."`
	ListenSelfSigned string `group:"Listeners" env:"SCHEMACAR_LISTEN_SELF_SIGNED" placeholder:"FILE" help:"Serve HTTPS with a certificate for localhost that the sidecar makes, and write it to FILE for the application to trust. Its key stays in --cache-dir."`

	upstreamFlags
	Timeout     time.Duration `group:"Registry" env:"SCHEMACAR_TIMEOUT" default:"4s" help:"The time for one call to the registry, retries included."`
	ConfirmWait time.Duration `group:"Registry" env:"SCHEMACAR_CONFIRM_WAIT" default:"1s" help:"How long a held answer waits for the registry to confirm it. 0 answers first and confirms afterwards."`
	Revalidate  time.Duration `group:"Registry" env:"SCHEMACAR_REVALIDATE" default:"1h" help:"Compare all that is in use with the registry within this time, so that a pod which asks nothing still raises the alarm."`
	ReadOnly    bool          `group:"Registry" env:"SCHEMACAR_READ_ONLY" help:"Refuse every write. Registering a schema that the subject holds is a read."`

	LendCredentials bool `group:"Credentials" env:"SCHEMACAR_LEND_CREDENTIALS" help:"Send our credentials with every write, such as a DELETE or a change of config. Otherwise they go only with reads, lookups, registrations and compatibility checks."`

	Bundle         []string `group:"Bundles" env:"SCHEMACAR_BUNDLE" placeholder:"SOURCE" help:"A bundle: a file, a folder of them, oci://REF or https://URL. Repeatable."`
	OptionalBundle []string `group:"Bundles" env:"SCHEMACAR_OPTIONAL_BUNDLE" placeholder:"SOURCE" help:"A bundle that the sidecar can start without, such as a mirror. It may hold no pin or state. Repeatable."`
	trustFlags     `group:"Bundles"`
	MinSequence    map[string]int64 `group:"Bundles" env:"SCHEMACAR_MIN_SEQUENCE" mapsep:"," placeholder:"NAME=N" help:"Refuse a bundle of this name with a lower sequence, in a new pod too. Repeatable."`
	Poll           time.Duration    `group:"Bundles" env:"SCHEMACAR_POLL" default:"30s" help:"How often an OCI tag or a URL is checked, on average."`

	CacheDir    string        `group:"Cache" env:"SCHEMACAR_CACHE_DIR" placeholder:"DIR" help:"Keeps cached schemas, usage and the last good bundles across restarts."`
	CacheMemory byteSize      `group:"Cache" env:"SCHEMACAR_CACHE_MEMORY" default:"16MiB" help:"The most that cached answers take in memory."`
	CacheDisk   byteSize      `group:"Cache" env:"SCHEMACAR_CACHE_DISK" default:"256MiB" help:"The most that cached answers take in --cache-dir."`
	TTL         time.Duration `group:"Cache" env:"SCHEMACAR_TTL" default:"30s" help:"How long an answer goes out at once after the registry has confirmed it."`
	MaxStale    time.Duration `group:"Cache" env:"SCHEMACAR_MAX_STALE" default:"168h" help:"The oldest latest or list that is served in an outage."`
	NegativeTTL time.Duration `group:"Cache" env:"SCHEMACAR_NEGATIVE_TTL" default:"2s" help:"How long the registry's 404 is remembered."`

	MaxBody    byteSize `group:"Listeners" env:"SCHEMACAR_MAX_BODY" default:"8MiB" help:"The longest request body."`
	MaxHeaders byteSize `group:"Listeners" env:"SCHEMACAR_MAX_HEADERS" default:"64KiB" help:"The most bytes in a request's line and headers."`

	LogLevel slog.Level `env:"SCHEMACAR_LOG_LEVEL" default:"info" help:"debug, info, warn or error. The log is JSON, on standard error."`
}

func (serveCmd) Help() string {
	return `Example:

    schemacar serve --upstream https://registry.example.com --registry production \
        --bundle orders.tar.gz --trust release.pub --cache-dir /var/cache/schemacar`
}

// gcPercent is low because memory is paid for in every pod, and hits make no
// garbage: at Go's default, that of the rest could double a sidecar's size.
const gcPercent = 20

func (s *serveCmd) Run(ctx context.Context, c console) error {
	collectLaterAt(gcPercent)
	// The flag also pays for the garbage that the collector allows beside the cache.
	cacheMemory := int64(s.CacheMemory) - int64(s.CacheMemory)/(100+gcPercent)*gcPercent
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	config := proxy.Config{
		Listen: s.Listen, AdminListen: s.AdminListen, AllowRemote: s.AllowRemote,
		TLS:      proxy.TLS{Cert: s.ListenCert, Key: s.ListenKey, SelfSigned: s.ListenSelfSigned},
		Upstream: s.config(), Registry: s.Registry, ReadOnly: s.ReadOnly,
		Bundles: s.Bundle, OptionalBundles: s.OptionalBundle, Trust: s.Trust, MinSequence: s.MinSequence, Poll: s.Poll, BundleCAFile: s.BundleCAFile, Reload: reload,
		CacheDir: s.CacheDir, CacheMemory: cacheMemory, CacheDisk: int64(s.CacheDisk),
		TTL: s.TTL, MaxStale: s.MaxStale, NegativeTTL: s.NegativeTTL, ConfirmWait: s.ConfirmWait, Revalidate: s.Revalidate,
		MaxBody: int(s.MaxBody), MaxHeaders: int(s.MaxHeaders), MaxBundle: int64(s.MaxBundle),
		Log: slog.New(slog.NewJSONHandler(c.err, &slog.HandlerOptions{Level: s.LogLevel})),
	}
	config.Upstream.Timeout, config.Upstream.Attempts, config.Upstream.LendToWrites = s.Timeout, 4, s.LendCredentials
	err := proxy.Run(ctx, config)
	if errors.Is(err, proxy.ErrConfig) || errors.Is(err, bundle.ErrSource) {
		return badInput(err)
	}
	return err
}
