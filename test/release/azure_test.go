package release_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/testing/azuretest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

const (
	azureOrder = "orders/shop.Order"
	azureXML   = "<order note=\"café\"/>\r\n"
)

// orderWith returns a record that has an int and then the fields.
func orderWith(fields ...string) string {
	return `{"type":"record","name":"Order","namespace":"shop","fields":[` + strings.Join(append([]string{`{"name":"n","type":"int"}`}, fields...), ",") + "]}"
}

func optional(name string) string { return `{"name":"` + name + `","type":"string","default":""}` }

// A namespace is the model of Azure's registry, with a key and a place for a bundle.
type namespace struct {
	*azuretest.Server
	t    *testing.T
	keys harness.KeyPair
	out  string
}

func newNamespace(t *testing.T) namespace {
	t.Helper()
	return namespace{azuretest.Start(t, azuretest.Options{PageSize: 2}), t, harness.Keys(t), filepath.Join(t.TempDir(), "bundle.tar.gz")}
}

func (n namespace) run(args ...string) harness.Result {
	n.t.Helper()
	return harness.Run(n.t, append(args, "--api", "azure", "--upstream", n.URL, "--registry", "shop")...)
}

// write runs a subcommand of bundle that makes n.out.
func (n namespace) write(command string, args ...string) harness.Result {
	n.t.Helper()
	flag := map[bool]string{true: "--to", false: "--out"}[command == "publish"]
	return n.run(append([]string{"bundle", command, "--key", n.keys.Private, flag, n.out}, args...)...)
}

func (n namespace) verify() harness.Result {
	n.t.Helper()
	return n.run("bundle", "verify", n.out, "--trust", n.keys.Public)
}

func openSet(t *testing.T, path, trust string) *bundle.Set {
	t.Helper()
	policy := bundle.Policy{Trust: harness.Must(bundle.ReadTrust(trust))}
	return harness.Must(bundle.NewSet(harness.Must(bundle.Open(strings.NewReader(harness.ReadFile(t, path)), policy))))
}

// holds checks that n.out has exactly these versions, each under its ID.
func (n namespace) holds(versions ...azuretest.Version) *bundle.Set {
	n.t.Helper()
	types := map[azuretest.Format]schema.Type{azuretest.Avro: schema.Avro, azuretest.JSON: schema.JSON, azuretest.Protobuf: schema.Protobuf, azuretest.Custom: schema.Custom}
	set := openSet(n.t, n.out, n.keys.Public)
	harness.Expect(n.t, "the number of versions", set.Bundles()[0].VersionCount(), len(versions))
	for _, want := range versions {
		held := set.FirstHolder(schema.DefaultContext, schema.ID(want.ID).Number())
		if held == nil {
			n.t.Fatalf("the bundle lacks %+v", want)
		}
		got := harness.Must(held.Decode())
		harness.Expect(n.t, "the version", fmt.Sprintln(got.SchemaID(), got.Subject, got.Version, got.Type, got.Text), fmt.Sprintln(want.ID, want.Subject, want.Version, types[want.Format], want.Text))
	}
	return set
}

// usedBy starts a sidecar, asks it for some URIs, and returns its admin listener.
func (n namespace) usedBy(uris ...string) string {
	n.t.Helper()
	sidecar := harness.Serve(n.t, "--api", "azure", "--upstream", n.URL, "--registry", "shop")
	for _, uri := range uris {
		harness.Expect(n.t, uri, sidecar.Get("/$schemaGroups/"+uri+"?api-version=2023-07-01").Status, http.StatusOK)
	}
	return sidecar.Admin
}

