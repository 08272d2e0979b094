//go:build external

package azure

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/schemacar/schemacar/internal/testing/azuretest"
	"github.com/schemacar/schemacar/internal/testing/signintest"
	"github.com/schemacar/schemacar/test/harness"
)

// orderSchema is spaced as in a file. Java sends it without the spaces.
func orderSchema(name string, version int) string {
	return fmt.Sprintf("{\n  \"type\": \"record\", \"name\": %q, \"namespace\": \"shop\", \"doc\": \"Version %d\",\n  \"fields\": [{\"name\": \"id\", \"type\": \"string\"}]\n}\n", name, version)
}

// orderIn returns the message of an order whose ID is "o-1".
func orderIn(v azuretest.Version) message { return message{[]byte("\x06o-1"), "avro/binary+" + v.ID} }

// A shop is a registry. Each SDK has three versions of a schema of its own there, so that the metrics tell the SDKs apart.
type shop struct {
	*azuretest.Server
	versions map[string][]azuretest.Version
	others   map[string]azuretest.Version // by their format
}

func startShop(t *testing.T, config *tls.Config) shop {
	s := shop{Server: azuretest.Start(t, azuretest.Options{TLS: config, Accepts: func(token string) bool { return token == callersToken }})}
	s.versions = map[string][]azuretest.Version{}
	for _, name := range []string{"js", "python", "java"} {
		for version := 1; version <= 3; version++ {
			s.versions[name] = append(s.versions[name], s.Register("orders/shop."+name, azuretest.Avro, orderSchema(name, version)))
		}
	}
	s.others = map[string]azuretest.Version{
		"json":   s.Register("rules/alert", azuretest.JSON, `{"type":"object"}`),
		"custom": s.Register("notes/plain text", azuretest.Custom, "id: naïve\n"),
	}
	return s
}

// useAll produces with version 1, and with version 2 by registering it. It reads version 3 and the other formats.
func (s shop) useAll(t *testing.T, client sdk, address string) {
	own := s.versions[client.name]
	for i, action := range []action{produce, register} {
		got := client.do(t, job{Address: address, Action: action, Group: "orders", Schema: orderSchema(client.name, i+1), Order: "o-1"})
		harness.Expect(t, "the message", fmt.Sprint(got.message), fmt.Sprint(orderIn(own[i])))
	}
	harness.Expect(t, "the order", client.do(t, job{Address: address, Action: consume, message: orderIn(own[2])}).Order, "o-1")
	for format, v := range map[string]azuretest.Version{"avro": own[0], "json": s.others["json"], "custom": s.others["custom"]} {
		group, name, _ := strings.Cut(v.Subject, "/")
		got := client.do(t, job{Address: address, Action: getVersion, Group: group, Name: name, Version: 1})
		harness.Expect(t, v.Subject, [3]string{got.ID, got.Format, got.Schema}, [3]string{v.ID, format, v.Text})
	}
}

// wantUnknown asks for a version, and produces with a schema, that nobody has registered.
func wantUnknown(t *testing.T, client sdk, address string, status int) {
	for _, j := range []job{{Action: getVersion, Name: "shop." + client.name, Version: 9}, {Action: produce, Schema: orderSchema(client.name, 9)}} {
		j.Address, j.Group = address, "orders"
		if got := client.try(t, j); got.Status != status || (got.Code == "ItemNotFound") != (status == http.StatusNotFound) {
			t.Errorf("%s: got %+v, want %d", j.Action, got, status)
		}
	}
}

func addressOf(url string) string { return "localhost" + url[strings.LastIndexByte(url, ':'):] }

