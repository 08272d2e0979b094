package confluent

import (
	"net/url"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// hasPlainKey is also true of a key that was kept without its plain part.
func hasPlainKey(text string) bool {
	plain := gjson.Get(text, registryjson.PlainKey)
	return plain.Str != "" || plain.Raw == "null"
}

// readsOfKey returns the questions by which producers and consumers ask for a key that was just made.
func readsOfKey(text string) (reads []query.Query) {
	key := gjson.Parse(text)
	q, numbers := query.Of(query.Key, schema.Qualify(schema.DefaultContext, key.Get("subject").Str)), []int{0}
	if q.Resource = key.Get("name").Str; q.Subject != "" {
		q.Resource, q.Options = key.Get("kekName").Str, url.Values{"algorithm": {key.Get("algorithm").Str}}
		numbers = append(numbers, int(key.Get("version").Int()), registry.Latest)
	}
	for _, q.Version = range numbers {
		for _, q.Deleted = range []bool{false, true} {
			if q.Resource != "" && (q.NamesKey() || !q.Deleted) {
				reads = append(reads, q)
			}
		}
	}
	return reads
}
