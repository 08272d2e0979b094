package query

import (
	"context"
	"sync"
)

// A Caller is the application behind one request.
type Caller struct {
	Header map[string][]string
	// Identity is equal for two callers whom the registry takes for one.
	Identity string
	// Foreign names the logical registry that the caller wants, if that is not the sidecar's.
	Foreign string
	// MakeRoom waits until a long answer may be read into memory. It may be called again.
	MakeRoom func(context.Context) error

	users    sync.WaitGroup
	followed []*Caller
}

// Use says that a call needs the request's memory until done is called, which may be after the answer has gone out.
func (c *Caller) Use() (done func()) {
	if c == nil {
		return func() {}
	}
	c.users.Add(1)
	return c.users.Done
}

// Follow says that the caller shares the answer of a call that another is using, and so that one's memory.
func (c *Caller) Follow(leader *Caller) {
	if c != nil && leader != nil && c != leader {
		leader.users.Add(1)
		c.followed = append(c.followed, leader)
	}
}

// Finish says that the answer has gone out. It returns when nothing needs the request's memory.
func (c *Caller) Finish() {
	for _, leader := range c.followed {
		leader.users.Done()
	}
	c.users.Wait()
}
