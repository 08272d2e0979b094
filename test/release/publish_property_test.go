package release_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// changeAtRandom does something to the registry. The registry refuses much of it, which does no harm.
func changeAtRandom(c harness.Client, random *rand.Rand) {
	subjects := []string{"a-value", "b-value", "c-key", ":.eu:a-value", ":.eu:d"}
	subject, number := subjects[random.IntN(len(subjects))], 1+random.IntN(4)
	path, record := "/subjects/"+subject, harness.Record(fmt.Sprint("R", random.IntN(12)))
	switch choice := random.IntN(14); {
	case choice < 6:
		c.Post(path+"/versions", harness.Body(record))
	case choice < 7:
		referred := c.Get("/subjects/b-value/versions/latest").Version()
		record.References = schema.References{{Name: "x", Subject: "b-value", Version: referred.Version}}
		c.Post(path+"/versions", harness.Body(record))
	case choice < 12:
		if choice < 11 {
			path += fmt.Sprint("/versions/", number)
		}
		if c.Do(http.MethodDelete, path, ""); random.IntN(2) == 0 {
			c.Do(http.MethodDelete, path+"?permanent=true", "")
		}
	case choice < 13:
		c.Do(http.MethodPut, "/config/"+subject, fmt.Sprintf(`{"compatibility":"NONE","normalize":%t}`, number > 2))
	default:
		c.Do(http.MethodPut, "/config/shortcut", `{"alias":"`+subjects[random.IntN(2)]+`"}`)
	}
}

// describeContent describes what a producer gets. whole adds all else that the registry still has.
func describeContent(b *bundle.Bundle, set *bundle.Set, whole bool) string {
	var lines []string
	for _, s := range b.Subjects {
		if v := set.Version(s.Name, s.Latest); v != nil || s.Alias != "" {
			lines = append(lines, fmt.Sprint(s.Name, " is ", s.Alias, s.Latest))
		}
		if v := set.Version(s.Name, s.Latest); v != nil {
			lines = append(lines, fmt.Sprint(s.Name, " has ", v.ID, v.Schema))
		}
	}
	for _, v := range b.Versions {
		if whole && !v.Purged {
			lines = append(lines, fmt.Sprint(v.Subject, v.Version, v.Deleted, v.Answer, v.Schema))
		}
	}
	for _, s := range b.Snapshots {
		if subject, isConfig := strings.CutPrefix(s.URI, "/config/"); whole && (strings.HasPrefix(s.URI, "/subjects") || isConfig && set.Snapshot("/subjects/"+subject+"/versions") != nil) {
			lines = append(lines, s.URI+s.Body)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// After any changes, one round gives the latest versions that a whole pull does, and with a sweep all the rest. No ID is ever dropped.
func TestMirrorFollowsRandomChanges(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := newMirror(t, registrytest.Options{})
			m.SetConfig("", `{"compatibility":"NONE"}`)
			m.add("lasting", "Lasting")
			client, random, ids := harness.NewClient(t, m.URL), rand.New(rand.NewPCG(seed, 14)), map[string]string{}
			for step := range 12 {
				for range 1 + random.IntN(6) {
					changeAtRandom(client, random)
				}
				swept := step%4 == 3
				m.round("--sweep", map[bool]string{true: "0s", false: "1h"}[swept]).Exits(t, 0)
				ours, ourSet := openBundle(t, m.path, m.keys)
				pulled, pulledSet := openBundle(t, harness.Pull(t, m.URL, m.keys, "--rate", "100000"), m.keys)
				harness.Expect(t, fmt.Sprint("the mirror at step ", step), "\n"+describeContent(ours, ourSet, swept), "\n"+describeContent(pulled, pulledSet, swept))
				held := map[string]string{}
				for _, v := range ours.Versions {
					held[fmt.Sprint(schema.Beside(v.Subject, ""), v.ID)] = v.Schema
				}
				for _, v := range pulled.Versions {
					ids[fmt.Sprint(schema.Beside(v.Subject, ""), v.ID)] = v.Schema
				}
				for id, text := range ids {
					harness.Expect(t, fmt.Sprint("id ", id, " at step ", step), held[id], text)
				}
			}
		})
	}
}
