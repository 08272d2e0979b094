package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/text/terminal"
)

type signCmd struct {
	File       string `arg:"" help:"The bundle."`
	Key        string `required:"" xor:"how" placeholder:"KEY" help:"Sign with this private key."`
	WriteBytes string `required:"" xor:"how" placeholder:"FILE" help:"Only write the bytes to sign, for a KMS or HSM."`
	Signature  string `required:"" xor:"how" placeholder:"FILE" help:"Attach this signature of those bytes, in binary."`
	PublicKey  string `placeholder:"PUBKEY" help:"The key that made --signature, which is checked before it is attached."`
	Out        string `placeholder:"FILE" help:"The bundle to write. Default: replace the one given."`
	trustFlags
}

func (signCmd) Help() string {
	return `The signatures that it has stay. With --trust, one of those is verified first.

Example:

    schemacar bundle sign orders.tar.gz --trust old.pub --key new.key`
}

func (s *signCmd) Run(ctx context.Context, c console) error {
	if (s.Signature == "") != (s.PublicKey == "") {
		return badInput(errors.New("--signature and --public-key go together"))
	}
	if s.Out == "" && s.WriteBytes == "" && !bundle.IsFile(s.File) {
		return badInput(errors.New("give --out FILE, and push that"))
	}
	b, err := s.inspect(ctx, s.File, "")
	if err != nil {
		return err
	}
	if s.WriteBytes != "" {
		if err := bytesFile.check(s.WriteBytes); err != nil {
			return err
		}
		return os.WriteFile(s.WriteBytes, b.SignedBytes(), 0o644)
	}
	if err := s.sign(b.Bundle); err != nil {
		return err
	}
	out := s.Out
	if out == "" {
		if out, err = filepath.EvalSymlinks(s.File); err != nil { // to sign the bundle, not a copy in place of a link to it
			return err
		}
	}
	if err := bundleFile.check(out); err != nil {
		return err
	}
	if err := b.WriteFile(out); err != nil {
		return err
	}
	_, err = fmt.Fprintf(c.out, "Signed %s: %s, digest %s.\n", terminal.Line(out), release.Identify(b.Bundle), b.Digest)
	return err
}

func (s *signCmd) sign(b *bundle.Bundle) error {
	if s.Key != "" {
		key, err := bundle.ReadSigner(s.Key)
		if err != nil {
			return badInput(err)
		}
		return b.Sign(key)
	}
	keys, err := bundle.ReadTrust(s.PublicKey)
	if err != nil {
		return badInput(err)
	}
	signature, err := os.ReadFile(s.Signature)
	if err != nil {
		return badInput(err)
	}
	if err := b.Attach(signature, keys); err != nil {
		return fmt.Errorf("%w; it must be binary, so decode base64 first", err)
	}
	return nil
}
