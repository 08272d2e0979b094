package proxy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/valyala/fasthttp"
)

const socketPrefix = "unix:"

func isSocket(address string) bool { return strings.HasPrefix(address, socketPrefix) }

// serve runs both listeners. The admin listener stops last, so that a scrape
// during the shutdown still succeeds.
func (s *sidecar) serve(ctx context.Context) error {
	failed := make(chan error, 4)
	api, apiAddress, err := s.start(s.config.Listen, s.handle, failed)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	admin, adminAddress, err := s.start(s.config.AdminListen, s.adminHandler(ctx), failed)
	if err != nil {
		api()
		return fmt.Errorf("--admin-listen: %w", err)
	}
	defer admin()
	defer api()
	s.log.Info("serving", "listen", apiAddress, "admin", adminAddress, "registry", s.registry)
	select {
	case err = <-failed:
	case <-ctx.Done():
		s.log.Info("stopping")
	}
	return err
}

// start serves on an address, and returns a function that stops once the requests in flight are answered.
func (s *sidecar) start(address string, handler fasthttp.RequestHandler, failed chan<- error) (stop func(), bound string, err error) {
	listeners, err := listen(address)
	if err != nil {
		return nil, "", err
	}
	server := &fasthttp.Server{
		Handler:                      s.guarded(address, handler),
		ErrorHandler:                 s.handleUnreadable,
		ReadBufferSize:               s.config.MaxHeaders,
		WriteBufferSize:              16 << 10, // most answers leave in one write
		MaxRequestBodySize:           s.config.MaxBody,
		NoDefaultServerHeader:        true,
		DisablePreParseMultipartForm: true,
		SecureErrorLogMessage:        true,
		CloseOnShutdown:              true,
		TCPKeepalive:                 true,
		Logger:                       serverLog{s},
	}
	for _, listener := range listeners {
		go func() { failed <- server.Serve(listener) }()
	}
	if bound = listeners[0].Addr().String(); isSocket(address) {
		bound = address
	}
	return func() {
		// A registration can take two calls to the registry.
		ctx, cancel := context.WithTimeout(context.Background(), 2*s.config.Upstream.Timeout+time.Second)
		defer cancel()
		if errors.Is(server.ShutdownWithContext(ctx), context.DeadlineExceeded) {
			s.log.Warn("stopped with requests unfinished")
		}
		for _, listener := range listeners {
			listener.Close() // in case Serve had not yet begun
		}
	}, bound, nil
}

// listen binds an address. "localhost" may resolve to either loopback address,
// so where a machine has both, 127.0.0.1 stands for both.
func listen(address string) ([]net.Listener, error) {
	if isSocket(address) {
		return listenOnSocket(strings.TrimPrefix(strings.TrimPrefix(address, socketPrefix), "//"))
	}
	host, port, _ := net.SplitHostPort(address)
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	first, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil || host != "127.0.0.1" {
		return []net.Listener{first}, err
	}
	_, bound, _ := net.SplitHostPort(first.Addr().String())
	second, err := net.Listen("tcp", net.JoinHostPort("::1", bound))
	switch {
	case err == nil:
		return []net.Listener{first, second}, nil
	case errors.Is(err, syscall.EADDRINUSE) && port != "0": // "localhost" would reach someone else
		first.Close()
		return nil, err
	}
	return []net.Listener{first}, nil
}

func listenOnSocket(path string) ([]net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSocket != 0 {
		if conn, err := net.Dial("unix", path); err == nil {
			conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			os.Remove(path) // a killed sidecar left it
		}
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	// The application may run as another user. The folder decides who gets here.
	if err := os.Chmod(path, 0o666); err != nil {
		listener.Close()
		return nil, err
	}
	return []net.Listener{listener}, nil
}

// serverLog keeps only the format of fasthttp's messages, since their arguments
// can quote a request, and with it a token.
type serverLog struct{ s *sidecar }

func (l serverLog) Printf(format string, _ ...any) { l.s.log.Debug("http server", "event", format) }
