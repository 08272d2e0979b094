package registry

import (
	"context"
	"errors"
	"time"

	"github.com/sethvargo/go-retry"
)

// ErrNotKept reports a write that the registry accepted, and that a read does not show.
var ErrNotKept = errors.New("the registry accepted the write, and has not kept it")

// Settle repeats a read for about a second while it gives ErrNotKept: behind a load
// balancer, the node that is read may not yet have what another has written.
func Settle(ctx context.Context, read func() error) error {
	return retry.Do(ctx, retry.WithMaxRetries(6, retry.NewExponential(20*time.Millisecond)), func(context.Context) error {
		err := read()
		if errors.Is(err, ErrNotKept) {
			return retry.RetryableError(err)
		}
		return err
	})
}
