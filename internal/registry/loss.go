package registry

import (
	"cmp"
	"context"
	"errors"

	"github.com/schemacar/schemacar/schema"
)

// ErrLost reports a registry that lacks IDs which it has given out, where no delete explains that.
var ErrLost = errors.New("the registry has lost data")

// lookAhead is how many IDs in a row must be missing before a server that does not tell its highest is taken to have no more.
const lookAhead = 3

// CheckLoss returns ErrLost unless deletes can explain why a context lacks the newest IDs of some subjects, given
// from the highest down. known is a higher ID that the context was seen to give out, or 0.
func (c *Client) CheckLoss(ctx context.Context, context string, lacked []int, known int) error {
	err := c.AnySubject(ctx, context)
	switch {
	case errors.Is(err, ErrNoSubject):
		return ErrLost
	case err != nil || len(lacked) < 2: // one shows nothing, since some registries lower their highest ID when its version is deleted
		return err
	}
	highest, told, err := c.FindHighestID(ctx, context)
	switch {
	case errors.Is(err, ErrNoSubject) && context == schema.DefaultContext:
		return ErrLost
	case errors.Is(err, ErrNoSubject): // any other context may be deleted whole
		return nil
	case err != nil || highest >= lacked[0]:
		return err
	case told:
		return ErrLost
	}
	from := max(known, lacked[0])
	if highest, err = c.HighestAbove(ctx, context, from); err != nil || highest > from {
		return err
	}
	return ErrLost
}

// HighestAbove looks for IDs above one, on a server that does not tell its highest. It returns the last that it found, or that one.
func (c *Client) HighestAbove(ctx context.Context, context string, highest int) (int, error) {
	for id := highest + 1; id <= highest+lookAhead; id++ {
		reply, err := c.Read(ctx, ByID(id, schema.Qualify(context, "")))
		if err = cmp.Or(err, reply.Refusal()); err != nil {
			return 0, err
		}
		if reply.OK() {
			highest = id
		}
	}
	return highest, nil
}
