package avro

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/schemacar/schemacar/internal/syntax/avrofile"
)

// A decoded is a value as the library returns it, with its unions wrapped.
type decoded = any

// show spells out what a value means under its type.
func show(t *node, v decoded) string {
	switch v := v.(type) {
	case time.Time:
		if t.Logical.Name == "date" {
			return v.Format(time.DateOnly)
		} else if strings.HasPrefix(t.Logical.Name, "local-") {
			return v.Format("2006-01-02T15:04:05.999999999") + " in local time"
		}
		return v.Format(time.RFC3339Nano)
	case time.Duration:
		return v.String() + " after midnight"
	case *big.Rat:
		digits, _ := v.FloatPrec()
		return v.FloatString(digits)
	case float32:
		return show(t, float64(v))
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case []byte:
		return strconv.Quote(string(v))
	case map[string]decoded:
		for tag, inner := range v {
			if t.Kind != avrofile.Union {
				break
			}
			if branch := t.Branch(tag); branch != nil {
				return show(branch, inner)
			}
		}
	case string:
		return strconv.Quote(v)
	}
	if text, err := json.Marshal(v); err == nil {
		return string(text)
	}
	return fmt.Sprint(v)
}

func readsAs(written, read string) string {
	if written == read {
		return ""
	}
	return fmt.Sprintf("%.80s is read as %.80s", written, read)
}

// The functions below judge experiments.

func changed(p pair) func(written, read decoded) string {
	return func(written, read decoded) string { return readsAs(show(p.w, written), show(p.r, read)) }
}

func rounded(whole string) func(_, read decoded) string {
	return func(_, read decoded) string { return readsAs(whole, show(nil, read)) }
}

func badText(valid func(string) bool, flaw string) func(_, read decoded) string {
	return func(_, read decoded) string {
		if text, ok := read.(string); ok && !valid(text) {
			return fmt.Sprintf("the reader gets %q, which %s", text, flaw)
		}
		return ""
	}
}

// lost judges two records, in which the reader's field should hold the writer's.
func lost(wf, rf *field) func(written, read decoded) string {
	return func(written, read decoded) string {
		written, _ = member(written, wf.Name)
		read, _ = member(read, rf.Name)
		if was, is := show(wf.Type, written), show(rf.Type, read); was != is {
			return fmt.Sprintf("%s is written as %.80s, and %s is read as %.80s", wf.Name, was, rf.Name, is)
		}
		return ""
	}
}
