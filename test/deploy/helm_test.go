//go:build external

package deploy

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

func (s shell) injects(t *testing.T) func() bool {
	return func() bool {
		p, err := s.admit(t, labelled("true", bare))
		// Just after a start, the API server refuses until it has loaded the schema of a Pod.
		if err != nil && !strings.Contains(err.Error(), "try again") && !strings.Contains(err.Error(), "ServiceUnavailable") {
			t.Fatal(err)
		}
		return len(p.Spec.InitContainers) > 0
	}
}

func (s site) upgrade(t *testing.T, flags ...string) {
	t.Helper()
	s.run(t, "helm", append(strings.Fields("upgrade schemacar deploy/helm --reuse-values"), flags...)...)
}

// exec stands in for `kubectl exec` in a block of the page: it runs that command in a container like the pod's.
func (i image) exec(t *testing.T, in process, phrase string) string {
	t.Helper()
	_, command, _ := strings.Cut(block(t, "docs/deploy.md", phrase), "exec deploy/schemacar-publisher -- schemacar ")
	in.args = strings.Fields(command)
	return i.run(t, "buildah", i.buildah(t, in)...)
}

// publisherOf leaves out what differs by design: the arguments and variables.
func publisherOf(t *testing.T, p pod) string {
	text := fmt.Sprintf("%s %s %s %t", p.Spec.Containers, p.Spec.Volumes, p.Spec.ServiceAccountName, p.Spec.AutomountServiceAccountToken)
	return fmt.Sprint(p.ours(t).Args[:5], regexp.MustCompile(`(?s)"args":.*"image":`).ReplaceAllString(text, ""))
}

