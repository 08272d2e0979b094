package main

import (
	"os"
	"runtime/debug"
)

// collectAt lets the heap grow by a percentage of what it holds, where by default it
// would double. It does nothing if the user has set GOGC.
func collectAt(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