func TestSDKs(t *testing.T) {
	dir := t.TempDir()
	registry := startShop(t, nil)
	keys, certificate := harness.Keys(t), filepath.Join(dir, "localhost.crt")
	pull := []string{"bundle", "pull", "--api=azure", "--upstream", registry.URL, "--key", keys.Private, "--out", dir + "/bundle.tar.gz"}
	for _, subject := range []string{"orders/shop.js", "orders/shop.python", "orders/shop.java", "rules/alert", "notes/plain text"} {
		pull = append(pull, "--subject", subject)
	}
	harness.With{Env: []string{"SCHEMACAR_BEARER_TOKEN=" + callersToken}}.MustRun(t, pull...)
	registry.Stop()

	serve := func(cache, certificate string) *harness.Sidecar {
		return harness.Serve(t, "--api=azure", "--upstream", registry.URL, "--bundle", dir+"/bundle.tar.gz", "--trust", keys.Public,
			"--cache-dir", filepath.Join(dir, cache), "--listen-self-signed", certificate)
	}
	sidecar, other := serve("cache", certificate), serve("other", dir+"/other.crt")
	sdks := startSDKs(t, certificate, dir+"/other.crt")

	each(t, "a new sidecar serves its bundle in an outage", sdks, func(t *testing.T, client sdk) {
		registry.useAll(t, client, addressOf(sidecar.URL))
		wantUnknown(t, client, addressOf(sidecar.URL), http.StatusServiceUnavailable)
	})
	for _, v := range slices.Concat(registry.versions["js"], registry.versions["python"], registry.versions["java"]) {
		if sidecar.Metric("schemacar_schema_in_use", "subject", v.Subject, "version", fmt.Sprint(v.Version), "id", v.ID) == 0 {
			t.Errorf("/metrics lacks version %d of %s", v.Version, v.Subject)
		}
	}
	harness.Expect(t, "the use of an unknown version", sidecar.Metric("schemacar_schema_in_use", "version", "9"), 0)

	t.Run("Java trusts by its trust store too", func(t *testing.T) {
		got := sdks[2].do(t, job{Address: addressOf(other.URL), TrustStore: true, Action: consume, message: orderIn(registry.versions["java"][0])})
		harness.Expect(t, "the order", got.Order, "o-1")
	})

	registry.Resume()
	sidecar.Stop()
	sidecar = serve("cache", certificate)
	each(t, "a restarted sidecar is still trusted, and passes on the caller's token", sdks, func(t *testing.T, client sdk) {
		wantUnknown(t, client, addressOf(sidecar.URL), http.StatusNotFound)
		got := client.do(t, job{Address: addressOf(sidecar.URL), Action: register, Group: "orders", Schema: orderSchema(client.name, 4), Order: "o-1"})
		fourth := registry.Register("orders/shop."+client.name, azuretest.Avro, orderSchema(client.name, 4))
		harness.Expect(t, "the message", fmt.Sprint(got.message), fmt.Sprint(orderIn(fourth)))
	})

	pair := harness.Must(tls.LoadX509KeyPair(dir+"/cache/listener.key", dir+"/cache/listener.key"))
	direct := startShop(t, &tls.Config{Certificates: []tls.Certificate{pair}})
	// JavaScript is left out: it encodes the body of a lookup twice, which only the sidecar is known to undo.
	each(t, "the model gives the same with no sidecar", sdks[1:], func(t *testing.T, client sdk) {
		direct.useAll(t, client, addressOf(direct.URL))
		wantUnknown(t, client, addressOf(direct.URL), http.StatusNotFound)
	})

	impostor := signintest.Serve(t, &tls.Config{Certificates: []tls.Certificate{issuedBy(pair)}}, http.NotFoundHandler())
	each(t, "the sidecar's key vouches for nobody else", sdks, func(t *testing.T, client sdk) {
		got := client.try(t, job{Address: addressOf(impostor.URL), Action: getVersion, Group: "g", Name: "n", Version: 1})
		if got.Status != 0 || !strings.Contains(strings.ToLower(got.Error), "cert") {
			t.Errorf("got %+v, want a refusal of the certificate", got)
		}
	})
}

// issuedBy returns a certificate that would be good if its issuer were a CA.
func issuedBy(issuer tls.Certificate) tls.Certificate {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "another server"}, DNSNames: []string{"localhost"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	key := harness.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	der := harness.Must(x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}
