package main

import (
	"embed"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// completeCommand is what a shell's script calls at each Tab, with the words up to the
// cursor. The scripts hold no name of a command or a flag, so an upgrade never outdates them.
const completeCommand = "__complete"

//go:embed completion.bash completion.zsh completion.fish
var completionScripts embed.FS

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (completionCmd) Help() string {
	return `Put the line for your shell in ~/.bashrc, in ~/.zshrc after compinit, or in ~/.config/fish/config.fish:

    eval "$(schemacar completion bash)"
    eval "$(schemacar completion zsh)"
    schemacar completion fish | source`
}

func (k completionCmd) Run(c console) error {
	script, err := completionScripts.ReadFile("completion." + k.Shell)
	if err == nil {
		_, err = c.out.Write(script)
	}
	return err
}

// An offer is what may stand at the cursor. The shell keeps what fits the letters typed so far.
type offer struct {
	kind  string   // "words", "files" or "folders"
	words []string // each may go on with a tab and its meaning
}

func (o offer) print(w io.Writer) error {
	_, err := fmt.Fprintln(w, strings.Join(append([]string{o.kind}, o.words...), "\n"))
	return err
}

// complete returns the offer for the last of the words, which may be empty.
func complete(command *kong.Node, words []string) offer {
	if len(words) == 0 {
		words = []string{""}
	}
	typed, helping := words[len(words)-1], false
	var open *kong.Flag // the flag whose value comes next
	for _, word := range words[:len(words)-1] {
		child := slices.IndexFunc(command.Children, func(child *kong.Node) bool { return child.Name == word })
		switch {
		case word == "=": // bash makes it a word of its own
		case open != nil:
			open = nil
		case word == "help" && command.Parent == nil:
			helping = true
		case child >= 0:
			command = command.Children[child]
		default:
			open = flagWithValue(command, word)
		}
	}
	if name, _, joined := strings.Cut(typed, "="); joined && open == nil {
		open = flagWithValue(command, name)
	}
	switch {
	case open != nil:
		return valuesOf(open.Value, open.PlaceHolder)
	case helping || len(command.Children) > 0 && !strings.HasPrefix(typed, "-"):
		return commandsOf(command)
	case len(command.Positional) > 0 && !strings.HasPrefix(typed, "-"):
		return argumentsOf(command)
	}
	return flagsOf(command)
}

// flagWithValue returns the flag that a word names, or nil if there is none or it takes no value.
func flagWithValue(command *kong.Node, word string) *kong.Flag {
	for _, flag := range command.Flags {
		if !flag.IsBool() && (word == "--"+flag.Name || word == "-"+string(flag.Short)) {
			return flag
		}
	}
	return nil
}

func commandsOf(parent *kong.Node) offer {
	o := offer{kind: "words"}
	for _, command := range parent.Children {
		o.words = append(o.words, command.Name+"\t"+firstSentence(command.Help))
	}
	return o
}

func flagsOf(command *kong.Node) offer {
	o := offer{kind: "words"}
	for _, flag := range slices.Concat(command.AllFlags(true)...) {
		o.words = append(o.words, "--"+flag.Name+"\t"+firstSentence(flag.Help))
	}
	if command.Parent == nil {
		o.words = append(o.words, "--version\tPrint the version")
	}
	return o
}

// argumentsOf goes by the first argument. Where a command takes more, they are files as that one is, or a URL.
func argumentsOf(command *kong.Node) offer {
	first := command.Positional[0]
	switch {
	case first.Name == "dir":
		return offer{kind: "folders"}
	case strings.Contains(first.Name, "url"):
		return flagsOf(command)
	}
	return valuesOf(first, "FILE")
}

func valuesOf(value *kong.Value, placeholder string) offer {
	switch {
	case value.Enum != "":
		return offer{"words", value.EnumSlice()}
	case placeholder == "DIR":
		return offer{kind: "folders"}
	case slices.Contains([]string{"FILE", "KEY", "PUBKEY", "BUNDLE", "SOURCE", "TARGET"}, placeholder):
		return offer{kind: "files"}
	}
	// These take other spellings too, so the parser has no list of them.
	return offer{"words", strings.Fields(map[string]string{
		"api":       "confluent azure",
		"mode":      "NONE BACKWARD BACKWARD_TRANSITIVE FORWARD FORWARD_TRANSITIVE FULL FULL_TRANSITIVE",
		"level":     "wire wire-json package file",
		"type":      "avro protobuf json",
		"dialect":   "draft-04 draft-06 draft-07 2019-09 2020-12",
		"log-level": "debug info warn error",
	}[value.Name])}
}

func firstSentence(help string) string {
	sentence, _, _ := strings.Cut(help, ". ")
	return strings.TrimSuffix(sentence, ".")
}
