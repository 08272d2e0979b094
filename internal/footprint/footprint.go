// Package footprint gives back the memory that a burst of work has left behind.
package footprint

import "runtime/debug"

// Shrink frees garbage, and lets go of the program's own pages. Package
// initialisers and rare commands touch most of those once, and they would count
// as resident for ever. Those that are still needed come back from the page cache.
func Shrink() {
	debug.FreeOSMemory()
	unmapProgram()
}
