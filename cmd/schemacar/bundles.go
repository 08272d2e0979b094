package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/text/terminal"
)

// trustFlags say how a command verifies the bundles that it reads.
type trustFlags struct {
	Trust     []string `env:"SCHEMACAR_TRUST" placeholder:"PUBKEY" help:"A public key, or a folder of them, that bundles may be signed with. Repeatable."`
	MaxBundle byteSize `env:"SCHEMACAR_MAX_BUNDLE" default:"512MiB" help:"The largest bundle, unpacked."`

	BundleCAFile bundle.CAFile `env:"SCHEMACAR_BUNDLE_CA_FILE" name:"bundle-ca-file" placeholder:"FILE" help:"PEM certificates to trust for an OCI registry or a web server with bundles, beside the system's."`
}

// open reads and verifies a bundle, which must be for the registry unless that name is empty.
func (f trustFlags) open(ctx context.Context, path, registry string) (*release.Release, error) {
	if len(f.Trust) == 0 {
		return nil, badInput(errors.New("give the public key that the bundle is signed with: --trust KEY.pub"))
	}
	return f.inspect(ctx, path, registry)
}

// inspect is open, except that without --trust it returns the bundle unverified.
func (f trustFlags) inspect(ctx context.Context, path, registry string) (*release.Release, error) {
	trust, err := bundle.ReadTrust(f.Trust...)
	if err != nil {
		return nil, badInput(err)
	}
	file, err := bundle.Fetch(ctx, path, f.BundleCAFile)
	if err != nil {
		return nil, badInput(err)
	}
	defer file.Close()
	read := bundle.Open
	if len(f.Trust) == 0 {
		read = bundle.Inspect
	}
	b, err := read(file, bundle.Policy{Trust: trust, Registry: registry, MaxSize: int64(f.MaxBundle)})
	if err != nil {
		return nil, fmt.Errorf("bundle %s is refused: %w", bundle.Shown(path), err)
	}
	set, err := bundle.NewSet(b)
	return &release.Release{Bundle: b, Set: set}, err
}

// releaseFlags are shared by the commands that make a release.
type releaseFlags struct {
	Key       string        `required:"" xor:"key" placeholder:"KEY" help:"The private key to sign with."`
	Unsigned  bool          `required:"" xor:"key" help:"Leave it unsigned, for a KMS or HSM to sign: see bundle sign. No sidecar serves it until then."`
	Out       string        `required:"" placeholder:"FILE" help:"The bundle to write, a .tar.gz."`
	Sequence  *int64        `placeholder:"N" help:"Orders the releases of one name. Default: the time in milliseconds."`
	Expires   time.Duration `placeholder:"DURATION" help:"Warn when the bundle is older than this. It is still served."`
	Supersede bool          `help:"Let it bind a known id or version to another schema, as after a registry was rebuilt."`
}

// A publisher completes a header from the flags, signs, and writes the bundle.
type publisher func(bundle.Header, bundle.Content) error

// publisher reads the key and tries --out at once, so that a mistake in either costs no work and registers nothing.
func (f releaseFlags) publisher(c console) (publisher, error) {
	if f.Expires < 0 || f.Sequence != nil && *f.Sequence < 0 {
		return nil, badInput(errors.New("--expires and --sequence cannot be negative"))
	}
	if err := bundleFile.check(f.Out); err != nil {
		return nil, err
	}
	sign := func(*bundle.Bundle) error { return nil }
	if !f.Unsigned {
		key, err := bundle.ReadSigner(f.Key)
		if err != nil {
			return nil, badInput(err)
		}
		sign = func(b *bundle.Bundle) error { return b.Sign(key) }
	}
	return func(header bundle.Header, content bundle.Content) error {
		now := time.Now()
		header.Sequence, header.Supersede = max(now.UnixMilli(), header.Sequence+1), header.Supersede || f.Supersede
		if f.Sequence != nil {
			header.Sequence = *f.Sequence
		}
		if f.Expires > 0 {
			header.Expires = now.Add(f.Expires).Truncate(time.Second)
		}
		for _, warning := range release.Warnings(header.Registry, content) {
			warn(c, warning)
		}
		b, err := bundle.New(header, content)
		if err != nil {
			return err
		}
		if err := sign(b); err != nil {
			return err
		}
		if err := b.WriteFile(f.Out); err != nil {
			return err
		}
		_, err = fmt.Fprintf(c.out, "Wrote %s: %s.\n", terminal.Line(f.Out), release.Identify(b))
		return err
	}, nil
}
