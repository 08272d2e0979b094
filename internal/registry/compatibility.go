package registry

import (
	"context"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/schema"
)

// WouldRefuse asks for the reasons why a registration would fail, and stores nothing. The
// registry has not told if it lacks the route or the subject, or the credentials may not ask.
func (c *Client) WouldRefuse(ctx context.Context, subject string, d schema.Definition) (reasons []string, told bool, err error) {
	call := shaped("/compatibility"+Versions(subject).URI+"?verbose=true", "it is no verdict", func(answer gjson.Result) bool {
		return answer.Get("is_compatible").IsBool()
	})
	reply, err := c.Do(ctx, call.IfKnown().posting(d))
	switch {
	case reply.Status == http.StatusUnprocessableEntity:
		return []string{reply.Err().Error()}, true, err
	case !reply.OK() || gjson.GetBytes(reply.Body, "is_compatible").Bool():
		return nil, reply.OK(), err
	}
	for _, message := range gjson.GetBytes(reply.Body, "messages").Array() {
		reasons = append(reasons, message.String())
	}
	if len(reasons) == 0 {
		reasons = []string{"it is not compatible"}
	}
	return reasons, true, err
}

// Mangles reports whether the registry would store a subject under another name. AxonOps
// leaves a slash escaped, and shows that when it says that the subject has no config.
func (c *Client) Mangles(ctx context.Context, subject string) (bool, error) {
	if !strings.Contains(subject, "/") {
		return false, nil
	}
	reply, err := c.Read(ctx, Config(subject, false).IfKnown())
	message := gjson.GetBytes(reply.Body, "message").Str
	return reply.Missing() && strings.HasPrefix(message, "Subject '") && strings.Contains(message, "%2F") && !strings.Contains(message, "/"), err
}
