package upstream

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/schemacar/schemacar/internal/upstream/credentials"
)

// streamTimeout bounds an answer that is too long to hold, from first byte to last.
const streamTimeout = 2 * time.Minute

// Stream makes one attempt at a GET for which Do gave ErrTooLarge. The reader
// fails, rather than ends, if the answer is cut off. The caller closes it.
func (c *Client) Stream(ctx context.Context, r Request) (io.ReadCloser, error) {
	n := c.nodes[c.preferred.Load()]
	ctx, cancel := c.within(ctx, streamTimeout)
	var response *http.Response
	err := n.send(ctx, r, func(last *http.Response, _ credentials.Signature) error {
		response = last // cancel closes it, and any before it
		return nil
	})
	if err == nil && (response.StatusCode != http.StatusOK || strings.Contains(response.Header.Get("Content-Type"), "html")) {
		err = &Outage{Cause: fmt.Sprintf("%s: it answered %d, and not with what it had just served", n.address, response.StatusCode)}
	}
	if err != nil {
		cancel()
		return nil, err
	}
	return stream{response.Body, cancel}, nil
}

type stream struct {
	io.Reader
	cancel context.CancelFunc
}

func (s stream) Close() error {
	s.cancel()
	return nil
}
