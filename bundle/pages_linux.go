package bundle

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// dropPages is only advice, so its failure changes nothing.
func dropPages(file *os.File) {
	_ = file.Sync() // the kernel keeps pages that it has not written
	for _, advice := range []int{unix.FADV_RANDOM, unix.FADV_DONTNEED} {
		_ = unix.Fadvise(int(file.Fd()), 0, 0, advice)
	}
	runtime.KeepAlive(file)
}
