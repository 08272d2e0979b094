package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
)

const (
	registryName       = "bench"
	versionsPerSubject = 5
	versionsPerTeam    = 1000
	schemaSize         = 1500 // bytes of text; as a JSON string it is about 1.8 KB
)

type version = schema.Version

// words are common ones, and many made-up ones, as each team has its own.
var words = func() []string {
	all := strings.Fields(`account address amount balance batch carrier channel city code country created currency customer
		delivery discount email event invoice item language line method name number order origin parcel payment phone price
		product quantity reason refund region session shipment source status store tax time total unit updated user weight zone`)
	random := rand.New(rand.NewPCG(0, 0))
	for len(all) < 4000 {
		var word []byte
		for range 2 + random.IntN(3) {
			word = append(word, "bcdfghklmnprstvwz"[random.IntN(17)], "aeiou"[random.IntN(5)])
		}
		all = append(all, string(word))
	}
	return all
}()

// anyWord prefers the first words, as a language does.
func anyWord(random *rand.Rand) string {
	return words[int(math.Pow(float64(len(words)), random.Float64()))-1]
}

// schemaText is an Avro record. The versions of a subject share most of their fields, as
// real ones do, and each has two of its own. IDs count from 1, in the order of corpus.
func schemaText(id int) string {
	subject := (id - 1) / versionsPerSubject
	random := rand.New(rand.NewPCG(1, uint64(subject)))
	types := []string{`"string"`, `"long"`, `"int"`, `"boolean"`, `"double"`, `["null","string"]`}
	var text strings.Builder
	fmt.Fprintf(&text, `{"type":"record","name":"Event%d","namespace":"com.example.%s","fields":[{"name":"id","type":"string"}`, subject, anyWord(random))
	field := func(number int, kind, rest string) {
		fmt.Fprintf(&text, `,{"name":"%s_%s_%d","type":%s,"doc":"The %s of the %s %s."%s}`, anyWord(random), anyWord(random), number, kind, anyWord(random), anyWord(random), anyWord(random), rest)
	}
	for i := 0; text.Len() < schemaSize-230; i++ {
		field(i, types[random.IntN(len(types))], "")
	}
	random = rand.New(rand.NewPCG(3, uint64(id)))
	for i := range 2 {
		field(100+2*id+i, `["null","long"]`, `,"default":null`)
	}
	return text.String() + "]}"
}

// corpus returns the first n versions in a fixed random order, once the registry holds them.
func (l *lab) corpus(n int) []version {
	for i := len(l.versions); i < n; i++ {
		l.versions = append(l.versions, l.registry.Import(version{
			Subject: fmt.Sprintf("team-%03d.topic-%05d-value", i/versionsPerTeam, i/versionsPerSubject), Definition: schema.Definition{Text: schemaText(i + 1)},
		}))
	}
	versions := slices.Clone(l.versions[:n])
	rand.New(rand.NewPCG(2, 0)).Shuffle(n, func(i, j int) { versions[i], versions[j] = versions[j], versions[i] })
	return versions
}

// bundle pulls the first n versions, where n is a multiple of versionsPerTeam, and returns the file.
func (l *lab) bundle(n int) (string, error) {
	if path, ok := l.bundles[n]; ok {
		return path, nil
	}
	l.corpus(n)
	var teams []string
	for team := range n / versionsPerTeam {
		teams = append(teams, "--subject", fmt.Sprintf("team-%03d.*", team))
	}
	l.bundles[n] = l.path(fmt.Sprintf("%d.tar.gz", n))
	return l.bundles[n], l.pull(l.registry, l.bundles[n], teams...)
}

func (l *lab) pull(from *registrytest.Registry, file string, flags ...string) error {
	defer from.ForgetRequests()
	_, err := l.output(append([]string{
		l.binary, "bundle", "pull", "--upstream", l.listen(from).url, "--registry", registryName,
		"--rate", "1000000", "--key", l.path("release.key"), "--out", file,
	}, flags...)...)
	return err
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
		l.calls.Add(1)
		registry.ServeHTTP(w, r)
	}))
	l.atEnd(server.Close)
	o.url = server.URL
	return o
}
