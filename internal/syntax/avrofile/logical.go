package avrofile

import (
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

// A Logical is a valid logical type, or with no Name the lack of one.
type Logical struct {
	Name             string
	Precision, Scale int // of a decimal
}

func (l Logical) String() string {
	if l.Name == "decimal" {
		return fmt.Sprintf("decimal with precision %d and scale %d", l.Precision, l.Scale)
	}
	return l.Name
}

// annotate gives t the logical type that v declares. As the specification
// demands, one that is unknown or malformed is no error.
func (t *Type) annotate(v *jsontree.Value) {
	name, _ := v.GetString("logicalType")
	logical, valid := Logical{Name: name}, false
	switch name {
	case "date", "time-millis":
		valid = t.Kind == Int
	case "time-micros", "timestamp-millis", "timestamp-micros", "timestamp-nanos",
		"local-timestamp-millis", "local-timestamp-micros", "local-timestamp-nanos":
		valid = t.Kind == Long
	case "uuid":
		valid = t.Kind == String || t.Kind == Fixed && t.Size == 16
	case "duration":
		valid = t.Kind == Fixed && t.Size == 12
	case "big-decimal":
		valid = t.Kind == Bytes
	case "decimal":
		logical.Precision = count(v.Get("precision"))
		if scale := v.Get("scale"); scale != nil {
			logical.Scale = count(scale)
		}
		fits := t.Kind == Bytes || t.Kind == Fixed && float64(logical.Precision) <= math.Log10(2)*(8*float64(t.Size)-1)
		valid = fits && logical.Precision > 0 && logical.Scale >= 0 && logical.Scale <= logical.Precision
	}
	if valid {
		t.Logical = logical
	} else if t.Hint = name; name == "" {
		t.Hint, _ = v.GetString("connect.name")
	}
}

// count returns a whole number that fits an int and is not negative, or else -1.
func count(v *jsontree.Value) int {
	if v == nil || v.Shape != jsontree.Number {
		return -1
	}
	n, err := strconv.ParseInt(v.Text, 10, 32)
	if err != nil || n < 0 {
		return -1
	}
	return int(n)
}

// Unscaled returns the number that the bytes of a decimal hold, in two's complement.
func Unscaled(data []byte) *big.Int {
	n := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return n
}
