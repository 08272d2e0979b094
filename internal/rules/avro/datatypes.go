package avro

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/schemacar/schemacar/internal/syntax/avrofile"
)

var uuidForm = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// scalar compares two types without parts, whose bytes the reader can decode.
func (c *dataCheck) scalar(at *site) {
	r, w := at.r, at.w
	change := func() string { return fmt.Sprintf("%s is %s for the writer and %s for the reader", at.subject(), w, r) }
	rl, wl := r.Logical.Name, w.Logical.Name
	switch {
	case rl == "decimal" && wl == "decimal" && r.Logical != w.Logical:
		c.decimal(at, change())
	case rl != wl && rl != "" && (wl != "" || w.Kind == avrofile.String && r.Kind == avrofile.Bytes):
		kind := "LOGICAL_TYPE_CHANGED"
		if measure(rl) == measure(wl) {
			kind = "TIME_UNIT_CHANGED"
		}
		c.suspect(at.useFinding(kind, change()+", and no decoder converts the value", fixNewField), experiment{at: at, wrong: changed(at.pair)})
	case r.Kind == avrofile.String && w.Kind == avrofile.Bytes:
		e := experiment{at: at, value: text("\u00ff"), wrong: badText(utf8.ValidString, "is not UTF-8")}
		if wl == "big-decimal" {
			e.value = text("\x02\u00ff\x00")
		}
		c.suspect(at.useFinding("BYTES_TO_STRING", change()+", and not all bytes are text", fixNewField), e)
	case rl == "uuid" && wl == "" && r.Kind == avrofile.String:
		c.suspect(at.useFinding("LOGICAL_TYPE_ADDED", change()+", and not every string is a UUID", fixNewField),
			experiment{at: at, wrong: badText(uuidForm.MatchString, "is no UUID")})
	case inexact(at.pair) != "":
		c.suspect(at.useFinding("PRECISION_LOST", change()+", which holds fewer digits", "keep a whole number: an int can become a long"),
			experiment{at: at, value: number(inexact(at.pair)), wrong: rounded(inexact(at.pair))})
	case rl != "" && wl == "":
		c.doubt(at, at.useFinding("LOGICAL_TYPE_ADDED", change()+"; the schemas do not show that the writer's values mean that",
			fmt.Sprintf("make sure that every writer already writes %s", r.Logical)))
	case rl == "" && wl != "" && (wl != "uuid" || r.Kind != avrofile.String):
		c.doubt(at, at.useFinding("LOGICAL_TYPE_REMOVED", change()+", which gets the bare value and is not told what it means",
			fmt.Sprintf("keep the logical type, or make sure that every reader treats the value as %s", w.Logical)))
	case r.Hint != w.Hint && r.Hint != "" && w.Hint != "":
		c.doubt(at, at.useFinding("LOGICAL_TYPE_CHANGED",
			fmt.Sprintf("%s is marked %.80q for the writer and %.80q for the reader; Avro ignores both, but applications may not", at.subject(), w.Hint, r.Hint),
			fixNewField))
	}
}

// measure removes the unit from the name of a logical type for time.
func measure(logical string) string {
	return logical[:cmp.Or(strings.LastIndexByte(logical, '-')+1, len(logical))]
}

// inexact returns a whole number that the writer can write and the reader must round, or "".
func inexact(p pair) string {
	switch {
	case p.r.Kind == avrofile.Float && p.w.Kind != avrofile.Float:
		return "16777217"
	case p.r.Kind == avrofile.Double && p.w.Kind == avrofile.Long && p.w.Logical.Name != "time-micros":
		return "9007199254740993"
	}
	return ""
}

// decimal reports any change of parameters. The specification lets decimals
// match only if both are equal; Java's decoder does not look.
func (c *dataCheck) decimal(at *site, change string) {
	r, w := at.r.Logical, at.w.Logical
	kind, java := "DECIMAL_PRECISION_CHANGED", "Java's decoder hands the reader more digits than it allows"
	if r.Scale != w.Scale {
		kind, java = "DECIMAL_SCALE_CHANGED", fmt.Sprintf("Java's decoder multiplies every value by 1e%d", w.Scale-r.Scale)
	} else if r.Precision > w.Precision {
		c.doubt(at, at.useFinding(kind, change+"; Java's decoder reads it unharmed, but the specification forbids the change, and some decoders refuse it",
			"make sure that every reader's library allows it, or add a new field"))
		return
	}
	e := experiment{at: at, wrong: changed(at.pair)}
	if r.Precision < w.Precision && r.Precision < maxWitnessDigits {
		e.value = decimalOf(at.w, r.Precision)
	}
	c.suspect(at.useFinding(kind, change+"; "+java, fixNewField), e)
}
