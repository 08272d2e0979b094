package upstream

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/signintest"
	"github.com/schemacar/schemacar/internal/upstream/credentials"
)

func wantsToken(token string) http.HandlerFunc {
	return guard(func(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer "+token })
}

func TestBadConfigurationIsRefusedWithoutItsSecret(t *testing.T) {
	const secret = "hunter2"
	ca := signintest.NewCA(t)
	cert, key := ca.Issue("a")
	_, otherKey := ca.Issue("b")
	oauth := func(change func(*credentials.OAuth)) credentials.Config {
		o := credentials.OAuth{TokenURL: "https://idp.test/token", ClientID: "id", ClientSecret: credentials.Secret{Value: secret}}
		change(&o)
		return credentials.Config{OAuth: o}
	}
	for _, c := range []struct {
		urls  string
		given credentials.Config
		want  string
	}{
		{urls: "registry.test:8081", want: "want http"},
		{urls: "https://u:" + secret + "/x@registry.test", want: "percent-encoded"},
		{urls: "https://u:1#" + secret + "@registry.test", want: "percent-encoded"},
		{urls: "https://registry.test?key=" + secret, want: "want http"},
		{urls: "https://u:" + secret + "@a.test https://b.test", want: "same user and password"},
		{"https://u:" + secret + "@a.test", credentials.Config{Bearer: credentials.Secret{Value: secret}}, "a bearer token, a password in the URL"},
		{"http://a.test", credentials.Config{CertFile: file(t, cert+key)}, "--client-cert-file needs an https URL"},
		{"http://a.test", credentials.Config{CAFile: file(t, ca.PEM)}, "--ca-file needs an https URL"},
		{given: credentials.Config{Basic: credentials.Secret{Value: "u:" + secret}, OAuth: credentials.OAuth{ClientID: "id"}}, want: "Basic, OAuth"},
		{given: credentials.Config{Basic: credentials.Secret{Value: secret}}, want: "SCHEMACAR_BASIC_AUTH: want user:password"},
		{given: credentials.Config{Basic: credentials.Secret{File: file(t, "u:p\n"+secret)}}, want: "one line"},
		{given: credentials.Config{Bearer: credentials.Secret{Value: secret, File: file(t, secret)}}, want: "both --bearer-token-file and SCHEMACAR_BEARER_TOKEN"},
		{given: credentials.Config{Bearer: credentials.Secret{File: secret}}, want: "--bearer-token-file: cannot read the file: no such file"},
		{given: credentials.Config{Bearer: credentials.Secret{File: t.TempDir()}}, want: "is a directory"},
		{given: credentials.Config{Bearer: credentials.Secret{File: file(t, "\n")}}, want: "empty"},
		{given: credentials.Config{Bearer: credentials.Secret{Value: "token: " + secret}}, want: "no spaces"},
		{given: credentials.Config{Bearer: credentials.Secret{Value: "t"}, Headers: []string{"authorization: " + secret}}, want: "contradicts a bearer token"},
		{given: credentials.Config{Headers: []string{"X-Key=" + secret}}, want: `--header: header 1 is not "Name: value"`},
		{given: credentials.Config{Headers: []string{"X-Key: a\r" + secret}}, want: "header 1"},
		{given: credentials.Config{Headers: []string{"target-sr-cluster: x"}}, want: "a flag of its own"},
		{given: credentials.Config{Headers: []string{"X-Key: a"}, HeaderFile: file(t, "x-key: "+secret)}, want: "also given by --header"},
		{given: credentials.Config{HeaderFile: file(t, "# none")}, want: "no header"},
		{given: credentials.Config{IdentityPool: "a\nb"}, want: "one line"},
		{given: credentials.Config{KeyFile: file(t, key)}, want: "needs --client-cert-file"},
		{given: credentials.Config{CertFile: file(t, cert)}, want: "no PEM private key"},
		{given: credentials.Config{CertFile: file(t, cert), KeyFile: file(t, otherKey)}, want: "does not match"},
		{given: credentials.Config{CertFile: file(t, cert), KeyFile: file(t, strings.ReplaceAll(key, "PRIVATE", "ENCRYPTED PRIVATE"))}, want: "encrypted"},
		{given: credentials.Config{CAFile: file(t, secret)}, want: "no PEM certificate"},
		{given: credentials.Config{CAFile: file(t, ca.PEM+cert[:100])}, want: "cut off"},
		{given: oauth(func(o *credentials.OAuth) { o.ClientID = "" }), want: "OAuth needs"},
		{given: oauth(func(o *credentials.OAuth) { o.TokenURL = "https://id:" + secret + "@idp.test" }), want: "with no password"},
		{given: oauth(func(o *credentials.OAuth) { o.Params = []string{"client_secret=" + secret} }), want: "--oauth-param 1"},
	} {
		if c.urls == "" {
			c.urls = "https://registry.test"
		}
		_, err := New(Config{URLs: strings.Fields(c.urls), Credentials: c.given})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), secret) {
			t.Errorf("got %v, want %q and no secret", err, c.want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	ca := signintest.NewCA(t)
	cert, key := ca.Issue("sidecar")
	registry := signintest.Serve(t, ca.Config(tls.RequireAndVerifyClientCert), guard(func(r *http.Request) bool {
		user, password, _ := r.BasicAuth()
		return (user == "key" && password == "p:a ss" || r.Header.Get("Authorization") == "Bearer t0ken") && r.Header.Get("X-Key") == "a, b:c"
	}))
	for name, save := range map[string]func(string) string{
		"bare":         strings.TrimSpace,
		"blank lines":  func(s string) string { return "\n" + s + " \n\n" },
		"BOM and CRLF": func(s string) string { return "\uFEFF" + strings.ReplaceAll(s+"\n", "\n", "\r\n") },
		"UTF-16":       func(s string) string { return "\xFF\xFE" + strings.Join(strings.Split(s, ""), "\x00") + "\x00" },
	} {
		t.Run(name, func(t *testing.T) {
			saved := func(text string) string { return file(t, save(text)) }
			given := credentials.Config{CAFile: saved(ca.PEM), HeaderFile: saved("# the gateway\nx-key : a, b:c"), CertFile: saved(cert), KeyFile: saved(key)}
			given.Basic.File = saved("key:p:a ss")
			mustGet(t, connect(t, Config{Credentials: given}, registry.URL))
			given.Basic, given.Bearer, given.CertFile, given.KeyFile = credentials.Secret{}, credentials.Secret{File: saved("bearer t0ken")}, saved(key+cert), ""
			mustGet(t, connect(t, Config{Credentials: given}, registry.URL))
		})
	}
}

func TestASecretFromAPipeIsReadOnce(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	fmt.Fprintln(w, "piped")
	w.Close()
	log, logged := logTo()
	mustGet(t, connect(t, Config{Log: log, Credentials: credentials.Config{Bearer: credentials.Secret{File: fmt.Sprint("/dev/fd/", r.Fd())}}}, play(t, wantsToken("piped")).url))
	equal(t, "log", logged.String(), "")
}

func TestWhoseCredentialsARequestCarries(t *testing.T) {
	ca := signintest.NewCA(t)
	cert, key := ca.Issue("our-cert")
	registry := &script{handlers: []http.HandlerFunc{fine}}
	url := signintest.Serve(t, ca.Config(tls.VerifyClientCertIfGiven), registry).URL
	none := credentials.Config{CAFile: file(t, ca.PEM)}
	gateway := credentials.Config{CAFile: none.CAFile, CertFile: file(t, cert+key), Headers: []string{"X-Key: our-key"}}
	all := gateway
	all.Bearer.Value, all.IdentityPool = "ours", "our-pool"
	custom := credentials.Config{CAFile: none.CAFile, Headers: []string{"Authorization: Token ours"}}
	const theirs = "Bearer theirs|their-cookie|their-pool|their-key|"
	for _, c := range []struct {
		name, method, cluster string
		given                 credentials.Config
		want                  string
	}{
		{"with none, the caller's", "GET", "", none, theirs + "lsrc-1|"},
		{"ours replace the caller's", "GET", "", all, "Bearer ours||our-pool|our-key|lsrc-1|our-cert"},
		{"also on a registration in our own cluster", "POST", "lsrc-1", all, "Bearer ours||our-pool|our-key|lsrc-1|our-cert"},
		{"another write gets none of ours", "PUT", "", all, theirs + "lsrc-1|"},
		{"unless we lend them", "DELETE", "", all, "Bearer ours||our-pool|our-key|lsrc-1|our-cert"},
		{"unless it is for another registry, though we lend them", "PUT", "lsrc-2", all, theirs + "lsrc-2|"},
		{"a custom Authorization is ours", "GET", "", custom, "Token ours|||their-key|lsrc-1|"},
		{"ours replace only their like", "GET", "", gateway, "Bearer theirs|their-cookie|their-pool|our-key|lsrc-1|our-cert"},
		{"a DELETE gets none of ours", "DELETE", "", all, theirs + "lsrc-1|"},
		{"however it is spelt", "delete", "", all, theirs + "lsrc-1|"},
		{"nor does another registry", "GET", "lsrc-2", all, theirs + "lsrc-2|"},
	} {
		t.Run(c.name, func(t *testing.T) {
			client := connect(t, Config{Cluster: "lsrc-1", Credentials: c.given, LendToWrites: strings.HasSuffix(c.name, "we lend them")}, url)
			mustGet(t, client) // leaves a connection that showed our certificate
			header := http.Header{
				"Authorization": {"Bearer theirs"}, "Cookie": {"their-cookie"}, credentials.PoolHeader: {"their-pool"}, "X-Key": {"their-key"}, ClusterHeader: {c.cluster},
			}
			wantStatus(t, client, Request{Method: c.method, Repeatable: c.method == "POST", Header: header}, 200)
			got, seen := "", registry.last()
			for _, name := range []string{"Authorization", "Cookie", credentials.PoolHeader, "X-Key", ClusterHeader} {
				got += strings.Join(seen.Header.Values(name), ",") + "|"
			}
			for _, shown := range seen.TLS.PeerCertificates {
				got += shown.Subject.CommonName
			}
			equal(t, "sent", got, c.want)
			equal(t, "the caller's header afterwards", header.Get("Authorization"), "Bearer theirs")
		})
	}
}

func TestAPasswordInTheURL(t *testing.T) {
	registry := play(t, guard(func(r *http.Request) bool { _, password, _ := r.BasicAuth(); return password == "a/b@c" }))
	client := connect(t, Config{}, strings.Replace(registry.url, "//", "//u:a%2Fb%40c@", 1))
	mustGet(t, client)
	wantStatus(t, client, Request{Method: http.MethodDelete}, 401)
}

func TestIdentity(t *testing.T) {
	alice, bob := http.Header{"Authorization": {"Basic a"}}, http.Header{"Authorization": {"Basic b"}}
	url := play(t, fine).url
	forwarding := connect(t, Config{Cluster: "lsrc-1"}, url)
	equal(t, "two callers share", forwarding.Identity(alice) == forwarding.Identity(bob), false)
	equal(t, "two pools share", forwarding.Identity(nil) == forwarding.Identity(http.Header{credentials.PoolHeader: {"p"}}), false)
	equal(t, "naming our cluster", forwarding.Identity(http.Header{ClusterHeader: {"lsrc-1"}}), forwarding.Identity(nil))

	token := file(t, "old")
	signing := connect(t, Config{Credentials: credentials.Config{Bearer: credentials.Secret{File: token}}}, url)
	before := signing.Identity(alice)
	write(t, token, "new")
	mustGet(t, signing)
	equal(t, "another caller, after a rotation", signing.Identity(bob), before)
	alice.Set(ClusterHeader, "other")
	bob.Set(ClusterHeader, "other")
	equal(t, "two callers of another registry share", signing.Identity(alice) == signing.Identity(bob), false)
}

func TestRotation(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "token")
	mount := func(token string) { signintest.Mount(t, dir, map[string]string{"token": token + "\n"}) }
	mount("secret-1")
	registry := play(t, wantsToken("secret-1"))
	log, logged := logTo()
	client := connect(t, Config{Log: log, LendToWrites: true, Credentials: credentials.Config{Bearer: credentials.Secret{File: path}}}, registry.url)
	step := func(name string, calls int) {
		t.Helper()
		before := len(registry.requests())
		wantStatus(t, client, Request{Method: http.MethodPut}, 200)
		equal(t, "calls when "+name, len(registry.requests())-before, calls)
	}
	step("nothing has changed", 1)
	for _, token := range []string{"secret-2", "secret-3"} {
		mount(token)
		registry.switchTo(wantsToken(token))
		step("both have moved", 1)
	}
	for _, refuse := range []http.HandlerFunc{answer(403, ""), unauthorized} {
		token := fmt.Sprint("secret-", len(registry.requests()), "-late")
		registry.switchTo(func(w http.ResponseWriter, r *http.Request) {
			mount(token)
			registry.switchTo(wantsToken(token))
			refuse(w, r)
		})
		step("both move during the call", 2)
	}
	write(t, path, "")
	step("the file is empty", 1)
	step("it still is", 1)
	equal(t, "warnings", strings.Count(logged.String(), "unusable"), 1)
	os.Remove(path)
	step("the file is gone", 1)
	write(t, path, "secret-")
	step("the file is half written", 2)
	write(t, path, "secret-last")
	step("the file moved first", 2)
	step("the registry still lags", 2)
	equal(t, "warnings", strings.Count(logged.String(), "refuses the new credentials"), 2)
	registry.switchTo(func(w http.ResponseWriter, r *http.Request) {
		registry.switchTo(wantsToken("secret-last"))
		unauthorized(w, r)
	})
	step("the registry catches up during the call", 3)
	step("the registry has caught up", 1)
	equal(t, "a secret in the log", strings.Contains(logged.String(), "secret-"), false)

	registry.switchTo(unauthorized)
	before := len(registry.requests())
	wantStatus(t, client, Request{}, 401)
	equal(t, "calls with nothing else to try", len(registry.requests())-before, 1)
}

func TestFewerRightsAreNotEvadedWithOlderCredentials(t *testing.T) {
	token := file(t, "admin")
	registry := play(t, fine, answer(403, ""), fine)
	client := connect(t, Config{Credentials: credentials.Config{Bearer: credentials.Secret{File: token}}}, registry.url)
	mustGet(t, client)
	write(t, token, "reader")
	wantStatus(t, client, Request{Method: http.MethodPost, Repeatable: true}, 403)
}

func TestAnAnswerDoesNotHandOurCredentialsToTheCaller(t *testing.T) {
	const token = "a-token-of-some-length"
	registry := play(t, answer(401, `{"error_code":401,"message":"bad token `+token+`"}`, "Set-Cookie", "session="+token, "WWW-Authenticate", "Bearer error="+token))
	client := connect(t, Config{Credentials: credentials.Config{Bearer: credentials.Secret{Value: token}}}, registry.url)
	response := wantStatus(t, client, Request{}, 401)
	if whole := fmt.Sprint(response.Header, response.Err()); strings.Contains(whole, token) || !strings.Contains(whole, "bad token ***") {
		t.Errorf("got %s", whole)
	}
	response = wantStatus(t, client, Request{Method: http.MethodDelete}, 401)
	equal(t, "the caller's own session", response.Header.Get("Set-Cookie"), "session="+token)
}

func TestARefusalQuotesNoCallersPassword(t *testing.T) {
	const password = "a-password-of-some-length"
	basic := base64.StdEncoding.EncodeToString([]byte("user:" + password))
	registry := play(t, answer(404, `{"error_code":40408,"message":"none for `+basic+`, user:`+password+`"}`))
	response := wantStatus(t, connect(t, Config{}, registry.url), Request{Header: http.Header{"Authorization": {"Basic " + basic}}}, 404)
	equal(t, "the refusal", string(response.Body), `{"error_code":40408,"message":"none for ***, user:***"}`)
}
