package pull

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/upstream"
)

const (
	// politeRate leaves a third of Confluent Cloud's 75 reads a second to the applications.
	politeRate  = 50
	doubleAfter = 2 * time.Second
)

// A pacer is a transport that keeps to a given rate. Without one it starts at politeRate,
// doubles that every two seconds, and goes back for good once the registry pushes back.
type pacer struct {
	client  *upstream.Client
	limiter *rate.Limiter
	fixed   bool

	mu      sync.Mutex
	doubled time.Time
}

// Paced returns a transport that keeps to Options.Rate.
func Paced(client *upstream.Client, perSecond float64) registry.Transport {
	if perSecond > 0 {
		return &pacer{client: client, limiter: rate.NewLimiter(rate.Limit(perSecond), 1), fixed: true}
	}
	return &pacer{client: client, limiter: rate.NewLimiter(politeRate, concurrency), doubled: time.Now()}
}

func (p *pacer) Do(ctx context.Context, r upstream.Request) (upstream.Response, error) {
	p.mu.Lock()
	switch {
	case p.fixed:
	case !p.client.Throttled().IsZero():
		p.limiter.SetLimit(politeRate)
	case time.Since(p.doubled) > doubleAfter:
		p.limiter.SetLimit(min(2*p.limiter.Limit(), 1e6))
		p.doubled = time.Now()
	}
	p.mu.Unlock()
	if err := p.limiter.Wait(ctx); err != nil {
		return upstream.Response{}, err
	}
	return p.client.Do(ctx, r)
}
