package footprint

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// unmapProgram drops the pages of each read-only mapping of a file. A mapping
// with any page of its own, as after a relocation or a breakpoint, is left alone,
// since the file could not bring that page back.
func unmapProgram() {
	mappings, _ := os.ReadFile("/proc/self/smaps")
	var start, end uintptr
	var readOnlyFile, unchanged bool
	for line := range strings.Lines(string(mappings)) {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &start, &end)
			readOnlyFile = err == nil && len(fields) > 5 && (fields[1] == "r--p" || fields[1] == "r-xp") && strings.HasPrefix(fields[5], "/")
			unchanged = false
		case fields[0] == "Anonymous:":
			unchanged = fields[1] == "0"
		case fields[0] == "Swap:" && fields[1] == "0" && readOnlyFile && unchanged:
			_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, start, end-start, syscall.MADV_DONTNEED)
		}
	}
}
