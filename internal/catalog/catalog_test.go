package catalog

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

var held = []struct {
	subject     string
	version, id int
	text, refer string
}{
	{"money", 1, 1, `"long"`, ""},
	{"orders", 1, 2, `"int"`, ""},
	{"orders", 2, 3, `"float"`, ""}, // soft-deleted
	{"orders", 3, 4, `"double"`, "money"},
	{"refunds", 1, 2, `"int"`, ""},
	{":.eu:money", 1, 1, `"string"`, ""},
	{":.eu:stock", 1, 2, `"bytes"`, "money"},
}

func startRegistry(t *testing.T) (*registrytest.Server, *Catalog) {
	server := registrytest.Start(t, registrytest.Options{})
	client, err := upstream.New(upstream.Config{URLs: []string{server.URL}, Timeout: time.Minute, Attempts: 1, MaxAnswer: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return server, FromRegistry(registry.New(client))
}

// catalogs returns a registry and a bundle with the same content, and the GUID of orders version 3.
func catalogs(t *testing.T) (both map[string]*Catalog, guid string) {
	server, fromRegistry := startRegistry(t)
	content := bundle.Content{Snapshots: []bundle.Snapshot{
		{URI: registry.Config("", false).URI, Status: http.StatusOK, Body: `{"compatibilityLevel":"FORWARD"}`},
		{URI: registry.Config("orders", true).URI, Status: http.StatusOK, Body: `{"compatibilityLevel":"FULL","compatibilityPolicy":"LENIENT"}`},
	}}
	server.SetConfig("", `{"compatibilityLevel":"FORWARD"}`)
	server.SetConfig("orders", `{"compatibilityLevel":"FULL","compatibilityPolicy":"LENIENT"}`)
	for _, h := range held {
		v, answer := schema.Version{Subject: h.subject, Version: h.version, ID: h.id, Definition: schema.Definition{Text: h.text}}, `{"schemaType":"AVRO"}`
		if h.refer != "" {
			v.References, answer = []schema.Reference{{Name: "M", Subject: h.refer, Version: 1}}, `{"references":[{"name":"M","subject":"money","version":1}]}`
		}
		if v = server.Import(v); h.id == 4 {
			guid = v.GUID
		}
		content.Versions = append(content.Versions, bundle.Version{
			Subject: h.subject, Version: h.version, ID: h.id, GUID: v.GUID, Deleted: h.id == 3, Answer: answer, ByID: answer, Schema: fmt.Sprintf("%q", h.text),
		})
	}
	server.Delete("orders", 2, false)
	set, err := bundle.NewSet(&bundle.Bundle{Content: content})
	if err != nil {
		t.Fatal(err)
	}
	return map[string]*Catalog{"registry": fromRegistry, "bundle": FromBundles(set)}, guid
}

func describe(e Entry, err error) string {
	if IsNotFound(err) {
		return "not found"
	} else if err != nil {
		return err.Error()
	}
	text := e.Source.Text
	for _, imported := range e.Source.Imports {
		text += "+" + imported.Text
	}
	return fmt.Sprintf("%s %d %s", e.Source.Subject, e.Source.Version, text)
}

func TestBundlesAndARegistryAnswerAlike(t *testing.T) {
	both, guid := catalogs(t)
	for name, c := range both {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			for _, check := range [][2]string{
				{describe(c.Version(ctx, "orders", 3)), `orders 3 "double"+"long"`},
				{describe(c.Version(ctx, ":.:orders", 2)), `orders 2 "float"`},
				{describe(c.Version(ctx, ":.eu:stock", 1)), `:.eu:stock 1 "bytes"+"string"`},
				{describe(c.Version(ctx, "orders", 4)), "not found"},
				{describe(c.Version(ctx, "order", 1)), "not found"},
				{describe(c.Version(ctx, "orders", -1)), "-1 is no version: they start at 1 (error_code 42202)"},
				{describe(c.ByID(ctx, schema.Numbered(4), "")), `orders 3 "double"+"long"`},
				{describe(c.ByID(ctx, schema.Numbered(2), "refunds")), `refunds 1 "int"`},
				{describe(c.ByID(ctx, schema.Numbered(2), ":.eu:")), `:.eu:stock 1 "bytes"+"string"`},
				{describe(c.ByID(ctx, schema.Numbered(2), "stock")), `:.eu:stock 1 "bytes"+"string"`},
				{describe(c.ByID(ctx, schema.Numbered(9), "orders")), "not found"},
				{describe(c.ByGUID(ctx, "00000000-0000-0000-0000-000000000000")), "not found"},
			} {
				if check[0] != check[1] {
					t.Errorf("got %s, want %s", check[0], check[1])
				}
			}
			if got := describe(c.ByGUID(ctx, guid)); !strings.HasSuffix(got, `"double"+"long"`) {
				t.Errorf("by GUID: got %s", got)
			}
			if subjects, err := c.Subjects(ctx); err != nil || !slices.Contains(subjects, "refunds") || !slices.IsSorted(subjects) {
				t.Errorf("got %q, %v", subjects, err)
			}
			if live, err := c.Versions(ctx, "orders"); err != nil || len(live) != 2 || live[0].Version.ID != 2 || live[1].Version.ID != 4 {
				t.Errorf("got %+v, %v", live, err)
			}
			if _, err := c.Versions(ctx, "order"); !IsNotFound(err) {
				t.Errorf("got %v", err)
			}
			for subject, want := range map[string]Settings{"orders": {Compatibility: "FULL", Lenient: true}, "money": {Compatibility: "FORWARD"}, "new": {Compatibility: "FORWARD"}} {
				if got, err := c.Settings(ctx, subject); err != nil || got != want {
					t.Errorf("%s: got %+v, %v", subject, got, err)
				}
			}
		})
	}
}

func TestOnlyWhatWasAskedForIsNotFound(t *testing.T) {
	server, c := startRegistry(t)
	server.Import(schema.Version{Subject: "orders", Definition: schema.Definition{Text: `"M"`, References: []schema.Reference{{Name: "M", Subject: "gone", Version: 1}}}})
	if _, err := c.Versions(t.Context(), "orders"); err == nil || IsNotFound(err) {
		t.Errorf("a missing reference: got %v", err)
	}
	server.Intercept(registrytest.Refuse(50001))
	if _, err := c.Versions(t.Context(), "other"); err == nil || IsNotFound(err) {
		t.Errorf("an outage: got %v", err)
	}
}

func TestSettingsFillWhatIsNotSet(t *testing.T) {
	s := Settings{Compatibility: "FULL", Dialect: "draft-04", AssertFormat: true}
	if got, want := s.Fill(compat.Options{Mode: compat.None}), (compat.Options{Mode: compat.None, Dialect: "draft-04", AssertFormat: true}); got != want {
		t.Errorf("got %+v", got)
	}
}
