package protobuf

import (
	"fmt"
	"slices"
	"strings"
)

// A Level says which changes count as breaking. Each matches the category of
// `buf breaking` with the same name.
type Level string

// The levels, from the most tolerant to the strictest.
const (
	Wire     Level = "wire"      // the binary form
	WireJSON Level = "wire-json" // and the JSON form
	Package  Level = "package"   // and generated code, package by package
	File     Level = "file"      // and generated code, file by file
)

// ParseLevel returns the level of a name. It takes buf's spelling too: WIRE_JSON.
func ParseLevel(name string) (Level, error) {
	level := Level(strings.ReplaceAll(strings.ToLower(name), "_", "-"))
	if !slices.Contains([]Level{Wire, WireJSON, Package, File}, level) {
		return "", fmt.Errorf("unknown level %q: use wire, wire-json, package or file", name)
	}
	return level, nil
}

func (l Level) guardsJSON() bool { return l != Wire }
func (l Level) guardsCode() bool { return l == Package || l == File }
