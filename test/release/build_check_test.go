package release_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
)

// files returns the names and texts of all the project's files.
func (p project) files() (all string) {
	harness.Must(0, fs.WalkDir(os.DirFS(p.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all += path + "\n" + p.read(path)
		}
		return err
	}))
	return all
}

func TestCheckWritesNothing(t *testing.T) {
	t.Parallel()
	registry, p := registrytest.Start(t, registrytest.Options{}), newProject(t)
	p.edit(lastOrder, version4)
	before := p.files()
	p.check().Exits(t, 1, "error: ", "line 13", "FIELD_SCALAR_KIND_CHANGED", "Failed: 1 problem.")
	harness.With{Env: []string{"GITHUB_WORKSPACE=" + p.dir}}.Run(t, "bundle", "build", p.dir, "--check", "--github").
		Exits(t, 1, "::error file=order/v4/order.proto,line=", "title=schemacar incompatible::version 4")
	harness.Expect(t, "the files", p.files(), before)

	for _, field := range []string{"string memo", "int64 points"} { // an unmerged version can be edited again
		p.write("order/v4/order.proto", strings.Replace(p.read("order/v3/order.proto"), "message Order {", "message Order {"+field+" = 99;", 1))
		before = p.files()
		p.check().Exits(t, 0, `add version 4 of subject "orders-value" with id 8`, "Passed: 8 versions, and 1 change")
		p.build("--check", "--upstream", registry.URL, "--register").Exits(t, 0, `register version 4 of subject "orders-value", from`, "8 changes")
		harness.Expect(t, "the files", p.files(), before)
	}
	harness.Expect(t, "the subjects", harness.NewClient(t, registry.URL).Get("/subjects").Body, "[]")
	harness.Expect(t, "the bundles", len(harness.Must(os.ReadDir(filepath.Dir(p.out)))), 0)

	p.edit("active: 3", `active: "3"`)
	p.check("--github").Exits(t, 2, "schemacar.yaml,line=6,", "write 3 without them")
	p.build("--json").Exits(t, 2, "go with --check")
	harness.Run(t, "bundle", "build", p.dir, "--check=false").Exits(t, 2, "--out")
}

func TestATeamsFolderIsNotCheckedWithoutTheLockAboveIt(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	team := filepath.Join(root, "team")
	harness.Must(0, os.Mkdir(team, 0o700))
	harness.WriteFile(t, filepath.Join(team, "a.avsc"), `"int"`)
	harness.WriteFile(t, filepath.Join(team, manifest.Name), "name: team\nsubjects:\n  a:\n    versions: [{version: 1, file: a.avsc}]\n")
	harness.Run(t, "bundle", "build", team, "--check").Exits(t, 0, "Passed")
	harness.WriteFile(t, filepath.Join(root, manifest.Name), "name: all\ninclude: [team]\n")
	harness.Run(t, "bundle", "build", team, "--check").Exits(t, 2, "includes this file", "check and build from there")
	harness.Run(t, "bundle", "build", root, "--check").Exits(t, 0, "Passed")
}

