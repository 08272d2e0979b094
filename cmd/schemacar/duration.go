package main

import (
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"
)

// decodeDuration reads every flag and variable that is a duration.
func decodeDuration(ctx *kong.DecodeContext, target reflect.Value) error {
	var text string
	if err := ctx.Scan.PopValueInto("duration", &text); err != nil {
		return err
	}
	duration, err := time.ParseDuration(text)
	if err != nil {
		duration, err = time.ParseDuration(inHours(strings.ToLower(strings.TrimSpace(text))))
	}
	switch {
	case err != nil:
		return fmt.Errorf("%q is no duration; write one such as 500ms, 30s, 90m, 36h, 7d or 1d12h", text)
	case strings.Contains(strings.ReplaceAll(text, "MS", ""), "M"):
		return fmt.Errorf("%q could mean minutes or months; write minutes as 30m, and a month as 30d", text)
	}
	target.SetInt(int64(duration))
	return nil
}

// inHours spells days, weeks and years in the longest unit that Go reads.
func inHours(duration string) string {
	hours := map[byte]float64{'d': 24, 'w': 7 * 24, 'y': 365 * 24}
	return regexp.MustCompile(`[\d.]+[dwy]`).ReplaceAllStringFunc(duration, func(part string) string {
		unit := len(part) - 1
		count, err := strconv.ParseFloat(part[:unit], 64)
		if err != nil {
			return part
		}
		return strconv.FormatFloat(count*hours[part[unit]], 'f', -1, 64) + "h"
	})
}
