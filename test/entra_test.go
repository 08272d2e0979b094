package test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/azuretest"
	"github.com/schemacar/schemacar/internal/testing/signintest"
	"github.com/schemacar/schemacar/test/harness"
)

// An entra is a token endpoint for the tenant "shop", and a registry that takes only its newest token.
type entra struct {
	registry *azuretest.Server
	dir      string
	env      []string

	mu     sync.Mutex
	proof  url.Values // what a grant must have besides the client, the scope and its type
	issued int
	valid  string
}

func startEntra(t *testing.T) *entra {
	t.Parallel()
	e, ca := &entra{dir: t.TempDir()}, signintest.NewCA(t)
	e.registry = azuretest.Start(t, azuretest.Options{Accepts: func(token string) bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		return token != "" && token == e.valid
	}})
	trust := t.TempDir()
	signintest.Mount(t, trust, map[string]string{"ca": ca.PEM})
	e.env = []string{
		"AZURE_AUTHORITY_HOST=" + signintest.Serve(t, ca.Config(tls.NoClientCert), e).URL + "/", "AZURE_TENANT_ID=shop", "AZURE_CLIENT_ID=orders",
		"AZURE_CLIENT_SECRET=", "AZURE_FEDERATED_TOKEN_FILE=" + e.dir + "/token", "SCHEMACAR_CA_FILE=" + trust + "/ca",
		"SCHEMACAR_API=azure", "SCHEMACAR_ENTRA=true", "SCHEMACAR_UPSTREAM=" + e.registry.URL,
	}
	return e
}

func (e *entra) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.mu.Lock()
	defer e.mu.Unlock()
	want := "client_id=orders&grant_type=client_credentials&scope=https://eventhubs.azure.net/.default&" + e.proof.Encode()
	w.Header().Set("Content-Type", "application/json")
	if r.ParseForm() != nil || r.URL.Path != "/shop/oauth2/v2.0/token" || r.Header.Get("Authorization") != "" ||
		r.PostForm.Encode() != harness.Must(url.ParseQuery(want)).Encode() {
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, "AADSTS700213: no match for "+r.PostForm.Encode())
		return
	}
	e.issued++
	e.valid = fmt.Sprint("access-", e.issued)
	fmt.Fprintf(w, `{"token_type":"Bearer","expires_in":3599,"access_token":%q}`, e.valid)
}

// demand also revokes the present token.
func (e *entra) demand(proof url.Values) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.proof, e.valid = proof, ""
}

func federated(token string) url.Values {
	return url.Values{"client_assertion": {token}, "client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"}}
}

func (e *entra) with(env ...string) harness.With { return harness.With{Env: slices.Concat(e.env, env)} }

// ask sends a token that the registry would refuse, for a schema that is new.
func (e *entra) ask(sidecar *harness.Sidecar, name string) harness.Response {
	id := e.registry.Register("orders/"+name, azuretest.Custom, name).ID
	return sidecar.Get("/$schemaGroups/$schemas/"+id+"?api-version=2023-07-01", "Authorization", "Bearer unused")
}

func TestEntraReadsTheFederatedTokenForEachGrant(t *testing.T) {
	e := startEntra(t)
	rotate := func(token string) {
		signintest.Mount(t, e.dir, map[string]string{"token": token + "\n"})
		e.demand(federated(token))
	}
	rotate("first.federated.token")
	sidecar := e.with().Serve(t)
	e.ask(sidecar, "first").From(t, "upstream")
	rotate("second.federated.token")
	e.ask(sidecar, "second").From(t, "upstream")

	e.demand(federated("another"))
	refusal := e.ask(sidecar, "third")
	harness.Expect(t, "the status with no token", refusal.Status, http.StatusServiceUnavailable)
	harness.Contains(t, refusal.Body, "AADSTS700213")
	harness.Expect(t, "the token is quoted", strings.Contains(refusal.Body+sidecar.Log(), "federated.token"), false)
}

func TestEntraPrefersASecret(t *testing.T) {
	e := startEntra(t)
	signintest.Mount(t, e.dir, map[string]string{"token": "federated", "secret": "from~a+file"})
	e.demand(url.Values{"client_secret": {"from~a+variable"}})
	given := e.with("AZURE_CLIENT_SECRET=from~a+variable")
	sidecar := given.Serve(t)
	e.ask(sidecar, "first").From(t, "upstream")
	sidecar.Kill()

	e.demand(url.Values{"client_secret": {"from~a+file"}})
	e.ask(given.Serve(t, "--oauth-client-secret-file", e.dir+"/secret"), "second").From(t, "upstream")
}

func TestMistakesWithEntra(t *testing.T) {
	e := startEntra(t)
	for variable, want := range map[string]string{
		"AZURE_TENANT_ID=": "azure.workload.identity/use", "AZURE_TENANT_ID=../shop": "AZURE_TENANT_ID", "AZURE_CLIENT_ID=": "needs AZURE_CLIENT_ID",
		"AZURE_FEDERATED_TOKEN_FILE=":            "needs AZURE_FEDERATED_TOKEN_FILE",
		"AZURE_CLIENT_SECRET=":                   "AZURE_FEDERATED_TOKEN_FILE: cannot read the file",
		"AZURE_AUTHORITY_HOST=" + e.registry.URL: "want https://",
		"SCHEMACAR_BEARER_TOKEN=x":               "choose one",
	} {
		e.with(variable).Run(t, "serve", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0").Exits(t, 2, want)
	}
}
