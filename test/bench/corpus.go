package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/schemacar/schemacar/schema"
)

const (
	registryName       = "bench"
	versionsPerSubject = 10
	schemaSize         = 1500 // bytes of text; as a JSON string it is about 1.8 KB
)

type version = schema.Version

var words = strings.Fields(`account address amount balance batch carrier channel city code country created currency customer
	delivery discount email event invoice item language line method name number order origin parcel payment phone price
	product quantity reason refund region session shipment source status store tax time total unit updated user weight zone`)

// schemaText is an Avro record that differs from every other, so that a bundle
// compresses no better than a real one.
func schemaText(id int) string {
	random := rand.New(rand.NewPCG(1, uint64(id)))
	word := func() string { return words[random.IntN(len(words))] }
	types := []string{`"string"`, `"long"`, `"int"`, `"boolean"`, `"double"`, `["null","string"]`}
	var text strings.Builder
	fmt.Fprintf(&text, `{"type":"record","name":"Event%d","namespace":"com.example.%s","fields":[{"name":"id","type":"string"}`, id, word())
	for i := 0; text.Len() < schemaSize-50; i++ {
		fmt.Fprintf(&text, `,{"name":"%s_%s_%d","type":%s,"doc":"The %s of the %s %s."}`, word(), word(), i, types[random.IntN(len(types))], word(), word(), word())
	}
	return text.String() + "]}"
}

// corpus returns the first n versions in a fixed random order, once the registry holds them.
func (l *lab) corpus(n int) []version {
	for i := len(l.versions); i < n; i++ {
		l.versions = append(l.versions, l.registry.Import(version{
			Subject: fmt.Sprintf("topic-%05d-value", i/versionsPerSubject), Definition: schema.Definition{Text: schemaText(i + 1)},
		}))
	}
	versions := slices.Clone(l.versions[:n])
	rand.New(rand.NewPCG(2, 0)).Shuffle(n, func(i, j int) { versions[i], versions[j] = versions[j], versions[i] })
	return versions
}

// bundle pulls the first n versions, where n is a power of ten, and returns the file.
func (l *lab) bundle(n int) (string, error) {
	if path, ok := l.bundles[n]; ok {
		return path, nil
	}
	l.corpus(n)
	digits := len(strconv.Itoa(n/versionsPerSubject - 1))
	subjects := "topic-" + strings.Repeat("0", 5-digits) + strings.Repeat("?", digits) + "-value"
	path := l.path(fmt.Sprintf("%d.tar.gz", n))
	l.bundles[n] = path
	_, err := l.output(l.binary, "bundle", "pull", "--upstream", l.listen(l.registry).url, "--registry", registryName,
		"--subject", subjects, "--rate", "1000000", "--key", l.path("release.key"), "--out", path)
	l.registry.ForgetRequests()
	return path, err
}

// An origin is one address of the registry, which counts its own requests.
type origin struct {
	url      string
	requests atomic.Int64
}

func (l *lab) listen(registry http.Handler) *origin {
	o := new(origin)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.requests.Add(1)
		registry.ServeHTTP(w, r)
	}))
	l.atEnd(server.Close)
	o.url = server.URL
	return o
}
