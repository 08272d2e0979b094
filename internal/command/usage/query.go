package usage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/prometheus/common/model"

	"github.com/schemacar/schemacar/internal/upstream/credentials"
)

// This file stands in for client_golang's api/prometheus/v1, which would link a
// second JSON library into the binary that every sidecar keeps in memory.

// maxAnswer only stops an answer that has no end: one series takes a few hundred bytes.
const maxAnswer = 1 << 30

type queryResult interface {
	clock | model.Vector | model.Matrix
}

// A clock is the result of time(): a scalar, or from VictoriaMetrics a vector of one.
type clock model.Time

func (c *clock) UnmarshalJSON(text []byte) error {
	var vector []model.Sample
	if json.Unmarshal(text, &vector) == nil && len(vector) == 1 {
		*c = clock(vector[0].Timestamp)
		return nil
	}
	var scalar model.Scalar
	err := json.Unmarshal(text, &scalar)
	*c = clock(scalar.Timestamp)
	return err
}

// query evaluates an expression at the observation's time, or if it has none yet at Prometheus' own.
func query[T queryResult](ctx context.Context, p *prometheus, o *Observation, expression string) (T, error) {
	form := url.Values{"query": {expression}}
	if !o.At.IsZero() {
		form.Set("time", timestamp(o.At))
	}
	return call[T](ctx, p, o, "query", form)
}

func timestamp(t time.Time) string { return model.TimeFromUnixNano(t.UnixNano()).String() }

// call takes a warning as a doubt: it is how Thanos and remote reads say that an
// answer is partial. It quotes no body but the API's own, since a proxy's may echo the request.
func call[T queryResult](ctx context.Context, p *prometheus, o *Observation, route string, form url.Values) (result T, err error) {
	// Otherwise VictoriaMetrics leaves out the last 30 seconds, and may answer from a cache that lacks late samples. Others ignore it.
	form.Set("nocache", "1")
	status, body, err := p.server.fetch(ctx, "/api/v1/"+route, form, maxAnswer)
	if err != nil {
		return result, err
	}
	var answer struct {
		Status, Error string
		Warnings      []string
		IsPartial     bool // as VictoriaMetrics warns
		Data          struct{ Result T }
	}
	malformed := json.Unmarshal(body, &answer) != nil
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return result, fmt.Errorf("status %d; sign in with USER:PASSWORD@ in the URL, or with --prometheus-token-file; name a tenant with --prometheus-header 'X-Scope-OrgID: TENANT'", status)
	case answer.Status == "error":
		return result, errors.New(credentials.Hide(answer.Error, p.server.header))
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return result, fmt.Errorf("status %d", status)
	case malformed || answer.Status != "success" || status != http.StatusOK:
		return result, fmt.Errorf("its answer, with status %d, is not the query API's; give the URL that /api/v1/query is under, which must not redirect", status)
	}
	if answer.IsPartial {
		answer.Warnings = append(answer.Warnings, "isPartial")
	}
	if len(answer.Warnings) > 0 {
		o.Doubts = append(o.Doubts, fmt.Sprintf("Prometheus warns that its answer may be partial (%s)", credentials.Hide(answer.Warnings[0], p.server.header)))
	}
	return answer.Data.Result, nil
}
