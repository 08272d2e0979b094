//go:build external

package release_test

import (
	"testing"

	"github.com/schemacar/schemacar/test/harness"
)

// It needs jq, openssl and cosign.
func TestSigningPageWithOtherTools(t *testing.T) {
	t.Parallel()
	in := harness.With{Dir: harness.Example(t)}
	result := in.RunDoc(t, "docs/signing.md")
	harness.Contains(t, result.Stdout, "Verified OK", "schemas.jsonl: OK", "Verified bundle")
	harness.Contains(t, result.Stderr, "Verified OK")

	in.Script(t, `
		openssl genpkey -algorithm ed25519 -out ed.key; openssl pkey -in ed.key -pubout -out ed.pub
		schemacar bundle build --unsigned --out ed.tar.gz
		schemacar bundle sign ed.tar.gz --write-bytes ed.bin
		openssl pkeyutl -sign -rawin -inkey ed.key -in ed.bin -out ed.sig
		schemacar bundle sign ed.tar.gz --signature ed.sig --public-key ed.pub
		schemacar bundle verify ed.tar.gz --trust ed.pub
		schemacar bundle build --key ed.key --out ed2.tar.gz
		schemacar bundle verify ed2.tar.gz --trust ed.pub`)
	in.Run(t, "bundle", "sign", "ed2.tar.gz", "--signature", "ed.sig", "--public-key", "ed.pub").Exits(t, 1, "not that key's signature")
}
