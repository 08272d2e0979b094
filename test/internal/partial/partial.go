// Package partial makes signed bundles that lack random parts of another.
package partial

import (
	"crypto"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/test/harness"
)

// Whole is a bundle with no pins, and the key that signs its parts.
type Whole struct {
	bundle *bundle.Bundle
	key    crypto.Signer
}

// Open reads a bundle's file.
func Open(t testing.TB, path string, keys harness.KeyPair) Whole {
	t.Helper()
	file := harness.Must(os.Open(path))
	defer file.Close()
	return Whole{harness.Must(bundle.Inspect(file, bundle.Policy{})), harness.Must(bundle.ReadSigner(keys.Private))}
}

// Write replaces a file with a release that lacks random parts, and may have pins, or be past the default --max-stale.
func (w Whole) Write(t testing.TB, path string, sequence int64, random *rand.Rand) {
	t.Helper()
	b := damage(w.bundle, sequence, random)
	harness.Expect(t, "signing", b.Sign(w.key), nil)
	harness.Expect(t, "writing", os.WriteFile(path+".new", harness.Must(b.Pack()), 0o600), nil)
	harness.Expect(t, "renaming", os.Rename(path+".new", path), nil)
}

func damage(whole *bundle.Bundle, sequence int64, random *rand.Rand) *bundle.Bundle {
	for {
		share := []float64{0, .03, .1, .4}[random.IntN(4)]
		lose := func() bool { return random.Float64() < share }
		content, header, pins := bundle.Content{}, whole.Header, random.IntN(2) == 0
		for _, subject := range whole.Subjects {
			if lose() {
				continue
			}
			latest := 0
			for _, v := range whole.Versions {
				if v.Subject != subject.Name || lose() {
					continue
				}
				if lose() {
					v.Holders, v.Serialized = "", ""
				}
				content.Versions, latest = append(content.Versions, v), v.Version
			}
			if pins && latest == subject.Latest && !lose() {
				subject.Active = latest
			}
			subject.Latest = latest
			content.Subjects = append(content.Subjects, subject)
		}
		for _, snapshot := range whole.Snapshots {
			if !lose() {
				content.Snapshots = append(content.Snapshots, snapshot)
			}
		}
		if content.Traits = whole.Traits; random.IntN(3) == 0 {
			header.Observed = header.Observed.Add(-8 * 24 * time.Hour)
		}
		header.Sequence = sequence
		if b, err := bundle.New(header, content); err == nil { // it fails for a reference to what is lost
			return b
		}
	}
}
