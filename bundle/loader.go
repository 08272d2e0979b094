package bundle

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
)

// A loader verifies bundles for a sidecar, and holds neither a file nor a payload in memory.
type loader struct {
	Policy
	cacheDir   string
	keepsFiles bool // for the last good copies
	alarm      chan<- struct{}
	pace       *pacer
}

// verified is a bundle together with the file that it came in.
type verified struct {
	*Bundle
	fileDigest string
	file       *spool // until it is in the cache folder
	warned     bool   // of its expiry
}

// steers reports whether the bundle has a pin or a state.
func (v verified) steers() bool { return v.index.steers }

// damageOf returns an ErrDamaged of one of the bundles, or nil.
func damageOf(bundles []verified) (err error) {
	for _, b := range bundles {
		err = cmp.Or(err, b.index.spool.err(), b.file.err())
	}
	return err
}

// verifyAll opens every file, except those that are known byte for byte.
func (l loader) verifyAll(files []file, known []verified) ([]verified, error) {
	known = slices.DeleteFunc(slices.Clone(known), func(k verified) bool {
		return !slices.Contains(l.Trust.ids(), k.Signer) || damageOf([]verified{k}) != nil
	})
	all := make([]verified, len(files))
	for i, f := range files {
		if len(known) > 0 {
			digest := f.digest()
			if at := slices.IndexFunc(known, func(k verified) bool { return k.fileDigest == digest }); at >= 0 {
				all[i] = known[at]
				continue
			}
		}
		var err error
		if all[i], err = l.verify(f); err != nil {
			return nil, fmt.Errorf("%s: %w", f.name, err)
		}
	}
	return all, nil
}

// verify keeps the bytes as it reads them, so the copy is what was verified,
// and a file with a bad signature is never read past its envelope.
func (l loader) verify(f file) (v verified, err error) {
	content, err := f.open()
	if err != nil {
		return v, err
	}
	defer content.Close()
	hash, payload := sha256.New(), &spool{cacheDir: l.cacheDir}
	bytes := io.TeeReader(content, hash)
	if l.keepsFiles {
		v.file = &spool{cacheDir: l.cacheDir}
		bytes = io.TeeReader(bytes, v.file)
	}
	if v.Bundle, err = read(bytes, l.Policy, l.signer, &inSpool{spool: payload, pace: l.pace}); err != nil {
		payload.discard()
		v.file.discard()
		return verified{}, err
	}
	payload.alarm = l.alarm // not before, or a bad disk would have us load without a pause
	v.fileDigest = fmt.Sprintf("%x", hash.Sum(nil))
	return v, nil
}

type inSpool struct {
	spool *spool
	lines census
	pace  *pacer
}

func (s *inSpool) expect(size int64) { s.spool.expected = size }

func (s *inSpool) Write(p []byte) (int, error) {
	s.pace.step()
	s.lines.count(p)
	return s.spool.Write(p)
}

func (s *inSpool) fill(b *Bundle) (err error) {
	b.index = s.lines.newIndex()
	b.Traits, err = b.index.addSpool(s.spool, b.Observed, s.pace)
	return err
}