func TestAzurePullTakesNamesOrWhatWasUsed(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	all := []azuretest.Version{
		n.Register("xml/An order", azuretest.Custom, azureXML), n.Register("json/Order", azuretest.JSON, `{"type":"object"}`),
		n.Register("proto/Order", azuretest.Protobuf, `syntax = "proto3"; message Order { int32 n = 1; }`),
	}
	for i := range 5 { // three pages
		all = append(all, n.Register(azureOrder, azuretest.Avro, orderWith(optional(fmt.Sprint("f", i)))))
	}
	n.Register("orders/Unused", azuretest.Avro, `"string"`)
	gone := n.Register("orders/Gone", azuretest.Avro, `"int"`)
	admin := n.usedBy("json/schemas/Order/versions/1", "$schemas/"+all[4].ID, "$schemas/"+gone.ID)
	n.Delete(gone.Subject)
	n.write("pull", "--subject", "xml/An order", "--subject", "proto/Order", "--used-by", admin).Exits(t, 0, "warning", "does not have it")
	harness.Expect(t, "the latest version", n.holds(all...).Subject(azureOrder).Latest, 5)

	harness.Run(t, "bundle", "inspect", n.out).Exits(t, 0, "api azure", all[0].ID, "CUSTOM")
	harness.Run(t, "bundle", "inspect", n.out, "--json").Exits(t, 0, `"api": "azure"`, `"id": "`+all[0].ID+`"`)
	n.verify().Exits(t, 0, "The registry agrees")
	n.Delete("json/Order")
	n.Delete("xml/An order")
	again := n.Register("xml/An order", azuretest.Custom, "<other/>")
	n.verify().Exits(t, 1, "missing: json/Order version 1 (id "+all[1].ID, "drift: xml/An order version 1", again.ID)
}

func TestAzurePullKeepsASpellingThatOnlyTheRegistryMatches(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	v := n.Register(azureOrder, azuretest.Avro, orderWith())
	n.Intercept(func(w http.ResponseWriter, req *http.Request, model http.Handler) {
		req.Body = io.NopCloser(strings.NewReader(v.Text))
		model.ServeHTTP(w, req)
	})
	lookUp := func(sidecar *harness.Sidecar) string {
		asked := strings.Replace(v.Text, "{", `{"doc":"Ignored by this registry.",`, 1)
		return sidecar.Post("/$schemaGroups/orders/schemas/shop.Order:get-id?api-version=2023-07-01", asked, "Content-Type", string(azuretest.Avro)).Header.Get("Schema-Id")
	}
	first := harness.Serve(t, "--api", "azure", "--upstream", n.URL, "--registry", "shop")
	harness.Expect(t, "the registry's id", lookUp(first), v.ID)
	n.write("pull", "--used-by", first.Admin).Exits(t, 0)
	harness.Expect(t, "the bundle's id", lookUp(harness.Serve(t, "--api", "azure", "--bundle", n.out, "--trust", n.keys.Public)), v.ID)
}

func TestAzurePullCoversANameInOtherLetterCase(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	v := n.Register("orders/order", azuretest.Avro, orderWith())
	n.Intercept(func(w http.ResponseWriter, req *http.Request, model http.Handler) {
		req.URL.Path = strings.ToLower(req.URL.Path)
		model.ServeHTTP(w, req)
	})
	lookUp := func(sidecar *harness.Sidecar) string {
		return sidecar.Post("/$schemaGroups/Orders/schemas/order:get-id?api-version=2023-07-01", v.Text, "Content-Type", string(azuretest.Avro)).Header.Get("Schema-Id")
	}
	first := harness.Serve(t, "--api", "azure", "--upstream", n.URL, "--registry", "shop")
	harness.Expect(t, "the registry's id", lookUp(first), v.ID)
	n.write("pull", "--subject", "Orders/order").Exits(t, 1, "spell a name as the registry does")
	n.write("pull", "--used-by", first.Admin).Exits(t, 0)
	n.holds(v)
	harness.Expect(t, "the bundle's id", lookUp(harness.Serve(t, "--api", "azure", "--bundle", n.out, "--trust", n.keys.Public)), v.ID)
}

