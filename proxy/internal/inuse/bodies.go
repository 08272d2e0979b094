package inuse

import (
	"encoding/hex"
	"maps"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/cache"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// maxStoredBodies bounds the bytes of posted schemas that one record puts in the cache folder.
const maxStoredBodies = 32 << 20

// bodies are those of the requests that post a schema, by their sums. A file moves them into the cache folder.
type bodies struct {
	held   map[string]heldBody
	size   int
	folder *cache.Cache // nil without a file
}

type heldBody struct {
	text   string
	secret bool // it stays out of the folder
}

// mayBeSecret goes by what a body has, and not by what it marks: the subject's config may mark any property as sensitive.
func mayBeSecret(posted *query.Posted) bool {
	return posted.Unreadable != nil || len(gjson.GetBytes(posted.Metadata, "properties").Map()) > 0
}

func bodyKey(sum string) string { return "posted " + sum }

// hold does nothing if there is no room. Only a bundle.Spelling can then show that a new pod would get its answer.
func (b *bodies) hold(posted *query.Posted) {
	if posted == nil {
		return
	}
	sum := hex.EncodeToString(posted.Sum[:])
	if _, has := b.held[sum]; has || b.size+len(posted.Body) > maxHeldBodies {
		return
	}
	if b.held == nil {
		b.held = map[string]heldBody{}
	}
	b.held[sum], b.size = heldBody{strings.Clone(posted.Body), mayBeSecret(posted)}, b.size+len(posted.Body)
}

// body returns what a request has posted, or the empty string if that is lost.
func (r *Record) body(sum string) string {
	r.mu.Lock()
	body, folder := r.needs.bodies.held[sum].text, r.needs.bodies.folder
	r.mu.Unlock()
	if body == "" && sum != "" && folder != nil {
		body, _ = folder.LoadState(bodyKey(sum)) // a damaged one is lost
	}
	return body
}

// storeBodies leaves in memory those that are secret, and those for which the folder has no room.
func (f *File) storeBodies() {
	r := f.record
	r.mu.Lock()
	held := maps.Clone(r.needs.bodies.held)
	r.mu.Unlock()
	for sum, posted := range held {
		body := posted.text
		if f.bodyBytes+len(body) > maxStoredBodies || posted.secret {
			continue
		}
		if stored, _ := f.folder.LoadState(bodyKey(sum)); stored != body {
			if !f.folder.SaveState(bodyKey(sum), body) {
				return
			}
			f.bodyBytes += len(body)
		}
		r.mu.Lock()
		delete(r.needs.bodies.held, sum)
		r.needs.bodies.size -= len(body)
		r.mu.Unlock()
	}
}
