package bundle

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/klauspost/compress/s2"
)

const (
	blockSize  = 32 << 10
	sealedSize = blockSize + 16 // with GCM's tag
)

// ErrDamaged reports that a sidecar's working copy of a bundle no longer gives back what was verified.
var ErrDamaged = errors.New("the working copy of a bundle has changed on disk, or cannot be read")

// A spool keeps bytes out of memory, and gives them back unchanged or not at all.
//
// Its blocks go to a file that has no name, sealed with a key that only this spool has: so
// a change shows, and no secret reaches the disk. Those that no file takes stay in memory,
// compressed. The file goes when the spool is collected, so no reader can outlive it.
//
// Any number of goroutines may read a spool, while none writes to it.
type spool struct {
	scratch  scratch
	expected int64 // how many bytes it will get, as far as that is known

	file   *os.File
	seal   cipher.AEAD
	onDisk int      // the first blocks
	packed [][]byte // the blocks after those
	tail   []byte   // what fills no block yet

	spare  atomic.Pointer[window]
	damage atomic.Pointer[error]
}

// A span is a part of a spool.
type span struct{ offset, length int64 }

// A window is one block, checked and ready to read.
type window struct {
	block  int // -1 for none
	buffer []byte
}

func (s *spool) blocks() int { return s.onDisk + len(s.packed) }

func (s *spool) size() int64 { return int64(s.blocks())*blockSize + int64(len(s.tail)) }

// Write never fails.
func (s *spool) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), blockSize-len(s.tail))
		s.tail, rest = append(s.tail, rest[:n]...), rest[n:]
		if len(s.tail) == blockSize {
			s.flush()
		}
	}
	return len(p), nil
}

func (s *spool) flush() {
	if s.blocks() == 0 {
		s.file, s.seal = s.scratch.create(s.expected), newSeal()
	}
	w := s.window()
	defer s.spare.Store(w)
	w.block = -1
	block := s.tail
	s.tail = s.tail[:0]
	if s.file != nil && len(s.packed) == 0 {
		if _, err := s.file.Write(s.seal.Seal(w.buffer[:0], nonce(s.onDisk), block, nil)); err == nil {
			s.onDisk++
			return
		}
	}
	s.packed = append(s.packed, slices.Clone(s2.Encode(w.buffer, block)))
}

func newSeal() cipher.AEAD {
	key := make([]byte, 16)
	_, _ = rand.Read(key) // none of the three can fail
	block, _ := aes.NewCipher(key)
	seal, _ := cipher.NewGCM(block)
	return seal
}

// nonce binds a block to its place. Each block is sealed once.
func nonce(block int) []byte {
	return binary.BigEndian.AppendUint64(make([]byte, 4, 12), uint64(block))
}

func (s *spool) window() *window {
	if w := s.spare.Swap(nil); w != nil {
		return w
	}
	return &window{block: -1, buffer: make([]byte, max(sealedSize, s2.MaxEncodedLen(blockSize)))}
}

// ReadAt fails with ErrDamaged, or with io.EOF past the end.
func (s *spool) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) && offset+int64(n) < s.size() {
		at := offset + int64(n)
		copied, err := s.copyFrom(int(at/blockSize), int(at%blockSize), p[n:])
		if err != nil {
			return n, s.fail(err)
		}
		n += copied
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (s *spool) copyFrom(block, within int, p []byte) (_ int, err error) {
	if block == s.blocks() {
		return copy(p, s.tail[within:]), nil
	}
	w := s.window()
	defer s.spare.Store(w)
	if w.block != block {
		w.block = -1
		if block >= s.onDisk {
			_, err = s2.Decode(w.buffer, s.packed[block-s.onDisk])
		} else if _, err = s.file.ReadAt(w.buffer[:sealedSize], int64(block)*sealedSize); err == nil {
			_, err = s.seal.Open(w.buffer[:0], nonce(block), w.buffer[:sealedSize], nil)
		}
		if err != nil {
			return 0, err
		}
		w.block = block
	}
	return copy(p, w.buffer[within:blockSize]), nil
}

// fail does not wrap its cause, which may be an EOF.
func (s *spool) fail(cause error) error {
	err := fmt.Errorf("%w (%s)", ErrDamaged, cause.Error())
	if s.damage.CompareAndSwap(nil, &err) {
		select {
		case s.scratch.damaged <- struct{}{}:
		default:
		}
	}
	return err
}

// err returns the first failure of a read. A nil spool has none.
func (s *spool) err() error {
	if s == nil || s.damage.Load() == nil {
		return nil
	}
	return *s.damage.Load()
}

func (s *spool) reader() io.Reader { return io.NewSectionReader(s, 0, s.size()) }

func (s *spool) text(at span) (string, error) {
	text := make([]byte, at.length)
	_, err := s.ReadAt(text, at.offset)
	return borrow(text), err
}

// borrow views bytes as a string, which is good for as long as they do not change.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// discard frees the file of a spool that nobody else has. It may be nil.
func (s *spool) discard() {
	if s != nil && s.file != nil {
		s.file.Close()
	}
}

// place says where the bytes are, for the log.
func (s *spool) place() string {
	switch {
	case s.onDisk == 0:
		return "memory"
	case len(s.packed) > 0:
		return filepath.Dir(s.file.Name()) + " and memory"
	}
	return filepath.Dir(s.file.Name())
}