func TestAzurePullKeepsTheIDsOfARecreatedGroup(t *testing.T) {
	t.Parallel()
	n, second, old := newNamespace(t), orderWith(optional("a")), filepath.Join(t.TempDir(), "old.tar.gz")
	all := []azuretest.Version{
		n.Register(azureOrder, azuretest.Avro, orderWith()), n.Register(azureOrder, azuretest.Avro, second),
		n.Register(azureOrder, azuretest.Avro, orderWith(optional("b"))), n.Register("orders/Gone", azuretest.Avro, `"int"`),
		n.Register("xml/Order", azuretest.Custom, azureXML),
	}
	n.Register("xml/Dropped", azuretest.Custom, azureXML)
	n.write("pull", "--subject", azureOrder, "--subject", "orders/Gone", "--subject", "xml/Order", "--subject", "xml/Dropped").Exits(t, 0)
	harness.MustRun(t, "bundle", "reissue", n.out, "--retire", azureOrder+":1", "--candidate", "xml/Order:1", "--active", azureOrder+":3",
		"--trust", n.keys.Public, "--key", n.keys.Private, "--out", old)
	n.Delete(azureOrder)
	n.Delete("orders/Gone")
	all = append(all, n.Register(azureOrder, azuretest.Avro, second), n.Register(azureOrder, azuretest.Avro, orderWith()))
	for _, kept := range []string{old, n.out} { // the next refresh keeps them too
		n.write("pull", "--name", "next", "--subject", azureOrder, "--subject", "xml/Order", "--keep", kept, "--trust", n.keys.Public).Exits(t, 0)
		set := n.holds(all...)
		states := fmt.Sprintf("%q", []bundle.State{set.Version(azureOrder, 1).State, set.Version(azureOrder, 2).State, set.Version("xml/Order", 1).State})
		harness.Expect(t, "the states, which follow the schemas", states, `["" "retired" "candidate"]`)
	}
	n.verify().Exits(t, 0)
	sidecar := harness.Serve(t, "--api", "azure", "--bundle", n.out, "--trust", n.keys.Public)
	inspected := harness.MustRun(t, "bundle", "inspect", n.out).Stdout
	for _, v := range all {
		harness.Contains(t, inspected, v.ID)
		harness.Expect(t, "the text of "+v.ID, sidecar.Get("/$schemaGroups/$schemas/"+v.ID+"?api-version=2022-10").Body, v.Text)
	}
	found := sidecar.Post("/$schemaGroups/orders/schemas/shop.Order:get-id?api-version=2022-10", second, "Content-Type", string(azuretest.Avro))
	harness.Expect(t, "a producer's id", found.Header.Get("Schema-Id"), all[5].ID)
	harness.Run(t, "status", sidecar.Admin).Exits(t, 0, "subjects and 7 ids\n")
}

func TestAzureBuildTakesACustomSchemaAsTheRegistryHasIt(t *testing.T) {
	t.Parallel()
	n, dir := newNamespace(t), t.TempDir()
	v := n.Register("xml/Order", azuretest.Custom, "\ufeff"+azureXML)
	harness.WriteFile(t, filepath.Join(dir, "schemacar.yaml"), "name: shop\nsubjects:\n  xml/Order: {type: custom, versions: [{version: 1, file: order.xsd}]}\n")
	harness.WriteFile(t, filepath.Join(dir, "order.xsd"), " "+azureXML)
	n.write("build", dir).Exits(t, 1, "another schema under that number")
	harness.WriteFile(t, filepath.Join(dir, "order.xsd"), v.Text)
	n.write("build", dir).Exits(t, 0)
	n.holds(v)
}

func TestCompatOfAFolderPassesACustomSchema(t *testing.T) {
	t.Parallel()
	dir := azureProject(t, "", "  xml/Order: {type: custom, versions: [{version: 1, file: order.xsd}]}\n", orderWith())
	harness.With{Dir: dir}.Script(t, `git init -q . && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first
		echo '<other/>' > order.xsd && schemacar compat . --against git:HEAD`).Exits(t, 0, "a custom schema has no rules")
}

func TestAzureRefusalsSayWhy(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	n.Register(azureOrder, azuretest.Avro, orderWith())
	n.write("pull").Exits(t, 2, "cannot list", "--subject GROUP/NAME", "--used-by")
	n.write("publish", "--subject", "orders/*").Exits(t, 2, "cannot list")
	n.write("pull", "--subject", "orders-value").Exits(t, 2, "is not GROUP/NAME")
	n.write("pull", "--subject", "orders/../x").Exits(t, 2, "is not GROUP/NAME")
	n.write("pull", "--subject", azureOrder, "--pin").Exits(t, 2, "cannot ask for latest")
	n.write("pull", "--subject", azureOrder, "--subject", "orders/Typo").Exits(t, 1, "no subject", "orders/Typo")
	harness.Run(t, "bundle", "pull", "--upstream", n.URL, "--unsigned", "--out", n.out).Exits(t, 1, "looks like one of --api azure")
	n.run("init", t.TempDir()).Exits(t, 2, "write schemacar.yaml by hand")
	n.Intercept(func(w http.ResponseWriter, req *http.Request, model http.Handler) {
		if strings.HasSuffix(req.URL.Path, "/versions/1") {
			azuretest.Refuse(http.StatusForbidden)(w, req, model)
		} else {
			model.ServeHTTP(w, req)
		}
	})
	n.write("pull", "--subject", azureOrder).Exits(t, 1, "nothing was written", "the registry answered 403: Refused")
	if _, err := os.Stat(n.out); err == nil {
		t.Error("a bundle was written")
	}
	harness.Run(t, "bundle", "restore", "testdata/format2.tar.gz", "--trust", "testdata/format2.pub", "--upstream", n.URL).Exits(t, 2, "chooses every id itself")
}

