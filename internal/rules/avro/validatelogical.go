package avro

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/avrofile"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

// A value of a logical type has two forms. The stored one is that of the type
// beneath it, such as 19000. The readable one is what decode prints: "2022-01-08".

// misfit says why a value is neither form of t, which is not a union, or returns "".
func misfit(t *node, value *jsontree.Value) string {
	meant, why := readableMisfit(t, value)
	if meant && why == "" {
		return ""
	}
	stored := t.Misfit(value)
	if stored == "" {
		stored = storedMisfit(t, value)
	}
	if stored == "" {
		return ""
	}
	return cmp.Or(why, stored)
}

// hasShape reports whether either form of t has a shape.
func hasShape(t *node, shape jsontree.Shape) bool {
	_, isTime := t.Logical.TimeForm()
	return t.Shape() == shape || isTime && shape == jsontree.String || t.Logical.Name == "duration" && shape == jsontree.Object
}

// storedMisfit says why a value of t's kind is none of its logical type, or returns "".
func storedMisfit(t *node, value *jsontree.Value) string {
	switch t.Logical.Name {
	case "uuid":
		if t.Kind == avrofile.String && !uuidForm.MatchString(value.Text) {
			return fmt.Sprintf("%.40q is no UUID", value.Text)
		}
	case "time-millis", "time-micros":
		form, _ := t.Logical.TimeForm()
		n, _ := avrofile.Whole(value)
		if _, err := form.Format(n); err != nil {
			return fmt.Sprintf("%v in %s", err, t.Logical)
		}
	case "big-decimal":
		data, _ := avrofile.ByteString(value)
		if _, _, ok := avrofile.SplitBigDecimal(data); !ok {
			return fmt.Sprintf("%.40q is neither a number nor the bytes of a big-decimal", value.Text)
		}
	case "decimal":
		data, _ := avrofile.ByteString(value)
		if len(data) == 0 {
			return "a decimal takes at least one byte"
		}
		// A digit takes more than three bits, which spares the power for a huge precision.
		n, precision := avrofile.Unscaled(data), int64(t.Logical.Precision)
		if int64(n.BitLen()) > 3*precision && n.CmpAbs(new(big.Int).Exp(big.NewInt(10), big.NewInt(precision), nil)) >= 0 {
			return fmt.Sprintf("%.40q is no number, and read as bytes it has more than %d digits", value.Text, precision)
		}
	}
	return ""
}

var decimalForm = regexp.MustCompile(`^-?(\d+)(?:\.(\d+))?(?:[eE]([+-]?\d{1,10}))?$`)

// readableMisfit reports whether a value looks like t's readable form, and if so, what is wrong with it.
func readableMisfit(t *node, value *jsontree.Value) (meant bool, why string) {
	if t.Logical.Name == "duration" && value.Shape == jsontree.Object {
		return true, durationMisfit(value)
	}
	if value.Shape != jsontree.String {
		return false, ""
	}
	if form, ok := t.Logical.TimeForm(); ok {
		return true, form.Misfit(value.Text)
	}
	switch t.Logical.Name {
	case "uuid":
		return uuidForm.MatchString(value.Text), ""
	case "big-decimal":
		return decimalForm.MatchString(value.Text), ""
	case "decimal":
		return decimalMisfit(t.Logical, value.Text)
	}
	return false, ""
}

func decimalMisfit(l avrofile.Logical, text string) (meant bool, why string) {
	parts := decimalForm.FindStringSubmatch(text)
	if parts == nil {
		return false, ""
	}
	exponent, _ := strconv.Atoi(parts[3]) // none is 0
	digits := strings.TrimLeft(parts[1]+parts[2], "0")
	scale := len(parts[2]) - exponent
	switch zeros := len(digits) - len(strings.TrimRight(digits, "0")); {
	case digits == "":
	case scale-zeros > l.Scale:
		why = fmt.Sprintf("%.40q has more than %d digits after the point", text, l.Scale)
	case len(digits)-scale > l.Precision-l.Scale:
		why = fmt.Sprintf("%.40q has more than %d digits before the point", text, l.Precision-l.Scale)
	}
	return true, why
}

func durationMisfit(value *jsontree.Value) string {
	for _, name := range []string{"months", "days", "milliseconds"} {
		n, ok := avrofile.Whole(cmp.Or(value.Get(name), new(jsontree.Value)))
		if !ok || n < 0 || n > math.MaxUint32 || len(value.Items) != 3 {
			return `a duration has just "months", "days" and "milliseconds", each a whole number from 0 to 4294967295`
		}
	}
	return ""
}
