package decode

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/schemacar/schemacar/internal/syntax/avrofile"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

// scalar reads a value that has no parts. The reader's kind is the writer's or a promotion of it.
func (d *avroDecoder) scalar(r, w *avrofile.Type) error {
	switch w.Kind {
	case avrofile.Null:
		d.out = append(d.out, "null"...)
		return nil
	case avrofile.Int, avrofile.Long:
		n, err := d.in.long()
		if err == nil && w.Kind == avrofile.Int && n != int64(int32(n)) {
			return fmt.Errorf("%d is out of the range of an int", n)
		}
		d.out = appendWhole(d.out, r, n)
		return err
	case avrofile.Enum:
		return d.symbol(r, w)
	}
	data, err := d.rawBytes(w)
	switch {
	case err != nil:
		return err
	case w.Kind == avrofile.Boolean && data[0] > 1:
		return fmt.Errorf("a boolean is the byte 0 or 1, not %d", data[0])
	case w.Kind == avrofile.Boolean:
		d.out = strconv.AppendBool(d.out, data[0] == 1)
	case w.Kind == avrofile.Float:
		d.out = appendFloat(d.out, r, float64(math.Float32frombits(binary.LittleEndian.Uint32(data))))
	case w.Kind == avrofile.Double:
		d.out = appendFloat(d.out, r, math.Float64frombits(binary.LittleEndian.Uint64(data)))
	case r.Kind == avrofile.String:
		d.out = jsontree.AppendString(d.out, d.text(data))
	default:
		d.out = appendBytes(d.out, r, data)
	}
	return nil
}

func (d *avroDecoder) rawBytes(w *avrofile.Type) ([]byte, error) {
	switch w.Kind {
	case avrofile.Boolean:
		return d.in.take(1)
	case avrofile.Float, avrofile.Double:
		return d.in.take(int64(w.Kind.Bits() / 8))
	case avrofile.Fixed:
		return d.in.take(int64(w.Size))
	}
	return d.in.bytes()
}

func (d *avroDecoder) symbol(r, w *avrofile.Type) error {
	i, err := d.in.index(len(w.Symbols), w)
	if err != nil {
		return err
	}
	symbol := w.Symbols[i]
	if !r.HasSymbol(symbol) {
		if r.Fallback == "" {
			return fmt.Errorf("%s was written, which %s lacks, and it has no default", symbol, r)
		}
		d.note(Replaced, symbol+" is read as the default, "+r.Fallback)
		symbol = r.Fallback
	}
	d.out = jsontree.AppendString(d.out, symbol)
	return nil
}

func appendWhole(out []byte, t *avrofile.Type, n int64) []byte {
	switch t.Kind {
	case avrofile.Float:
		return appendFloat(out, t, float64(float32(n)))
	case avrofile.Double:
		return appendFloat(out, t, float64(n))
	}
	if text := timeText(t.Logical.Name, n); text != "" {
		return jsontree.AppendString(out, text)
	}
	return strconv.AppendInt(out, n, 10)
}

// timeText spells out a number of a logical type for time. It returns "" for
// any other, and for a time that no clock shows.
func timeText(logical string, n int64) string {
	const day = 24 * 60 * 60
	measure, unit, _ := strings.Cut(strings.TrimPrefix(logical, "local-"), "-")
	var moment time.Time
	switch unit {
	case "millis":
		moment = time.UnixMilli(n).UTC()
	case "micros":
		moment = time.UnixMicro(n).UTC()
	case "nanos":
		moment = time.Unix(0, n).UTC()
	}
	switch {
	case measure == "date":
		return time.Unix(n*day, 0).UTC().Format(time.DateOnly)
	case measure == "time" && n >= 0 && moment.Unix() < day:
		return moment.Format("15:04:05.999999")
	case measure != "timestamp":
		return ""
	case strings.HasPrefix(logical, "local-"):
		return moment.Format("2006-01-02T15:04:05.999999999")
	}
	return moment.Format(time.RFC3339Nano)
}

func appendFloat(out []byte, t *avrofile.Type, f float64) []byte {
	var text []byte
	switch {
	case math.IsNaN(f):
		return append(out, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(out, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(out, `"-Infinity"`...)
	case t.Kind == avrofile.Float:
		text, _ = json.Marshal(float32(f)) // only what is not finite fails
	default:
		text, _ = json.Marshal(f)
	}
	return append(out, text...)
}

// Past these a decimal is shown as bytes: printing it takes more than linear time.
const maxDecimalBytes, maxDecimalScale = 128, 100

func appendBytes(out []byte, t *avrofile.Type, data []byte) []byte {
	switch name, scale := t.Logical.Name, t.Logical.Scale; {
	case name == "decimal" && len(data) > 0 && len(data) <= maxDecimalBytes && scale <= maxDecimalScale:
		divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
		return jsontree.AppendString(out, new(big.Rat).SetFrac(avrofile.Unscaled(data), divisor).FloatString(scale))
	case name == "uuid":
		return jsontree.AppendString(out, uuid(data))
	case name == "duration":
		part := binary.LittleEndian.Uint32
		return fmt.Appendf(out, `{"months":%d,"days":%d,"milliseconds":%d}`, part(data), part(data[4:]), part(data[8:]))
	}
	var characters strings.Builder
	for _, b := range data {
		characters.WriteRune(rune(b))
	}
	return jsontree.AppendString(out, characters.String())
}
