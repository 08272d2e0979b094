package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/text/terminal"
)

type keygenCmd struct {
	Out string `required:"" placeholder:"NAME" help:"Write NAME.key and NAME.pub. Neither may exist."`
}

func (keygenCmd) Help() string { return "Example:\n\n    schemacar keygen --out release" }

func (k keygenCmd) Run(c console) error {
	private, public, err := bundle.GenerateKey()
	if err != nil {
		return err
	}
	if err := writeNew(k.Out+".key", private, 0o600); err != nil {
		return err
	}
	if err := writeNew(k.Out+".pub", public, 0o644); err != nil {
		return errors.Join(err, os.Remove(k.Out+".key"))
	}
	fmt.Fprintf(c.out, "Wrote %[1]s.key (keep it secret: it signs bundles) and %[1]s.pub (give it to --trust).\n", terminal.Line(k.Out))
	return nil
}

func writeNew(path string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and a key is never overwritten; choose another --out", path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
