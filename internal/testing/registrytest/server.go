package registrytest

import (
	"net"
	"net/http"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A Server is a Registry that listens on loopback until its test ends.
type Server struct {
	*Registry
	URL string // with no slash at the end

	t       testing.TB
	address *net.TCPAddr

	running sync.Mutex
	stop    func() // nil while stopped
	release func() // gives up the port that Stop has kept
}

// Start returns an empty, running registry.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	s := &Server{Registry: New(options), t: t, address: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}, release: func() {}}
	s.fail = func(err error) { t.Fatalf("registrytest: %v", err) }
	s.Resume()
	s.URL = "http://" + s.address.String()
	t.Cleanup(func() {
		s.Stop()
		s.release()
	})
	return s
}

// Stop closes every connection and refuses new ones. The content stays.
func (s *Server) Stop() {
	s.running.Lock()
	defer s.running.Unlock()
	if s.stop != nil {
		s.stop()
		s.stop, s.release = nil, reserve(s.address.Port)
	}
}

// Resume listens again at the same URL.
func (s *Server) Resume() {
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
		s.t.Fatalf("registrytest: %v", err)
	}
	s.address = listener.Addr().(*net.TCPAddr)
	server := &http.Server{Handler: s.Registry}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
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
