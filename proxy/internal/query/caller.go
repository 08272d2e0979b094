package query

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A Caller is the application behind one request.
type Caller struct {
	Header map[string][]string
	// Identity is equal for two callers whom the registry takes for one.
	Identity string
	// Foreign names the logical registry that the caller wants, if that is not the sidecar's.
	Foreign string
	// Tolerant is set if the caller has said that it takes fields which it does not know.
	Tolerant bool
	Room     Room

	insists  atomic.Int32
	cramped  atomic.Pointer[error]
	users    sync.WaitGroup
	followed []*Caller
}

// Room is the memory for one request, which all requests take turns with.
type Room interface {
	// Make waits until a long answer may be read. It may be called again.
	Make(context.Context) error
	// Scarce reports whether the request holds memory that others may be waiting for.
	Scarce() bool
}

// IsTolerant is Tolerant, for a caller that may be nil.
func (c *Caller) IsTolerant() bool { return c != nil && c.Tolerant }

// MakeRoom is Room.Make. If that takes a while, the delay is ours, so the caller goes on waiting for the registry.
func (c *Caller) MakeRoom(ctx context.Context) error {
	const aWhile = 100 * time.Millisecond
	began, done := time.Now(), c.Insist()
	err := c.Room.Make(ctx)
	if time.Since(began) < aWhile {
		done()
	}
	return err
}

// long is the size from which an answer needs room, as it does when it comes from the registry.
const long = 64 << 10

// MayRead makes room for reading so many bytes from disk, and reports whether there is. The caller may be nil.
func (c *Caller) MayRead(size int) bool {
	if c == nil || size <= long {
		return true
	}
	if c.Cramped() == nil {
		if err := c.MakeRoom(context.Background()); err != nil {
			c.cramped.Store(&err)
		}
	}
	return c.Cramped() == nil
}

// Cramped returns why MayRead has been false, or nil.
func (c *Caller) Cramped() error {
	if c == nil || c.cramped.Load() == nil {
		return nil
	}
	return *c.cramped.Load()
}

// Insist says that the registry has answered, so until done is called, the caller must not take it for slow.
func (c *Caller) Insist() (done func()) {
	if c == nil {
		return func() {}
	}
	c.insists.Add(1)
	return func() { c.insists.Add(-1) }
}

// Insists reports whether any Insist is not done.
func (c *Caller) Insists() bool { return c != nil && c.insists.Load() > 0 }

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
