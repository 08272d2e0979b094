package report

import (
	"bytes"
	"compress/flate"
	"encoding/gob"
	"errors"
	"io"
	"slices"
	"sync"
)

// The witnesses of a matrix can be several times as long as its schemas, and they repeat
// each other. So a contract keeps its cells compressed, but for the moment in which it is written.

var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(io.Discard, flate.BestSpeed) // it fails only for a wrong level
	return w
}}

// pack takes the matrix out of the contract.
func (c *Contract) pack() error {
	w := compressors.Get().(*flate.Writer)
	defer compressors.Put(w)
	var packed bytes.Buffer
	w.Reset(&packed)
	err := errors.Join(gob.NewEncoder(w).Encode(c.Matrix), w.Close())
	c.Matrix, c.packed = [][]Cell{}, slices.Clone(packed.Bytes())
	return err
}

// Unpacked returns a copy of the contract that has its matrix.
func (c *Contract) Unpacked() *Contract {
	whole := *c
	_ = gob.NewDecoder(flate.NewReader(bytes.NewReader(c.packed))).Decode(&whole.Matrix) // pack has written it
	return &whole
}
