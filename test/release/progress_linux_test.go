package release_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"
	"unsafe"

	"github.com/schemacar/schemacar/test/harness"
)

// openTerminal returns the two ends of a new pseudo-terminal.
func openTerminal(t *testing.T) (screen, terminal *os.File) {
	screen = harness.Must(os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0))
	t.Cleanup(func() { screen.Close() })
	var locked, number uint32
	for request, value := range map[uintptr]*uint32{syscall.TIOCSPTLCK: &locked, syscall.TIOCGPTN: &number} {
		if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, screen.Fd(), request, uintptr(unsafe.Pointer(value))); errno != 0 {
			t.Fatal(errno)
		}
	}
	return screen, harness.Must(os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0))
}

func TestPullShowsProgressOnATerminal(t *testing.T) {
	t.Parallel()
	registry, p := startChain(t), newProject(t)
	screen, terminal := openTerminal(t)
	pull := exec.CommandContext(t.Context(), harness.Binary(t), "bundle", "pull", "--upstream", registry.URL, "--rate", "10000", "--key", p.keys.Private, "--out", p.out)
	pull.Stdout, pull.Stderr = terminal, terminal
	harness.Must(0, pull.Start())
	terminal.Close()
	shown, _ := io.ReadAll(screen) // a terminal ends with an error
	// The bar is redrawn in place, and erased before the result.
	if err := pull.Wait(); err != nil || !regexp.MustCompile(`^(\r\[[# ]{30}\] \d+/\d+)+\r\x1b\[KWrote .* 5 versions\.\r\n$`).Match(shown) {
		t.Fatalf("the terminal shows %q: %v", shown, err)
	}
}
