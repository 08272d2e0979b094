package decode

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"strconv"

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
		d.whole(r, n)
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
		d.bytes(r, data)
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
