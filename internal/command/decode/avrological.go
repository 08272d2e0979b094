package decode

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/avrofile"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

// whole appends an int or a long as t sees it.
func (d *avroDecoder) whole(t *avrofile.Type, n int64) {
	if form, ok := t.Logical.TimeForm(); ok {
		text, err := form.Format(n)
		if err == nil {
			d.out = jsontree.AppendString(d.out, text)
			return
		}
		d.note(Raw, fmt.Sprintf("as %s, %v", t.Logical, err))
	}
	switch t.Kind {
	case avrofile.Float:
		d.out = appendFloat(d.out, t, float64(float32(n)))
	case avrofile.Double:
		d.out = appendFloat(d.out, t, float64(n))
	default:
		d.out = strconv.AppendInt(d.out, n, 10)
	}
}

// bytes appends bytes or a fixed as t sees them.
func (d *avroDecoder) bytes(t *avrofile.Type, data []byte) {
	switch t.Logical.Name {
	case "decimal", "big-decimal":
		text, err := decimalText(t.Logical, data)
		if err == nil {
			d.out = jsontree.AppendString(d.out, text)
			return
		}
		d.note(Raw, err.Error())
	case "uuid":
		d.out = jsontree.AppendString(d.out, uuid(data))
		return
	case "duration":
		part := binary.LittleEndian.Uint32
		d.out = fmt.Appendf(d.out, `{"months":%d,"days":%d,"milliseconds":%d}`, part(data), part(data[4:]), part(data[8:]))
		return
	}
	var characters strings.Builder
	for _, b := range data {
		characters.WriteRune(rune(b))
	}
	d.out = jsontree.AppendString(d.out, characters.String())
}

const (
	maxDecimalBytes = 128 // printing a decimal takes more than linear time
	maxPlainScale   = 100 // past this, an exponent stands for the zeros
)

func decimalText(l avrofile.Logical, data []byte) (string, error) {
	scale, ok := l.Scale, len(data) > 0
	if l.Name == "big-decimal" {
		data, scale, ok = avrofile.SplitBigDecimal(data)
	}
	switch {
	case !ok:
		return "", errors.New("the bytes hold no " + l.Name)
	case len(data) > maxDecimalBytes:
		return "", fmt.Errorf("the number is past the limit of %d bytes", maxDecimalBytes)
	case scale < 0 || scale > maxPlainScale:
		return fmt.Sprintf("%dE%+d", avrofile.Unscaled(data), -scale), nil
	}
	divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return new(big.Rat).SetFrac(avrofile.Unscaled(data), divisor).FloatString(scale), nil
}
