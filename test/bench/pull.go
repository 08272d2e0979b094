package main

import (
	"fmt"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
)

const pulledVersions = 3000

// definitionIn gives each ID a schema of its own. Only Avro's has a real one's size, which does not change the calls.
func definitionIn(language schema.Type, id int) schema.Definition {
	return schema.Definition{Type: language, Text: map[schema.Type]string{
		schema.Avro:     schemaText(id),
		schema.JSON:     fmt.Sprintf(`{"type":"object","title":"Event%d"}`, id),
		schema.Protobuf: fmt.Sprintf(`syntax = "proto3"; message Event%d { string id = 1; }`, id),
	}[language]}
}

// measurePull counts the calls of a pull of a whole registry, on the model of each make that lists its schemas in bulk.
func measurePull(l *lab) error {
	mixes := [][]schema.Type{{schema.Avro}, {schema.Avro, schema.JSON, schema.Protobuf}, {schema.Protobuf}}
	t := l.report.detail(fmt.Sprintf("Calls for each version, in a pull of %s", count(pulledVersions)), "Model of", "Avro", "A third in each format", "Protobuf")
	var most float64
	for _, kind := range []registrytest.Make{registrytest.Confluent8, registrytest.Confluent7, registrytest.Karapace, registrytest.AxonOps} {
		cells := []string{kind.String()}
		for _, mix := range mixes {
			registry := registrytest.New(registrytest.Options{Make: kind})
			for i := range pulledVersions {
				subject := i / versionsPerSubject
				registry.Import(version{Subject: fmt.Sprintf("topic-%05d-value", subject), Definition: definitionIn(mix[subject%len(mix)], i+1)})
			}
			o := l.listen(registry)
			if _, err := l.output(l.binary, "bundle", "pull", "--upstream", o.url, "--rate", "1000000", "--key", l.path("release.key"), "--out", l.path("pulled.tar.gz")); err != nil {
				return err
			}
			calls := ratio(o.requests.Load(), pulledVersions)
			most, cells = max(most, calls), append(cells, fmt.Sprintf("%.2f", calls))
		}
		t.add(cells...)
	}
	l.report.judge("Calls of a pull", "at most 2 a version", fmt.Sprintf("%.2f, for the make and format that take most", most), most <= 2)
	return nil
}
