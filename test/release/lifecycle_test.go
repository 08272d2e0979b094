package release_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

func TestOneReleaseFromCandidateToRollback(t *testing.T) {
	t.Parallel()
	const orders = "/subjects/orders-value"
	registry, p := registrytest.Start(t, registrytest.Options{}), newProject(t)
	p.edit("active: 3", "active: 2")
	p.edit("file: order/v3/order.proto,", "file: order/v3/order.proto, state: candidate,")
	p.build("--upstream", registry.URL, "--register", "--sequence", "1").Exits(t, 0)
	sidecar := harness.Serve(t, "--upstream", registry.URL, "--bundle", p.out, "--trust", p.keys.Public)
	reissue := func(sequence string, flags ...string) harness.Result {
		return harness.Run(t, append([]string{"bundle", "reissue", p.out, "--trust", p.keys.Public, "--key", p.keys.Private, "--out", p.out, "--sequence", sequence}, flags...)...)
	}
	latest := func(s *harness.Sidecar) int {
		return s.Get(orders+"/versions/latest").From(t, "bundle").Version().Version
	}
	v1, v3 := harness.Body(harness.Order(t, 1)), harness.Body(harness.Order(t, 3))

	harness.Expect(t, "latest with a candidate", latest(sidecar), 2)
	sidecar.Post(orders+"/versions", v3).Refused(t, schema.CodeNotPermitted, "candidate")
	sidecar.Post(orders, v3).Refused(t, schema.CodeNotPermitted)
	sidecar.Post(orders+"?force=true", v3).Refused(t, schema.CodeNotPermitted) // which the registry answers
	sidecar.Post(orders+"?deleted=true", v3).From(t, "bundle")
	sidecar.Get(orders+"/versions/3").From(t, "bundle")

	first := filepath.Join(t.TempDir(), "first.tar.gz")
	harness.WriteFile(t, first, harness.ReadFile(t, p.out))
	reissue("2", "--active", "orders-value:3").Exits(t, 0)
	harness.Run(t, "bundle", "diff", first, p.out).Exits(t, 0, "activated orders-value version 3 (id 3): was version 2", "from candidate to writable")
	awaitSequence(t, sidecar, 2)
	harness.Expect(t, "latest once active", latest(sidecar), 3)
	written := sidecar.Post(orders+"/versions", v3).From(t, "bundle").Version()

	reissue("2", "--active", "orders-value:2").Exits(t, 2, "must be above 2")
	reissue("3", "--retire", "orders-value:3").Exits(t, 2, "both active and retired")
	reissue("3", "--active", "orders-value:9").Exits(t, 2, "no version 9")
	reissue("3", "--active", "orders-value").Exits(t, 2, "SUBJECT:VERSION")
	reissue("3", "--active", "orders-value:2", "--candidate", "orders-value:3").Exits(t, 0)
	reissue("4", "--retire", "orders-value:1").Exits(t, 0)
	awaitSequence(t, sidecar, 4)
	for _, s := range []*harness.Sidecar{sidecar, harness.Serve(t, "--bundle", p.out, "--trust", p.keys.Public, "--cache-dir", t.TempDir())} {
		harness.Expect(t, "latest after the rollback", latest(s), 2)
		harness.Expect(t, "the withdrawn schema", s.Get("/schemas/ids/3").From(t, "bundle").Version().Text, written.Text)
		s.Post(orders+"/versions", v3).Refused(t, schema.CodeNotPermitted)
		s.Post(orders+"/versions", v1).Refused(t, schema.CodeNotPermitted, "retired")
		s.Get("/schemas/ids/1").From(t, "bundle")
	}
	reissue("5", "--unpin", "orders-value").Exits(t, 0, `"orders-value" has a candidate and no active version`)
	registry.Delete("orders-value", 1, false)
	registry.Delete("orders-value", 1, true)
	harness.Run(t, "bundle", "verify", p.out, "--trust", p.keys.Public, "--upstream", registry.URL).Exits(t, 0, "lacks id 1 ")
	harness.Run(t, "bundle", "reissue", p.out, "--trust", harness.Keys(t).Public, "--key", p.keys.Private, "--out", p.out).Exits(t, 1, "no trusted key")
}

func TestDiffFailsOnALostID(t *testing.T) {
	t.Parallel()
	keys, dir := harness.Keys(t), t.TempDir()
	diff := func(newer spec, flags ...string) harness.Result {
		harness.WriteFile(t, dir+"/old", release(1, 1, 2).file(t, keys))
		harness.WriteFile(t, dir+"/new", newer.file(t, keys))
		return harness.Run(t, append([]string{"bundle", "diff", dir + "/old", dir + "/new"}, flags...)...)
	}
	diff(release(2, 1, 2)).Exits(t, 0, "No version", "UNVERIFIED")
	diff(release(2, 1, 2, 3), "--trust", keys.Public).Exits(t, 0, "added     orders version 3", "verified with")
	diff(release(1, 1, 2, 3)).Exits(t, 0, "sequence is not above")
	diff(release(2, 1, 2).with(func(s *spec) { s.renamed = "other" })).Exits(t, 0, "name changes")
	diff(release(2, 1, 2).with(func(s *spec) { s.name = "other" })).Exits(t, 1, "unpinned  orders version 2")
	diff(release(2, 2)).Exits(t, 1, "dropped   orders version 1")
	diff(release(2, 1, 2).with(func(s *spec) { s.text = "Other" }), "--json").Exits(t, 1, `"kind": "rebound"`, `"safe": false`)
	diff(release(2, 1, 2).with(func(s *spec) { s.registry = "staging" })).Exits(t, 1, "different registries")
}

// A payments is a registry with three versions of one subject, and the releases that a test makes of it.
type payments struct {
	project
	registry *registrytest.Server
}