func (i image) testHelm(t *testing.T, c cluster, example template, kustomized pod) {
	s := newSite(t, c.env(t, "schemacar")...)
	orders, billing, later := shell{Env: c.namespace(t, "orders")}, shell{Env: c.namespace(t, "billing")}, shell{Env: c.namespace(t, "later")}
	s.follow(t, "helm install")
	s.run(t, "kubectl", "label", "namespace", "schemacar", "pod-security.kubernetes.io/enforce=restricted")
	harness.Eventually(t, "the policy is in force", orders.injects(t))

	p, publisher := mustAdmit(t, orders, labelled("true", bare), "schemacar"), mustAdmit(t, s.shell, s.template(t, "schemacar-publisher"), "")
	fromKustomize := mustAdmit(t, orders, example, "schemacar") // not injected again
	wantSameSidecar(t, "a bare pod", p, fromKustomize)
	wantSameSidecar(t, "a pod with an init container", mustAdmit(t, orders, labelled("true", full), "schemacar migrate"), fromKustomize)
	harness.Expect(t, "the publisher", publisherOf(t, publisher), publisherOf(t, kustomized))
	mustAdmit(t, orders, labelled("", full), "migrate")
	mustAdmit(t, orders, labelled("false", bare), "")
	mustAdmit(t, later, labelled("true", bare), "")

	t.Run("one install gives outage cover", func(t *testing.T) {
		early := i.launch(t, c.process(t, p), "serving")
		early.api.Get("/subjects/orders-value/versions/latest").From(t, "upstream")

		running := i.runPublisher(t, c.process(t, publisher))
		running.awaitVersions(t, 2)
		s.registry.Register("orders-value", schema.Definition{Text: `"bytes"`})
		running.awaitVersions(t, 3)
		// The publisher goes on, and a round that overlapped the registration is followed by another release.
		harness.Eventually(t, "each namespace has the mirror", func() bool {
			mirror := s.mirror(t)
			return orders.mirror(t) == mirror && billing.mirror(t) == mirror
		})
		s.registry.Stop()
		defer s.registry.Resume()
		harness.Expect(t, "latest", i.runPod(t, c, p).Get("/subjects/orders-value/versions/latest").Version().Version, 2)
		c.wantLeastRights(t, "schemacar", "schemacar")
		c.wantLeastRights(t, "schemacar", "orders")
	})

	t.Run("the publisher cannot write elsewhere", func(t *testing.T) {
		for _, target := range []string{"orders/schemacar-trust", "later/schemacar-mirror"} {
			run := c.process(t, publisher)
			run.args = []string{"bundle", "publish", "--key=/etc/schemacar/key/mirror.key", "--to=configmap:" + target}
			_, err := i.try("buildah", i.buildah(t, run)...)
			harness.Contains(t, fmt.Sprint(err), "answered 403", "needs get and patch")
		}
	})

	t.Run("a team's release is served beside the mirror", func(t *testing.T) {
		s.follow(t, "schemacar-bundles")
		s.follow(t, "perNamespace")
		api := i.runPod(t, c, p)
		harness.Expect(t, "the pin", api.Get("/subjects/orders-value/versions/latest").From(t, "bundle").Version().Version, 1)
		api.Get("/subjects/later-value/versions/1").From(t, "bundle")
		harness.Expect(t, "another team's bundle and key", billing.configMap(t, "schemacar")["SCHEMACAR_BUNDLE"]+billing.configMap(t, "schemacar-trust")["trusted.pub"], "")
	})

	t.Run("the mirror and its key stay", func(t *testing.T) {
		state := func() string {
			return fmt.Sprint(s.mirror(t), s.secret(t, "schemacar-mirror-key"), orders.configMap(t, "schemacar-trust")["mirror.pub"])
		}
		before := state()
		s.follow(t, "networkPolicy", "--reuse-values", "--reuse-values --set 'namespaces={orders,billing,later}' --set-json settings.SCHEMACAR_MAX_BODY=20000000")
		harness.Expect(t, "after an upgrade", state() == before && orders.mirror(t) == s.mirror(t), true)
		harness.Eventually(t, "the policy covers another namespace", later.injects(t))
		if got := later.configMap(t, "schemacar"); got["SCHEMACAR_REGISTRY"] != "prod" || got["SCHEMACAR_MAX_BODY"] != "20000000" {
			t.Errorf("its settings are %v", got)
		}
		orders.wantIngress(t, "schemacar-admin", p, scrapeOnly+othersOpen)
		s.wantIngress(t, "schemacar-publisher", publisher, scrapeOnly)

		s.run(t, "helm", "rollback", "schemacar", "1")
		harness.Expect(t, "after a rollback", state() == before, true)
		s.upgrade(t, "--server-side=false", "--force-replace")
		harness.Expect(t, "after a replacement", state() == before, true)
		s.run(t, "helm", "uninstall", "schemacar")
		s.follow(t, "helm install", "kubectl", "true")
		harness.Expect(t, "after a reinstall", state() == before, true)
	})

	t.Run("a lost key is replaced", func(t *testing.T) {
		s.run(t, "kubectl", "delete", "secret", "schemacar-mirror-key")
		_, err := s.try("helm", "upgrade", "schemacar", "deploy/helm", "--reuse-values")
		harness.Contains(t, fmt.Sprint(err), "schemacar-mirror-key is gone")
		s.follow(t, "old.pub")
		s.registry.Register("orders-value", schema.Definition{Text: `"long"`})
		i.runPublisher(t, c.process(t, publisher)).awaitVersions(t, 4)
		write(t, s.path("mirror.tar.gz"), orders.mirror(t))
		s.run(t, harness.Binary(t), "bundle", "verify", "mirror.tar.gz", "--trust", "mirror.pub")
		i.runPod(t, c, p).Get("/subjects/orders-value/versions/3").From(t, "bundle")
	})

	t.Run("one command restores the registry", func(t *testing.T) {
		const uri = "/subjects/orders-value/versions/3"
		registry, inPod := harness.NewClient(t, strings.Replace(s.registry.URL, "://", "://sidecar:hunter2@", 1)), c.process(t, publisher)
		before, running := registry.Get(uri), i.runPublisher(t, inPod)
		running.awaitVersions(t, 4)
		s.registry.Reset()
		running.await(t, `schemacar_publish_failing{reason="data_lost"} 1`)
		i.exec(t, inPod, "bundle restore")
		running.awaitVersions(t, 4)
		harness.Expect(t, "the status before", before.Status, http.StatusOK)
		harness.Expect(t, uri, registry.Get(uri).Version().ID, before.Version().ID)
	})

	t.Run("other values", func(t *testing.T) {
		const tag = "oci://oci.example.com/schemas/mirror:prod"
		s.follow(t, "mirror.to", "kubectl", "true")
		moved := mustAdmit(t, s.shell, s.template(t, "schemacar-publisher"), "")
		harness.Expect(t, "the publisher's targets", fmt.Sprint(moved.ours(t).Args[5:]), "[--to="+tag+"]")
		harness.Expect(t, "it has a token", moved.Spec.AutomountServiceAccountToken, false)
		harness.Expect(t, "the sidecars' mirror", orders.configMap(t, "schemacar")["SCHEMACAR_OPTIONAL_BUNDLE"], tag)

		s.upgrade(t, "--set", "mirror.enabled=false", "--set-file", "trustedKeys=release.pub")
		wantServed(t, i.runPod(t, c, p))
		s.wantMistakesRefused(t, p, publisher)
	})

	t.Run("TLS", func(t *testing.T) { i.testHelmTLS(t, c, s, orders) })
}

