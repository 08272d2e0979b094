package main

import (
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// onlyCalledCommand leaves the other commands out of the parser. Reading the
// flags of them all takes longer than checking a small schema does.
func onlyCalledCommand(args []string) kong.Option {
	var others []string
	for field := range reflect.TypeFor[cli]().Fields() {
		others = append(others, field.Name)
	}
	called := slices.IndexFunc(others, func(name string) bool { return len(args) > 0 && strings.ToLower(name) == args[0] })
	if called < 0 {
		return kong.IgnoreFields()
	}
	return kong.IgnoreFields(`^cli\.(` + strings.Join(slices.Delete(others, called, called+1), "|") + `)$`)
}
