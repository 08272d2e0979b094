package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/catalog/documents"
	"github.com/schemacar/schemacar/internal/command/validate"
	"github.com/schemacar/schemacar/schema"
)

type validateCmd struct {
	Paths []string `arg:"" optional:"" name:"path" default:"-" help:"A folder, a file of JSON or YAML, or - for standard input, the default."`

	Schema string `placeholder:"FILE" help:"The schema's file."`
	schemaFileFlags
	Subject string `placeholder:"SUBJECT" help:"Take the schema from this subject, in --bundle or --upstream."`
	Version int    `placeholder:"N" help:"The subject's version. There is no default."`
	catalogFlags
	Message     string   `placeholder:"NAME" help:"The Protobuf message that the documents are. Default: the file's first."`
	Lines       bool     `xor:"form" help:"Read all JSON as JSON Lines, even .json files."`
	YAML        bool     `xor:"form" help:"Read standard input, and files with an unknown ending, as YAML."`
	MaxDocument byteSize `default:"16MiB" help:"The largest document."`
	JSON        bool     `help:"Print JSON."`
}

func (validateCmd) Help() string {
	return `Examples:

    schemacar validate rules/ --schema alert-rule/v2.json
    schemacar validate --subject alert-rules-value --version 2 --bundle release.tar.gz --trust release.pub < rules.jsonl`
}

func (v validateCmd) Run(ctx context.Context, c console) error {
	source, options, err := v.source(ctx)
	if err != nil {
		return err
	}
	check, err := v.validator(source, options)
	if err != nil {
		return badInput(err)
	}
	printer := validate.Printer{Out: c.out, JSON: v.JSON}
	run := documents.Run{Validate: check, Report: printer.Failure, Stdin: c.in, Lines: v.Lines, YAML: v.YAML, MaxSize: int(v.MaxDocument)}
	err = unlessInterrupted(ctx, "all documents were checked", func() error { return run.Check(ctx, v.Paths) })
	if err != nil {
		return err
	}
	if err := printer.Finish(cmp.Or(source.File, fmt.Sprintf("%s version %d", source.Subject, source.Version)), run.Summary); err != nil {
		return err
	}
	if run.Summary.Invalid > 0 {
		return errCheckFailed
	}
	return nil
}

func (v validateCmd) validator(source schema.Source, options compat.Options) (func([]byte) []compat.Finding, error) {
	if v.Message != "" {
		return documents.MessageValidator(source, v.Message)
	}
	return documents.Validator(source, options)
}

// unlessInterrupted reads input. A read of standard input cannot be interrupted, so a signal must not wait for it.
func unlessInterrupted(ctx context.Context, before string, read func() error) error {
	done := make(chan error, 1)
	go func() { done <- read() }()
	select {
	case err := <-done:
		if ctx.Err() == nil {
			return badInput(err)
		}
	case <-ctx.Done():
	}
	return errors.New("interrupted before " + before)
}

func (v validateCmd) source(ctx context.Context) (source schema.Source, options compat.Options, err error) {
	switch {
	case v.Schema != "" && v.Subject == "" && v.Version == 0 && len(v.Bundle) == 0:
		loader, err := v.loader()
		if err != nil {
			return source, options, err
		}
		source, err = loader.Load(v.Schema)
		return source, v.options(), badInput(err)
	case v.Schema != "" || v.Subject == "":
		return source, options, badInput(errors.New("name one schema: --schema FILE, or --subject and --version with --bundle or --upstream"))
	case v.Version < 1:
		return source, options, badInput(errors.New("give --version, from 1: which version the documents should match is never guessed"))
	}
	versions, err := v.catalog(ctx)
	if err != nil {
		return source, options, err
	}
	entry, err := versions.Version(ctx, v.Subject, v.Version)
	if catalog.IsNotFound(err) {
		return source, options, badInput(err)
	} else if err != nil || versions.Set() == nil { // a registry's config says nothing about documents
		return entry.Source, v.options(), err
	}
	settings, err := versions.Settings(ctx, v.Subject)
	return entry.Source, settings.Fill(v.options()), err
}
