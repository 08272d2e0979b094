package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// A format writes a type that has some fields, and one more of an imported type if that is named.
type format struct {
	name, ending string
	text         func(name string, fields []string, imported string) string
}

var formats = []format{
	{"Avro", ".avsc", func(name string, fields []string, imported string) string {
		members := eachAs(`{"name":"%s","type":"string"}`, fields)
		if imported != "" {
			members += fmt.Sprintf(`,{"name":"part","type":%q}`, imported)
		}
		return fmt.Sprintf(`{"type":"record","name":%q,"namespace":"com.example","fields":[%s]}`, name, members)
	}},
	{"Protobuf", ".proto", func(name string, fields []string, imported string) string {
		head, body := "", ""
		if imported != "" {
			head, body = fmt.Sprintf("import \"%s.proto\";\n", imported), "  "+imported+" part = 100;\n"
		}
		for i, field := range fields {
			body += fmt.Sprintf("  string %s = %d;\n", field, i+1)
		}
		return fmt.Sprintf("syntax = \"proto3\";\npackage com.example;\n%smessage %s {\n%s}\n", head, name, body)
	}},
	{"JSON Schema", ".json", func(name string, fields []string, imported string) string {
		members := eachAs(`"%s":{"type":"string"}`, fields)
		if imported != "" {
			members += fmt.Sprintf(`,"part":{"$ref":"%s.json"}`, imported)
		}
		return fmt.Sprintf(`{"title":%q,"type":"object","properties":{%s}}`, name, members)
	}},
}

func eachAs(pattern string, items []string) string {
	formatted := make([]string, len(items))
	for i, item := range items {
		formatted[i] = fmt.Sprintf(pattern, item)
	}
	return strings.Join(formatted, ",")
}

// A repository is a folder of schema files. Its manifest lists no references.
type repository struct {
	dir      string
	subjects strings.Builder
	err      error
}

// add writes the next version. A subject's come in order, from 1.
func (r *repository) add(subject string, number int, file, text string) {
	if number == 1 {
		fmt.Fprintf(&r.subjects, "  %s:\n    versions:\n", subject)
	}
	fmt.Fprintf(&r.subjects, "      - {version: %d, file: %s}\n", number, file)
	path := filepath.Join(r.dir, file)
	r.err = errors.Join(r.err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
}

func (r *repository) finish() (dir string, err error) {
	return r.dir, errors.Join(r.err, os.WriteFile(filepath.Join(r.dir, "schemacar.yaml"), []byte("name: bench\nsubjects:\n"+r.subjects.String()), 0o644))
}

// chains writes files in folders of depth each, where every file imports the one before it.
func (l *lab) chains(f format, files, depth int) (dir string, err error) {
	r, random := &repository{dir: l.path(fmt.Sprintf("chains-%d-%d%s", files, depth, f.ending))}, rand.New(rand.NewPCG(4, 0))
	for i := range files {
		name, fields, imported := fmt.Sprint("Type", i), make([]string, 8), ""
		for at := range fields {
			fields[at] = fmt.Sprint(anyWord(random), at)
		}
		if i%depth > 0 {
			imported = fmt.Sprint("Type", i-1)
		}
		r.add(name, 1, fmt.Sprintf("team%d/%s%s", i/depth, name, f.ending), f.text(name, fields, imported))
	}
	return r.finish()
}

// corpusFiles writes the first versions of the corpus.
func (l *lab) corpusFiles(versions int) (dir string, err error) {
	r := &repository{dir: l.path(fmt.Sprint("corpus-", versions))}
	for i := range versions {
		team, topic, number := i/versionsPerTeam, i/versionsPerSubject, i%versionsPerSubject+1
		r.add(fmt.Sprintf("team-%03d.topic-%05d-value", team, topic), number, fmt.Sprintf("team-%03d/topic-%05d.v%d.avsc", team, topic, number), schemaText(i+1))
	}
	return r.finish()
}
