//go:build external

package deploy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

const label = "schemacar/inject"

// Parts of pods that pass the restricted level.
const (
	safe = `"image":"app","securityContext":{"runAsNonRoot":true,"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"seccompProfile":{"type":"RuntimeDefault"}}`
	bare = `"containers":[{"name":"app",` + safe + `}]`
	full = bare + `,"initContainers":[{"name":"migrate",` + safe + `}],"volumes":[{"name":"data","emptyDir":{}}]`
)

func (i image) testKubernetes(t *testing.T) {
	c := startCluster(t)
	var example template
	if t.Run("Kustomize", func(t *testing.T) { example = i.testKustomize(t, c) }) {
		t.Run("Helm", func(t *testing.T) { i.testHelm(t, c, example) })
	}
}

type workload struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		Template    *template
		JobTemplate struct{ Spec struct{ Template *template } }
	}
}

func mustAdmit(t *testing.T, s shell, from template, initContainers string) pod {
	t.Helper()
	p, err := s.admit(t, from)
	must(t, err)
	if got := p.initNames(t); got != initContainers {
		t.Fatalf("the init containers are %q, want %q", got, initContainers)
	}
	return p
}

// sidecarOf returns all that was added to a pod, without the hash that Kustomize gives a ConfigMap's name.
func sidecarOf(t *testing.T, p pod) string {
	text := string(p.Spec.InitContainers[0])
	for _, v := range p.Spec.Volumes {
		if strings.HasPrefix(decode[volume](t, string(v)).Name, "schemacar") {
			text += string(v)
		}
	}
	return regexp.MustCompile(`"schemacar-[a-z0-9]{10}"`).ReplaceAllString(text, `"schemacar"`)
}

func wantSameSidecar(t *testing.T, what string, got, want pod) {
	t.Helper()
	if sidecarOf(t, got) != sidecarOf(t, want) {
		t.Errorf("%s has\n%s\nbut the example has\n%s", what, sidecarOf(t, got), sidecarOf(t, want))
	}
}

func (i image) testKustomize(t *testing.T, c cluster) template {
	s := newSite(t, c.namespace(t, "kustomize")...)
	s.follow(t, "schemacar-trust")
	s.follow(t, "apply -k")
	example := *decode[workload](t, s.run(t, "kubectl", "get", "deployment", "orders", "-o", "json")).Spec.Template
	p := mustAdmit(t, s.shell, example, "schemacar")
	if policy := decode[container](t, string(p.Spec.InitContainers[0])).RestartPolicy; policy != "Always" {
		t.Errorf("the restart policy is %q", policy)
	}
	wantServed(t, i.runPod(t, s.shell, p))

	// The refresh job adds what is new, and keeps the pin of the bundle that the cluster has.
	s.run(t, harness.Binary(t), strings.Fields("bundle reissue schemas.tar.gz --trust release.pub --active orders-value:1 --key release.key --out pinned.tar.gz")...)
	s.follow(t, "schemacar-trust", "kubectl create configmap schemacar-trust", "true", "kubectl create secret", "true", "schemas.tar.gz", "schemas.tar.gz=pinned.tar.gz")
	s.registry.Register("orders-value", schema.Definition{Text: `"bytes"`})
	s.follow(t, "--keep")
	refreshed := i.runPod(t, s.shell, p)
	refreshed.Get("/subjects/later-value/versions/1").From(t, "bundle")
	harness.Expect(t, "the latest version", refreshed.Get("/subjects/orders-value/versions/latest").Version().Version, 1)

	privileged := example
	privileged.Spec = json.RawMessage(strings.Replace(string(example.Spec), `"runAsUser": 65532`, `"runAsUser": 0`, 1))
	if _, err := s.admit(t, privileged); err == nil || !strings.Contains(err.Error(), "PodSecurity") {
		t.Errorf("the namespace does not enforce the restricted level on sidecars: %v", err)
	}

	const selected = `"selector":{"matchLabels":{"a":"b"}},"template":{"metadata":{"labels":{"a":"b"}},"spec":{` + full + `}}`
	const once = `"template":{"spec":{"restartPolicy":"Never",` + full + `}}`
	var manifests string
	for _, w := range [][4]string{
		{"apps/v1", "Deployment", "true", selected}, {"apps/v1", "Deployment", "false", selected}, {"apps/v1", "StatefulSet", "true", selected},
		{"apps/v1", "DaemonSet", "true", selected}, {"apps/v1", "ReplicaSet", "true", selected}, {"batch/v1", "Job", "true", once},
		{"batch/v1", "CronJob", "true", `"schedule":"@daily","jobTemplate":{"spec":{` + once + `}}`},
	} {
		manifests += fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: is-%s, labels: {%s: %[3]q}}\nspec: {%[5]s}\n", w[0], w[1], w[2], label, w[3])
	}
	write(t, s.path("deploy/kubernetes/example/app.yaml"), manifests)
	s.follow(t, "apply -k")
	workloads := decode[struct{ Items []workload }](t, s.run(t, "kubectl", "get", "deploy,sts,ds,rs,job,cronjob", "-o", "json", "--field-selector", "metadata.name!=orders")).Items
	if len(workloads) != strings.Count(manifests, "---") {
		t.Fatalf("the cluster has %d workloads", len(workloads))
	}
	for _, w := range workloads {
		from := *cmp.Or(w.Spec.Template, w.Spec.JobTemplate.Spec.Template)
		if w.Metadata.Name == "is-false" {
			mustAdmit(t, s.shell, from, "migrate")
		} else {
			wantSameSidecar(t, w.Kind, mustAdmit(t, s.shell, from, "schemacar migrate"), p)
		}
	}

	overlay := s.path("deploy/kubernetes/example/kustomization.yaml")
	write(t, overlay, strings.Replace(read(t, overlay), "# - ../podmonitor", "- ../podmonitor", 1))
	wantMonitored(t, s.run(t, "kubectl", "kustomize", "deploy/kubernetes/example"), p)
	return example
}

