package main

import (
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/schemacar/schemacar/internal/text/terminal"
)

const variablePrefix = "SCHEMACAR_"

// flaglessVariables are read by name, and stand for no flag.
var flaglessVariables = []string{"SCHEMACAR_BASIC_AUTH", "SCHEMACAR_BEARER_TOKEN", "SCHEMACAR_OAUTH_CLIENT_SECRET", "SCHEMACAR_SERVICE_ACCOUNT_DIR"}

// warnOfUnknownVariables names each variable that looks like ours, and that no
// command reads. It never shows a value, which may be a secret.
func warnOfUnknownVariables(c console, command *kong.Node) {
	var names []string
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(strings.ToUpper(name), variablePrefix) && !isServiceLink(name) {
			names = append(names, name)
		}
	}
	known := variablesOf(command)
	isKnown := func(name string) bool { return slices.Contains(known, name) }
	if names = slices.DeleteFunc(names, isKnown); len(names) == 0 {
		return // a sidecar's usual start, which does not pay for the other commands
	}
	known = variablesOf(newParser(new(cli), c).Model.Leaves(true)...)
	for _, name := range slices.DeleteFunc(names, isKnown) {
		warnAs(command, c, terminal.Line(name)+" is ignored, since no command has such a variable"+variableHint(name, command, known))
	}
}

// warnAs keeps to the form of a command's log, if it has one.
func warnAs(command *kong.Node, c console, message string) {
	switch target := command.Target.Addr().Interface().(type) {
	case *serveCmd:
		slog.New(slog.NewJSONHandler(c.err, &slog.HandlerOptions{Level: target.LogLevel})).Warn(message)
	case *publishCmd:
		slog.New(slog.NewJSONHandler(c.err, nil)).Warn(message)
	default:
		warn(c, message)
	}
}

func variablesOf(commands ...*kong.Node) []string {
	names := slices.Clone(flaglessVariables)
	for _, command := range commands {
		for _, flag := range command.Flags {
			names = append(names, flag.Envs...)
		}
	}
	return names
}

// isServiceLink reports whether Kubernetes has set a variable, as it does in every
// pod for each Service of the namespace. Of a Service named schemacar-mirror, it sets
// SCHEMACAR_MIRROR_SERVICE_HOST, and names that go on with _SERVICE_PORT or _PORT.
func isServiceLink(name string) bool {
	for at := range len(name) {
		rest := name[at:] + "_"
		if rest == "_SERVICE_HOST_" || strings.HasPrefix(rest, "_SERVICE_PORT_") || strings.HasPrefix(rest, "_PORT_") {
			if os.Getenv(name[:at]+"_SERVICE_HOST") != "" {
				return true
			}
		}
	}
	return false
}

// variableHint says what may have been meant, if anything is near.
func variableHint(name string, command *kong.Node, known []string) string {
	meant := strings.ReplaceAll(strings.ToUpper(name), "-", "_")
	for _, flag := range command.Flags {
		if len(flag.Envs) == 0 && meant == variablePrefix+strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_")) {
			return "; give --" + flag.Name + " on the command line"
		}
	}
	// One slip in three letters is near, and so is a word too many or too few at the end.
	nearest, least := "", len(meant)
	for _, candidate := range known {
		edits := editDistance(meant, candidate)
		near := edits <= max(1, (len(meant)-len(variablePrefix))/3) || strings.HasPrefix(meant, candidate+"_") || strings.HasPrefix(candidate, meant+"_")
		if near && edits < least {
			nearest, least = candidate, edits
		}
	}
	if nearest == "" {
		return ""
	}
	return "; did you mean " + nearest + "?"
}

// editDistance counts the letters to add, drop or replace.
func editDistance(a, b string) int {
	above, row := make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		above, row = row, above
		row[0] = i + 1
		for j := range len(b) {
			replace := above[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, above[j+1]+1, row[j]+1)
		}
	}
	return row[len(b)]
}
