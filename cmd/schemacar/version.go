package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// version is set by the linker. Without that, it is what the go command recorded.
var version string

func currentVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

type versionCmd struct {
	JSON bool `help:"Print JSON."`
}

func (versionCmd) Help() string { return "Example:\n\n    schemacar version --json" }

func (v versionCmd) Run(c console) error {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	if v.JSON {
		return printJSON(c.out, map[string]string{"version": currentVersion(), "go": runtime.Version(), "platform": platform})
	}
	_, err := fmt.Fprintf(c.out, "schemacar %s (%s, %s)\n", currentVersion(), runtime.Version(), platform)
	return err
}
