package main

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/schemacar/schemacar/metrics"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/reference.md")

const (
	referencePath = "../../docs/reference.md"
	generated     = "<!-- `go test ./cmd/schemacar -update` writes the rest of this page. -->\n"
)

func commands() []*kong.Node { return kong.Must(new(cli)).Model.Leaves(true) }

func TestReferenceIsTrue(t *testing.T) {
	page, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	head, _, _ := strings.Cut(string(page), generated)
	want := head + generated + metricTable(t) + flagTables()
	if *update {
		err = os.WriteFile(referencePath, []byte(want), 0o644)
	} else if string(page) != want {
		t.Error("docs/reference.md is out of date; run go test ./cmd/schemacar -update")
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachCommandHasAnExampleAndEachSettingAVariable(t *testing.T) {
	for _, command := range commands() {
		if !strings.Contains(command.Detail, "schemacar "+command.Path()) {
			t.Errorf("the help of %s has no example", command.Path())
		}
		for _, f := range command.Flags {
			want := "SCHEMACAR_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
			if (command.Name == "serve" || len(f.Envs) > 0) && !slices.Equal(f.Envs, []string{want}) {
				t.Errorf("--%s of %s has the variables %q, want %s", f.Name, command.Path(), f.Envs, want)
			}
		}
	}
}

// metricTable scrapes metrics in which every family has a series.
func metricTable(t *testing.T) string {
	one := []string{"x"}
	m := metrics.New(metrics.Config{Routes: one, Sources: one, Reasons: one, Doubts: one, Outcomes: one, State: func() metrics.State {
		return metrics.State{
			HasUpstream: true, Bundles: []metrics.Bundle{{Expires: time.Now()}}, CertificateExpires: time.Now(), InUse: []metrics.Use{{}}, Uncounted: one,
			Unbundled: map[string]int{"x": 1}, Readiness: map[string]bool{"x": true}, PinLags: map[string]int{"x": 1},
		}
	}})
	var scrape, table strings.Builder
	if err := m.Write(&scrape); err != nil {
		t.Fatal(err)
	}
	published := httptest.NewRecorder()
	metrics.NewPublisher(one).Handler().ServeHTTP(published, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	scrape.WriteString(published.Body.String())
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(scrape.String()))
	if err != nil {
		t.Fatal(err)
	}
	table.WriteString("\n| Metric | Type | Labels | Meaning |\n| --- | --- | --- | --- |\n")
	for _, name := range slices.Sorted(maps.Keys(families)) {
		var labels []string
		for _, label := range families[name].GetMetric()[0].GetLabel() {
			labels = append(labels, label.GetName())
		}
		if family := families[name]; strings.HasPrefix(name, "schemacar_") {
			fmt.Fprintf(&table, "| `%s` | %s | %s | %s |\n", name, strings.ToLower(family.GetType().String()), strings.Join(labels, ", "), family.GetHelp())
		}
	}
	return table.String()
}

// flagTables lists a flag that several commands share only under the first.
func flagTables() string {
	var tables strings.Builder
	firstUse := map[string]string{}
	cell := strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`).Replace
	for _, command := range commands() {
		fmt.Fprintf(&tables, "\n## %s\n\n%s\n", command.Path(), command.Help)
		var rows string
		var owners []string
		shared := map[string][]string{}
		for _, argument := range command.Positional {
			rows += fmt.Sprintf("| `%s` | %s | %s |\n", argument.Summary(), argument.Default, cell(argument.Help))
		}
		for _, f := range command.Flags {
			usage := "--" + f.Name
			if !f.IsBool() && !f.HasDefault {
				usage += " " + cmp.Or(f.PlaceHolder, "VALUE")
			}
			row := fmt.Sprintf("| `%s` | %s | %s |\n", strings.ReplaceAll(usage, "|", `\|`), f.Default, cell(f.Help))
			owner := firstUse[row]
			if owner == "" || f.Name == "json" {
				firstUse[row], rows = command.Path(), rows+row
				continue
			}
			if shared[owner] == nil {
				owners = append(owners, owner)
			}
			name := "`--" + f.Name + "`"
			if f.Group != nil && owner == "serve" {
				name = "`--upstream` and the other flags for a registry"
			}
			shared[owner] = slices.Compact(append(shared[owner], name))
		}
		if rows != "" {
			tables.WriteString("\n| Flag or argument | Default | Meaning |\n| --- | --- | --- |\n" + rows)
		}
		for _, owner := range owners {
			fmt.Fprintf(&tables, "\nAs for [%s](#%s): %s.\n", owner, strings.ReplaceAll(owner, " ", "-"), strings.Join(shared[owner], ", "))
		}
	}
	return tables.String()
}