func (s site) wantMistakesRefused(t *testing.T, pods ...pod) {
	keyless := strings.Fields("template deploy/helm --set image=i,registry=r,upstream=https://r")
	render := slices.Concat(keyless, []string{"--set-file=mirror.publicKey=mirror.pub"})
	rendered := s.run(t, "helm", append(render, "--set=podMonitor.enabled=true,mirror.azureClientId=c")...)
	wantMonitored(t, rendered, pods...)
	harness.Contains(t, rendered, "\n  annotations:\n    azure.workload.identity/client-id: \"c\"\n", "\n        azure.workload.identity/use: \"true\"\n    spec:")
	for values, want := range map[string]string{
		"mirror.publicKey=k,trustedKeys=k,bundle=,optionalBundle=oci://r/b:1": `SCHEMACAR_OPTIONAL_BUNDLE: "oci://r/b:1,/etc/schemacar/mirror"`,
		// as when an upgrade reuses the values of a chart that had none of these
		"trustedKeys=k,mirror=null,perNamespace=null,networkPolicy=null": `SCHEMACAR_BUNDLE: "/etc/schemacar/bundles"`,
	} {
		harness.Contains(t, s.run(t, "helm", append(keyless, "--set="+values)...), want)
	}
	for mistake, want := range map[string]string{
		"--set=image=": "set image", "--set=registry=": "set registry", "--set=upstream=": "set upstream, bundle or both",
		"--set=upstream=https://u:p@r":                  "no password",
		"--set=trustedKeys=k,bundle=https://u:p@r/b":    "no password",
		"--set=bundle=oci://r/b:1":                      "needs its public key",
		"--set-file=trustedKeys=release.key":            "private key",
		"--set-file=mirror.publicKey=mirror.key":        "private key",
		"--set=mirror.goMemLimit=null":                  "--reset-then-reuse-values",
		"--set=mirror.to=/tmp/mirror.tar.gz":            "mirror.to is oci://",
		"--set=perNamespace.typo.bundle=":               "not in namespaces",
		`--set-json=networkPolicy.scrapers=[{"a":"b"}]`: "set networkPolicy.otherPorts",
	} {
		_, err := s.try("helm", append(render, mistake)...)
		harness.Contains(t, fmt.Sprint(err), want)
	}
	_, err := s.try("helm", keyless...)
	harness.Contains(t, fmt.Sprint(err), "each run would make another key")
}