// The files were written by the first release that had these formats, and every later one must open them.
func TestAzureFormatsStillOpen(t *testing.T) {
	t.Parallel()
	set := openSet(t, "testdata/format2.tar.gz", "testdata/format2.pub")
	harness.Expect(t, "the API", set.API(), schema.Azure)
	harness.Expect(t, "the id", set.Version(azureOrder, 2).SchemaID(), "0644806ae5a5fe7e470e6ee0f1f64c61")
	harness.Expect(t, "the state", set.Version(azureOrder, 1).State, bundle.Retired)
	custom := harness.Must(set.FirstHolder(schema.DefaultContext, schema.ID("c346c40db7c2c68f7f72f7350fc452f1").Number()).Decode())
	harness.Expect(t, "the custom schema", fmt.Sprintf("%s %s %s", custom.Subject, custom.Type, custom.Text), "xml/Order CUSTOM <order/>\n")
	harness.Run(t, "bundle", "build", "testdata/lock3", "--api", "azure", "--check").Exits(t, 0, "3 versions, and 0 changes")
}

func TestBundlesOfTwoAPIsNeverJoin(t *testing.T) {
	t.Parallel()
	both := []string{"--trust", "testdata/format1.pub", "--trust", "testdata/format2.pub"}
	run := func(args ...string) harness.Result { return harness.Run(t, slices.Concat(args, both)...) }
	run("validate", "--subject", azureOrder, "--version", "1", "--bundle", "testdata/format1.tar.gz", "--bundle", "testdata/format2.tar.gz").Exits(t, 1, "--api confluent", "--api azure")
	run("serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--bundle", "testdata/format2.tar.gz").Exits(t, 1, "was made with --api azure")
	run("bundle", "diff", "testdata/format1.tar.gz", "testdata/format2.tar.gz").Exits(t, 1, "different registries")
}

func TestAzureMirrorNeverLosesAnID(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	all := []azuretest.Version{n.Register(azureOrder, azuretest.Avro, orderWith()), n.Register("xml/Order", azuretest.Custom, azureXML)}
	publish := func() harness.Result { return n.write("publish", "--subject", azureOrder, "--subject", "xml/Order") }
	publish().Exits(t, 0, "Published")
	all = append(all, n.Register(azureOrder, azuretest.Avro, orderWith(optional("a"))))
	harness.MustRun(t, "bundle", "reissue", n.out, "--retire", azureOrder+":1", "--trust", n.keys.Public, "--key", n.keys.Private, "--out", n.out)
	publish().Exits(t, 0, "Published")
	harness.Expect(t, "the state", n.holds(all...).Version(azureOrder, 1).State, bundle.Retired)
	n.ForgetRequests()
	publish().Exits(t, 0, "Nothing has changed")
	harness.Expect(t, "the calls of a quiet round", len(n.Requests()), 6)

	before := filepath.Join(t.TempDir(), "before.tar.gz")
	harness.WriteFile(t, before, harness.ReadFile(t, n.out))
	n.Delete(azureOrder)
	n.Delete("xml/Order")
	all = append(all, n.Register(azureOrder, azuretest.Avro, `"string"`))
	publish().Exits(t, 0, "Published")
	set := n.holds(all...)
	harness.Expect(t, "version 1", set.Version(azureOrder, 1).SchemaID(), schema.ID(all[3].ID))
	harness.Expect(t, "its state", set.Version(azureOrder, 1).State, "")
	harness.Expect(t, "the deletes", set.Version(azureOrder, 2).Purged && set.Version("xml/Order", 1).Purged, true)
	harness.Run(t, "bundle", "diff", before, n.out).Exits(t, 0, "its id stays, and its number now has id "+all[3].ID)
	n.verify().Exits(t, 0)

	harness.MustRun(t, "bundle", "reissue", n.out, "--retire", azureOrder+":1", "--trust", n.keys.Public, "--key", n.keys.Private, "--out", n.out)
	n.Delete(azureOrder)
	all = append(all, n.Register(azureOrder, azuretest.Avro, `"string"`))
	publish().Exits(t, 0, "Published")
	harness.Expect(t, "the state under a new id", n.holds(all...).Version(azureOrder, 1).State, bundle.Retired)

	published := harness.ReadFile(t, n.out)
	n.Reset()
	publish().Exits(t, 1, "lists no group")
	harness.Expect(t, "the mirror is as it was", harness.ReadFile(t, n.out) == published, true)
}

