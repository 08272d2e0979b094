package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

type helpCmd struct {
	Command []string `arg:"" optional:"" help:"The command. Without one, all are listed."`
}

func (helpCmd) Help() string { return "Example:\n\n    schemacar help bundle pull" }

func (h helpCmd) Run(parser *kong.Kong) error {
	traced, err := kong.Trace(parser, h.Command)
	if err != nil {
		return err
	}
	if traced.Error != nil {
		return badInput(fmt.Errorf("%s; see schemacar help", withoutQueries(traced.Error.Error())))
	}
	return traced.PrintUsage(false)
}

// missingCommand lists the commands that may follow, for a call that names none.
func missingCommand(parser *kong.Kong, args []string) error {
	parser.Stdout = parser.Stderr
	if err := (helpCmd{args}).Run(parser); err != nil {
		return err
	}
	return badInput(errCheckFailed)
}

// printHelp replaces the parser's usage line, which shows each of two exclusive flags as required.
func printHelp(options kong.HelpOptions, ctx *kong.Context) error {
	if command := ctx.Selected(); command != nil {
		options.NoAppSummary = true
		summary, required := command.Summary(), command.FlagSummary(true)
		fmt.Fprintln(ctx.Stdout, "Usage: schemacar", strings.Replace(summary, required, requiredFlags(command), 1))
		for _, flag := range command.Flags {
			if _, instead := flag.Target.Interface().(checkFlag); instead {
				fmt.Fprintln(ctx.Stdout, "   or: schemacar", strings.Replace(summary, required, flag.Summary(), 1))
			}
		}
	}
	return kong.DefaultHelpPrinter(options, ctx)
}

// requiredFlags spells what a command needs, such as "(--key=KEY | --unsigned) --out=FILE".
func requiredFlags(command *kong.Node) string {
	var choices []string
	for _, flag := range command.Flags {
		var rivals []string
		for _, other := range command.Flags {
			if flag.Required && (other == flag || len(flag.Xor) > 0 && slices.Equal(flag.Xor, other.Xor)) {
				rivals = append(rivals, other.Summary())
			}
		}
		choice := strings.Join(rivals, " | ")
		if len(rivals) > 1 {
			choice = "(" + choice + ")"
		}
		if choice != "" && !slices.Contains(choices, choice) {
			choices = append(choices, choice)
		}
	}
	return strings.Join(choices, " ")
}
