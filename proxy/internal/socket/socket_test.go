package socket

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func onEachNetwork(t *testing.T, test func(t *testing.T, ours, theirs net.Conn)) {
	for network, address := range map[string]string{"tcp": "127.0.0.1:0", "unix": filepath.Join(t.TempDir(), "s")} {
		t.Run(network, func(t *testing.T) {
			l, err := net.Listen(network, address)
			if err != nil {
				t.Fatal(err)
			}
			defer l.Close()
			theirs, err := net.Dial(network, l.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer theirs.Close()
			ours, err := Direct(l).Accept()
			if err != nil {
				t.Fatal(err)
			}
			defer ours.Close()
			test(t, ours, theirs)
		})
	}
}

func TestMoreThanTheBuffersHoldArrivesWhole(t *testing.T) {
	sent := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	onEachNetwork(t, func(t *testing.T, ours, theirs net.Conn) {
		go func() {
			_, _ = io.CopyN(theirs, theirs, int64(len(sent)))
			theirs.Close()
		}()
		written := make(chan error)
		go func() {
			_, err := ours.Write(sent)
			written <- err
		}()
		echo, err := io.ReadAll(ours)
		if err = errors.Join(err, <-written); err != nil || !bytes.Equal(echo, sent) {
			t.Errorf("got %d bytes back for %d, or others: %v", len(echo), len(sent), err)
		}
	})
}

func TestADeadlineEndsAWait(t *testing.T) {
	onEachNetwork(t, func(t *testing.T, ours, _ net.Conn) {
		for name, call := range map[string]func([]byte) (int, error){"read": ours.Read, "write": ours.Write} {
			_ = ours.SetDeadline(time.Now().Add(20 * time.Millisecond))
			n, err := call(make([]byte, 64<<20))
			if timeout, ok := errors.AsType[net.Error](err); n == 64<<20 || !errors.Is(err, os.ErrDeadlineExceeded) || !ok || !timeout.Timeout() {
				t.Errorf("the %s gave %d, %v", name, n, err)
			}
		}
	})
}

func TestCloseEndsARead(t *testing.T) {
	onEachNetwork(t, func(t *testing.T, ours, _ net.Conn) {
		time.AfterFunc(10*time.Millisecond, func() { ours.Close() })
		if _, err := ours.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAWriteToACallerThatHasLeftFails(t *testing.T) {
	onEachNetwork(t, func(t *testing.T, ours, theirs net.Conn) {
		theirs.Close()
		if _, err := ours.Write(make([]byte, 64<<20)); !errors.Is(err, syscall.EPIPE) && !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("got %v", err)
		}
	})
}
