package upstream

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"
)

// streamTimeout bounds an answer that is too long to hold, from first byte to last.
const streamTimeout = 2 * time.Minute

// Stream makes one attempt at a GET for which Do gave ErrTooLarge. The reader
// fails, rather than ends, if the answer is cut off. The caller closes it.
func (c *Client) Stream(ctx context.Context, r Request) (io.ReadCloser, error) {
	n := c.nodes[c.preferred.Load()]
	deadline := time.Now().Add(streamTimeout)
	body := stream{new(fasthttp.Response)}
	err := c.credentials.signIn(ctx, r, deadline, func(s signature) (int, error) {
		body.Close()
		body.response = &fasthttp.Response{StreamBody: true}
		if err := n.send(ctx, r, s, body.response, deadline, false); err != nil {
			return 0, err
		}
		return body.response.StatusCode(), nil
	})
	if status := body.response.StatusCode(); err == nil &&
		(status != http.StatusOK || body.response.BodyStream() == nil || bytes.Contains(body.response.Header.ContentType(), []byte("html"))) {
		err = &Outage{Cause: fmt.Sprintf("%s: it answered %d, and not with what it had just served", n.address, status)}
	}
	if err != nil {
		body.Close()
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{body.response.BodyStream(), body}, nil
}

type stream struct{ response *fasthttp.Response }

// Close also ends the connection, which a write must never find idle.
func (s stream) Close() error {
	s.response.SetConnectionClose()
	return s.response.CloseBodyStream()
}