// azureProject writes a manifest in which the order has these versions, and then more lines.
func azureProject(t *testing.T, dir, more string, orders ...string) string {
	t.Helper()
	dir = cmp.Or(dir, t.TempDir())
	manifest := "name: shop\nsubjects:\n  " + azureOrder + ":\n    versions:\n"
	for i, text := range orders {
		harness.WriteFile(t, filepath.Join(dir, fmt.Sprintf("v%d.avsc", i+1)), strings.ReplaceAll(text, ",", ",\n  "))
		manifest += fmt.Sprintf("      - {version: %d, file: v%[1]d.avsc}\n", i+1)
	}
	harness.WriteFile(t, filepath.Join(dir, "order.xsd"), "<order/>\n")
	harness.WriteFile(t, filepath.Join(dir, "schemacar.yaml"), manifest+more)
	return dir
}

func TestAzureBuildRegistersAndLocks(t *testing.T) {
	t.Parallel()
	n, second := newNamespace(t), orderWith(optional("a"))
	first := n.Register(azureOrder, azuretest.Avro, orderWith())
	const custom = "  xml/Order: {type: custom, versions: [{version: 1, file: order.xsd}]}\n"
	dir := azureProject(t, "", custom, orderWith(), second)
	n.write("build", dir, "--register").Exits(t, 1, `no group "xml"`)
	n.AddGroup("xml", azuretest.Custom)
	n.write("build", dir).Exits(t, 1, "add --register")
	n.run("bundle", "build", dir, "--check").Exits(t, 0, "lock version 1", first.ID, "register version 2")
	harness.Expect(t, "the writes so far", n.Count("PUT"), 0)

	n.write("build", dir, "--register").Exits(t, 0)
	harness.Expect(t, "the writes", n.Count("PUT"), 2)
	all := []azuretest.Version{first, n.Register(azureOrder, azuretest.Avro, second), n.Register("xml/Order", azuretest.Custom, "<order/>\n")}
	n.holds(all...)
	harness.Contains(t, harness.ReadFile(t, filepath.Join(dir, "schemacar.lock")), "format: 3", all[0].ID, all[1].ID, all[2].ID)
	harness.Run(t, "bundle", "build", dir, "--check", "--upstream", n.URL, "--registry", "shop").Exits(t, 2, "has ids of --api azure")

	harness.MustRun(t, "bundle", "build", dir, "--api", "azure", "--key", n.keys.Private, "--out", n.out)
	harness.Expect(t, "the id with no registry", openSet(t, n.out, n.keys.Public).Version(azureOrder, 2).SchemaID(), schema.ID(all[1].ID))

	n.write("build", azureProject(t, dir, custom, orderWith(), second, orderWith(`{"name":"b","type":"int"}`)), "--register").Exits(t, 1, "not BACKWARD compatible")
	azureProject(t, dir, custom, orderWith(), second)
	n.Delete(azureOrder)
	n.write("build", dir, "--register").Exits(t, 1, first.ID, "has lost it")
	n.Register(azureOrder, azuretest.Avro, orderWith())
	n.write("build", dir, "--register").Exits(t, 1, "not id "+first.ID, "--supersede")
	harness.Expect(t, "the writes of builds that failed", n.Count("PUT"), 2)
	n.write("build", dir, "--register", "--supersede").Exits(t, 0)
	n.verify().Exits(t, 0)
}

