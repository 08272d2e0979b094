package manifest_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// folder writes files, given as names and texts, in a folder whose name would be a glob.
func folder(t *testing.T, files ...string) string {
	dir := filepath.Join(t.TempDir(), "[a]*")
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		harness.Must(0, os.MkdirAll(filepath.Dir(path), 0o755))
		harness.WriteFile(t, path, files[i+1])
	}
	return dir
}

func one(subject string) string {
	return "subjects:\n  " + subject + ": {versions: [{version: 1, file: s.avsc}]}\n"
}

func TestIncludedFilesAreOneManifest(t *testing.T) {
	t.Parallel()
	dir := folder(t,
		"schemacar.yaml", "name: all\ninclude: ['teams/**/schemacar.yaml', '*.yaml']\ndefaults: {lenient: true, owner: us}\n"+one("root"),
		"teams/b/schemacar.yaml", "name: b\ntopics: [audit]\ndefaults: {lenient: no}\ninclude: [../../shared]\n"+one("b"),
		"teams/a/x/schemacar.yaml", "\ufeffsubjects:\r\n  a: &a {owner: a, versions: [{version: 1, file: s.avsc}]}\r\n  copy: {<<: *a, owner: c}\r\n",
		"teams/.git/schemacar.yaml", "[",
		"shared/schemacar.yaml", one("shared"),
		"more.yaml", one("more"))
	m := harness.Must(manifest.Load(dir))
	got := fmt.Sprintln(m.Name, m.Topics)
	for _, s := range m.Subjects {
		got += fmt.Sprintln(s.Name, s.Owner, s.Options().Lenient, strings.TrimPrefix(s.Versions[0].Path(), dir))
	}
	harness.Expect(t, "the subjects", got, `all [audit]
root us true /s.avsc
a a true /teams/a/x/s.avsc
copy c true /teams/a/x/s.avsc
b us false /teams/b/s.avsc
shared us false /shared/s.avsc
more us true /s.avsc
`)
}

