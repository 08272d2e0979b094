package decode

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/schemacar/schemacar/internal/syntax/avrofile"
)

// An avroInput reads the primitives of Avro's binary encoding. It allocates nothing.
type avroInput struct{ rest []byte }

func (in *avroInput) take(n int64) ([]byte, error) {
	if n < 0 {
		return nil, fmt.Errorf("a length is negative (%d)", n)
	}
	if n > int64(len(in.rest)) {
		return nil, fmt.Errorf("it is cut off (bytes needed: %d, left: %d)", n, len(in.rest))
	}
	taken := in.rest[:n]
	in.rest = in.rest[n:]
	return taken, nil
}

func (in *avroInput) long() (int64, error) {
	value, size := binary.Varint(in.rest)
	if size == 0 {
		return 0, errors.New("it is cut off where a number or a length should be")
	} else if size < 0 {
		return 0, errors.New("a number has more than 64 bits")
	}
	in.rest = in.rest[size:]
	return value, nil
}

func (in *avroInput) bytes() ([]byte, error) {
	n, err := in.long()
	if err != nil {
		return nil, err
	}
	return in.take(n)
}

// index reads the choice of one of an enum's symbols or a union's branches.
func (in *avroInput) index(count int, of *avrofile.Type) (int, error) {
	i, err := in.long()
	if err == nil && (i < 0 || i >= int64(count)) {
		err = fmt.Errorf("%s has nothing at index %d", of, i)
	}
	return int(i), err
}

// block reads the head of a block of items. If that declares a size, end is how
// many bytes should be left after the block; else it is negative.
func (in *avroInput) block() (count uint64, end int, err error) {
	n, err := in.long()
	if err != nil || n >= 0 {
		return uint64(n), -1, err
	}
	size, err := in.long()
	if err != nil {
		return 0, 0, err
	}
	after := *in
	_, err = after.take(size)
	return -uint64(n), len(after.rest), err
}
