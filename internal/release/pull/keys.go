package pull

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
)

// keysOf queues the keys that a version's rules encrypt with. A client reads them before its first message.
func (p *Puller) keysOf(v bundle.Version) {
	rules := gjson.Get(v.Answer, "ruleSet.[domainRules,encodingRules].@flatten")
	for _, rule := range rules.Array() {
		parameter := func(name string) string {
			name = gjson.Escape(name)
			return cmp.Or(rule.Get("params."+name).Str, gjson.Get(v.Answer, "metadata.properties."+name).Str)
		}
		kek, algorithm := parameter("encrypt.kek.name"), cmp.Or(parameter("encrypt.dek.algorithm"), "AES256_GCM")
		if kind := rule.Get("type").Str; kek == "" || kind != "ENCRYPT" && kind != "ENCRYPT_PAYLOAD" {
			continue
		}
		p.enqueue(fmt.Sprintf("key %q", kek), func(ctx context.Context) error { return p.keepKey(ctx, registry.KEK(kek).Deleted(true)) })
		p.enqueue(fmt.Sprintf("the %s data keys of subject %q under key %q", algorithm, v.Subject, kek), func(ctx context.Context) error {
			return p.keepDataKeys(ctx, kek, v.Subject, algorithm)
		})
	}
}

// keepDataKeys takes the deleted ones too, which consumers still read.
func (p *Puller) keepDataKeys(ctx context.Context, kek, subject, algorithm string) error {
	numbers, reply, err := list[int](ctx, p, registry.DEKVersions(kek, subject).Deleted(true).Algorithm(algorithm))
	if err == nil && reply.Refusal() == nil {
		p.mu.Lock()
		p.keyLists = append(p.keyLists, keyList{kek, subject, algorithm})
		p.mu.Unlock()
	}
	if err != nil || len(numbers) == 0 {
		if err == nil && reply.Refusal() == nil {
			p.warn("subject %q has no data key under key %q yet, so in an outage its producers cannot start; pull again once one has run", subject, kek)
		}
		return err
	}
	for _, number := range append(numbers, 0) {
		if err := p.keepKey(ctx, registry.DEK(kek, subject, number).Deleted(true).Algorithm(algorithm)); err != nil {
			return err
		}
	}
	return p.keepKey(ctx, registry.DEK(kek, subject, registry.Latest).Algorithm(algorithm))
}

// keepKey bundles a key without its plain part. It never bundles a 404, which a producer takes for leave to make a new key.
func (p *Puller) keepKey(ctx context.Context, call registry.Call) error {
	reply, err := p.Client.Read(ctx, call)
	switch {
	case err != nil:
		return err
	case !reply.OK():
		p.warnIfRefused(call, reply)
	case p.maySee(string(reply.Body)) != nil:
		p.warn("%s is not bundled, so in an outage it gets 503: its kmsProps may hold a secret; to bundle it anyway, add --allow-sensitive", call.URI)
	default:
		reply.Body = []byte(registryjson.WithoutPlainKey(string(reply.Body)))
		p.keep(call, reply)
	}
	return nil
}

// A keyList is all versions of one data key.
type keyList struct{ kek, subject, algorithm string }

// has reports whether a snapshot is of one of them.
func (l keyList) has(uri string) bool {
	rest, ok := strings.CutPrefix(uri, registry.DEK(l.kek, l.subject, 0).URI)
	return ok && strings.IndexAny(rest, "/?") == 0 && strings.HasSuffix(rest, registry.Call{}.Algorithm(l.algorithm).URI[1:])
}

// replacedKey begins the name of a key whose place another has taken. It is no route, so no client gets that key.
const replacedKey = "replaced "

// IsKey reports whether a snapshot is of a key.
func IsKey(s bundle.Snapshot) bool {
	return strings.HasPrefix(strings.TrimPrefix(s.URI, replacedKey), registry.KEK("").URI)
}

// keepOldKey sees to it that a key which was mirrored stays, since messages may need it, and that no producer gets it if it is gone.
func (p *Puller) keepOldKey(old bundle.Snapshot) {
	const wrapped = "encryptedKeyMaterial"
	now, read := p.snapshots[old.URI]
	isLatest := strings.Contains(old.URI, "/versions/-1?")
	gone := !read && slices.ContainsFunc(p.keyLists, func(l keyList) bool { return l.has(old.URI) })
	switch was := gjson.Get(old.Body, wrapped).Str; {
	case isLatest && (read || gone):
		return
	case gone:
		old.Body = registryjson.With(old.Body, "deleted", "true")
	case read && gjson.Get(now.Body, wrapped).Str == was:
		return
	case read:
		p.options.Warn(fmt.Sprintf("%s is now another key, so older messages cannot be decrypted; the mirror keeps the old one", old.URI))
		old.URI = replacedKey + old.URI + " " + bundle.NameDigest(was)
	}
	p.snapshots[old.URI] = old
}
