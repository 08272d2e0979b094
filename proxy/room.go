package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/sync/semaphore"

	"github.com/schemacar/schemacar/proxy/internal/query"
)

const (
	// short is the size up to which a request's head, or its body, needs no room.
	short = 8 << 10
	// longAnswers is how many requests at a time may have a long answer in memory.
	longAnswers = 2
	// patience is the time that a caller gets to send or read something long, and turnPatience the time that it waits for its turn.
	patience     = 10 * time.Second
	turnPatience = 3 * patience
)

// room is the memory that requests take turns with, so that no number of callers can exhaust it.
// A request takes its parts in the order below, so none waits for one who waits for it.
type room struct {
	maxBody   int
	bodies    *semaphore.Weighted // bytes
	questions *semaphore.Weighted // bytes of the heads and short bodies that are being answered, of which there are many copies
	answers   *semaphore.Weighted // requests
}

func newRoom(maxBody int) *room {
	const besideTheLongest, questions = 2 << 20, 1 << 20
	return &room{maxBody, semaphore.NewWeighted(int64(maxBody + besideTheLongest)), semaphore.NewWeighted(questions), semaphore.NewWeighted(longAnswers)}
}

// A lease is one request's part of the room.
type lease struct {
	room           *room
	body, question int64

	making sync.Mutex
	answer atomic.Bool
}

func (r *room) lease() *lease { return &lease{room: r} }

// tooLong takes the place of the method in a request that declares a body past the limit. No caller can send it, for its space.
const tooLong = "TOO LONG"

// screen keeps fasthttp from waiting for the start of a body that will be refused.
func (r *room) screen(header *fasthttp.RequestHeader) (unchanged fasthttp.RequestConfig) {
	if header.ContentLength() > r.maxBody {
		header.SetMethod(tooLong)
		header.SetContentLength(0)
		header.Del("Expect")
	}
	return unchanged
}

// fits reports whether a request's body needs no room.
func fits(header *fasthttp.RequestHeader) bool {
	const chunked = -1
	return header.ContentLength() != chunked && header.ContentLength() <= short && borrow(header.Method()) != tooLong
}

var shortBodies = sync.Pool{New: func() any { return new([short]byte) }}

// readShort cannot fail: fasthttp has read a body of this size before it calls the handler.
func readShort(ctx *fasthttp.RequestCtx, buffer *[short]byte) []byte {
	body := buffer[:max(0, ctx.Request.Header.ContentLength())]
	_, _ = io.ReadFull(ctx.RequestBodyStream(), body)
	return body
}

// readBody returns a request's body, or a refusal.
func (l *lease) readBody(ctx *fasthttp.RequestCtx) (body string, refusal query.Answer) {
	limit, size := l.room.maxBody, ctx.Request.Header.ContentLength()
	if borrow(ctx.Method()) == tooLong {
		return "", bodyTooLong(limit)
	}
	var text strings.Builder
	read := func(bytes int) (err error) {
		_ = ctx.SetReadDeadline(time.Now().Add(patience)) // a connection that is gone fails the read anyway
		_, err = io.CopyBuffer(&text, io.LimitReader(ctx.RequestBodyStream(), int64(bytes)), make([]byte, short))
		return err
	}
	err := read(short + 1)
	if err == nil && text.Len() > short {
		if size < 0 { // it comes in chunks, and may be the longest
			size = limit
		}
		if l.body, refusal = take(l.room.bodies, size); l.body == 0 {
			return "", refusal
		}
		text.Grow(max(0, ctx.Request.Header.ContentLength()-text.Len()))
		err = read(limit + 1 - text.Len())
		spare := max(0, l.body-int64(text.Len()))
		l.room.bodies.Release(spare)
		l.body -= spare
	}
	switch {
	case text.Len() > limit:
		return "", bodyTooLong(limit)
	case err != nil || text.Len() < ctx.Request.Header.ContentLength():
		return "", query.Rejection(http.StatusBadRequest, query.BadRequest, "The request's body was cut off, or did not come within %v.", patience).Then("Send it again.")
	}
	return text.String(), refusal
}

func bodyTooLong(limit int) query.Answer {
	return query.Rejection(http.StatusRequestEntityTooLarge, query.Limit, "The request's body is past the limit of %d bytes.", limit).Then("Send less, or raise --max-body.")
}

// admit makes room for answering a request, or returns a refusal.
func (l *lease) admit(ctx *fasthttp.RequestCtx, body string) (refusal query.Answer, ok bool) {
	l.question, refusal = take(l.room.questions, min(len(ctx.Request.Header.RawHeaders())+len(ctx.RequestURI())+len(body), 2*short))
	return refusal, refusal.Outcome != query.Refused
}

func take(from *semaphore.Weighted, bytes int) (taken int64, refusal query.Answer) {
	ctx, cancel := context.WithTimeout(context.Background(), turnPatience)
	defer cancel()
	if from.Acquire(ctx, int64(bytes)) != nil {
		return 0, query.Refusal(query.FromMemory, query.Limit, "Other requests have kept the memory for this one for %v.", turnPatience).Then("Try again.")
	}
	return int64(bytes), refusal
}

// Make is that of a query.Room.
func (l *lease) Make(ctx context.Context) error {
	l.making.Lock()
	defer l.making.Unlock()
	ctx, cancel := context.WithTimeout(ctx, turnPatience)
	defer cancel()
	if !l.answer.Load() && l.room.answers.Acquire(ctx, 1) != nil {
		return errors.New("other long answers have kept the memory for this one")
	}
	l.answer.Store(true)
	return nil
}

// Scarce is that of a query.Room.
func (l *lease) Scarce() bool { return l.body > 0 || l.answer.Load() }

func (l *lease) release() {
	l.room.bodies.Release(l.body)
	l.room.questions.Release(l.question)
	if l.answer.Load() {
		l.room.answers.Release(1)
	}
}
