// Package kubernetes reads and writes ConfigMaps from inside a pod, as its service account.
package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// MaxSize is the most that the values of one ConfigMap may hold together.
const MaxSize = 1 << 20

const (
	accountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
	timeout    = 30 * time.Second
	maxAnswer  = 8 << 20
)

var (
	// ErrAbsent is the API server's own word that there is no such object, never a bare 404.
	ErrAbsent = errors.New("there is no such ConfigMap")
	// ErrConflict reports that the ConfigMap was changed or created since it was read.
	ErrConflict = errors.New("the ConfigMap was changed meanwhile")

	qualifiedName = regexp.MustCompile(`^([a-z0-9](?:[-a-z0-9]*[a-z0-9])?)/([a-z0-9](?:[-.a-z0-9]*[a-z0-9])?)$`)
)

// A ConfigMap is the part of one that we read or write.
type ConfigMap struct {
	Metadata   Metadata          `json:"metadata"`
	Data       map[string]string `json:"data,omitempty"`
	BinaryData map[string][]byte `json:"binaryData,omitempty"`
}

// Metadata names one state of an object.
type Metadata struct {
	Name            string `json:"name,omitempty"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
}

// A Client reaches one ConfigMap.
type Client struct{ collection, name, account string }

// NewClient takes NAMESPACE/NAME, and makes no call.
func NewClient(qualified string) (*Client, error) {
	parts := qualifiedName.FindStringSubmatch(qualified)
	if parts == nil {
		return nil, errors.New("a ConfigMap is named configmap:NAMESPACE/NAME, in lower case")
	}
	host := os.Getenv("KUBERNETES_SERVICE_HOST")
	if host == "" {
		return nil, errors.New("configmap: works only inside a pod, and KUBERNETES_SERVICE_HOST is not set")
	}
	return &Client{
		collection: "https://" + net.JoinHostPort(host, cmp.Or(os.Getenv("KUBERNETES_SERVICE_PORT"), "443")) + "/api/v1/namespaces/" + parts[1] + "/configmaps",
		name:       parts[2],
		account:    cmp.Or(os.Getenv("SCHEMACAR_SERVICE_ACCOUNT_DIR"), accountDir),
	}, nil
}

const (
	whole        = "application/json"
	metadataOnly = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json"
)

// Get needs the verb get.
func (c *Client) Get(ctx context.Context) (ConfigMap, error) {
	return c.call(ctx, http.MethodGet, "/"+c.name, whole, nil)
}

// Version is the resource version that Get would give, without the download.
func (c *Client) Version(ctx context.Context) (string, error) {
	m, err := c.call(ctx, http.MethodGet, "/"+c.name, metadataOnly, nil)
	return m.Metadata.ResourceVersion, err
}

// Set writes one key of binaryData and nothing else, if the ConfigMap is at that resource version.
// It needs the verb patch. With no version it makes the ConfigMap, and needs create.
func (c *Client) Set(ctx context.Context, version, key string, value []byte) error {
	body, err := json.Marshal(ConfigMap{Metadata: Metadata{Name: c.name, ResourceVersion: version}, BinaryData: map[string][]byte{key: value}})
	if err != nil {
		return err
	}
	method, path := http.MethodPatch, "/"+c.name
	if version == "" {
		method, path = http.MethodPost, ""
	}
	_, err = c.call(ctx, method, path+"?fieldManager=schemacar", metadataOnly, body)
	return err
}

// call reads the token and the CA each time, since the kubelet replaces both.
func (c *Client) call(ctx context.Context, method, path, accept string, body []byte) (m ConfigMap, err error) {
	token, noToken := os.ReadFile(filepath.Join(c.account, "token"))
	authority, noAuthority := os.ReadFile(filepath.Join(c.account, "ca.crt"))
	if err := cmp.Or(noToken, noAuthority); err != nil {
		return m, fmt.Errorf("the pod has no service account mounted: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.collection+path, bytes.NewReader(body))
	if err != nil {
		return m, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + strings.TrimSpace(string(token))}, "Accept": {accept}, "Content-Type": {whole}, "User-Agent": {"schemacar"}}
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	// A bare transport follows no redirect and uses no proxy, so the token goes to the API server alone.
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return m, fmt.Errorf("the Kubernetes API is unreachable: %w", err)
	}
	defer response.Body.Close()
	answer := json.NewDecoder(io.LimitReader(response.Body, maxAnswer))
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusCreated {
		return m, refusal(method, response.StatusCode, answer)
	}
	if err := answer.Decode(&m); err != nil || m.Metadata.ResourceVersion == "" {
		return ConfigMap{}, errors.New("the Kubernetes API's answer is cut off, or is no ConfigMap")
	}
	return m, nil
}

func refusal(method string, code int, answer *json.Decoder) error {
	var status struct{ Reason, Message string }
	_ = answer.Decode(&status) // something in between may answer with a page
	err := fmt.Errorf("the Kubernetes API answered %d: %s", code, cmp.Or(status.Message, http.StatusText(code)))
	switch {
	case code == http.StatusConflict:
		return ErrConflict
	case status.Reason == "NotFound" && method != http.MethodPost:
		return ErrAbsent
	case code == http.StatusForbidden && method == http.MethodPost:
		return fmt.Errorf("%w; the ConfigMap does not exist, so create it empty", err)
	case code == http.StatusForbidden:
		return fmt.Errorf("%w; the service account needs get and patch on this ConfigMap", err)
	}
	return err
}