func TestCheckKnowsWhatTheRegistryWouldRefuse(t *testing.T) {
	t.Parallel()
	registry := registrytest.Start(t, registrytest.Options{})
	flags := []string{"--upstream", registry.URL, "--register"}
	p := emptyProject(t, "1.json", `{"properties":{"a":{"type":"string"}}}`, "2.json", `{"properties":{"a":{"type":"string"},"b":{"type":"string"}}}`)
	p.list("s 1.json 2.json").check().Exits(t, 1, "not BACKWARD compatible")
	p.edit("subjects:", "defaults: {lenient: true}\nsubjects:")
	p.check("--github").Exits(t, 0, "::notice file=", "because the subject is lenient")
	p.check(flags...).Exits(t, 1, "the registry would refuse it, under its own BACKWARD")
	p.build(flags...).Exits(t, 1, "the registry would refuse it")
	harness.Expect(t, "the subjects", harness.NewClient(t, registry.URL).Get("/subjects").Body, "[]")

	p.edit("      - {version: 2", "#")
	p.build(flags...).Exits(t, 0)
	p.edit("#", "      - {version: 2")
	registry.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasPrefix(r.URL.Path, "/compatibility/") {
			fmt.Fprint(w, `{"is_compatible":false,"messages":["a house rule"]}`)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	p.check(flags...).Exits(t, 1, "the registry would refuse it: a house rule")
	harness.NewClient(t, registry.URL).Do(http.MethodPut, "/mode", `{"mode":"READONLY"}`)
	p.check(flags...).Exits(t, 1, "its mode is READONLY")
}

func TestALocalBuildTakesNoAliasOrDeleteOnTrust(t *testing.T) {
	t.Parallel()
	p := emptyProject(t, "A.avsc", avro.text("A", "a"), "B.avsc", avro.text("B", "b"))
	p.list("s A.avsc B.avsc").edit("B.avsc", "B.avsc, deleted: true")
	p.check().Exits(t, 1, "not BACKWARD compatible")
	p.list("s A.avsc").edit("subjects:", "subjects:\n  old: {alias: nope}")
	p.check().Exits(t, 1, `alias of "nope", which is not in the manifest`)
}

func TestCheckKnowsARegistryThatCannotKeepASlash(t *testing.T) {
	t.Parallel()
	p := emptyProject(t, "A.avsc", avro.text("A", "a")).list("shop/a A.avsc")
	p.check("--upstream", registrytest.Start(t, registrytest.Options{Make: registrytest.AxonOps}).URL).Exits(t, 1, "cannot keep a slash")
	p.check("--upstream", registrytest.Start(t, registrytest.Options{}).URL).Exits(t, 0)
}

func TestMetadataAndRulesArePartOfAVersion(t *testing.T) {
	t.Parallel()
	const rules = `ruleSet: {domainRules: [{name: r, kind: CONDITION, mode: WRITE, type: CEL, expr: "true"}]}`
	p := emptyProject(t, "A.avsc", avro.text("A", "a"), "schemacar.yaml", `name: a
subjects:
  old: {alias: s}
  s:
    versions:
      - {version: 1, file: A.avsc, metadata: {properties: {major: 1}}, `+rules+`}
      - {version: 2, file: A.avsc, metadata: {properties: {major: 2}}}
`)
	p.build().Exits(t, 1, "has no ruleSet, and version 1 has")
	p.edit("major: 2}}", "major: 2}, sensitive: [major]}, "+rules)
	p.build().Exits(t, 1, "--allow-sensitive")
	p.edit(", sensitive: [major]", "")
	p.build().Exits(t, 0)
	sidecar := harness.Serve(t, "--bundle", p.out, "--trust", p.keys.Public)
	harness.Contains(t, sidecar.Get("/schemas/ids/2").Body, `"metadata":{"properties":{"major":"2"}}`, `"domainRules":[{"name":"r"`)
	harness.Expect(t, "the version", sidecar.Get("/subjects/s/metadata?key=major&value=1").Version().Version, 1)
	harness.Expect(t, "the alias's latest", sidecar.Get("/subjects/old/versions/latest").Version().ID, 2)
	p.edit("major: 2", "major: 3")
	p.build().Exits(t, 1, "restore its metadata and ruleSet")

	registry := registrytest.Start(t, registrytest.Options{})
	registry.SetConfig("s", `{"defaultMetadata":{"properties":{"team":"t"}}}`)
	flags := []string{"--upstream", registry.URL, "--register"}
	harness.Must(0, os.Remove(filepath.Join(p.dir, manifest.LockName)))
	p.build(flags...).Exits(t, 1, `subject "old" is no alias of "s" in the registry`)
	registry.SetConfig("old", `{"alias":"s"}`)
	p.build(flags...).Exits(t, 0)
	harness.Contains(t, p.payload(), `"major":"3"`, `"team":"t"`, `"domainRules"`, `"alias":"s"`)
	harness.Must(0, os.Remove(filepath.Join(p.dir, manifest.LockName)))
	p.edit("major: 3", "major: 4")
	p.check(flags...).Exits(t, 1, "with other metadata or another ruleSet")
}

func TestALocalBuildKeepsARegistrysIDsAndDeletes(t *testing.T) {
	t.Parallel()
	registry := registrytest.Start(t, registrytest.Options{})
	registry.Register("other", harness.Record("Other"))
	p := emptyProject(t, "1.avsc", avro.text("A", "a"), "2.avsc", avro.text("A", "a b"), "B.avsc", avro.text("B", "b"))
	p.list("s 1.avsc 2.avsc", ":.eu:s 2.avsc 1.avsc").build("--upstream", registry.URL, "--register").Exits(t, 0)
	p.list("new B.avsc", "s 1.avsc 2.avsc", ":.eu:s 2.avsc 1.avsc").edit("{version: 2, file: 2.avsc", "{version: 2, deleted: true, file: 2.avsc")
	p.build().Exits(t, 0)
	sidecar := harness.Serve(t, "--bundle", p.out, "--trust", p.keys.Public)
	for path, id := range map[string]int{"s/versions/latest": 2, "s/versions/2?deleted=true": 3, ":.eu:s/versions/2": 2, "new/versions/1": 4} {
		harness.Expect(t, "the ID of "+path, sidecar.Get("/subjects/"+path).Version().ID, id)
	}
}

// Each round edits a repository as a pull request might, well or badly.
func TestWhatTheCheckPassesTheReleaseBuilds(t *testing.T) {
	t.Parallel()
	inEachLanguage(t, func(t *testing.T, l language, x func(string) string) {
		random := rand.New(rand.NewPCG(7, uint64(len(l.moneyRef))))
		registry, p := registrytest.Start(t, registrytest.Options{}), emptyProject(t)
		spoilers := [][2]string{{"{", `{"title":"a","title":"b",`}, {"int32", "string"}, {`"int"`, `"string"`}, {"integer", "string"}, {"}", ""}}
		merged, outcomes := map[string][]string{}, map[bool]int{}
		for round := range 8 {
			name := []string{"A", "B", "C"}[min(random.IntN(3), outcomes[true])]
			words := "a b c d e f g h i j k l"[:2*len(merged[name])+1]
			text := l.text(name, map[string]string{"B": "A ", "C": "B "}[name]+words)
			if spoiler := spoilers[random.IntN(len(spoilers))]; random.IntN(2) == 0 {
				text = strings.Replace(text, spoiler[0], spoiler[1], 1)
			}
			previous := map[string][]string{"A": merged["A"], "B": merged["B"], "C": merged["C"]}
			file := x(fmt.Sprintf("%s/%d.X", name, round))
			merged[name] = append(merged[name], file)
			var subjects []string
			for _, name := range []string{"A", "B", "C"} {
				if len(merged[name]) > 0 {
					subjects = append(subjects, strings.Replace(l.moneyRef, "Money", name, 1)+" "+strings.Join(merged[name], " "))
				}
			}
			p.write(file, text).list(subjects...).edit("subjects:", "defaults: {compatibility: "+[]string{"NONE", "BACKWARD"}[random.IntN(2)]+"}\nsubjects:")
			flags := []string{"--upstream", registry.URL, "--register"}
			checked, built := p.check(flags...), p.build(flags...)
			if checked.Code != built.Code {
				t.Fatalf("round %d: the check said %+v, and the build %+v", round, checked, built)
			}
			if outcomes[built.Code == 0]++; built.Code != 0 {
				merged = previous
				harness.Must(0, os.Remove(filepath.Join(p.dir, file)))
			}
		}
		if outcomes[true] < 2 || outcomes[false] < 2 {
			t.Errorf("the rounds passed and failed %v, which shows too little", outcomes)
		}
	})
}