func wantMonitored(t *testing.T, manifests string, p pod) {
	t.Helper()
	var monitor struct {
		Spec struct {
			Selector struct {
				Labels map[string]string `yaml:"matchLabels"`
			}
			Endpoints []struct{ Port string } `yaml:"podMetricsEndpoints"`
		}
	}
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		if strings.Contains(document, "kind: PodMonitor") {
			must(t, yaml.Unmarshal([]byte(document), &monitor))
		}
	}
	sidecar, spec := decode[container](t, string(p.Spec.InitContainers[0])), monitor.Spec
	if len(spec.Selector.Labels) != 1 || spec.Selector.Labels[label] != "true" || p.Metadata.Labels[label] != "true" ||
		spec.Endpoints[0].Port != sidecar.Ports[0].Name || sidecar.Ports[0].ContainerPort != sidecar.StartupProbe.HTTPGet.Port {
		t.Errorf("the PodMonitor %+v misses a pod with %v and %+v", spec, p.Metadata.Labels, sidecar.Ports)
	}
}

func labelled(value, spec string) (from template) {
	from.Spec = json.RawMessage("{" + spec + "}")
	if value != "" {
		from.Metadata.Labels = map[string]string{label: value}
	}
	return from
}

func (i image) testHelm(t *testing.T, c cluster, example template) {
	s, listed, unlisted := newSite(t, c.namespace(t, "helm")...), shell{Env: c.namespace(t, "listed")}, shell{Env: c.namespace(t, "unlisted")}
	injects := func(s shell) func() bool {
		return func() bool {
			p, err := s.admit(t, labelled("true", bare))
			// Just after a start, the API server refuses until it has loaded the schema of a Pod.
			if err != nil && !strings.Contains(err.Error(), "try again") && !strings.Contains(err.Error(), "ServiceUnavailable") {
				t.Fatal(err)
			}
			return len(p.Spec.InitContainers) > 0
		}
	}
	s.follow(t, "schemacar-trust", "kubectl create configmap schemacar-trust", "true")
	s.follow(t, "helm install")
	harness.Eventually(t, "the policy is in force", injects(s.shell))

	p := mustAdmit(t, s.shell, labelled("true", bare), "schemacar")
	wantServed(t, i.runPod(t, s.shell, p))
	fromKustomize := mustAdmit(t, s.shell, example, "schemacar") // not injected again
	wantSameSidecar(t, "a bare pod", p, fromKustomize)
	wantSameSidecar(t, "a pod with an init container", mustAdmit(t, s.shell, labelled("true", full), "schemacar migrate"), fromKustomize)
	mustAdmit(t, s.shell, labelled("", full), "migrate")
	mustAdmit(t, s.shell, labelled("false", bare), "")
	mustAdmit(t, listed, labelled("true", bare), "")

	s.run(t, "helm", "upgrade", "schemacar", "deploy/helm", "--reuse-values", "--set", "namespaces={helm,listed}", "--set-json", "settings.SCHEMACAR_MAX_BODY=20000000")
	harness.Eventually(t, "the policy covers another namespace", injects(listed))
	mustAdmit(t, unlisted, labelled("true", bare), "")
	if got := listed.configMap(t, "schemacar"); got["SCHEMACAR_REGISTRY"] != "prod" || got["SCHEMACAR_MAX_BODY"] != "20000000" {
		t.Errorf("its settings are %v", got)
	}

	s.run(t, "helm", "upgrade", "schemacar", "deploy/helm", "--reuse-values", "--set", "bundle=,optionalBundle=/etc/schemacar/bundles")
	harness.Expect(t, "the required bundle", s.configMap(t, "schemacar")["SCHEMACAR_BUNDLE"], "")
	wantServed(t, i.runPod(t, s.shell, p))

	render := strings.Fields("template deploy/helm --set image=i,registry=r --set-file trustedKeys=release.pub")
	wantMonitored(t, s.run(t, "helm", append(render, "--set=podMonitor.enabled=true")...), p)
	for mistake, want := range map[string]string{
		"--set=image=": "set image", "--set=registry=": "set registry", "--set=bundle=": "set upstream, bundle or both",
		"--set=upstream=https://u:p@r": "no password", "--set-file=trustedKeys=release.key": "private key",
	} {
		if _, err := s.try("helm", append(render, mistake)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", mistake, err, want)
		}
	}
}
