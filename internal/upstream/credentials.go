package upstream

import (
	"encoding/base64"
	"net/http"
	"strings"
)

// signIn returns the headers to send. Our own credentials replace the caller's,
// except on a DELETE, which the sidecar never lends its authority to, and for
// another logical registry than ours.
func (n *node) signIn(r Request) http.Header {
	header := r.Header.Clone()
	if header == nil {
		header = http.Header{}
	}
	if named := header.Get(ClusterHeader); named != "" && named != n.cluster {
		return header
	}
	if n.cluster != "" {
		header.Set(ClusterHeader, n.cluster)
	}
	if n.user != nil && r.Method != http.MethodDelete {
		password, _ := n.user.Password()
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(n.user.Username()+":"+password)))
	}
	return header
}

// Identity returns a key that is equal for two callers when the registry would
// take their reads for the same principal's. It holds secrets.
func (c *Client) Identity(caller http.Header) string {
	header := c.nodes[0].signIn(Request{Header: caller})
	var identity []string
	for _, name := range []string{"Authorization", "Cookie", ClusterHeader, "Confluent-Identity-Pool-Id"} {
		identity = append(identity, header.Get(name))
	}
	return strings.Join(identity, "\n")
}
