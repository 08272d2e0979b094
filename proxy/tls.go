package proxy

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/time/rate"

	"github.com/schemacar/schemacar/internal/upstream/credentials"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// TLS is the flags --listen-cert, --listen-key and --listen-self-signed. With none, the API is plain HTTP.
type TLS struct{ Cert, Key, SelfSigned string }

// open returns the listener's certificate, or nil.
func (t TLS) open(cacheDir string, log *slog.Logger) (*credentials.Listener, error) {
	switch {
	case t == TLS{}:
		return nil, nil
	case t.SelfSigned != "" && t.Cert+t.Key != "":
		return nil, errors.New("--listen-self-signed makes its own certificate; leave out --listen-cert and --listen-key")
	case t.SelfSigned != "" && cacheDir == "":
		return nil, errors.New("--listen-self-signed needs --cache-dir to keep its key in, or the application would not trust a restarted sidecar")
	case t.SelfSigned != "":
		pair, err := selfSign(cacheDir, t.SelfSigned)
		if err != nil {
			return nil, fmt.Errorf("--listen-self-signed: %w", err)
		}
		return credentials.OpenListener(log, pair)
	case t.Cert == "":
		return nil, errors.New("--listen-key needs --listen-cert")
	case t.Key == "":
		return credentials.OpenListener(log, t.Cert)
	}
	return credentials.OpenListener(log, t.Cert, t.Key)
}

// A secureListener leaves each handshake to the connection's first read, so the limits on connections cover it.
type secureListener struct {
	net.Listener
	config   *tls.Config
	log      *slog.Logger
	warnings *rate.Limiter
}

func newSecureListener(l net.Listener, config *tls.Config, log *slog.Logger) *secureListener {
	return &secureListener{l, config, log, rate.NewLimiter(rate.Every(time.Minute), 5)}
}

func (l *secureListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	w := &wire{Conn: conn}
	return &secureConn{Conn: tls.Server(w, l.config), wire: w, listener: l}, nil
}

// maxUnread is what a caller may send for a handshake, or before TLS yields the next bytes of a request.
// It holds the longest record. crypto/tls alone would keep up to 256 KiB for each connection.
const maxUnread = 20 << 10

var errUnread = fmt.Errorf("the caller sent over %d bytes that are no request", maxUnread)

// handshakeRecord is the first byte that a caller with TLS sends.
const handshakeRecord = 22

// A wire is the connection below TLS.
type wire struct {
	net.Conn
	peeked  []byte
	allowed int
}

func (w *wire) Read(p []byte) (n int, err error) {
	if len(w.peeked) > 0 {
		n = copy(p, w.peeked)
		w.peeked = w.peeked[n:]
		return n, nil
	}
	if w.allowed == 0 {
		return 0, errUnread
	}
	n, err = w.Conn.Read(p[:min(len(p), w.allowed)])
	w.allowed -= n
	return n, err
}

// A secureConn speaks TLS, unless its caller begins with something else. That request is read only to be refused.
type secureConn struct {
	*tls.Conn
	wire     *wire
	listener *secureListener

	began, plain bool
}

func (c *secureConn) Read(p []byte) (int, error) {
	if !c.began && !c.begin() {
		return 0, io.EOF // so that fasthttp does not try to answer
	}
	c.wire.allowed = maxUnread
	if c.plain {
		return c.wire.Read(p)
	}
	return c.Conn.Read(p)
}

func (c *secureConn) begin() bool {
	first := make([]byte, 1)
	if _, err := io.ReadFull(c.wire.Conn, first); err != nil {
		return false
	}
	c.began, c.plain = true, first[0] != handshakeRecord
	c.wire.peeked, c.wire.allowed = first, maxUnread
	if c.plain {
		return true
	}
	err := c.Handshake()
	if err != nil && c.listener.warnings.Allow() {
		c.listener.log.Warn("a TLS handshake failed; check that the caller trusts the listener's certificate", "error", fmt.Sprintf("%.200s", err))
	}
	return err == nil
}

func (c *secureConn) Write(p []byte) (int, error) {
	if c.plain {
		return c.wire.Write(p)
	}
	return c.Conn.Write(p)
}

// onlyTLS is for the handler of a secureListener.
func (h *handler) onlyTLS(next fasthttp.RequestHandler) fasthttp.RequestHandler {
	return func(ctx *fasthttp.RequestCtx) {
		if !ctx.Conn().(*meteredConn).Conn.(*secureConn).plain {
			next(ctx)
			return
		}
		ctx.SetConnectionClose()
		h.refuse(ctx, query.Rejection(http.StatusBadRequest, query.BadRequest, "This port speaks TLS, and the request was plain HTTP.").
			Then("In the registry's URL, use https:// in place of http://."))
	}
}
