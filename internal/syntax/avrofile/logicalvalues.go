package avrofile

import (
	"encoding/binary"
	"fmt"
	"time"
)

const (
	day       = 24 * time.Hour
	clock     = "15:04:05.999999999"
	localTime = time.DateOnly + "T" + clock
)

// A TimeForm is the ISO 8601 text of a logical type that counts time.
type TimeForm struct {
	layout string
	unit   time.Duration
}

// TimeForm returns the form of a date, a time of day or a timestamp.
func (l Logical) TimeForm() (form TimeForm, ok bool) {
	form, ok = timeForms[l.Name]
	return form, ok
}

var timeForms = map[string]TimeForm{
	"date":                   {time.DateOnly, day},
	"time-millis":            {clock, time.Millisecond},
	"time-micros":            {clock, time.Microsecond},
	"timestamp-millis":       {time.RFC3339Nano, time.Millisecond},
	"timestamp-micros":       {time.RFC3339Nano, time.Microsecond},
	"timestamp-nanos":        {time.RFC3339Nano, time.Nanosecond},
	"local-timestamp-millis": {localTime, time.Millisecond},
	"local-timestamp-micros": {localTime, time.Microsecond},
	"local-timestamp-nanos":  {localTime, time.Nanosecond},
}

// Format spells a count of the form's unit, or says why it has no text.
func (f TimeForm) Format(n int64) (string, error) {
	var moment time.Time
	if perSecond := int64(time.Second / f.unit); perSecond > 0 {
		moment = time.Unix(n/perSecond, n%perSecond*int64(f.unit)).UTC()
	} else {
		moment = time.Unix(n*int64(f.unit/time.Second), 0).UTC()
	}
	if f.layout == clock && (n < 0 || n >= int64(day/f.unit)) {
		return "", fmt.Errorf("%d is no time of day", n)
	}
	if year := moment.Year(); year < 0 || year > 9999 {
		return "", fmt.Errorf("%d is in the year %d", n, year)
	}
	return moment.Format(f.layout), nil
}

// Misfit says why a text stands for no count of the form's unit, or returns "".
func (f TimeForm) Misfit(text string) string {
	moment, err := time.Parse(f.layout, text)
	switch {
	case err != nil:
		return fmt.Sprintf("%.40q is not a valid date or time in the form %s", text, time.Date(2024, 12, 31, 23, 59, 59, 0, time.UTC).Format(f.layout))
	case time.Duration(moment.Nanosecond())%f.unit != 0:
		return fmt.Sprintf("%.40q is more precise than %s", text, f.unit)
	case f.unit == time.Nanosecond && !time.Unix(0, moment.UnixNano()).Equal(moment):
		return fmt.Sprintf("%.40q is too far from 1970 for a long to hold its nanoseconds", text)
	}
	return ""
}

// SplitBigDecimal takes apart the bytes of a big-decimal. They hold the bytes of
// a decimal and then its scale as an int, both in Avro's binary encoding.
func SplitBigDecimal(data []byte) (unscaled []byte, scale int, ok bool) {
	length, start := binary.Varint(data)
	if start <= 0 || length < 1 || length >= int64(len(data)-start) {
		return nil, 0, false
	}
	unscaled, rest := data[start:][:length], data[start:][length:]
	n, size := binary.Varint(rest)
	return unscaled, int(n), size == len(rest) && n == int64(int32(n))
}
