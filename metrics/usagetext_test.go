package metrics

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

func TestPrometheusReadsTheUsageSeriesBack(t *testing.T) {
	for _, c := range []struct {
		use  Use
		want map[string]string
	}{
		{Use{"a\"b\\c\nd é", 2, 7, "lookup"}, map[string]string{"subject": "a\"b\\c\nd é", "version": "2", "id": "7", "via": "lookup"}},
		{Use{"x\xff", 0, 7, "id"}, map[string]string{"subject": "x\uFFFD", "version": "", "id": "7", "via": "id"}},
		{Use{strings.Repeat("long", 2000), 1, 1, "id"}, map[string]string{"subject": strings.Repeat("long", 2000), "version": "1", "id": "1", "via": "id"}},
	} {
		m := New(Config{State: func() State { return State{Bundled: func(Use) bool { return false }} }})
		m.Usage.Add(Total{c.use, 3, time.Unix(1_750_000_001, 0)})
		var text strings.Builder
		if err := m.Write(&text); err != nil {
			t.Fatal(err)
		}
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(strings.NewReader(text.String()))
		if err != nil {
			t.Fatal(err)
		}
		for name, want := range map[string][2]float64{ // as a gauge, and as a counter
			"schemacar_schema_in_use":                      {1, 0},
			"schemacar_schema_last_used_timestamp_seconds": {1_750_000_001, 0},
			"schemacar_schema_lookups_total":               {0, 3},
		} {
			series := families[name].GetMetric()
			if len(series) != 1 {
				t.Fatalf("%s has %d series", name, len(series))
			}
			labels := map[string]string{}
			for _, label := range series[0].GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			if got := [2]float64{series[0].GetGauge().GetValue(), series[0].GetCounter().GetValue()}; got != want || !maps.Equal(labels, c.want) {
				t.Errorf("%s%q is %v, want %q and %v", name, labels, got, c.want, want)
			}
		}
	}
}
