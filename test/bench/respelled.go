package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
)

// The first subject only warms the sidecar up, so that no cost of a first parse hides the difference.
var subjectSizes = []int{2, 5, 2000}

// A language writes the fields of a version as the registry stores them, or with respelled as a client might.
type language struct {
	schema.Type
	write func(fields []gjson.Result, respelled bool) string
}

var languages = []language{
	{schema.Avro, func(fields []gjson.Result, respelled bool) string {
		return indentIf(respelled, `{"type":"record","name":"Event","fields":[`+eachField(fields, ",", func(_ int, f gjson.Result) string { return f.Raw })+`]}`)
	}},
	{schema.JSON, func(fields []gjson.Result, respelled bool) string {
		return indentIf(respelled, `{"type":"object","properties":{`+eachField(fields, ",", func(_ int, f gjson.Result) string {
			return fmt.Sprintf(`%q:{"type":"string","description":%q}`, f.Get("name").Str, f.Get("doc").Str)
		})+`}}`)
	}},
	{schema.Protobuf, func(fields []gjson.Result, respelled bool) string {
		text := "syntax = \"proto3\";\n\nmessage Event {\n" + eachField(fields, "", func(i int, f gjson.Result) string {
			return fmt.Sprintf("  string %s = %d;\n  string %[1]s_note = %[3]d;\n", f.Get("name").Str, 2*i+1, 2*i+2)
		}) + "}\n"
		if respelled {
			return "// Written by hand.\n" + strings.ReplaceAll(text, " = ", "=")
		}
		return text
	}},
}

func eachField(fields []gjson.Result, between string, write func(int, gjson.Result) string) string {
	parts := make([]string, len(fields))
	for i, field := range fields {
		parts[i] = write(i, field)
	}
	return strings.Join(parts, between)
}

func indentIf(respelled bool, text string) string {
	if !respelled {
		return text
	}
	indented, _ := json.MarshalIndent(json.RawMessage(text), "", "  ")
	return string(indented)
}

// measureRespelled times a new sidecar's first lookup in each subject. It has no upstream, whose confirmation would add the same to both.
func measureRespelled(l *lab) error {
	t := l.report.detail(fmt.Sprintf("CPU time of the first lookup of a respelled schema, medians of %d", 3*l.starts), "Format", "In a subject of 5", "Of 2,000")
	for _, language := range languages {
		registry, file, id := registrytest.New(registrytest.Options{}), l.path(string(language.Type)+".tar.gz"), 0
		var lookups []request
		for _, n := range subjectSizes {
			for i := range n {
				id++
				fields := gjson.Get(schemaText(id), "fields").Array()
				v := registry.Import(version{Subject: fmt.Sprint("of-", n), Definition: schema.Definition{Type: language.Type, Text: language.write(fields, false)}})
				if i == n/2 {
					body, _ := json.Marshal(schema.Definition{Type: language.Type, Text: language.write(fields, true)})
					lookups = append(lookups, request{uri: "/subjects/" + v.Subject, body: string(body), want: v})
				}
			}
		}
		if err := l.pull(registry, file); err != nil {
			return err
		}
		var runs [][]time.Duration
		for range 3 * l.starts {
			took, err := l.timeLookups(file, lookups)
			if err != nil {
				return err
			}
			runs = append(runs, took)
		}
		few, many := median(runs, func(took []time.Duration) time.Duration { return took[1] }), median(runs, func(took []time.Duration) time.Duration { return took[2] })
		t.add(string(language.Type), micros(few), micros(many))
		l.report.judge("A respelled lookup in a subject of 2,000 versions, "+string(language.Type), "at most 3 times that in a subject of 5", fmt.Sprintf("%.2f times", ratio(many, few)), many <= 3*few)
	}
	return nil
}

func (l *lab) timeLookups(file string, lookups []request) (cpu []time.Duration, _ error) {
	s, err := l.serve(l.serverCore, "", "--bundle", file)
	if err != nil {
		return nil, err
	}
	defer s.stop()
	var last footprint
	for _, r := range lookups {
		if err := l.verify(s.url, "bundle", r); err != nil {
			return nil, err
		}
		l.sleep(5 * time.Millisecond) // the kernel adds up a thread's time when it leaves its core
		now, err := s.footprint()
		if err != nil {
			return nil, err
		}
		cpu, last = append(cpu, now.cpu-last.cpu), now
	}
	return cpu, nil
}
