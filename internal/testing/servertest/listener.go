// Package servertest has what the models of registries share: a listener that a
// test stops and resumes, and a front that records and intercepts requests.
package servertest

import (
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A Listener serves a handler on loopback until its test ends.
type Listener struct {
	URL string // with no slash at the end

	t       testing.TB
	handler http.Handler
	config  *tls.Config
	address *net.TCPAddr

	running sync.Mutex
	stop    func() // nil while stopped
	release func() // gives up the port that Stop has kept
}

// Listen starts serving, with TLS unless config is nil.
func Listen(t testing.TB, config *tls.Config, handler http.Handler) *Listener {
	t.Helper()
	s := &Listener{t: t, handler: handler, config: config, address: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}, release: func() {}}
	s.Resume()
	s.URL = "http://" + s.address.String()
	if config != nil {
		s.URL = "https://" + s.address.String()
	}
	t.Cleanup(func() {
		s.Stop()
		s.release()
	})
	return s
}

// Stop closes every connection and refuses new ones. The content stays.
func (s *Listener) Stop() {
	s.running.Lock()
	defer s.running.Unlock()
	if s.stop != nil {
		s.stop()
		s.stop, s.release = nil, reserve(s.address.Port)
	}
}

// Resume listens again at the same URL.
func (s *Listener) Resume() {
	s.running.Lock()
	defer s.running.Unlock()
	if s.stop != nil {
		return
	}
	s.release()
	listener, err := net.ListenTCP("tcp", s.address)
	// A process that another test is starting holds our old socket until its exec.
	for tries := 0; err != nil && tries < 500; tries++ {
		time.Sleep(10 * time.Millisecond)
		listener, err = net.ListenTCP("tcp", s.address)
	}
	if err != nil {
		s.t.Fatalf("servertest: %v", err)
	}
	s.address = listener.Addr().(*net.TCPAddr)
	server := &http.Server{Handler: s.handler, TLSConfig: s.config.Clone()}
	if s.config != nil { // tests fail handshakes on purpose
		server.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if s.config == nil {
			_ = server.Serve(listener)
		} else {
			_ = server.ServeTLS(listener, "", "")
		}
	})
	s.stop = func() {
		server.Close()
		serving.Wait()
	}
}

// reserve binds a port without listening, so that connections are refused and
// no other test's server is given the port.
func reserve(port int) (release func()) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return func() {}
	}
	syscall.CloseOnExec(socket)
	// If either fails the port is only unguarded.
	_ = syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	_ = syscall.Bind(socket, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}})
	return sync.OnceFunc(func() { syscall.Close(socket) })
}
