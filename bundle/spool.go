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
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/klauspost/compress/s2"
)

// A block is what is written or compressed at once. In a file it is pieces that each fill one
// page once they are sealed, so that the kernel need cache little more than what is in use.
const (
	pageSize  = 4096
	pieceSize = pageSize - 16 // GCM's tag
	pieces    = 8
	blockSize = pieces * pieceSize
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
	cacheDir string
	expected int64           // how many bytes it will get, as far as that is known
	alarm    chan<- struct{} // gets a value when a read first fails; may be nil

	file   *os.File
	seal   cipher.AEAD
	onDisk int      // the first blocks
	packed [][]byte // the blocks after those
	tail   []byte   // what fills no block yet

	spare    atomic.Pointer[window]
	damage   atomic.Pointer[error]
	uncached sync.Once
}

// A span is a part of a spool.
type span struct{ offset, length int64 }

// A window has room for one block.
type window struct {
	buffer   []byte
	unpacked int // which of the packed blocks it has, or -1
	nonce    [12]byte
}

// nonceOf binds a piece to its place. Each piece is sealed once.
func (w *window) nonceOf(page int) []byte {
	binary.BigEndian.PutUint64(w.nonce[:], uint64(page))
	return w.nonce[:]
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
		s.file, s.seal = createUnnamed(s.cacheDir, s.expected), newSeal()
	}
	w, block := s.window(), s.tail
	defer s.spare.Store(w)
	w.unpacked, s.tail = -1, s.tail[:0]
	if s.file != nil && len(s.packed) == 0 {
		sealed := w.buffer[:0]
		for i := range pieces {
			sealed = s.seal.Seal(sealed, w.nonceOf(s.onDisk*pieces+i), block[i*pieceSize:][:pieceSize], nil)
		}
		if _, err := s.file.Write(sealed); err == nil {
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

func (s *spool) window() *window {
	if w := s.spare.Swap(nil); w != nil {
		return w
	}
	return &window{unpacked: -1, buffer: make([]byte, max(pieces*pageSize, s2.MaxEncodedLen(blockSize)))}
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

func (s *spool) copyFrom(block, within int, p []byte) (int, error) {
	if block == s.blocks() {
		return copy(p, s.tail[within:]), nil
	}
	w := s.window()
	defer s.spare.Store(w)
	if block < s.onDisk {
		return s.unseal(w, block, within, p[:min(len(p), blockSize-within)])
	}
	if w.unpacked != block {
		w.unpacked = -1
		if _, err := s2.Decode(w.buffer, s.packed[block-s.onDisk]); err != nil {
			return 0, err
		}
		w.unpacked = block
	}
	return copy(p, w.buffer[within:blockSize]), nil
}

// unseal fills p from the pages of one block.
func (s *spool) unseal(w *window, block, within int, p []byte) (n int, _ error) {
	page, skip := block*pieces+within/pieceSize, within%pieceSize
	sealed := w.buffer[:(skip+len(p)+pieceSize-1)/pieceSize*pageSize]
	w.unpacked = -1
	if _, err := s.file.ReadAt(sealed, int64(page)*pageSize); err != nil {
		return 0, err
	}
	for piece := range slices.Chunk(sealed, pageSize) {
		plain, err := s.seal.Open(piece[:0], w.nonceOf(page), piece, nil)
		if err != nil {
			return 0, fmt.Errorf("page %d is not as it was written", page)
		}
		n, page, skip = n+copy(p[n:], plain[skip:]), page+1, 0
	}
	return n, nil
}

// fail does not wrap its cause, which may be an EOF.
func (s *spool) fail(cause error) error {
	err := fmt.Errorf("%w (%s)", ErrDamaged, cause.Error())
	if s.damage.CompareAndSwap(nil, &err) {
		select {
		case s.alarm <- struct{}{}:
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

// uncache has the kernel forget the file's pages, the first time that it is called. A container's
// working set would otherwise have all that the load has touched, and not just what is in use.
func (s *spool) uncache() {
	s.uncached.Do(func() {
		if s.file != nil {
			dropPages(s.file)
		}
	})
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
