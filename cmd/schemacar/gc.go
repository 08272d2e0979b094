package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// collectAt lets the heap grow by a percentage of what it holds, where by default it
// would double. It does nothing if the user has set GOGC.
func collectAt(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// collectLaterAt is collectAt from the next collection on. It puts that one off until
// the heap has 12 MiB, so that a start with a small bundle does not wait for any.
func collectLaterAt(percent int) {
	collectAt(300)
	runtime.AddCleanup(new(*int), collectAt, percent)
}
