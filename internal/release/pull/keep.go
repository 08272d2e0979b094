package pull

import (
	"context"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/release"
)

// Keep gives a pull the pins and states of an earlier release.
func (*Puller) Keep(_ context.Context, before *release.Release, fresh bundle.Content) (bundle.Content, error) {
	return release.Keep(before.Content, fresh).Apply(fresh)
}
