package registry

import (
	"context"
	"net/http"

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
