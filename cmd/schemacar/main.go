// Command schemacar answers the Confluent Schema Registry API on localhost from
// signed bundles and a cache, and makes and checks those bundles.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"reflect"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/schemacar/schemacar/internal/text/terminal"
)

// sidecarCLI is all that a sidecar's start needs. To describe every command to the parser takes milliseconds.
type sidecarCLI struct {
	Serve serveCmd `cmd:"" help:"Answer the registry's API on localhost."`
}

type cli struct {
	sidecarCLI
	Status   statusCmd   `cmd:"" help:"Show what a sidecar holds and has refused, and whether a new pod would start in an outage."`
	Keygen   keygenCmd   `cmd:"" help:"Make a key pair for signing bundles."`
	Init     initCmd     `cmd:"" help:"Write schemacar.yaml for the schema files in a folder, or for a registry."`
	Bundle   bundleCmd   `cmd:"" help:"Make, check and deliver bundles."`
	Compat   compatCmd   `cmd:"" help:"Check a schema against older ones: the registry's verdict, and what happens to data."`
	Validate validateCmd `cmd:"" help:"Check stored documents against one version."`
	Decode   decodeCmd   `cmd:"" help:"Show Kafka messages as JSON."`
	Usage    usageCmd    `cmd:"" help:"Show who uses which version, and whether one can be retired."`
	Report   reportCmd   `cmd:"" help:"Write a page on the contracts: users, compatibility, rollout and rollback."`
	Version  versionCmd  `cmd:"" help:"Print the version, as --version does."`

	Completion completionCmd `cmd:"" help:"Print the script that completes commands, flags and files in a shell."`
	Help       helpCmd       `cmd:"" help:"Show a command's flags and examples, as --help does."`
}

type bundleCmd struct {
	Pull    pullCmd    `cmd:"" help:"Make a bundle from a registry."`
	Publish publishCmd `cmd:"" help:"Keep a signed mirror of a registry current."`
	Build   buildCmd   `cmd:"" help:"Make a bundle from files and schemacar.yaml."`
	Verify  verifyCmd  `cmd:"" help:"Check a bundle's signature and content, and optionally compare it with a registry."`
	Inspect inspectCmd `cmd:"" help:"Show what a bundle holds."`
	Diff    diffCmd    `cmd:"" help:"Show what a release adds, drops and activates."`
	Sign    signCmd    `cmd:"" help:"Add a signature to a bundle."`
	Reissue reissueCmd `cmd:"" help:"Sign a bundle's content under a new sequence, to activate or roll back."`
	Push    pushCmd    `cmd:"" help:"Upload a bundle to an OCI registry."`
	Restore restoreCmd `cmd:"" help:"Write bundles into a registry under their ids, to restore it or to move to another."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], console{os.Stdin, os.Stdout, os.Stderr}))
}

// console is where a command reads and prints. A command's Run method may take
// it, and a context.Context, as parameters.
type console struct {
	in       io.Reader
	out, err io.Writer
}

func run(ctx context.Context, args []string, c console) int {
	err := dispatch(ctx, args, c)
	if err == nil {
		return 0
	}
	if ctx.Err() != nil {
		err = interruption(err)
	}
	if !errors.Is(err, errCheckFailed) {
		fmt.Fprintln(c.err, "schemacar:", terminal.Lines(withoutPasswords(err.Error())))
	}
	if _, ok := errors.AsType[inputError](err); ok {
		return 2
	}
	return 1
}

func dispatch(ctx context.Context, args []string, c console) error {
	if len(args) == 0 {
		return missingCommand(newParser(new(cli), c), nil)
	}
	var parser *kong.Kong
	switch args[0] {
	case "serve":
		parser = newParser(new(sidecarCLI), c)
	case completeCommand:
		return complete(newParser(new(cli), c).Model.Node, args[1:]).print(c.out)
	case "--version": // it is no flag, since validate has one of that name
		return dispatch(ctx, append([]string{"version"}, args[1:]...), c)
	default:
		parser = newParser(new(cli), c)
	}
	command, err := parser.Parse(args)
	if err != nil {
		if len(args) == 1 && args[0] == "bundle" {
			return missingCommand(parser, args)
		}
		return badInput(fmt.Errorf("%s; see --help", withoutQueries(err.Error())))
	}
	warnOfUnknownVariables(c, command.Selected())
	command.BindTo(ctx, (*context.Context)(nil))
	return command.Run(c)
}

func newParser[Grammar cli | sidecarCLI](grammar *Grammar, c console) *kong.Kong {
	return kong.Must(grammar,
		kong.Name("schemacar"),
		kong.Description("A sidecar that keeps Kafka applications running while their schema registry is down."),
		kong.Writers(c.out, c.err),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Help(printHelp),
		kong.TypeMapper(reflect.TypeFor[time.Duration](), kong.MapperFunc(decodeDuration)),
	)
}
