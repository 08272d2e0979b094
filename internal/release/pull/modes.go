package pull

import (
	"context"
	"fmt"
	"net/http"

	"github.com/schemacar/schemacar/internal/registry"
)

// maxModes is the most subjects whose modes are read. No list has them, so each takes a call, and only browsing tools ask.
const maxModes = 100

// keepMode reports no failure, since no client needs a mode to produce or consume.
func (p *Puller) keepMode(ctx context.Context, scope string, effective bool) {
	call := registry.ModeOf(scope, effective)
	reply, err := p.Client.Read(ctx, call)
	if err != nil {
		reply = registry.Reply{}
	}
	p.keep(call, reply)
}

// modes queues those of the subjects that were read. It must run while no task does.
func (p *Puller) modes() {
	global, read := p.snapshots[registry.ModeOf("", false).URI]
	if known := p.base.Snapshot(registry.ModeOf("", false).URI); !read && known != nil {
		global = *known
	}
	given, few := global.Status == http.StatusOK, max(len(p.subjects), len(p.base.Subjects())) <= maxModes
	for name := range p.subjects {
		if !given || !few {
			p.keep(registry.ModeOf(name, false), registry.Reply{}) // an earlier one would grow old
			continue
		}
		p.enqueue(fmt.Sprintf("the mode of subject %q", name), func(ctx context.Context) error {
			p.keepMode(ctx, name, false)
			return nil
		})
	}
}
