package main

import (
	"os"
	"runtime/debug"
)

// collectAt is for a command that keeps every schema in memory, where by default the heap would
// grow to twice that. It lets it grow by a percentage, unless the user has set GOGC.
func collectAt(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