func startPayments(t *testing.T) payments {
	p := payments{newProject(t), registrytest.Start(t, registrytest.Options{})}
	for _, name := range []string{"A", "B", "C"} {
		p.registry.Register("payments", harness.Record(name))
	}
	return p
}

func (p payments) pulled(flags ...string) string {
	return harness.Pull(p.t, p.registry.URL, p.keys, append(flags, "--rate", "10000", "--trust", p.keys.Public)...)
}

func (p payments) reissued(from string, flags ...string) string {
	out := filepath.Join(p.t.TempDir(), "b.tar.gz")
	harness.MustRun(p.t, append([]string{"bundle", "reissue", from, "--trust", p.keys.Public, "--key", p.keys.Private, "--out", out}, flags...)...)
	return out
}

func TestDiffFailsOnALostPinOrState(t *testing.T) {
	t.Parallel()
	p := startPayments(t)
	served := p.reissued(p.pulled(), "--retire", "payments:1", "--active", "payments:v2", "--candidate", "payments=3")
	for _, c := range []struct {
		flags string
		code  int
		says  string
	}{
		{"--unpin payments", 1, "latest now follows the registry (UNSAFE)"},
		{"--allow payments:1", 1, "from retired to writable (UNSAFE)"},
		{"--allow payments:3", 1, "from candidate to writable (UNSAFE)"},
		{"--active payments:1", 0, "from retired to writable\n"},
		{"--active payments:3", 0, "from candidate to writable\n"},
		{"--retire payments:3", 0, "from candidate to retired\n"},
	} {
		harness.Run(t, "bundle", "diff", served, p.reissued(served, strings.Fields(c.flags)...)).Exits(t, c.code, c.says)
	}

	retired := p.reissued(p.pulled(), "--retire", "payments:1")
	p.registry.Delete("payments", 1, false)
	harness.Run(t, "bundle", "diff", retired, p.pulled()).Exits(t, 1, "from retired to deleted (UNSAFE)")
	p.registry.Register("payments", harness.Record("A")) // which purges version 1, and keeps its ID
	harness.Run(t, "bundle", "diff", retired, p.pulled(), "--json").Exits(t, 1, "nothing stops a producer", `"unsafe": true`, `"safe": false`)
}

func TestRefreshKeepsARollback(t *testing.T) {
	t.Parallel()
	p := startPayments(t)
	first := p.pulled("--pin")
	rollback := p.reissued(first, "--active", "payments:2", "--candidate", "payments:3", "--retire", "payments:1")
	harness.Run(t, "bundle", "diff", rollback, p.pulled()).Exits(t, 1, "unpinned")
	harness.Run(t, "bundle", "diff", rollback, p.pulled("--keep", rollback, "--pin")).Exits(t, 0, "No version is added")

	p.registry.Register("payments", harness.Record("D"))
	for _, flags := range [][]string{{"--keep", rollback}, {"--keep", rollback, "--pin"}} {
		sidecar := harness.Serve(t, "--bundle", p.pulled(flags...), "--trust", p.keys.Public)
		harness.Expect(t, "latest", sidecar.Get("/subjects/payments/versions/latest").Version().Version, 2)
		sidecar.Post("/subjects/payments", harness.Body(harness.Record("A"))).Refused(t, schema.CodeNotPermitted, "retired")
		sidecar.Post("/subjects/payments", harness.Body(harness.Record("C"))).Refused(t, schema.CodeNotPermitted, "candidate")
		sidecar.Get("/schemas/ids/4").From(t, "bundle")
	}
	harness.Run(t, "bundle", "diff", first, p.pulled("--keep", first, "--pin")).Exits(t, 0, "activated payments version 4")
	if changes := harness.MustRun(t, "bundle", "diff", first, p.pulled("--keep", first)).Stdout; strings.Contains(changes, "activated") {
		t.Errorf("without --pin, the pin has moved:\n%s", changes)
	}

	p.pull(p.registry, "--keep", rollback, "--trust", harness.Keys(t).Public).Exits(t, 1, "no trusted key")
	p.registry.Delete("payments", 2, false)
	p.pull(p.registry, "--keep", rollback, "--trust", p.keys.Public).Exits(t, 1, "cannot be kept", "both active and deleted")
}

func TestReissueSupersedesForASidecarThatMissedTheRelease(t *testing.T) {
	t.Parallel()
	keys, dir := harness.Keys(t), t.TempDir()
	harness.WriteFile(t, dir+"/served.tar.gz", release(1, 1).file(t, keys))
	harness.WriteFile(t, dir+"/missed", release(2, 1).with(func(s *spec) { s.text, s.supersede = "Other", true }).file(t, keys))
	sidecar := harness.Serve(t, "--bundle", dir+"/served.tar.gz", "--trust", keys.Public)
	harness.MustRun(t, "bundle", "reissue", dir+"/missed", "--trust", keys.Public, "--key", keys.Private, "--sequence", "3", "--out", dir+"/served.tar.gz")
	awaitSequence(t, sidecar, 3)
	harness.Contains(t, sidecar.Get("/schemas/ids/1").Body, "Other1")
}

func TestExpiryWarnsAndServes(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.build("--expires", "1ns").Exits(t, 0)
	harness.Run(t, "bundle", "verify", p.out, "--trust", p.keys.Public).Exits(t, 0, "expired")
	sidecar := harness.Serve(t, "--bundle", p.out, "--trust", p.keys.Public)
	sidecar.Get("/schemas/ids/1").From(t, "bundle")
	if !strings.Contains(sidecar.Log(), "expired") || sidecar.Metric("schemacar_bundle_expiry_timestamp_seconds") == 0 {
		t.Errorf("the expiry shows in neither the log nor the metrics")
	}
}
