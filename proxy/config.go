package proxy

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/loopback"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// ErrConfig marks an error of Run that lies in its Config.
var ErrConfig = errors.New("wrong configuration")

// Config is a sidecar's settings. Each is the flag of `schemacar serve` with the
// like name, and has no default here.
type Config struct {
	Listen, AdminListen string
	AllowRemote         bool
	TLS                 TLS

	Upstream upstream.Config // without URLs, the bundles are the whole registry; its API is also the one that is served
	Registry string
	ReadOnly bool

	Bundles, OptionalBundles, Trust []string
	MinSequence                     map[string]int64
	Poll                            time.Duration
	BundleCAFile                    bundle.CAFile
	// Reload, if set, has the bundles and keys read again at each signal.
	Reload <-chan os.Signal

	CacheDir               string
	CacheMemory, CacheDisk int64

	TTL, MaxStale, NegativeTTL time.Duration
	ConfirmWait, Revalidate    time.Duration
	MaxBody, MaxHeaders        int
	MaxBundle                  int64

	Log *slog.Logger
}

func (c *Config) check() error {
	switch {
	case c.protocol() == nil:
		return schema.ErrUnknownAPI
	case len(c.Upstream.URLs) == 0 && len(c.Bundles)+len(c.OptionalBundles) == 0:
		return errors.New("there is nothing to serve: give --bundle, --upstream or both")
	case len(c.Bundles)+len(c.OptionalBundles) > 0 && len(c.Trust) == 0:
		return errors.New("a bundle is served only if a trusted key signed it: give --trust KEY.pub")
	case c.TTL < 0 || c.MaxStale < 0 || c.NegativeTTL < 0 || c.ConfirmWait < 0:
		return errors.New("--ttl, --max-stale, --negative-ttl and --confirm-wait cannot be negative")
	case c.Upstream.Timeout <= 0 || c.Revalidate <= 0 || c.Poll <= 0:
		return errors.New("--timeout, --revalidate and --poll must be above zero")
	}
	if _, err := bundle.ReadTrust(c.Trust...); err != nil {
		return fmt.Errorf("--trust: %w", err)
	}
	for flag, address := range map[string]string{"--listen": c.Listen, "--admin-listen": c.AdminListen} {
		if _, _, err := net.SplitHostPort(address); err != nil && !isSocket(address) {
			return fmt.Errorf("%s %q is neither HOST:PORT nor unix:PATH", flag, address)
		}
	}
	if !c.AllowRemote && !isSocket(c.Listen) && !loopback.IsHost(c.Listen) {
		return fmt.Errorf("--listen %s is not loopback, and whoever reaches it reads every schema with the sidecar's credentials; add --allow-remote if that is meant", c.Listen)
	}
	_, port, _ := net.SplitHostPort(c.Listen)
	for _, raw := range c.Upstream.URLs {
		if u, err := url.Parse(strings.TrimSpace(raw)); err == nil && u.Port() == port && (u.Host == c.Listen || u.Hostname() == "localhost") {
			return fmt.Errorf("--upstream is the sidecar's own address, %s; give another --listen", c.Listen)
		}
	}
	return nil
}
