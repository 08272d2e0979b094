package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/schemacar/schemacar/test/harness"
)

// repository is schemaFolder with the files committed to the branch main.
func repository(t *testing.T, files ...string) harness.With {
	t.Helper()
	in := schemaFolder(t, files...)
	in.Env = []string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.invalid", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.invalid",
	}
	in.Script(t, `git init -q -b main; git add -A; git commit -qm first`)
	in.Concurrent = true // the files of a folder are checked side by side
	return in
}

func avroMoney(kind string) string {
	return avroRecord("Money", `{"name": "cents", "type": "`+kind+`"}`)
}

var avroOrder = avroRecord("Order", `{"name": "total", "type": "Money"}`)

// expectChanges compares a folder with main, and expects one line for each file that changed.
func expectChanges(t *testing.T, in harness.With, args string, status int, want ...string) {
	t.Helper()
	var summary struct {
		Schemas []struct {
			File, Change, From, Error, Warning string
			Through                            []string
			Passed                             bool
		}
	}
	out := expectCall(t, in, "compat --against git:main --json "+args, status).Stdout
	if err := json.Unmarshal([]byte(out), &summary); err != nil {
		t.Fatalf("%v in %s", err, out)
	}
	var got []string
	for _, s := range summary.Schemas {
		outcome := "fails"
		switch {
		case s.Error != "":
			outcome = "error"
		case s.Passed && s.Warning != "":
			outcome = "warns"
		case s.Passed:
			outcome = "passes"
		}
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(s.File, s.Change, s.From, strings.Join(s.Through, " "), outcome)), " "))
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		t.Errorf("%s: got\n%s\nwant\n%s", args, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestCompatOfAFolderFollowsImports(t *testing.T) {
	t.Parallel()
	in := repository(t,
		"api/order.proto", protoOrder, "lib/src/main/proto/shop/money.proto", protoMoney("int64"), "api/same.proto", protoMessage(""),
		"api/order.avsc", avroOrder, "api/types/money.avsc", avroMoney("long"),
		"api/order.yaml", "type: object\nproperties:\n  total: {$ref: parts/total.json}\n", "api/parts/total.json", `{"maximum": 9}`,
		"api/package.json", `{"name": "api", "type": "module"}`, ".gitignore", "target\n",
	)
	expectCall(t, in, "compat api --against git:main", 0, "PASS: 0 changed since main, 5 unchanged")
	piped := in
	piped.Stdin = `{"total": 10}`
	expectCall(t, piped, "validate --schema api/order.yaml", 1, "#/total")
	in.Script(t, `edit() { sed "$1" "$2" >edited; mv edited "$2"; }
		edit s/int64/int32/ lib/src/main/proto/shop/money.proto; edit s/long/int/ api/types/money.avsc; edit s/9/5/ api/parts/total.json
		edit s/module/commonjs/ api/package.json; edit 's/$/'"$(printf '\r')"/ api/same.proto
		mkdir api/target; echo broken >api/target/copy.avsc; git status --porcelain --ignored >.git/before`)
	expectChanges(t, in, "api", 1,
		"api/order.avsc imports api/types/money.avsc fails",
		"api/order.proto imports lib/src/main/proto/shop/money.proto fails",
		"api/order.yaml imports api/parts/total.json fails",
		"api/types/money.avsc edited fails")
	expectChanges(t, in, "api --exclude types --exclude *.avsc --exclude order.yaml --gate registry", 0, "api/order.proto imports lib/src/main/proto/shop/money.proto passes")
	out := expectCall(t, in, "compat api --against git:main --github", 1, "::error file=lib/src/main/proto/shop/money.proto,line=2,", "4 failed").Stdout
	if n := strings.Count(out, "title=Registry TYPE_MISMATCH"); n != 1 {
		t.Errorf("the break in money.avsc is told %d times:\n%s", n, out)
	}
	in.Script(t, `git status --porcelain --ignored | cmp - .git/before`)
}

func TestCompatOfAFolderPairsAndReportsEveryFile(t *testing.T) {
	t.Parallel()
	long := func(name, kind string) string {
		return avroRecord(name, "\n"+numbered(9, `{"name": "field%", "type": "string"}`, ",\n")+",\n"+`{"name": "n", "type": "`+kind+`"}`)
	}
	in := repository(t,
		"moved.proto", protoMessage("int64 a = 1;"), "kept.json", `{"type": "string"}`, "alike.avsc", long("Alike", "long"),
		"order.avsc", avroOrder, "money.avsc", avroMoney("long"), "mended.avsc", "{", "emptied.json", `{"type": "integer"}`, "twice.json", `{"type": "number"}`,
		"broken.avsc", "{",
	)
	in.Script(t, `mkdir new; mv kept.json new/other.json; sed s/int64/string/ moved.proto >new/is.proto
		sed 's/Alike/Like/' alike.avsc >like.avsc; rm moved.proto money.avsc alike.avsc
		echo '"int"' >mended.avsc; echo '{"minimum": 3}' >emptied.json; echo '{"type": "number", "type": "number"}' >twice.json
		echo '/* a licence */ "long"' >new/count.avsc; echo 'protocol P {}' >new/p.avdl`)
	expectChanges(t, in, ".", 2,
		"emptied.json edited fails", "like.avsc renamed alike.avsc fails", "mended.avsc edited warns", "new/count.avsc added passes",
		"new/is.proto renamed moved.proto fails", "new/other.json renamed kept.json passes", "new/p.avdl added error",
		"order.avsc imports error", "twice.json edited error", "money.avsc deleted warns")
	expectCall(t, in, "compat . --against git:main", 2, `order.avsc:1: the type "Money" is defined by no file`, "idl2schemata", `"type" is given twice`)
	in.Script(t, `git add -A; git commit -qm second; git rm -q new/is.proto`)
	expectChanges(t, in, ". --level package", 1, "new/is.proto deleted fails")
	for args, text := range map[string]string{
		".": "--against", ". --against git:main --ref a=b": "for one file", ". --against git:mian": "no commit",
		". --against git:main --mode up": `"up"`, ". --against git:main --exclude *": "no schema file", "like.avsc --exclude a": "for a folder",
	} {
		expectCall(t, in, "compat "+args, 2, text)
	}
}

func TestCompatOfAFolderHeedsItsManifest(t *testing.T) {
	t.Parallel()
	const open = `{"type": "object", "properties": {"a": {"type": "string"}}}`
	in := repository(t,
		"schemacar.yaml", "name: shop\ndefaults: {lenient: true}\ninclude: [team]\n",
		"team/schemacar.yaml", `subjects:
  open: {versions: [{version: 1, file: open.json}]}
  strict: {lenient: false, versions: [{version: 1, file: strict.json}]}
  named: {level: wire-json, versions: [{version: 1, file: named.proto}]}
  free: {compatibility: NONE, type: avro, versions: [{version: 1, file: free.txt}]}
  pinned: {versions: [{version: 1, file: pinned.avsc, references: [{name: Money, subject: money, version: 1}]}]}
  theirs: {versions: [{version: 1, file: theirs.avsc, references: [{name: Far, subject: far, version: 1}]}]}
  order: {versions: [{version: 1, file: order.avsc}]}
  money:
    versions:
      - {version: 1, file: money1.avsc}
`,
		"team/open.json", open, "team/strict.json", open, "team/unlisted.json", open, "team/named.proto", protoMessage("int64 a = 1;"), "team/free.txt", `"long"`,
		"team/order.avsc", avroOrder, "team/pinned.avsc", avroOrder, "team/money1.avsc", avroMoney("long"), "team/theirs.avsc", `["Far"]`,
	)
	in.Script(t, `cd team; edit() { sed "$1" "$2" >edited; mv edited "$2"; }
		for f in *.json; do edit 's/"a":/"b": {"type": "string"}, &/' $f; done
		edit 's/ a / b /' named.proto; edit s/long/int/ free.txt; edit 's/"Far"/&, "null"/' theirs.avsc
		sed s/long/int/ money1.avsc >money2.avsc; echo '      - {version: 2, file: money2.avsc}' >>schemacar.yaml`)
	for _, dir := range []string{".", "team"} {
		expectChanges(t, in, dir, 1,
			"team/free.txt edited passes", "team/money2.avsc added fails", "team/named.proto edited fails", "team/open.json edited passes",
			"team/order.avsc imports team/money2.avsc fails", "team/strict.json edited fails", "team/theirs.avsc edited warns", "team/unlisted.json edited passes")
	}
	expectCall(t, in, "compat . --against git:main --mode forward --github --exclude *.proto --exclude *strict.json", 0, "pass  team/money2.avsc", "added to money")
	in.Script(t, `echo '// a note' >>team/money2.avsc`)
	expectCall(t, in, "compat . --against git:main", 2, "cannot read comments")
	expectCall(t, in, "compat team/open.json --against git:main --lenient --github", 0, "::notice file=team/open.json", "\nPASS\n")
}

func TestCompatOfAFolderSeesWhatOnlyItsSurroundingsShow(t *testing.T) {
	t.Parallel()
	const currency = `{"name": "currency", "type": {"type": "enum", "name": "Currency", "symbols": ["EUR"]}}`
	const note = `{"name": "note", "type": "%s", "default": %s}`
	in := repository(t,
		"outside.avsc", avroRecord("Moved", `{"name": "n", "type": "long"}`),
		"api/c/schemacar.yaml", `name: c
defaults: {compatibility: FULL}
include: [team]
subjects:
  rotated: {versions: [{version: 1, file: r1.avsc}, {version: 2, file: r2.avsc}]}
  repointed: {versions: [{version: 1, file: p.avsc, references: [{name: N, subject: one, version: 1}]}]}
  one: {versions: [{version: 1, file: one.avsc}]}
  two: {versions: [{version: 1, file: two.avsc}]}
  money: {versions: [{version: 1, file: m1.avsc}, {version: 2, file: m2.avsc}]}
`,
		"api/c/team/schemacar.yaml", "name: team\nsubjects: {t: {versions: [{version: 1, file: t.avsc}]}}", "api/c/team/t.avsc", `"int"`,
		"api/c/r1.avsc", avroRecord("R", ""), "api/c/r2.avsc", avroRecord("R", fmt.Sprintf(note, "string", `""`)),
		"api/c/p.avsc", `["N"]`, "api/c/one.avsc", `{"type": "fixed", "name": "N", "size": 1}`, "api/c/two.avsc", `{"type": "fixed", "name": "N", "size": 2}`,
		"api/c/m1.avsc", avroRecord("Money", currency), "api/c/m2.avsc", avroRecord("Money", currency+","+fmt.Sprintf(note, "int", "0")),
	)
	in.Script(t, `sed s/long/int/ outside.avsc >api/inside.avsc; rm outside.avsc; cd api/c; echo '"long"' >team/t.avsc
		echo '`+avroRecord("R", fmt.Sprintf(note, "int", "0"))+`' >r3.avsc; rm r1.avsc; echo '["Currency", "Money"]' >nested.avsc
		sed 's/{version: 1, file: r1/{version: 3, file: r3/; s/subject: one/subject: two/' schemacar.yaml >edited; mv edited schemacar.yaml`)
	expectChanges(t, in, "api", 1,
		"api/c/nested.avsc added passes", "api/c/p.avsc imports api/c/two.avsc fails", "api/c/r3.avsc added fails", "api/c/team/t.avsc edited fails",
		"api/inside.avsc renamed outside.avsc fails", "api/c/r1.avsc deleted warns")
	expectChanges(t, in, "api/c/team", 1, "api/c/team/t.avsc edited fails")
}

const shopManifest = "name: shop\nsubjects:\n  money: {versions: [{version: 1, file: money.avsc}]}\n"

func TestTheWorkflowsStepsCheckAPullRequest(t *testing.T) {
	t.Parallel()
	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ ID, Run string } }
	}
	if err := yaml.Unmarshal(harness.Must(os.ReadFile(filepath.Join(harness.Root(), "deploy/checks/schemas.yml"))), &workflow); err != nil {
		t.Fatal(err)
	}
	script := "export SCHEMAS=api\n"
	for _, step := range workflow.Jobs["check"].Steps {
		if step.Run != "" && step.ID != "install" {
			script += "(" + step.Run + "\n) && echo status 0 || echo status $?\n"
		}
	}
	in := repository(t, "api/money.avsc", avroMoney("int"), "api/schemacar.yaml", shopManifest)
	for _, c := range []struct{ change, want string }{
		{"s/int/long/", "status 0 status 0"}, {"s/long/int/", "::error status 1 status 0"}, {"s/int/Nothing/", "::error status 2 ::error status 2"},
	} {
		out := in.Script(t, "sed "+c.change+" api/money.avsc >edited; mv edited api/money.avsc; git commit -qam change\n"+script).Stdout
		var got []string
		for line := range strings.Lines(out) {
			if strings.HasPrefix(line, "status") {
				got = append(got, strings.TrimSpace(line))
			} else if strings.HasPrefix(line, "::error file=api/") && (got == nil || got[len(got)-1] != "::error") {
				got = append(got, "::error")
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: want %s in\n%s", c.change, c.want, out)
		}
	}
}

func TestTheGitHookChecksWhatIsStagedAgainstTheFork(t *testing.T) {
	t.Parallel()
	in := repository(t, "api/money.avsc", avroMoney("int"), "api/schemacar.yaml", shopManifest)
	out := in.Script(t, `set_type() { echo '`+avroMoney(`'$1'`)+`' >api/money.avsc; }
		commit() { git commit -qm change "$@" >&2 && echo made || echo refused; }
		set_type bytes; commit -a; git checkout -qb work main~1
		mkdir -p .git/hooks; cp "`+harness.Root()+`/deploy/checks/pre-commit" .git/hooks/; git config schemacar.dir api; git config schemacar.base main
		set_type double; commit -a
		set_type long; commit -a
		set_type string; git add -A; set_type double; commit
		git add -A; set_type string; commit
		git checkout -q .; echo 'unknown: 1' >>api/schemacar.yaml; commit -a`)
	if got := strings.Join(strings.Fields(out.Stdout), " "); got != "made made made refused made refused" {
		t.Errorf("got %s\n%s", got, out.Stderr)
	}
}