func TestAzureBuildRefusesWhatTheRegistryCannotHold(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	dir := azureProject(t, "", `  plain: {versions: [{version: 1, file: v1.avsc}]}
  orders/Outer: {versions: [{version: 1, file: outer.avsc}]}
  orders/Tagged: {versions: [{version: 1, file: v1.avsc, metadata: {properties: {a: b}}}]}
  orders/Text: {type: custom, versions: [{version: 1, file: order.xsd}]}
  orders/Alias: {alias: orders/shop.Order}
`, orderWith())
	harness.WriteFile(t, filepath.Join(dir, "outer.avsc"), `{"type":"record","name":"Outer","fields":[{"name":"o","type":"shop.Order"}]}`)
	n.write("build", dir, "--register").Exits(t, 1, "is not GROUP/NAME", "has no references", "has no metadata", "a group holds one type", "has no aliases")
	harness.Run(t, "bundle", "build", dir, "--check").Exits(t, 2, "only Azure's registry has the type custom")

	n.Register(azureOrder, azuretest.Avro, `"string"`)
	n.Register(azureOrder, azuretest.Avro, orderWith())
	n.write("build", azureProject(t, "", "", orderWith()), "--register").Exits(t, 1, "another schema under that number", "as version 2")
	harness.Expect(t, "the writes", n.Count("PUT"), 0)
}

func TestCommandsReadAzureAndItsBundles(t *testing.T) {
	t.Parallel()
	n, dir := newNamespace(t), azureProject(t, "", "", orderWith(optional("a"), optional("b")), orderWith(`{"name":"b","type":"int"}`))
	first, second := n.Register(azureOrder, azuretest.Avro, orderWith()), n.Register(azureOrder, azuretest.Avro, orderWith(optional("a")))
	custom := n.Register("xml/Order", azuretest.Custom, azureXML)
	n.Register("xml/Order", azuretest.Custom, "<second/>")
	raw := n.Register("orders/Raw", azuretest.Avro, `"bytes"`)
	n.write("pull", "--subject", azureOrder, "--subject", "xml/Order", "--subject", raw.Subject).Exits(t, 0)
	admin := n.usedBy("$schemas/" + second.ID)
	file := func(name, content string) string {
		harness.WriteFile(t, filepath.Join(dir, name), content)
		return filepath.Join(dir, name)
	}
	fromBundle := func(args ...string) harness.Result {
		return harness.Run(t, append(args, "--bundle", n.out, "--trust", n.keys.Public)...)
	}
	for _, run := range []func(...string) harness.Result{n.run, fromBundle} {
		run("compat", filepath.Join(dir, "v1.avsc"), "--subject", azureOrder).Exits(t, 2, "give it with --mode")
		run("compat", filepath.Join(dir, "v1.avsc"), "--subject", azureOrder, "--mode", "BACKWARD").Exits(t, 0, "by Confluent's rules")
		run("compat", filepath.Join(dir, "v2.avsc"), "--subject", azureOrder, "--mode", "BACKWARD").Exits(t, 1, "default")
		run("usage", "--sidecar", admin, "--retire", azureOrder+":2").Exits(t, 1, "Do not retire", "it is used by")
		run("usage", "--sidecar", admin, "--subject", azureOrder).Exits(t, 0, first.ID, second.ID)
		run("validate", file("bad.json", `{"n":"x"}`), "--subject", azureOrder, "--version", "1").Exits(t, 1, "int")
		run("decode", file("message", "\x0e"), "--id", strings.ToUpper(first.ID)).Exits(t, 0, `"n": 7`)
		run("decode", file("message", "\x0e"), "--id", strings.Repeat("a", 32)).Exits(t, 1, "is unknown")
	}
	line := `{"topic":"t","partition":0,"offset":0,"headers":["content-type","avro/binary+` + first.ID + `"],"key":null,"payload":"\u000e"}`
	fromBundle("decode", "--kcat", file("kcat", line+"\n")).Exits(t, 0, `"n":7`)
	fromBundle("decode", file("message", "\x04hi"), "--id", raw.ID).Exits(t, 0, `"hi"`)
	fromBundle("decode", file("message", "x"), "--id", custom.ID).Exits(t, 1, "type CUSTOM cannot be decoded")
	fromBundle("validate", file("any.json", "{}"), "--subject", "xml/Order", "--version", "1").Exits(t, 2, "CUSTOM")
	fromBundle("compat", filepath.Join(dir, "v1.avsc"), "--subject", "xml/Order", "--mode", "FULL").Exits(t, 1, "CUSTOM")
	fromBundle("report", "--out", filepath.Join(dir, "report.html")).Exits(t, 0)
	harness.Contains(t, harness.ReadFile(t, filepath.Join(dir, "report.html")), first.ID, "xml/Order")
	n.run("usage", "--sidecar", admin).Exits(t, 1, "cannot list")
}
