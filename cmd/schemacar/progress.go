package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
	"golang.org/x/time/rate"

	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/text/terminal"
)

// rateFlag is for the commands that make many calls to the registry.
type rateFlag struct {
	Rate float64 `group:"Registry" env:"SCHEMACAR_RATE" placeholder:"N" help:"The most calls in a second. Default: 50, doubled every 2 s until the registry answers 429, and 50 from then on."`
}

func (f rateFlag) Validate() error {
	if f.Rate < 0 {
		return errors.New("--rate cannot be negative")
	}
	return nil
}

// pullOptions shows a progress bar if standard error is a terminal. finish removes it.
func (f rateFlag) pullOptions(c console) (options pull.Options, finish func()) {
	finish = func() {}
	options = pull.Options{Rate: f.Rate, Warn: func(message string) { finish(); warn(c, message) }}
	if file, ok := c.err.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		const width = 30
		redraw := rate.Sometimes{Interval: 100 * time.Millisecond}
		finish = func() { fmt.Fprint(c.err, "\r\x1b[K") }
		options.Progress = func(done, total int) {
			redraw.Do(func() {
				fmt.Fprintf(c.err, "\r[%-*s] %d/%d", width, strings.Repeat("#", width*done/total), done, total)
			})
		}
	}
	return options, finish
}

func warn(c console, message string) { fmt.Fprintln(c.err, "warning:", terminal.Lines(message)) }
