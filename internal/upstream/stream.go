package upstream

import (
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
	response := &fasthttp.Response{StreamBody: true}
	if err := n.send(ctx, r, response, time.Now().Add(streamTimeout), false); err != nil {
		return nil, err
	}
	body := &stream{response: response, missing: response.Header.ContentLength()}
	if status := response.StatusCode(); status != http.StatusOK || response.BodyStream() == nil {
		body.Close()
		return nil, &Outage{Cause: fmt.Sprintf("%s: it answered %d to a request that it had just served", n.address, status)}
	}
	return body, nil
}

type stream struct {
	response *fasthttp.Response
	missing  int // bytes promised and not yet read; negative when no length was given
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.response.BodyStream().Read(p)
	s.missing -= n
	if err == io.EOF && s.missing > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (s *stream) Close() error { return s.response.CloseBodyStream() }
