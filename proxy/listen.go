package proxy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/net/netutil"

	"github.com/schemacar/schemacar/proxy/internal/socket"
)

const socketPrefix = "unix:"

func isSocket(address string) bool { return strings.HasPrefix(address, socketPrefix) }

// serve runs both listeners. The admin listener stops last, so that a scrape
// during the shutdown still succeeds.
func (s *sidecar) serve(ctx context.Context) error {
	certificate, err := s.config.TLS.open(s.config.CacheDir, s.config.Log)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrConfig, err)
	}
	s.admin.certificate = certificate
	failed := make(chan error, 4)
	all := newConnections()
	api, apiAddress, err := s.start(s.apiServer(), s.config.Listen, func(l net.Listener) net.Listener {
		if l = socket.Direct(l); certificate != nil {
			l = newSecureListener(l, certificate.Config(), s.config.Log)
		}
		return meteredListener{l, all}
	}, failed)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	admin, adminAddress, err := s.start(s.adminServer(), s.config.AdminListen, func(l net.Listener) net.Listener { return netutil.LimitListener(l, adminConnections) }, failed)
	if err != nil {
		api()
		return fmt.Errorf("--admin-listen: %w", err)
	}
	defer admin()
	defer api()
	s.config.Log.Info("serving", "listen", apiAddress, "tls", certificate != nil, "admin", adminAddress, "registry", s.admin.registry)
	select {
	case err = <-failed:
	case <-ctx.Done():
		s.admin.stopping.Store(true)
		s.config.Log.Info("stopping")
	}
	return err
}

// server leaves the bodies of requests to its handler, which reads them only when there is room.
func (s *sidecar) server(g *guard) *fasthttp.Server {
	return &fasthttp.Server{
		Handler:                      g.handle,
		ErrorHandler:                 g.handleUnreadable,
		ReadBufferSize:               g.maxHeaders,
		StreamRequestBody:            true,
		NoDefaultServerHeader:        true,
		DisablePreParseMultipartForm: true,
		SecureErrorLogMessage:        true,
		CloseOnShutdown:              true,
		Logger:                       serverLog{s.config.Log},
	}
}

// apiServer has no timeouts of fasthttp's, which would cost every hit three timers. A meteredConn sets its own.
func (s *sidecar) apiServer() *fasthttp.Server {
	server := s.server(s.guard(s.config.Listen, s.api.handle))
	guarded := server.Handler
	if s.config.TLS != (TLS{}) {
		guarded = s.api.onlyTLS(guarded)
	}
	server.Handler = func(ctx *fasthttp.RequestCtx) { ctx.Conn().(*meteredConn).serve(ctx, guarded) }
	server.HeaderReceived, server.WriteBufferSize = s.api.room.screen, writeBuffer
	return server
}

const adminConnections = 128

func (s *sidecar) adminServer() *fasthttp.Server {
	g := s.guard(s.config.AdminListen, s.admin.handle)
	g.maxHeaders = min(g.maxHeaders, 2*short)
	server := s.server(g)
	server.ReadTimeout, server.WriteTimeout = patience/2, patience
	return server
}

// start serves on an address, and returns a function that stops once the requests in flight are answered.
func (s *sidecar) start(server *fasthttp.Server, address string, limit func(net.Listener) net.Listener, failed chan<- error) (stop func(), bound string, err error) {
	listeners, err := listen(address)
	if err != nil {
		return nil, "", err
	}
	for _, listener := range listeners {
		go func() { failed <- server.Serve(limit(listener)) }()
	}
	if bound = listeners[0].Addr().String(); isSocket(address) {
		bound = address
	}
	return func() {
		// A registration can take several calls to the registry.
		ctx, cancel := context.WithTimeout(context.Background(), 2*s.config.Upstream.Timeout+time.Second)
		defer cancel()
		if errors.Is(server.ShutdownWithContext(ctx), context.DeadlineExceeded) {
			s.config.Log.Warn("stopped with requests unfinished")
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
type serverLog struct{ log *slog.Logger }

func (l serverLog) Printf(format string, _ ...any) { l.log.Debug("http server", "event", format) }
