package proxy

import (
	"io"
	"strings"
	"time"
	"unsafe"

	"github.com/valyala/fasthttp"

	"github.com/schemacar/schemacar/proxy/internal/httpapi"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// writeBuffer lets most answers leave in one write. A longer one is never copied whole.
const writeBuffer = 16 << 10

// writeResponse reports whether the body goes out after the handler has returned. If so, sent is called then.
func (h *handler) writeResponse(ctx *fasthttp.RequestCtx, source query.Source, r httpapi.Response, sent func()) (later bool) {
	later = h.writeAnswer(ctx, r.Status, source, r.Body, sent)
	for name, values := range r.Header {
		for _, value := range values {
			ctx.Response.Header.Add(name, value)
		}
	}
	if r.Stream != nil {
		ctx.Response.SetBodyStream(r.Stream, -1)
	}
	return later
}

func (h *handler) writeAnswer(ctx *fasthttp.RequestCtx, status int, source query.Source, body string, sent func()) (later bool) {
	response := &ctx.Response
	response.SetStatusCode(status)
	response.Header.SetContentType(h.contentType)
	response.Header.SetCanonical([]byte("Schemacar-Source"), []byte(source))
	if len(body) <= writeBuffer {
		response.SetBodyRaw(unsafe.Slice(unsafe.StringData(body), len(body))) // which fasthttp only reads
		return false
	}
	writeLong(ctx, sent, body)
	return true
}

// writeLong gives a caller only so long to read a body, whose memory others may be waiting for.
func writeLong(ctx *fasthttp.RequestCtx, sent func(), body string) {
	_ = ctx.SetWriteDeadline(time.Now().Add(patience)) // a connection that is gone fails the write anyway
	ctx.Response.SetBodyStream(longBody{strings.NewReader(body), sent}, len(body))
}

type longBody struct {
	io.Reader
	sent func()
}

func (b longBody) Close() error {
	b.sent()
	return nil
}
