package proxy

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

// A pipeListener accepts one end of a pipe.
type pipeListener struct {
	net.Listener
	end net.Conn
}

func (l pipeListener) Accept() (net.Conn, error) { return l.end, nil }

// acceptTLS returns a caller's end with its settings, and the API's end.
func acceptTLS(t *testing.T, all *connections) (caller net.Conn, config *tls.Config, accepted net.Conn) {
	text, err := newLoopbackPair()
	if err != nil {
		t.Fatal(err)
	}
	pair, _ := tls.X509KeyPair(text, text) // if it is bad, no handshake succeeds
	config = &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool(), ServerName: "localhost", SessionTicketsDisabled: true}
	config.RootCAs.AppendCertsFromPEM(text)
	caller, end := net.Pipe()
	t.Cleanup(func() { caller.Close() })
	accepted, _ = meteredListener{newSecureListener(pipeListener{end: end}, config, slog.New(slog.DiscardHandler)), all}.Accept()
	return caller, config, accepted
}

func TestAStalledHandshakeHoldsAConnectionOnlyForAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all, began := newConnections(), time.Now()
		caller, _, accepted := acceptTLS(t, all)
		go func() { _, _ = caller.Write([]byte{22, 3, 1}) }()
		if _, err := accepted.Read(make([]byte, 1)); err == nil || time.Since(began) != time.Minute || len(all.open) != 1 {
			t.Errorf("got %v after %v, with %d connections counted", err, time.Since(began), len(all.open))
		}
		if accepted.Close(); len(all.open) != 0 {
			t.Error("the connection is still counted")
		}
	})
}

func TestALongHandshakeIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caller, _, accepted := acceptTLS(t, newConnections())
		// Records of 16 KiB, which begin a hello of 60 KiB.
		record := append([]byte{22, 3, 1, 64, 0, 1, 0, 240, 0}, make([]byte, 16<<10-4)...)
		go func() {
			_, _ = accepted.Read(make([]byte, 1))
			accepted.Close()
		}()
		if sent, err := caller.Write(bytes.Repeat(record, 3)); err == nil || sent > maxUnread+1 {
			t.Errorf("%d bytes were read: %v", sent, err)
		}
	})
}

func TestALongRequestPassesTLS(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caller, config, accepted := acceptTLS(t, newConnections())
		config.DynamicRecordSizingDisabled = true
		sent := bytes.Repeat([]byte("0123456789"), maxUnread)
		go func() {
			client := tls.Client(caller, config)
			_, _ = client.Write(sent)
			client.Close()
		}()
		if got, err := io.ReadAll(accepted); err != nil || !bytes.Equal(got, sent) {
			t.Errorf("got %d of %d bytes: %v", len(got), len(sent), err)
		}
	})
}

func TestSidecarsThatShareAFolderKeepTheFirstKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "listener.key")
	var kept [2][]byte
	for i := range kept {
		if err := createPair(path); err != nil {
			t.Fatal(err)
		}
		kept[i], _ = os.ReadFile(path)
	}
	if files, _ := filepath.Glob(path + "*"); len(kept[0]) == 0 || !bytes.Equal(kept[0], kept[1]) || len(files) != 1 {
		t.Errorf("the key is gone or replaced, or has a copy: %v", files)
	}
}
