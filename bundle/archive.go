package bundle

import (
	"archive/tar"
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
)

const (
	envelopeName = "envelope.json"
	payloadName  = "schemas.jsonl"
	maxEnvelope  = 1 << 20
	maxPadding   = 1 << 20 // tar pads an archive to its record size
	// defaultMaxSize is the limit on schemas.jsonl.
	defaultMaxSize = 512 << 20
)

// Policy is what a bundle must satisfy.
type Policy struct {
	Trust    Trust
	Registry string // the registry that it must be made for; empty accepts any
	MaxSize  int64  // of the unpacked payload; zero means 512 MiB
}

// Open reads and verifies a bundle. Its error says which check failed.
func Open(r io.Reader, policy Policy) (*Bundle, error) {
	return read(r, policy, policy.signer, new(inMemory))
}

// Inspect is Open without the check of the signature, for showing a bundle to a
// person or signing it. The result has no Signer, and a sidecar never serves it.
func Inspect(r io.Reader, policy Policy) (*Bundle, error) {
	return read(r, policy, func(envelope) (string, error) { return "", nil }, new(inMemory))
}

func (p Policy) signer(e envelope) (string, error) { return e.verify(p.Trust) }

// A keeper holds a payload while it is verified, and then gives a bundle its records.
type keeper interface {
	io.Writer
	expect(size int64)
	fill(*Bundle) error
}

type inMemory struct{ strings.Builder }

func (m *inMemory) expect(size int64) { m.Grow(int(size)) }

func (m *inMemory) fill(b *Bundle) (err error) {
	b.payload = m.String()
	b.Content, err = decode(b.payload, b.Observed)
	return err
}

func read(r io.Reader, policy Policy, verify func(envelope) (signer string, err error), payload keeper) (*Bundle, error) {
	unpacked, err := gzip.NewReader(bufio.NewReaderSize(r, blockSize))
	if err != nil {
		return nil, unreadable(err)
	}
	archive := tar.NewReader(unpacked)
	b := new(Bundle)
	if b.envelope, err = readEnvelope(archive); err != nil {
		return nil, err
	}
	if b.Signer, err = verify(b.envelope); err != nil {
		return nil, err
	}
	s, err := b.envelope.statement()
	if err != nil {
		return nil, err
	}
	b.Header, b.Digest = s.Predicate.Header, "sha256:"+s.Subject[0].Digest["sha256"]
	if err := b.checkRegistry(policy.Registry); err != nil {
		return nil, err
	}
	if limit := cmp.Or(policy.MaxSize, defaultMaxSize); s.Predicate.Size > limit {
		return nil, fmt.Errorf("its size unpacked is %d bytes, past the limit of %d; raise --max-bundle", s.Predicate.Size, limit)
	}
	if err := readPayload(archive, s.Predicate.Size, b.Digest, payload); err != nil {
		return nil, err
	}
	if err := readEnd(archive, unpacked); err != nil {
		return nil, err
	}
	if err := payload.fill(b); err != nil {
		return nil, err
	}
	b.API = s.Predicate.API
	return b, nil
}

func nextMember(archive *tar.Reader, name string) (size int64, err error) {
	member, err := archive.Next()
	switch {
	case errors.Is(err, io.EOF):
		return 0, fmt.Errorf("it lacks the member %s", name)
	case err != nil:
		return 0, unreadable(err)
	case member.Name == payloadName && name == envelopeName:
		return 0, fmt.Errorf("it has no signature: the first member must be %s", envelopeName)
	case member.Name != name || member.Typeflag != tar.TypeReg:
		return 0, fmt.Errorf("it has an extra member %q where the file %s belongs", member.Name, name)
	}
	return member.Size, nil
}

func readEnvelope(archive *tar.Reader) (e envelope, err error) {
	size, err := nextMember(archive, envelopeName)
	if err != nil {
		return e, err
	}
	if size > maxEnvelope {
		return e, fmt.Errorf("%s is past the limit of %d bytes", envelopeName, maxEnvelope)
	}
	text, err := io.ReadAll(archive)
	if err != nil {
		return e, unreadable(err)
	}
	if err := json.Unmarshal(text, &e); err != nil {
		return e, fmt.Errorf("it is damaged: %s is no DSSE envelope, so it holds no signature: %w", envelopeName, err)
	}
	return e, nil
}

func readPayload(archive *tar.Reader, signedSize int64, signedDigest string, payload keeper) error {
	size, err := nextMember(archive, payloadName)
	if err != nil {
		return err
	}
	if size != signedSize {
		return fmt.Errorf("%s was changed: its size is %d bytes, and the signed size is %d", payloadName, size, signedSize)
	}
	payload.expect(size)
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(payload, hash), archive); err != nil {
		return unreadable(err)
	}
	if fmt.Sprintf("sha256:%x", hash.Sum(nil)) != signedDigest {
		return fmt.Errorf("%s was changed or damaged: its digest is not the signed digest", payloadName)
	}
	return nil
}

// readEnd reads on to gzip's checksum, so a file that lacks its last bytes is refused.
func readEnd(archive *tar.Reader, unpacked io.Reader) error {
	if member, err := archive.Next(); err == nil {
		return fmt.Errorf("it has an extra member %q; only %s and %s are allowed", member.Name, envelopeName, payloadName)
	} else if !errors.Is(err, io.EOF) {
		return unreadable(err)
	}
	rest, err := io.ReadAll(io.LimitReader(unpacked, maxPadding+1))
	if err != nil {
		return unreadable(err)
	}
	if len(rest) > maxPadding || strings.Trim(string(rest), "\x00") != "" {
		return errors.New("it has extra data after the end of the archive")
	}
	return nil
}

func unreadable(err error) error {
	if isPassing(err) {
		return err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return errors.New("it is cut off (truncated): the file ends before the archive does")
	}
	return fmt.Errorf("it is damaged, or is no .tar.gz: %w", err)
}
