package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/internal/upstream/credentials"
	"github.com/schemacar/schemacar/schema"
)

// upstreamFlags say which registry to call and how to sign in. They are the same for every command.
type upstreamFlags struct {
	Upstream        []string   `group:"Registry" env:"SCHEMACAR_UPSTREAM" placeholder:"URL" help:"The registry. Repeat it, or use commas, for several nodes of one registry."`
	Registry        string     `group:"Registry" env:"SCHEMACAR_REGISTRY" placeholder:"NAME" help:"The registry's name, which bundles and the cache carry. Default: the first URL's host, port, path and logical cluster."`
	API             schema.API `group:"Registry" env:"SCHEMACAR_API" name:"api" placeholder:"confluent|azure" help:"The API that the registry speaks. Default: confluent."`
	TargetSRCluster string     `group:"Registry" env:"SCHEMACAR_TARGET_SR_CLUSTER" name:"target-sr-cluster" placeholder:"ID" help:"The logical registry, such as Confluent Cloud's lsrc-123."`
	MaxAnswer       byteSize   `group:"Registry" env:"SCHEMACAR_MAX_ANSWER" default:"16MiB" help:"The longest answer that is read into memory."`
	credentialFlags
}

// credentialFlags name files and never hold a secret: any user can list a process's arguments.
type credentialFlags struct {
	BasicAuthFile         string   `group:"Credentials" env:"SCHEMACAR_BASIC_AUTH_FILE" placeholder:"FILE" help:"A file with user:password, or an API key and its secret. Or put that in SCHEMACAR_BASIC_AUTH."`
	BearerTokenFile       string   `group:"Credentials" env:"SCHEMACAR_BEARER_TOKEN_FILE" placeholder:"FILE" help:"A file with a bearer token. Or put that in SCHEMACAR_BEARER_TOKEN."`
	OAuthTokenURL         string   `group:"Credentials" env:"SCHEMACAR_OAUTH_TOKEN_URL" name:"oauth-token-url" placeholder:"URL" help:"The token endpoint, for OAuth's client credentials grant."`
	OAuthClientID         string   `group:"Credentials" env:"SCHEMACAR_OAUTH_CLIENT_ID" name:"oauth-client-id" placeholder:"ID" help:"The OAuth client."`
	OAuthClientSecretFile string   `group:"Credentials" env:"SCHEMACAR_OAUTH_CLIENT_SECRET_FILE" name:"oauth-client-secret-file" placeholder:"FILE" help:"A file with the OAuth client's secret. Or put that in SCHEMACAR_OAUTH_CLIENT_SECRET."`
	OAuthScope            []string `group:"Credentials" env:"SCHEMACAR_OAUTH_SCOPE" name:"oauth-scope" placeholder:"SCOPE" help:"A scope to ask for. Repeat it, or use commas."`
	OAuthParam            []string `group:"Credentials" env:"SCHEMACAR_OAUTH_PARAM" name:"oauth-param" placeholder:"NAME=VALUE" help:"Another parameter of the token request, such as audience=registry. Repeat it, or use commas."`
	Entra                 bool     `group:"Credentials" env:"SCHEMACAR_ENTRA" help:"Sign in to Azure as AZURE_CLIENT_ID of AZURE_TENANT_ID, with AZURE_FEDERATED_TOKEN_FILE, AZURE_CLIENT_SECRET or --oauth-client-secret-file."`
	IdentityPoolID        string   `group:"Credentials" env:"SCHEMACAR_IDENTITY_POOL_ID" name:"identity-pool-id" placeholder:"ID" help:"Confluent Cloud's identity pool for a token, such as pool-abc."`
	Header                []string `group:"Credentials" env:"SCHEMACAR_HEADER" sep:"none" placeholder:"'NAME: VALUE'" help:"A header to send. Repeat it, or put one on each line. For a secret, use the variable or --header-file."`
	HeaderFile            string   `group:"Credentials" env:"SCHEMACAR_HEADER_FILE" placeholder:"FILE" help:"A file with headers to send, one on each line."`
	CAFile                string   `group:"Credentials" env:"SCHEMACAR_CA_FILE" name:"ca-file" placeholder:"FILE" help:"The PEM certificates to trust for the registry, in place of the system's."`
	ClientCertFile        string   `group:"Credentials" env:"SCHEMACAR_CLIENT_CERT_FILE" placeholder:"FILE" help:"A PEM client certificate, for mutual TLS."`
	ClientKeyFile         string   `group:"Credentials" env:"SCHEMACAR_CLIENT_KEY_FILE" placeholder:"FILE" help:"Its PEM key, unless the certificate's file holds that too."`
}

func (f credentialFlags) credentials() credentials.Config {
	return credentials.Config{
		Basic:  credentials.Secret{Value: os.Getenv("SCHEMACAR_BASIC_AUTH"), File: f.BasicAuthFile},
		Bearer: credentials.Secret{Value: os.Getenv("SCHEMACAR_BEARER_TOKEN"), File: f.BearerTokenFile},
		OAuth: credentials.OAuth{
			TokenURL: f.OAuthTokenURL, ClientID: f.OAuthClientID, Scopes: f.OAuthScope, Params: f.OAuthParam, Entra: f.Entra,
			ClientSecret: credentials.Secret{Value: os.Getenv("SCHEMACAR_OAUTH_CLIENT_SECRET"), File: f.OAuthClientSecretFile},
		},
		IdentityPool: f.IdentityPoolID,
		Headers:      f.Header, HeaderFile: f.HeaderFile,
		CAFile: f.CAFile, CertFile: f.ClientCertFile, KeyFile: f.ClientKeyFile,
	}
}

func (f upstreamFlags) config() upstream.Config {
	return upstream.Config{API: f.API, URLs: f.Upstream, Cluster: f.TargetSRCluster, MaxAnswer: int(f.MaxAnswer), Credentials: f.credentials()}
}

// registryFlags are upstreamFlags for a command that a person or a pipeline
// waits for, and that can be more patient than a sidecar.
type registryFlags struct {
	upstreamFlags
	Timeout time.Duration `group:"Registry" env:"SCHEMACAR_TIMEOUT" default:"30s" help:"The time for one call to the registry, retries included."`
}

// connect returns a client, which ends with ctx, and the registry's name.
func (f registryFlags) connect(ctx context.Context) (client *upstream.Client, name string, err error) {
	if len(f.Upstream) == 0 {
		return nil, "", badInput(errors.New("give the registry's URL with --upstream"))
	}
	if f.Timeout <= 0 {
		return nil, "", badInput(errors.New("--timeout must be above zero"))
	}
	config := f.config()
	config.Timeout, config.Attempts, config.LendToWrites = f.Timeout, 6, true
	if client, err = upstream.New(config); err != nil {
		return nil, "", badInput(err)
	}
	context.AfterFunc(ctx, client.Close)
	return client, cmp.Or(f.Registry, client.Name()), nil
}

// A byteSize is a flag's value such as 16MiB, 256Mi or 1000000.
type byteSize int64

func (s *byteSize) Decode(ctx *kong.DecodeContext) error {
	var text string
	if err := ctx.Scan.PopValueInto("size", &text); err != nil {
		return err
	}
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 || size > math.MaxInt64/2 {
		return fmt.Errorf("%q is no size; write one above zero, such as 16MiB", text)
	}
	*s = byteSize(size)
	return nil
}
