package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A report is the targets with their verdicts, and the tables behind them.
type report struct {
	hardware string
	verdicts [][]string
	details  []*table
	missed   bool
}

type table struct {
	title string
	head  []string
	rows  [][]string
}

func (r *report) judge(work, target, figure string, met bool) {
	verdict := "met"
	if !met {
		verdict, r.missed = "**missed**", true
	}
	r.verdicts = append(r.verdicts, []string{work, target, figure, verdict})
}

func (r *report) detail(title string, head ...string) *table {
	t := &table{title: title, head: head}
	r.details = append(r.details, t)
	return t
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (r *report) print(w io.Writer) {
	verdicts := &table{"Measured on " + r.hardware, []string{"Work", "Target", "Figure", "Verdict"}, r.verdicts}
	for _, t := range append([]*table{verdicts}, r.details...) {
		if len(t.rows) == 0 {
			continue
		}
		fmt.Fprintf(w, "%s.\n\n", t.title)
		for _, cells := range slices.Concat([][]string{t.head, slices.Repeat([]string{"---"}, len(t.head))}, t.rows) {
			fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
		}
		fmt.Fprintln(w)
	}
}

type number interface{ ~int | ~int64 | ~float64 }

func sorted[T any, N cmp.Ordered](items []T, value func(T) N) []N {
	values := make([]N, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	slices.Sort(values)
	return values
}

func median[T any, N number](items []T, value func(T) N) N {
	values := sorted(items, value)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// An estimate is a median, with half the width of its 95% confidence interval.
type estimate struct{ median, margin float64 }

func estimateOf(ascending []float64) estimate {
	n := len(ascending)
	low := max(0, int(float64(n)/2-0.98*math.Sqrt(float64(n))))
	return estimate{median(ascending, func(v float64) float64 { return v }), (ascending[n-1-low] - ascending[low]) / 2}
}

func (e estimate) String() string { return fmt.Sprintf("%.3f ± %.3f", e.median, e.margin) }

func ratio[N number](a, b N) float64 { return float64(a) / float64(b) }

func count[N number](n N) string     { return humanize.Comma(int64(n)) }
func percent(share float64) string   { return fmt.Sprintf("%.0f%%", 100*share) }
func mebibytes(bytes int64) string   { return fmt.Sprintf("%.1f MiB", ratio(bytes, 1<<20)) }
func seconds(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }
func millis(d time.Duration) string  { return count(d.Milliseconds()) + " ms" }

func micros(d time.Duration) string {
	if d < 100*time.Microsecond {
		return fmt.Sprintf("%.2f µs", ratio(d, time.Microsecond))
	}
	return count(d.Microseconds()) + " µs"
}
