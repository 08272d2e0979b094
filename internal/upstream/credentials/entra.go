package credentials

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"regexp"
	"strings"
)

const (
	entraAuthority = "login.microsoftonline.com"
	eventHubsScope = "https://eventhubs.azure.net/.default"
	// jwtAssertion says that a token of another issuer stands in for the client's secret, as in RFC 7523.
	jwtAssertion = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
)

var (
	entraTenant = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]*$`)
	entraCode   = regexp.MustCompile(`^AADSTS\d{1,10}\b`)
)

func azureVariable(name string) string { return strings.TrimSpace(os.Getenv("AZURE_" + name)) }

// withEntra fills in what the flags leave open, from the variables that Azure's SDKs read. As there, a secret comes before a federated token.
func (o OAuth) withEntra() (_ OAuth, err error) {
	if o.TokenURL == "" {
		if o.TokenURL, err = entraTokenURL(); err != nil {
			return o, err
		}
	}
	if o.ClientID = cmp.Or(o.ClientID, azureVariable("CLIENT_ID")); o.ClientID == "" {
		return o, errors.New("--entra needs AZURE_CLIENT_ID. On AKS, annotate the service account with azure.workload.identity/client-id")
	}
	if len(o.Scopes) == 0 {
		o.Scopes = []string{eventHubsScope}
	}
	switch secret, token := azureVariable("CLIENT_SECRET"), azureVariable("FEDERATED_TOKEN_FILE"); {
	case o.ClientSecret.given():
	case secret != "":
		o.ClientSecret = Secret{Value: secret, origin: "AZURE_CLIENT_SECRET"}
	case token != "":
		o.ClientSecret, o.federated = Secret{File: token, origin: "AZURE_FEDERATED_TOKEN_FILE"}, true
	default:
		return o, errors.New("--entra needs AZURE_FEDERATED_TOKEN_FILE, AZURE_CLIENT_SECRET or --oauth-client-secret-file")
	}
	return o, nil
}

func entraTokenURL() (string, error) {
	tenant := azureVariable("TENANT_ID")
	if !entraTenant.MatchString(tenant) {
		return "", errors.New(`--entra needs a tenant's ID or domain in AZURE_TENANT_ID. On AKS, label the pod azure.workload.identity/use: "true"`)
	}
	host := cmp.Or(azureVariable("AUTHORITY_HOST"), entraAuthority)
	if !strings.Contains(host, "://") {
		host = "https://" + host
	}
	authority, err := url.Parse(host)
	if err != nil || authority.Scheme != "https" || authority.Hostname() == "" || authority.User != nil {
		return "", errors.New("AZURE_AUTHORITY_HOST: want https://host, with no password")
	}
	return authority.JoinPath(tenant, "oauth2/v2.0/token").String(), nil
}
