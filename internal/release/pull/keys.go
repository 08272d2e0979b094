package pull

import (
	"cmp"
	"context"
	"fmt"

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