func TestMistakesNameTheirFileLineAndCause(t *testing.T) {
	t.Parallel()
	version := func(keys string) string {
		return "subjects:\n  s:\n    versions:\n      - {version: 1, file: f, " + keys + "}\n"
	}
	bomb := "a: &a0 [x]"
	for i := range 30 {
		bomb += fmt.Sprintf(", k%d: &a%d [*a%d, *a%[3]d]", i, i+1, i)
	}
	for text, want := range map[string]string{
		"include: [schemacar.yaml]":                 "line 1: including DIR/schemacar.yaml makes a cycle",
		"include:\n - ok.yaml\n - ./ok.yaml":        "line 3: DIR/ok.yaml is already included in DIR/team.yaml, line 2",
		"include: [gone.yaml]":                      "line 1: include: open DIR/gone.yaml",
		"include: ['gone/*.yaml']":                  "line 1: include \"gone/*.yaml\": no file",
		"include: ok.yaml":                          `line 1: include takes a list, not "ok.yaml"`,
		one("':.:root'"):                            `line 2: subject "root" is also in DIR/schemacar.yaml, line 4`,
		one("s") + "  s: {}":                        `line 3: "s" is given twice, here and in line 2`,
		"new: 1\nformat: 2":                         "line 2: the file is too new",
		version("") + `    active: "1"`:             `line 5: active takes a whole number, and the quotes make "1" text`,
		version("") + `    lenient: "true"`:         `line 5: lenient takes true or false, and the quotes make "true" text`,
		version("") + "    alias: root":             `line 2: subject "s" is an alias, so`,
		version("ruleSet: {domainrules: []}"):       `line 4: unknown key "domainrules"; ruleSet has`,
		version("metadata: [a]"):                    "line 4: metadata takes keys with values, not a list",
		version("metadata: {tags: {" + bomb + "}}"): "line 4: the values are nested too deeply, or aliases",
		"defaults: &d {<<: *d}":                     "line 1: the values are nested too deeply, or aliases",
		"\n# caf\xe9":                               "line 2: the text is not UTF-8",
	} {
		dir := folder(t, "schemacar.yaml", "name: n\ninclude: [team.yaml]\n"+one("root"), "team.yaml", text, "ok.yaml", one("ok"))
		_, err := manifest.Load(dir)
		harness.Contains(t, strings.ReplaceAll(fmt.Sprint(err), dir, "DIR"), "DIR/team.yaml, "+want)
		harness.Expect(t, "whether the manifest counts as missing", errors.Is(err, fs.ErrNotExist), false)
	}
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	t.Parallel()
	subjects := []*manifest.Subject{
		{Name: ":.eu:a, #b", Settings: manifest.Settings{Type: schema.JSON, Compatibility: "FULL", Lenient: true}, Active: 7, Versions: []*manifest.Version{
			{Version: 2, File: "a b/{1}.json", Deleted: true, Note: "two\n\nlines", References: manifest.References{}},
			{
				Version: 7, File: "7", References: manifest.References{{Name: "x#", Subject: "null", Version: 1}},
				Metadata: `{"properties":{"z":"1.10","a":"true","<<":"","e":"\n😀 "},"tags":{"**.ssn":["PII"]},"sensitive":[]}`,
				RuleSet:  `{"domainRules":[{"name":"r","disabled":false,"doc":null,"n":12345678901234567890123}]}`,
			},
		}},
		{Name: "1", Alias: ":.eu:a, #b"},
	}
	text := harness.Must(manifest.File{Name: "n", Subjects: subjects}.Encode())
	read := harness.Must(manifest.Parse("m", string(text))).Subjects
	for _, s := range read {
		s.At = manifest.Place{}
		for _, v := range s.Versions {
			v.At = s.At
		}
	}
	if !reflect.DeepEqual(read, subjects) {
		t.Errorf("this was read as other subjects, with %+v:\n%s", read[0].Versions[1], text)
	}
	m := harness.Must(manifest.Parse("m", "name: n\nsubjects: {s: {versions: [{version: 1, file: f, metadata: {properties: {v: 1.10, on: True}}}]}}"))
	harness.Expect(t, "the metadata", m.Subjects[0].Versions[0].Metadata, `{"properties":{"v":"1.10","on":"True"}}`)
}

func TestLockIsWrittenAsTheFirstReleaseWroteIt(t *testing.T) {
	t.Parallel()
	path := filepath.Join(harness.Example(t), manifest.LockName)
	before, lock := harness.ReadFile(t, path), harness.Must(manifest.ReadLock(path))
	lock.Set("z: 1", "a10", 1, manifest.Entry{ID: "1", Digest: "d"})
	lock.Set("z: 1", "a2", 1, manifest.Entry{ID: "2", Digest: "d"})
	harness.Must(0, lock.Save())
	harness.Expect(t, "the lock", harness.ReadFile(t, path), before+
		"  'z: 1':\n    a2:\n      1:\n        id: 2\n        digest: d\n    a10:\n      1:\n        id: 1\n        digest: d\n")

	contract := manifest.ContractDigest(schema.Definition{Metadata: []byte(`{"properties":{"confluent:version":"3","a":"b"},"tags":{}}`)})
	harness.Expect(t, "the digest", contract, "sha256:3646bc9b525b4714393aa74ec5bb3f964aac99508ace3e5553612498ba632bfa")
	lock.Set(strings.Repeat("long ", 40), strings.Repeat("name ", 40), 1, manifest.Entry{ID: "1", Digest: "d", Contract: contract})
	harness.Must(0, lock.Save())
	harness.Contains(t, harness.ReadFile(t, path), "format: 2\n")
	if again := harness.Must(manifest.ReadLock(path)); !reflect.DeepEqual(again.Registries, lock.Registries) {
		t.Errorf("the lock was read back as %v", again.Registries)
	}
}
