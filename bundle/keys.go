package bundle

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/schemacar/schemacar/internal/text/textfile"
)

// GenerateKey returns a new ECDSA P-256 key pair as PEM: PKCS#8 and PKIX.
func GenerateKey() (private, public []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if private, err = x509.MarshalPKCS8PrivateKey(key); err != nil {
		return nil, nil, err
	}
	if public, err = x509.MarshalPKIXPublicKey(key.Public()); err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}), nil
}

// ReadSigner reads a private key: PKCS#8 PEM, ECDSA P-256 or Ed25519.
func ReadSigner(path string) (crypto.Signer, error) {
	blocks, err := readPEM(path, "PRIVATE KEY", "give an unencrypted PKCS#8 key, as `schemacar keygen` or `openssl pkey -in KEY` writes it")
	if err != nil {
		return nil, err
	}
	key, err := x509.ParsePKCS8PrivateKey(blocks[0])
	if err != nil {
		return nil, fmt.Errorf("%s: the private key is damaged", path)
	}
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, fmt.Errorf("%s: %w", path, errKeyType)
	}
	if _, err := newPublicKey(signer.Public()); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return signer, nil
}

// Trust is a set of public keys. A signature by any one of them is enough.
type Trust struct{ keys []publicKey }

// ReadTrust reads public keys from files, each with one or more PKIX PEM blocks,
// and from the .pub and .pem files of folders. One unreadable file fails it all.
func ReadTrust(paths ...string) (Trust, error) {
	trust, err := Trust{}.reread(paths)
	if err != nil {
		return Trust{}, err
	}
	return trust, nil
}

// With returns a trust that also has the public half of a key from ReadSigner.
func (t Trust) With(signer crypto.Signer) Trust {
	own, _ := newPublicKey(signer.Public()) // ReadSigner has checked its type
	return Trust{append([]publicKey{own}, t.keys...)}
}

// reread returns the keys that the paths hold now, even with an error. A file or folder that cannot
// be read keeps the keys that it had in t: it may be half written, and must not hold up the others.
func (t Trust) reread(paths []string) (next Trust, failures error) {
	keep := func(path string, err error) {
		failures = errors.Join(failures, err)
		for _, key := range t.keys {
			if key.file == path || filepath.Dir(key.file) == filepath.Clean(path) {
				next.keys = append(next.keys, key)
			}
		}
	}
	for _, path := range paths {
		files, err := filesAt(path, keyEndings)
		if err != nil {
			keep(path, err)
			continue
		}
		for _, file := range files {
			keys, err := readPublicKeys(file)
			if err != nil {
				keep(file, err)
			}
			next.keys = append(next.keys, keys...)
		}
	}
	return next, failures
}

func (t Trust) ids() []string {
	ids := make([]string, len(t.keys))
	for i, key := range t.keys {
		ids[i] = key.id
	}
	return ids
}

// filesAt returns a file's own path, or the paths of a folder's files that have
// one of the endings. It skips names with a leading dot, such as Kubernetes' ..data.
func filesAt(path string, endings []string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		for _, ending := range endings {
			if name := strings.ToLower(entry.Name()); name[0] != '.' && strings.HasSuffix(name, ending) {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
	}
	return files, err
}

func readPublicKeys(path string) ([]publicKey, error) {
	blocks, err := readPEM(path, "PUBLIC KEY", "give the .pub file that `schemacar keygen` or `openssl pkey -pubout` writes")
	if err != nil {
		return nil, err
	}
	keys := make([]publicKey, len(blocks))
	for i, der := range blocks {
		parsed, err := x509.ParsePKIXPublicKey(der)
		if err != nil {
			return nil, fmt.Errorf("%s: public key %d is damaged", path, i+1)
		}
		if keys[i], err = newPublicKey(parsed); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		keys[i].file = path
	}
	return keys, nil
}

// readPEM returns a file's blocks, which must all be whole and of one kind:
// a half-written list of keys must not pass for a shorter list.
func readPEM(path, kind, advice string) ([][]byte, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	var blocks [][]byte
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != kind {
			return nil, fmt.Errorf("%s holds a PEM block of type %q, not %q: %s", path, block.Type, kind, advice)
		}
		blocks = append(blocks, block.Bytes)
	}
	if len(blocks) == 0 || len(blocks) != strings.Count(text, "-----BEGIN") {
		return nil, fmt.Errorf("%s holds no whole PEM block of type %q, or a damaged one: %s", path, kind, advice)
	}
	return blocks, nil
}

var errKeyType = errors.New("the key is neither ECDSA P-256 nor Ed25519")

type publicKey struct {
	id     string // the SHA-256 of its PKIX form
	file   string // where it was read
	verify func(message, signature []byte) bool
}

func newPublicKey(key crypto.PublicKey) (publicKey, error) {
	var k publicKey
	switch key := key.(type) {
	case ed25519.PublicKey:
		k.verify = func(message, signature []byte) bool { return ed25519.Verify(key, message, signature) }
	case *ecdsa.PublicKey:
		if key.Curve != elliptic.P256() {
			return k, errKeyType
		}
		k.verify = func(message, signature []byte) bool {
			digest := sha256.Sum256(message)
			return ecdsa.VerifyASN1(key, digest[:], signature)
		}
	default:
		return k, errKeyType
	}
	der, err := x509.MarshalPKIXPublicKey(key)
	k.id = fmt.Sprintf("sha256:%x", sha256.Sum256(der))
	return k, err
}
