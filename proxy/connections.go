package proxy

import (
	"bytes"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// maxConnections are served at a time, and more wait their turn. Past half of
	// them none is kept open after its answer, so that idle ones keep nobody out.
	maxConnections = 512
	// A parsed header takes many times its length, so a head is long by its lines too.
	shortLines = 128
	longHeads  = 16
)

// connections bounds the memory that the API's connections take before a handler sees their requests.
type connections struct{ open, heads chan struct{} }

func newConnections() *connections {
	return &connections{make(chan struct{}, maxConnections), make(chan struct{}, longHeads)}
}

type meteredListener struct {
	net.Listener
	all *connections
}

func (l meteredListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.all.open <- struct{}{}
	_ = conn.SetReadDeadline(time.Now().Add(2 * turnPatience)) // for its first request; if it is gone, the read fails anyway
	return &meteredConn{Conn: conn, all: l.all, timed: true}, nil
}

// A meteredConn waits for its turn before it reads a long head. Only Close may be called from another goroutine.
type meteredConn struct {
	net.Conn
	all *connections

	bytes, lines int // of the request that is being read
	first        byte
	handled      bool
	timed        bool
	hasTurn      atomic.Bool
	closed       sync.Once
}

func (c *meteredConn) Read(p []byte) (int, error) {
	if c.handled || c.hasTurn.Load() {
		return c.Conn.Read(p)
	}
	n, err := c.Conn.Read(p[:min(len(p), short+1-c.bytes)])
	if c.bytes == 0 && n > 0 {
		c.first = p[0]
	}
	c.bytes, c.lines = c.bytes+n, c.lines+bytes.Count(p[:n], []byte("\n"))
	if c.bytes <= short && c.lines <= shortLines {
		return n, err
	}
	select {
	case c.all.heads <- struct{}{}:
	case <-time.After(turnPatience):
		return 0, os.ErrDeadlineExceeded
	}
	c.hasTurn.Store(true)
	c.timed = true
	_ = c.SetReadDeadline(time.Now().Add(patience))
	return n, err
}

func (c *meteredConn) endTurn() {
	if c.hasTurn.Load() && c.hasTurn.Swap(false) {
		<-c.all.heads
	}
}

func (c *meteredConn) Close() error {
	defer c.closed.Do(func() { <-c.all.open }) // not before: TLS may wait to say goodbye
	c.endTurn()
	return c.Conn.Close()
}

// serve runs a handler for a request whose head has been read.
func (c *meteredConn) serve(ctx *fasthttp.RequestCtx, handler fasthttp.RequestHandler) {
	header := &ctx.Request.Header
	longHead := c.hasTurn.Load() && (len(header.RawHeaders())+len(header.RequestURI()) > short || header.Len() > shortLines)
	if !longHead {
		c.endTurn() // it was the start of the body that made it long
	}
	if c.timed {
		c.timed = false
		_ = c.SetReadDeadline(time.Time{})
	}
	c.handled = true
	handler(ctx)
	c.handled, c.bytes, c.lines = false, 0, 0
	if longHead { // fasthttp would keep its buffers for the next request, and the next connection
		ctx.Request.Header = fasthttp.RequestHeader{}
		*ctx.Request.URI() = fasthttp.URI{}
	}
	if longHead || len(c.all.open) > maxConnections/2 {
		ctx.SetConnectionClose()
	}
}
