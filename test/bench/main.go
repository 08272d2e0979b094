// Command bench measures the built sidecar against its targets, beside a bare
// fasthttp handler, nginx and Varnish. `make bench` runs it.
//
// It prints Markdown, and exits with 1 if a target is missed or with 2 if it
// could not measure. It needs Linux, two cores, nginx, varnishd and GNU time.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	binary, only, chart  string
	rounds, starts, pods int
}

type section struct {
	name    string
	needs   []string // programs, besides taskset
	measure func(*lab) error
}

var sections = []section{
	{"hits", []string{"nginx", "varnishd"}, measureHits},
	{"start", []string{"tar", "sha256sum"}, measureStart},
	{"rest", nil, measureRest},
	{"reload", nil, measureReload},
	{"respelled", nil, measureRespelled},
	{"walk", nil, measureWalk},
	{"cold", nil, measureColdStart},
	{"pull", nil, measurePull},
	{"publish", nil, measurePublish},
	{"publisher", []string{"time"}, measurePublisherMemory},
	{"report", []string{"time"}, measureReport},
	{"build", []string{"time"}, measureBuild},
}

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.binary, "binary", "bin/schemacar", "the `file` to measure")
	var names []string
	for _, s := range sections {
		names = append(names, s.name)
	}
	flag.StringVar(&o.only, "only", "", "run only these `sections`, with commas between: "+strings.Join(names, ", "))
	flag.StringVar(&o.chart, "chart", "", "write the rates of the hits section to this SVG `file`")
	flag.IntVar(&o.rounds, "rounds", 300, "how often each rate is measured; the median counts")
	flag.IntVar(&o.starts, "starts", 9, "how often each start is timed, and ten times as often with the smallest bundle; the median counts")
	flag.IntVar(&o.pods, "pods", 200, "how many pods start in the cold section")
	bare := flag.String("bare", "", "be the bare peer: serve the answers in a file, which is the argument, at this `address`")
	flag.Parse()

	met, err := false, error(nil)
	if *bare != "" {
		err = serveBare(*bare, flag.Arg(0))
	} else {
		met, err = run(o)
	}
	if err != nil {
		log.Print("bench: ", err)
		os.Exit(2)
	}
	if !met {
		os.Exit(1)
	}
}

func run(o options) (met bool, err error) {
	chosen, err := o.sections()
	if err != nil {
		return false, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	l, err := newLab(ctx, o, chosen)
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(l.dir)
	defer l.report.print(os.Stdout) // what was measured before a failure still counts
	for _, s := range chosen {
		began := time.Now()
		err := s.measure(l)
		l.stopAll()
		if err != nil {
			return false, fmt.Errorf("%s: %w", s.name, err)
		}
		log.Printf("%s took %.0f s", s.name, time.Since(began).Seconds())
	}
	return !l.report.missed, nil
}

func (o options) sections() ([]section, error) {
	if min(o.rounds, o.starts, o.pods) < 1 {
		return nil, errors.New("-rounds, -starts and -pods must each be 1 or more")
	}
	if o.only == "" {
		return sections, nil
	}
	var chosen []section
	for name := range strings.SplitSeq(o.only, ",") {
		at := slices.IndexFunc(sections, func(s section) bool { return s.name == name })
		if at < 0 {
			return nil, fmt.Errorf("there is no section %q; -help lists them", name)
		}
		chosen = append(chosen, sections[at])
	}
	if o.chart != "" && !strings.Contains(o.only, "hits") {
		return nil, fmt.Errorf("-chart draws the section hits, which -only %s leaves out", o.only)
	}
	return chosen, nil
}
