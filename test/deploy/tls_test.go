//go:build external

package deploy

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/test/harness"
)

// wantTLS checks that the application's containers get the certificate that the running sidecar shows, and nothing else of its files.
func (i image) wantTLS(t *testing.T, c cluster, p pod) {
	t.Helper()
	for _, app := range decodeAll[container](t, slices.Concat(p.Spec.InitContainers[1:], p.Spec.Containers)) {
		harness.Expect(t, "the mounts of "+app.Name, fmt.Sprint(app.VolumeMounts), "[{schemacar-tls /etc/schemacar/tls true}]")
	}
	run := c.process(t, p)
	sidecar := i.launch(t, run, "serving").probe(t, run.probes)
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "localhost"}
	for _, mount := range run.mounts {
		if shared, ok := strings.CutSuffix(mount, ":/etc/schemacar/tls:rw"); ok {
			harness.Expect(t, "the shared files", i.run(t, "ls", "-A", shared), "localhost.crt\n")
			config.RootCAs.AppendCertsFromPEM([]byte(read(t, shared+"/localhost.crt")))
		}
	}
	conn, err := tls.Dial("tcp", strings.TrimPrefix(sidecar.api.URL, "http://"), config)
	must(t, err)
	conn.Close()
}

func (i image) testKustomizeTLS(t *testing.T, c cluster, s site) {
	app, overlay := s.path("deploy/kubernetes/example/app.yaml"), s.path("deploy/kubernetes/example/kustomization.yaml")
	write(t, app, read(t, app)+strings.ReplaceAll("\n"+harness.Blocks(t, "docs/tls.md", "yaml")[0], "\n", "\n          "))
	write(t, overlay, strings.Replace(read(t, overlay), "# - SCHEMACAR_LISTEN_SELF_SIGNED", "- SCHEMACAR_LISTEN_SELF_SIGNED", 1))
	s.run(t, "kubectl", "apply", "-k", "deploy/kubernetes/example")
	i.wantTLS(t, c, mustAdmit(t, s.shell, s.template(t, "orders"), "schemacar"))
}

func (i image) testHelmTLS(t *testing.T, c cluster, s site, orders shell) {
	harness.With(s.shell).Script(t, block(t, "docs/tls.md", "helm upgrade"))
	harness.Eventually(t, "the policy mounts the certificate", func() bool {
		p, err := orders.admit(t, labelled("true", bare))
		return err == nil && strings.Contains(string(p.Spec.Containers[0]), "schemacar-tls")
	})
	i.wantTLS(t, c, mustAdmit(t, orders, labelled("true", full), "schemacar migrate"))
}
